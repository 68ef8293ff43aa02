/* Shapes, parts and single entries of the matrices of dense QR. */
#pragma once

#include "backend/qr.h"
#include "base/formula.h"
#include "base/sizes.h"

SHARED_FORMULA double *dense_entry(const dense_matrix *self, int64_t row, int64_t column)
{
    return self->values + (self->order == VESTA_COLUMN_MAJOR ? row + column * self->leading
                                                             : row * self->leading + column);
}

static inline dense_matrix dense_columns(double *values, int64_t rows, int64_t columns)
{
    const dense_matrix matrix = {rows,          columns, rows > 0 ? rows : 1, VESTA_COLUMN_MAJOR,
                                 VESTA_GENERAL, values};
    return matrix;
}

/* The shape of a matrix with a square below it, and each column on a cache line. */
static inline dense_matrix dense_stacked(int64_t rows, int64_t columns)
{
    const int64_t cache_line = 16;
    dense_matrix matrix = dense_columns(NULL, rows + columns, columns);
    matrix.leading = round_up(matrix.rows, cache_line);
    return matrix;
}

static inline dense_matrix dense_part(dense_matrix whole, int64_t first_row, int64_t first_column,
                                      int64_t rows, int64_t columns)
{
    whole.values = dense_entry(&whole, first_row, first_column);
    whole.rows = rows;
    whole.columns = columns;
    return whole;
}

static inline dense_matrix dense_transposed(dense_matrix matrix)
{
    const int64_t rows = matrix.rows;
    matrix.rows = matrix.columns;
    matrix.columns = rows;
    matrix.order = matrix.order == VESTA_COLUMN_MAJOR ? VESTA_ROW_MAJOR : VESTA_COLUMN_MAJOR;
    return matrix;
}

SHARED_FORMULA void dense_scale_entry(const dense_scaling *self, int64_t row, int64_t column)
{
    const double left = self->left ? self->left[row] : 1;
    const double right = self->right ? self->right[column] : 1;
    double value = 0;
    if (self->from.values && left != 0 && right != 0 && (!self->upper || row <= column))
        value = left * *dense_entry(&self->from, row, column) * right;
    if (self->unit && row == column)
        value = 1;
    self->to.values[row + column * self->to.leading] =
        self->diagonal && row == column ? value + self->diagonal[row] : value;
}

/* Writes the stored entries of one row block. */
SHARED_FORMULA void dense_scatter_block(const block_matrix *from, int32_t block,
                                        const dense_matrix *to)
{
    const block_pattern *pattern = &from->pattern;
    for (int32_t cell = pattern->row_cells[block]; cell < pattern->row_cells[block + 1]; cell++) {
        const double *value = from->values + pattern->cell_offsets[cell];
        const int32_t *columns = pattern->column_starts + pattern->cell_columns[cell];
        for (int32_t i = pattern->row_starts[block]; i < pattern->row_starts[block + 1]; i++)
            for (int32_t j = columns[0]; j < columns[1]; j++)
                *dense_entry(to, i, j) = *value++;
    }
}

/* Without its operations. */
static inline qr_factor dense_qr_size(int64_t rows, int64_t columns)
{
    const double n = (double)columns;
    const qr_factor size = {NULL, columns * (columns + 1) / 2,
                            2 * n * n * ((double)larger(rows, columns) - n / 3), false, false};
    return size;
}
