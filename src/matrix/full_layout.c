#include "matrix/full_layout.h"

#include "base/sizes.h"

enum {
    LEAST_SIZE = 64 /* From about here, the BLAS is several times as fast. */
};

bool may_pass_for_dense(const vesta_matrix *matrix)
{
    return !matrix->is_dense && matrix->symmetry == VESTA_GENERAL &&
           smaller(matrix->rows, matrix->columns) >= LEAST_SIZE;
}

/* Whether every entry (i, j) is the value at  i row_stride + j column_stride. */
static bool has_strides(const block_pattern *pattern, int64_t row_stride, int64_t column_stride)
{
    for (int32_t block = 0; block < pattern->row_blocks; block++) {
        const bool one_row = block_size(pattern->row_starts, block) == 1;
        for (int32_t cell = pattern->row_cells[block]; cell < pattern->row_cells[block + 1];
             cell++) {
            const int32_t column = pattern->cell_columns[cell];
            const int32_t width = block_size(pattern->column_starts, column);
            const int64_t corner = pattern->row_starts[block] * row_stride +
                                   pattern->column_starts[column] * column_stride;
            if (pattern->cell_offsets[cell] != corner || (!one_row && row_stride != width) ||
                (width > 1 && column_stride != 1))
                return false;
        }
    }
    return true;
}

void matrix_detect_full_layout(vesta_matrix *matrix)
{
    const block_pattern *pattern = &matrix->pattern;
    if (!may_pass_for_dense(matrix) ||
        pattern->cells != (int64_t)pattern->row_blocks * pattern->column_blocks)
        return;
    const bool by_row = has_strides(pattern, matrix->columns, 1);
    matrix->lies_dense = by_row || has_strides(pattern, 1, matrix->rows);
    matrix->dense = (dense_matrix){.rows = matrix->rows,
                                   .columns = matrix->columns,
                                   .leading = by_row ? matrix->columns : matrix->rows,
                                   .order = by_row ? VESTA_ROW_MAJOR : VESTA_COLUMN_MAJOR};
}
