/* Whether a matrix whose Cholesky factorization went through is singular all the same. */
#pragma once

#include "solve/refine/refinement.h"

typedef struct singularity_check {
    linear_method *method;
    int64_t longest_sum; /* 0 until it is counted. */
} singularity_check;

/* Does the part that depends on the pattern alone, unless that has been done. */
VESTA_NODISCARD vesta_status singularity_analyze(singularity_check *self);

/* Where a probe is sure to be needed, has the factorization that follows take the first along. */
VESTA_NODISCARD vesta_status singularity_send_probe_along(linear_method *method);

/* Whether the damping that was just factored leaves the question open. */
VESTA_NODISCARD vesta_status singularity_is_possible(singularity_check *self, bool *possible);

/*
 * Stores -1, or a column that depends on the others to the factor's working precision, in the
 * caller's numbering. Waits, and overwrites the method's right-hand sides. Not for MIXED.
 */
VESTA_NODISCARD vesta_status singularity_find(const singularity_check *self, refinement *workspace,
                                              int64_t *column);
