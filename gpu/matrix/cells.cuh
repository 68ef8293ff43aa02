/* Reading the cells of a block matrix on the device. */
#ifndef VESTA_GPU_MATRIX_CELLS_CUH
#define VESTA_GPU_MATRIX_CELLS_CUH

#include "blocks.h"
#include "formulas/specialization.hpp"
#include "gpu/common/launch.cuh"

/* Rows and columns differ in length, and a small block waits less for its slowest warp. */
constexpr int PRODUCT_THREADS = 128;
/* Up to this many cells, a column block would leave most lanes of a warp with little to add. */
constexpr int SHORT_COLUMN_CELLS = 16;

__device__ inline int64_t row_block_of(const block_pattern &pattern, int64_t row)
{
    return pattern.row_size > 0 ? split_thread(row, pattern.row_size).item
                                : find_interval(pattern.row_starts, pattern.row_blocks, row);
}

/* The offset of a symmetric matrix's diagonal cell, or -1 if it has none. */
__device__ inline int64_t diagonal_cell(const block_pattern &pattern, int64_t block)
{
    const int32_t first = pattern.row_cells[block];
    const int32_t last = pattern.row_cells[block + 1] - 1;
    /* Sorted rows have it at one end or the other. */
    if (last >= first && pattern.cell_columns[last] == block)
        return pattern.cell_offsets[last];
    for (int32_t cell = first; cell < last; cell++)
        if (pattern.cell_columns[cell] == block)
            return pattern.cell_offsets[cell];
    return -1;
}

/* Where entry (i, j) of a diagonal cell is stored, given that only one triangle may be read. */
__device__ inline int64_t in_stored_triangle(vesta_symmetry symmetry, int size, int i, int j)
{
    const bool stored = symmetry == VESTA_SYMMETRIC_LOWER ? i >= j : i <= j;
    return stored ? static_cast<int64_t>(i) * size + j : static_cast<int64_t>(j) * size + i;
}

#endif
