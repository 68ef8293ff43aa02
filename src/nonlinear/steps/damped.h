/* The damped linear system  (J'J + D^2) p = b  from which every kind of step is made. */
#pragma once

#include "nonlinear/steps/step.h"

/* One step in progress. */
typedef struct attempt {
    step_solver *owner;
    linearization *linear;
    step_request request;
    double least_norm; /* For uniform damping; else 0. */
    double factored_radius;
    bool resolved; /* The weak directions were, or did not need to be. */
    step_result *result;
} attempt;

/* Whether more damping may help. */
static inline bool is_numerical_failure(vesta_status status)
{
    return status == VESTA_NOT_POSITIVE_DEFINITE || status == VESTA_NOT_FINITE;
}

/*
 * Factors at the radius of the request, and leaves p in the linearization's step. `is_descent`
 * says that b is the descent direction, but for zeros in the columns that bounds hold.
 */
VESTA_NODISCARD vesta_status damped_find(attempt *self, const double *b, bool is_descent);

/* Solves once more with that factor. `self` is the attempt. */
VESTA_NODISCARD vesta_status damped_precondition(void *self, const double *r, double *z);

/* y = (J'J + D^2) x.  `self` is the attempt. */
VESTA_NODISCARD vesta_status damped_multiply(void *self, const double *x, double *y);

/* y = a D^2 x */
VESTA_NODISCARD vesta_status damped_weigh(const linearization *linear, double a, const double *x,
                                          double *y);
