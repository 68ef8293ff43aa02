/* Power iteration with the damped matrix H, and inverse iteration with its factor. */
#pragma once

#include "solve/refine/residual.h"

/* The arrays are [columns], in device memory. The method holds at least one right-hand side. */
typedef struct power_iteration {
    linear_method *method;
    const residual_workspace *residuals; /* It has read the current values. */
    bool scaled;                         /* Whether H is taken as scaled to a unit diagonal. */
    double *vector;
    double_double *widened; /* Scratch. */
    double *spare;          /* For an operation of the caller's that needs a second vector. */
} power_iteration;

/* vector = -H vector, with the product taken in twice the precision. */
VESTA_NODISCARD vesta_status power_multiply(const power_iteration *self);

/* vector = inverse(H) vector, by the factor. */
VESTA_NODISCARD vesta_status power_divide(const power_iteration *self);

/*
 * Estimates, from below, the largest eigenvalue of one of the two operations above. Leaves its
 * eigenvector with length 1, unless the estimate is 0 or not finite.
 */
VESTA_NODISCARD vesta_status power_iterate(const power_iteration *self,
                                           vesta_status (*apply)(const power_iteration *),
                                           int steps, double *eigenvalue);
