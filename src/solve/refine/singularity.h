/* Whether a matrix whose Cholesky factorization went through is singular all the same. */
#ifndef VESTA_SOLVE_REFINE_SINGULARITY_H
#define VESTA_SOLVE_REFINE_SINGULARITY_H

#include "solve/solver.h"

/* Does the part that depends on the pattern alone, unless that has been done. */
VESTA_NODISCARD vesta_status singularity_analyze(vesta_solver *solver);

/* Where a probe is sure to be needed, has the factorization that follows take the first along. */
VESTA_NODISCARD vesta_status singularity_send_probe_along(vesta_solver *solver);

/* Whether the damping that was just factored leaves the question open. */
VESTA_NODISCARD vesta_status singularity_is_possible(vesta_solver *solver, bool *possible);

/*
 * Stores -1, or a column that depends on the others to the factor's working precision, in the
 * caller's numbering. Waits, and overwrites the solver's right-hand sides. Not for MIXED.
 */
VESTA_NODISCARD vesta_status singularity_find(vesta_solver *solver, int64_t *column);

#endif
