/*
 * Selected inversion: the entries of Z = inverse(L L') that lie in the pattern of L.
 *
 * With 1 the pivots of a front and 2 its boundary, Z22 is a part of its parent's Z, and
 *
 *     Z12 = -inverse(L11') L21' Z22,     Z11 = inverse(L11') (inverse(L11) - L21' Z12').
 *
 * So fronts are inverted from the root down, and only those that are wanted, with their ancestors.
 * A dense factor is a single front.
 */
#ifndef VESTA_BACKEND_INVERSE_H
#define VESTA_BACKEND_INVERSE_H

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

/* Even, so that every column is aligned for wide loads. */
SHARED_FORMULA int32_t inverse_leading(int32_t rows)
{
    const int32_t unit = rows > FRONT_TILE ? FRONT_ALIGNMENT : 2;
    return (rows + unit - 1) / unit * unit;
}

/* Where the block of Z lies, for two blocks that share a wanted front. */
SHARED_FORMULA cell_target inverse_locate(const inverse_layout *layout, int32_t row_block,
                                          int32_t column_block)
{
    const block_step row = layout->blocks[row_block];
    const block_step column = layout->blocks[column_block];
    const bool as_stored = row.step <= column.step;
    const block_step earlier = as_stored ? row : column;
    const front *owner = &layout->fronts[earlier.front];
    const int32_t leading = inverse_leading(owner->pivots);
    const int64_t later =
        row_of_step(owner, layout->boundary_rows, as_stored ? column.step : row.step);
    const cell_target found = {layout->panels[earlier.front] + earlier.step - owner->first_pivot +
                                   later * leading,
                               as_stored ? 1 : leading, as_stored ? leading : 1};
    return found;
}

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

#endif
