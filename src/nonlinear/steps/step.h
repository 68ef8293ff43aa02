/* One step: solving for it, and evaluating the cost at its end. */
#pragma once

#include "nonlinear/steps/linearization.h"

/* Up to this radius, the damping of J'J stands clear of its rounding. */
static const double resolved_radius = 1e13;
/* Likewise for J itself, by which careful steps multiply. Such a step counts as undamped. */
static const double undamped_radius = 1e24;
/* A step that is still held back there may go on to this radius, where J is all rounding. */
static const double utmost_radius = 1e32;
/* A careful step resolves falls down to this share of the negligible one. */
static const double resolved_share = 1.0 / 16;
/* A step that achieves this share of its predicted fall needs no correction. */
static const double good_quality = 0.75;

typedef struct step_request {
    double radius; /* The inverse of the damping. */
    double length; /* If not 0, asks for a dogleg of at most this scaled length. */
    /* Resolves the directions that J'J loses to rounding, and follows a valley that curves. */
    bool careful;
    bool exact;        /* An iterative method ignores its forcing tolerance. */
    bool extrapolates; /* Tries multiples of a step that falls short as at a multiple root. */
    double negligible; /* The fall in cost that is no progress. */
} step_request;

typedef struct step_result {
    double radius; /* For a dogleg, that of a damped step that is held back as much. */
    double length, newton_radius; /* Of a dogleg: its scaled length, and where it was factored. */
    double norm, largest_change;
    double predicted, achieved; /* Falls in cost. The second is NaN unless the step is usable. */
    double cost;                /* At its end. */
    /* How much of the step the damping decides: 0 for Gauss-Newton's, 1 for steepest descent. */
    double damped_share;
    double merit; /* Its quality, or that of the way from an earlier point. */
    int64_t linear_iterations;
    int32_t line_search_steps;
    bool valid; /* It was found, and the model expects it to gain. */
    bool accepted;
    bool usable;    /* If not, more damping may help, and vesta_error_message() has the cause. */
    bool corrected; /* The straight step fell short of its prediction. */
    bool undershot; /* It left as much of the cost as Newton's does at a multiple root. */
    bool cut_short; /* An iterative method ran out of iterations, or it is blocked. */
    bool blocked;   /* The search for the best step within the bounds ran out of rounds. */
} step_result;

typedef struct step_solver {
    linearization *linear;
    const point_numbers *point; /* The present one, from which each step starts. */
    const vesta_minimize_options *options;
    vesta_minimize_summary *summary; /* Receives times and counts. */
    double careful_radius;           /* The largest at which a careful step factors. */
    double ordinary_radius;          /* That of the last ordinary step that factored, or 0. */
    bool has_runaway;                /* Uniform damping has had to hold some parameter back. */
} step_solver;

static inline double step_quality(const step_result *step)
{
    return step->usable && step->predicted > 0 ? step->achieved / step->predicted : 0;
}

/* Leaves the step and its end in the linearization. */
VESTA_NODISCARD vesta_status step_try(step_solver *self, step_request request, step_result *result);

/* Reverses the last step, and evaluates the cost at its end. */
VESTA_NODISCARD vesta_status step_try_backward(step_solver *self, double *cost);
