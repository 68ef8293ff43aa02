/* The analysis for sparse Cholesky: from a symmetric pattern to the plan that back ends run. */
#pragma once

#include "backend/front_plan.h"
#include "backend/matrices.h"

typedef struct plan_options {
    vesta_ordering ordering;
    const int32_t *groups; /* [blocks] or NULL: lower groups first, any values */
    front_costs costs;
    int threads;
} plan_options;

/*
 * Plans the factorization of a symmetric pattern in host memory; diagonal cells may be missing.
 * The plan's arrays belong to `host`, also after a failure. The plan does not depend on `threads`.
 */
VESTA_NODISCARD vesta_status front_plan_create(const block_pattern *pattern,
                                               const plan_options *options, arena *host,
                                               front_plan *plan);

/* A single front, for a dense factor whose columns are `leading` apart. */
VESTA_NODISCARD vesta_status front_plan_dense(int32_t order, int32_t leading, arena *host,
                                              front_plan *plan);
