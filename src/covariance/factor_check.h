/* Whether the inverse of a solver's FP64 factor is a covariance to within the tolerance. */
#pragma once

#include "covariance/undetermined.h"
#include "solve/refine/residual.h"

typedef struct factor_check {
    linear_method *method;
    /* In device memory. */
    double *side, *vector, *shift; /* [columns] */
    struct probe_sizes *sizes;
    double *image; /* [rows] J x, for a general matrix. */
    /* For a symmetric one. */
    residual_workspace residuals;
    double_double *widened; /* [columns] */
} factor_check;

/* The arenas own what it allocates. */
VESTA_NODISCARD vesta_status factor_check_init(factor_check *self, linear_method *method,
                                               arena *host, arena *structure);

/* Takes from an arena, which may only be counting. */
VESTA_NODISCARD vesta_status factor_check_reserve(factor_check *self, arena *device);

/* Queues  side = g - H x,  with the blocks' ties in H. g is `side` itself, or NULL for zeros. */
VESTA_NODISCARD vesta_status factor_check_residual(const factor_check *self,
                                                   const diagonal_blocks *blocks, const double *g,
                                                   const double *x);

/*
 * Waits. The ranks are of the values and the damping that were factored. `condition` is that of
 * vesta_covariance_report.
 */
VESTA_NODISCARD vesta_status factor_check_run(const factor_check *self, const block_ranks *ranks,
                                              double *condition, bool *accurate);
