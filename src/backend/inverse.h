/*
 * Selected inversion: the entries of Z = inverse(L L') that lie in the pattern of L.
 *
 * With 1 the pivots of a front and 2 its boundary, Z22 is a part of its parent's Z, and
 *
 *     Z12 = -inverse(L11') L21' Z22,     Z11 = inverse(L11') (inverse(L11) - L21' Z12').
 *
 * So fronts are inverted from the root down, and only those that are wanted, with their ancestors.
 * A dense factor is a single front.
 *
 * These are Takahashi's equations, by blocks. See Erisman and Tinney, "On computing certain
 * elements of the inverse of a sparse matrix" (1975).
 */
#pragma once

#include "backend/factorization.h"

/* Where a block of the factored matrix starts, in elimination order. */
typedef struct block_step {
    int32_t front, step;
} block_step;

/*
 * A front's panel of Z is [Z11 Z12], column-major, with both triangles of Z11. The arrays are all
 * in host or all in device memory.
 */
typedef struct inverse_layout {
    front *fronts;          /* as in the plan */
    int32_t *boundary_rows; /* as in the plan */
    int64_t *panels;        /* [fronts] where each starts, or -1 for a front that is not wanted */
    block_step *blocks;     /* [block_count] */
    int64_t block_count, entries;
} inverse_layout;

/* Defined by each back end. */
typedef struct front_inverter front_inverter;

typedef struct inverse_operations {
    /*
     * The plan and the layout are in host memory, and outlive the result. On failure the result is
     * NULL or partly built.
     */
    vesta_status (*create)(backend *owner, const front_plan *plan, const inverse_layout *layout,
                           front_inverter **created);
    void (*destroy)(front_inverter *self); /* Takes NULL. */

    /* Takes its workspace from an arena, which may only be counting. */
    vesta_status (*reserve)(front_inverter *self, arena *device);

    /* Writes the wanted panels of Z, from an FP64 factor by this back end. */
    vesta_status (*invert)(front_inverter *self, const factorization *factor, double *inverse);
} inverse_operations;
