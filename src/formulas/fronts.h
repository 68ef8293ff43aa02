/* Where things lie in the fronts of a Cholesky factor, and in those of its selected inverse. */
#pragma once

#include "backend/inverse.h"
#include "base/sizes.h"

/* Unsigned, since the rows may be within a tile of INT32_MAX. */
SHARED_FORMULA int32_t tiles_across(int32_t rows)
{
    return (int32_t)(((uint32_t)rows + FRONT_TILE - 1) / FRONT_TILE);
}

/* The row that a step has in a front, or -1. The step is not before the front's pivots. */
SHARED_FORMULA int32_t row_of_step(const front *owner, const int32_t *boundary_rows, int32_t step)
{
    if (step < owner->first_pivot + owner->pivots)
        return step - owner->first_pivot;
    const int32_t count = owner->rows - owner->pivots;
    if (count == 0)
        return -1;
    const int32_t *boundary = boundary_rows + owner->boundary;
    const int32_t place = interval_of(boundary, count, step);
    return boundary[place] == step ? owner->pivots + place : -1;
}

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
