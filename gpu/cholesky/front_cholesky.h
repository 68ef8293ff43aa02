/* A front plan on the device, and the part of a factorization that every input shares. */
#pragma once

#include "backend/factorization.h"
#include "base/workspace.h"
#include "fronts.h"

/* The dense and the sparse factorization are structs that start with this one. */
typedef struct front_cholesky {
    factorization base;
    backend *device;
    const front_plan *plan;
    arena host, structure;
    front_forest forest;
    growing_workspace many_vectors;
} front_cholesky;

/* Schedules and uploads a plan, which outlives `self`. May stop part-way. */
vesta_status front_cholesky_init(front_cholesky *self, const factorization_operations *operations,
                                 backend *owner, const front_plan *plan, vesta_precision precision);

/* These are the factorization_operations of the same names. */
void front_cholesky_destroy(factorization *base);
vesta_status front_cholesky_reserve(factorization *base, arena *device);
vesta_status front_cholesky_outcome(factorization *base, int64_t *failed_column);
vesta_status front_cholesky_solve(factorization *base, sweep_extent extent, vector_panel vectors);
factor_panels front_cholesky_panels(const factorization *base);
vesta_status front_cholesky_log_pivots(factorization *base, double *logarithms);
vesta_status front_cholesky_set_precision(factorization *base, vesta_precision precision);
int64_t front_cholesky_solve_growth(const factorization *base, int64_t count);

/* See cholesky_operations. */
vesta_status cuda_dense_cholesky_create(backend *owner, int64_t order, vesta_precision precision,
                                        factorization **created);
