/* Reading a whole block row of a symmetric matrix that stores one triangle. */
#pragma once

#include "block_matrix.h"

namespace host
{

/* Row-major, or absent if `values` is NULL. */
struct cell_place {
    double *values;
    int64_t stride;
};

/* A cell of the whole matrix, wherever its entries are stored. */
struct symmetric_cell {
    const double *values;
    int64_t width;
    int64_t down, across;
    bool is_diagonal; /* Then the strides hold for its lower triangle. */

    double operator()(int64_t i, int64_t j) const
    {
        return is_diagonal && i < j ? values[j * down + i * across] : values[i * down + j * across];
    }
};

/* Calls visit(column block, cell) for each cell of a block row. */
template <typename Visit>
void visit_symmetric_row(const block_matrix &matrix, int32_t block, const Visit &visit)
{
    const block_pattern &pattern = matrix.pattern;
    for (int32_t cell = pattern.row_cells[block]; cell < pattern.row_cells[block + 1]; cell++) {
        const int32_t other = pattern.cell_columns[cell];
        const int64_t width = ::block_size(pattern.row_starts, other);
        const bool flipped = other == block && pattern.symmetry == VESTA_SYMMETRIC_UPPER;
        visit(other, symmetric_cell{matrix.values + pattern.cell_offsets[cell], width,
                                    flipped ? 1 : width, flipped ? width : 1, other == block});
    }
    for (int32_t k = host_index_of(&matrix)->starts[block];
         k < host_index_of(&matrix)->starts[block + 1]; k++) {
        const host_column_cell mirrored = host_index_of(&matrix)->cells[k];
        if (mirrored.row_block != block)
            visit(mirrored.row_block,
                  symmetric_cell{matrix.values + mirrored.offset,
                                 ::block_size(pattern.row_starts, mirrored.row_block), 1,
                                 ::block_size(pattern.row_starts, block), false});
    }
}

/* Copies each cell of a block row to place(its column block). */
template <typename Place>
void copy_symmetric_row(const block_matrix &matrix, int32_t block, const Place &place)
{
    const int64_t height = ::block_size(matrix.pattern.row_starts, block);
    visit_symmetric_row(matrix, block, [&](int32_t other, const symmetric_cell &cell) {
        const cell_place to = place(other);
        for (int64_t i = 0; to.values && i < height; i++)
            for (int64_t j = 0; j < cell.width; j++)
                to.values[i * to.stride + j] = cell(i, j);
    });
}

} // namespace host
