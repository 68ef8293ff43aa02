/*
 * Selected inversion on the device; see backend/inverse.h. Each front first gets, by itself,
 *
 *     V = [V1 V2] = inverse(L11') [I  -L21'],
 *
 * which leaves only a copy and two products on the chain from the root down:
 *
 *     Z22 from the parent,     Z12 = V2 Z22,     Z11 = V1 V1' + V2 Z12'.
 */
#pragma once

#include "backend/inverse.h"
#include "formulas/fronts.h"
#include "gpu/cholesky/fronts.h"

BEGIN_C_LINKAGE

/* What a task computes a tile of. The tiles of a boundary are counted from its first row. */
typedef enum inverse_stage {
    STAGE_V1,  /* on and above the diagonal */
    STAGE_V2,  /* `row` is in the boundary */
    STAGE_Z22, /* on and below the diagonal, and its mirror image */
    STAGE_Z12, /* `row` is in the boundary */
    STAGE_Z11, /* on and below the diagonal, and its mirror image */
    INVERSE_STAGES
} inverse_stage;

typedef struct __attribute__((aligned(16))) inverse_front {
    int64_t factor;   /* its panel of L */
    int64_t panel;    /* its panels of V and of Z */
    int64_t corner;   /* its Z22: a full square, which fronts two levels down overwrite */
    int64_t boundary; /* as in the plan */
    int32_t pivots, boundary_rows, factor_leading, parent, depth;
    int32_t first_tile_row;  /* the counters of V1's tile rows */
    int32_t earlier_readers; /* how many tasks read the corners two levels up */
} inverse_front;

SHARED_FORMULA int64_t stage_tasks(const inverse_front *node, inverse_stage stage)
{
    const int64_t pivots = tiles_across(node->pivots);
    const int64_t boundary = tiles_across(node->boundary_rows);
    if (stage == STAGE_V2 || stage == STAGE_Z12)
        return pivots * boundary;
    return stage == STAGE_Z22 ? boundary * (boundary + 1) / 2 : pivots * (pivots + 1) / 2;
}

/* Every array is in device memory, but for the tasks' waves. */
typedef struct inverse_forest {
    int32_t front_count, tile_rows, depths;
    inverse_front *fronts;
    int32_t *parent_rows;
    task_list tasks; /* A task's `front` is INVERSE_STAGES times its front, plus its stage. */
    double *transforms, *corners; /* V and Z22 */
    int *counters;
} inverse_forest;

/* The tickets, and then one for each front, tile row and depth. */
static inline int64_t inverse_counters(const inverse_forest *forest)
{
    return 1 + (int64_t)forest->front_count + forest->tile_rows + forest->depths;
}

vesta_status fronts_invert(backend *self, const inverse_forest *forest, const front_forest *factor,
                           double *inverse);

extern const inverse_operations cuda_inverse;

END_C_LINKAGE
