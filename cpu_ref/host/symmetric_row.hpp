/* Reading a whole block row of a symmetric matrix that stores one triangle. */
#ifndef VESTA_HOST_SYMMETRIC_ROW_HPP
#define VESTA_HOST_SYMMETRIC_ROW_HPP

#include "block_matrix.h"

namespace host
{

/* Row-major, or absent if `values` is NULL. */
struct cell_place {
    double *values;
    int64_t stride;
};

inline void copy_cell(const double *from, int64_t down, int64_t across, int64_t height,
                      int64_t width, cell_place to)
{
    for (int64_t i = 0; i < height; i++)
        for (int64_t j = 0; j < width; j++)
            to.values[i * to.stride + j] = from[i * down + j * across];
}

inline void copy_diagonal_cell(const double *from, bool lower, int64_t size, cell_place to)
{
    for (int64_t i = 0; i < size; i++)
        for (int64_t j = 0; j <= i; j++)
            to.values[i * to.stride + j] = to.values[j * to.stride + i] =
                lower ? from[i * size + j] : from[j * size + i];
}

/* Copies each cell of a block row to place(its column block). */
template <typename Place>
void copy_symmetric_row(const block_matrix &matrix, int32_t block, const Place &place)
{
    const block_pattern &pattern = matrix.pattern;
    const auto size_of = [&](int32_t b) {
        return pattern.row_starts[b + 1] - pattern.row_starts[b];
    };
    const int64_t height = size_of(block);
    for (int32_t cell = pattern.row_cells[block]; cell < pattern.row_cells[block + 1]; cell++) {
        const int32_t other = pattern.cell_columns[cell];
        const double *from = matrix.values + pattern.cell_offsets[cell];
        const cell_place to = place(other);
        if (to.values && other == block)
            copy_diagonal_cell(from, pattern.symmetry == VESTA_SYMMETRIC_LOWER, height, to);
        else if (to.values)
            copy_cell(from, size_of(other), 1, height, size_of(other), to);
    }
    for (int32_t k = matrix.index->starts[block]; k < matrix.index->starts[block + 1]; k++) {
        const column_cell mirrored = matrix.index->cells[k];
        const cell_place to = place(mirrored.row_block);
        if (to.values && mirrored.row_block != block)
            copy_cell(matrix.values + mirrored.offset, 1, height, height,
                      size_of(mirrored.row_block), to);
    }
}

} // namespace host
#endif
