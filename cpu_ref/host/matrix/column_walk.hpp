/* Walking down a column of a block matrix, and reading the whole row of each cell. */
#pragma once

#include "block_matrix.h"
#include "host/common/specialize.hpp"

namespace host
{

/*
 * Starts loading about `entries` of each cell of a row further down. They are three dependent loads
 * away, so each load starts that much sooner. Over 3 * prefetch_distance `cells` must remain.
 */
HOST_INLINE void prefetch_row(const block_matrix &matrix, const host_column_cell *cells,
                              int64_t entries)
{
    const block_pattern &pattern = matrix.pattern;
    constexpr int64_t step = prefetch_distance;
    __builtin_prefetch(pattern.row_cells + cells[3 * step].row_block);
    __builtin_prefetch(pattern.cell_columns + cells[2 * step].cell);
    __builtin_prefetch(pattern.cell_offsets + cells[2 * step].cell);
    const int32_t *bounds = pattern.row_cells + cells[step].row_block;
    for (int32_t cell = bounds[0]; cell < bounds[1]; cell++)
        prefetch(matrix.values + pattern.cell_offsets[cell], entries);
}

} // namespace host
