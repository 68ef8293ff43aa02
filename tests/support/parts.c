#include "parts.h"

#include "forms.h"
#include "harness.h"

dense_part *dense_copy(const sample *matrix, int64_t first_block, int64_t blocks)
{
    const int64_t first = matrix->column_starts[first_block];
    const int64_t columns = matrix->column_starts[first_block + blocks] - first;
    dense_part *self = SCRATCH(dense_part, 1);
    *self = (dense_part){matrix->rows,
                         columns,
                         blocks,
                         matrix->column_sizes + first_block,
                         SCRATCH(double, matrix->rows *columns),
                         SCRATCH(bool, matrix->rows *columns)};
    FOR_EACH_ENTRY (entry, matrix)
        if (entry.column >= first && entry.column < first + columns) {
            self->values[entry.row * columns + entry.column - first] = *entry.value;
            self->stored[entry.row * columns + entry.column - first] = true;
        }
    return self;
}

sample *ragged_sample(int32_t row_blocks, int32_t column_blocks)
{
    sample *self =
        sample_begin("ragged", row_blocks + column_blocks, (int64_t)row_blocks * column_blocks);
    for (int32_t block = 0; block < column_blocks; block++)
        sample_add_column(self, (int32_t)random_integer(1, 10));
    for (int32_t row = 0; row < row_blocks; row++) {
        sample_add_row(self, (int32_t)random_integer(1, 10));
        if (column_blocks == 0 || row % 7 == 3)
            continue;
        if (row % 7 == 1 || row % 7 == 5)
            sample_add_cell(self, row % 7 == 1 ? 0 : column_blocks - 1);
        else
            for (int64_t left = random_integer(1, column_blocks); left > 0; left--)
                sample_add_cell(self, random_integer(0, column_blocks - 1));
    }
    sample_finish(self, true);
    return self;
}

vesta_matrix *matrix_without_values(vesta_context *context, const sample *matrix)
{
    vesta_block_sparse_layout layout = sample_layout(matrix);
    layout.cell_offsets = matrix->cell_offsets;
    vesta_matrix *created = NULL;
    CHECK_OK(vesta_matrix_create_block_sparse(context, &layout, &created));
    return created;
}

vesta_crs_view *view_of_matrix(vesta_matrix *matrix, int64_t split_block)
{
    DECLARE(vesta_crs_view_options, options);
    options.split_block = split_block;
    vesta_crs_view *view = NULL;
    double *values = NULL;
    CHECK_OK(vesta_crs_view_create(matrix, &options, &view));
    CHECK_OK(vesta_matrix_values(matrix, &values));
    CHECK_OK(vesta_crs_view_set_values(view, values, VESTA_MEMORY_DEVICE));
    return view;
}

vesta_crs_arrays part_arrays(const vesta_crs_view *view, vesta_part part)
{
    DECLARE(vesta_crs_arrays, arrays);
    CHECK_OK(vesta_crs_view_get_arrays(view, part, &arrays));
    return arrays;
}
