/* One step of Levenberg-Marquardt: solving for it, and evaluating the cost at its end. */
#ifndef VESTA_NONLINEAR_STEP_H
#define VESTA_NONLINEAR_STEP_H

#include "nonlinear/linearization.h"

/* Up to this radius, the damping of J'J stands clear of its rounding. */
static const double resolved_radius = 1e13;
/* Likewise for J itself, by which careful steps multiply. Such a step counts as undamped. */
static const double undamped_radius = 1e24;
/* A step that achieves this share of its predicted fall needs no correction. */
static const double good_quality = 0.75;

typedef struct step_request {
    double radius;
    /* Resolves the directions that J'J loses to rounding, and follows a valley that curves. */
    bool careful;
    bool exact;        /* An iterative method ignores its forcing tolerance. */
    double negligible; /* The fall in cost that a careful step may overlook. */
} step_request;

typedef struct step_result {
    double radius;
    double norm;
    double predicted, achieved; /* Falls in cost. The second is NaN unless the step is usable. */
    double cost;                /* At its end. */
    /* How much of the step the damping decides: 0 for Gauss-Newton's, 1 for steepest descent. */
    double damped_share;
    int64_t linear_iterations;
    bool usable;    /* If not, more damping may help, and vesta_error_message() has the cause. */
    bool corrected; /* The straight step fell short of its prediction. */
    bool cut_short; /* An iterative method ran out of iterations. */
} step_result;

typedef struct step_solver {
    linearization *linear;
    const vesta_minimize_options *options;
    vesta_minimize_summary *summary; /* Receives times and counts. */
    double careful_radius;           /* The largest at which a careful step factors. */
    double ordinary_radius;          /* That of the last ordinary step that factored, or 0. */
} step_solver;

static inline double step_quality(const step_result *step)
{
    return step->usable && step->predicted > 0 ? step->achieved / step->predicted : 0;
}

/* Leaves the step and its end in the linearization. `cost` is that of the best point. */
VESTA_NODISCARD vesta_status step_try(step_solver *self, step_request request, double cost,
                                      step_result *result);

#endif
