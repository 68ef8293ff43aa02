/* Which steps are taken: those that keep enough of the promise of the linear model. */
#pragma once

#include "nonlinear/steps/step.h"

/* A point that has been visited, and what the steps since then have promised in all. */
typedef struct milestone {
    double cost, promised;
} milestone;

typedef struct acceptance {
    double min_quality;
    int32_t patience; /* The steps without a new best after which the reference is renewed. */
    int32_t waited;
    double best_cost;
    milestone reference; /* What a step may be judged against, beside the present point. */
    milestone candidate; /* The highest point since the best one, and the next reference. */
} acceptance;

acceptance acceptance_start(const vesta_minimize_options *options, double cost);

/* Sets the step's `merit` and `accepted`. */
void acceptance_judge(const acceptance *self, bool is_check, step_result *step);

/* After a step has been taken. */
void acceptance_follow(acceptance *self, const step_result *step);

/* From now on every step must lower the cost. */
void acceptance_end_patience(acceptance *self);
