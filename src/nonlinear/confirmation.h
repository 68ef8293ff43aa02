/* The default stopping rule, which tests a point with more steps before it calls it a minimum. */
#pragma once

#include "nonlinear/stopping.h"

typedef struct confirmation {
    stopping *rules; /* Receives the verdict. */
    linearization *linear;
    double initial_cost;
    int32_t settled_steps; /* In a row, that close in on a root where J is singular. */
    double last_norm;      /* Of the step before. */

    /* The checks in progress. */
    double check_radius;        /* Of the next step, if that is to be a check; else 0. */
    double too_short, too_long; /* A check tells something only between these radii. */
    double aimed_radius;        /* The best guess between them. */
    bool goes_on; /* If they fail, ordinary steps must show that this is no plateau. */

    /* What is known of the best point. */
    double unconfirmed_cost; /* Where the last checks ended without a verdict; else infinite. */
    bool refuted;            /* Those checks showed that the model promises what is not there. */
    bool is_postponed;       /* They were cut off, or have not been made. */
    bool is_blurred;         /* Rounding errors in the cost are far above the tolerance. */
    bool is_level;           /* The gradient is small, or within the noise. */
    step_result best_step;   /* The one that has gained most since those checks. */
    double last_rise;        /* In cost, of the last rejected step that changed it. */
    double jump;             /* The size of the jumps in which the callback changes the cost. */
    double measured_noise;   /* A change in cost that the callback has shown to mean nothing. */
} confirmation;

confirmation confirmation_start(stopping *rules, linearization *linear);

/* After a step has been undone: asks for no checks until ordinary steps have made progress. */
void confirmation_postpone(confirmation *self);

/* The fall in cost that does not count as progress. */
double confirmation_negligible_fall(const confirmation *self);

/* After a step that the trust region proposed. May stop, or ask for a check. */
VESTA_NODISCARD vesta_status confirmation_judge_step(confirmation *self, const step_result *step);

/* After a check. May stop, or ask for another. `progress` means that the point was no minimum. */
VESTA_NODISCARD vesta_status confirmation_judge_check(confirmation *self, const step_result *step,
                                                      bool *progress);

/* Whether a rejected step was so short that no shorter one can change the cost. */
bool confirmation_has_stalled(const confirmation *self, const step_result *step);

/*
 * When no step can lower the cost: stops if the point is a minimum for all that is known, or asks
 * for the checks that were postponed.
 */
void confirmation_judge_stall(confirmation *self, const step_result *step);
