/*
 * A covariance from the solver's own kernels where only single blocks are weak, as distant points
 * are. For a while the solver factors J T in the place of J; see formulas/block_basis.h.
 */
#pragma once

#include "covariance/factor_check.h"

typedef struct rebased_matrix {
    linear_method *method;
    const block_ranks *original;
    block_ranks ranks;       /* Of J T, with the bases that it found in J. */
    arena memory;            /* Device memory, from the first use on. */
    int64_t bytes;           /* What that will hold; 0 for a matrix that has no use for bases. */
    double *values;          /* of J T */
    double *shrinkages;      /* [columns] */
    double *original_values; /* Only while the matrix has the others. */
    bool examined, cells_overlap;
} rebased_matrix;

/* Allocates nothing. The original ranks outlive it. */
VESTA_NODISCARD vesta_status rebased_init(rebased_matrix *self, linear_method *method,
                                          const block_ranks *original);

/*
 * Gives the matrix the values of J T and factors it, if that is possible and within the budget. The
 * original ranks are current and not in doubt. `condition` and `accurate` are as from
 * factor_check_run(). Whatever the outcome, rebased_end() must follow.
 */
VESTA_NODISCARD vesta_status rebased_begin(rebased_matrix *self, const factor_check *check,
                                           double *condition, bool *accurate);

/* Gives the matrix its own values back. The solver's factor stays overwritten. */
void rebased_end(rebased_matrix *self);
