/* The default stopping rule, which tests a point with more steps before it calls it a minimum. */
#ifndef VESTA_NONLINEAR_CONFIRMATION_H
#define VESTA_NONLINEAR_CONFIRMATION_H

#include "nonlinear/stopping.h"

typedef struct confirmation {
    stopping *rules; /* Receives the verdict. */
    linearization *linear;
    double initial_cost;
    int32_t rounded_steps; /* In a row, that failed by no more than rounding may explain. */
    bool blames_rounding;  /* There have been enough of those. */

    /* The checks in progress. */
    double check_radius;        /* Of the next step, if that is to be a check; else 0. */
    double too_short, too_long; /* A check tells something only between these radii. */
    double aimed_radius;        /* The best guess between them. */

    /* What is known of the best point. */
    bool is_level;           /* Its gradient is small. */
    double unconfirmed_cost; /* Where the last checks ended without a verdict; else infinite. */
    bool refuted;            /* Those checks showed that the model promises what is not there. */
    double unseen_fall;      /* The most predicted of a step that left the cost's bits alone. */
} confirmation;

confirmation confirmation_start(stopping *rules, linearization *linear);

/* Drops all checks and findings, after a move to a point that has little in common with theirs. */
void confirmation_forget_point(confirmation *self);

/* The fall in cost that does not count as progress. */
double confirmation_negligible_fall(const confirmation *self);

/* After a step that the trust region proposed. May stop, or ask for a check. */
VESTA_NODISCARD vesta_status confirmation_judge_step(confirmation *self, const step_result *step);

/* After a check. May stop, or ask for another. `progress` means that the point was no minimum. */
VESTA_NODISCARD vesta_status confirmation_judge_check(confirmation *self, const step_result *step,
                                                      bool *progress);

/* Whether a rejected step was so short that no shorter one can change the cost. */
bool confirmation_has_stalled(const confirmation *self, const step_result *step);

/* When no step can lower the cost: stops if the point is a minimum for all that is known. */
void confirmation_judge_stall(confirmation *self);

#endif
