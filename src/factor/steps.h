/* The columns of L are the steps of the elimination: the eliminated columns, then the plan's. */
#pragma once

#include "solve/solver.h"

/* In host memory. A constant column of a dense matrix has a place in solving order, but no step. */
typedef struct factor_steps {
    int32_t count;
    int32_t *columns; /* [count] the column, in solving order, of each step */
    int32_t *steps;   /* [solving columns] the step of each, or -1 */
} factor_steps;

VESTA_NODISCARD vesta_status factor_steps_create(const linear_method *method, arena *host,
                                                 factor_steps *self);

/* Fails unless `method` of the solver has a Cholesky factor by a back end, of the current values.
 */
VESTA_NODISCARD vesta_status factor_require(vesta_solver *solver, bool needs_values);
