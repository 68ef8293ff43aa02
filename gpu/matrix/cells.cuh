/* Reading the cells of a block matrix on the device. */
#pragma once

#include "backend/schur.h"
#include "blocks.h"
#include "formulas/specialization.hpp"
#include "gpu/common/launch.cuh"

/* Rows and columns differ in length, and a small block waits less for its slowest warp. */
constexpr int PRODUCT_THREADS = 128;
/* Up to this many cells, a column block would leave most lanes of a warp with little to add. */
constexpr int SHORT_COLUMN_CELLS = 16;

/* The length of an array that holds a block in registers. That of a general kernel is unused. */
template <int Length>
constexpr int HELD_LENGTH = Length + (Length == ANY_SIZE);

/* Most row blocks may be of the usual height, with some priors after or before them. */
__device__ inline int64_t row_block_of(const block_pattern &pattern, int64_t row)
{
    if (pattern.row_size > 0)
        return split_thread(row, pattern.row_size).item;
    const auto holds = [&](int64_t block) {
        return block >= 0 && block < pattern.row_blocks && pattern.row_starts[block] <= row &&
               row < pattern.row_starts[block + 1];
    };
    const int64_t from_top = row / USUAL_ROW_SIZE;
    const int64_t from_bottom = pattern.row_blocks - 1 - (pattern.rows - 1 - row) / USUAL_ROW_SIZE;
    return holds(from_top)      ? from_top
           : holds(from_bottom) ? from_bottom
                                : interval_of(pattern.row_starts, pattern.row_blocks, row);
}

/* The cell that a row block of J has in an eliminated block, or -1. It has at most one. */
__device__ inline int32_t eliminated_cell(const block_pattern &pattern,
                                          const block_partition &partition, int64_t row)
{
    for (int32_t cell = pattern.row_cells[row]; cell < pattern.row_cells[row + 1]; cell++) {
        const int32_t position = partition.positions[pattern.cell_columns[cell]];
        if (position >= 0 && position < partition.eliminated_blocks)
            return cell;
    }
    return -1;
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
