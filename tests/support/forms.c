#include "forms.h"

#include "harness.h"

#include <math.h>

enum {
    PADDING = 3
};

const char *form_name(matrix_form form)
{
    static const char *const names[FORMS] = {"blocks",
                                             "CSR",
                                             "CSC",
                                             "64-bit CSR",
                                             "CSC with 64-bit starts",
                                             "dense columns",
                                             "dense rows",
                                             "padded columns",
                                             "padded rows"};
    return names[form];
}

vesta_block_sparse_layout sample_layout(const sample *self)
{
    DECLARE(vesta_block_sparse_layout, layout);
    layout.row_blocks = self->row_blocks;
    layout.column_blocks = self->column_blocks;
    layout.row_block_sizes = self->row_sizes;
    layout.column_block_sizes = self->column_sizes;
    layout.row_cells = self->row_cells;
    layout.cell_columns = self->cell_columns;
    layout.symmetry = self->symmetry;
    if (self->scattered) {
        layout.cell_offsets = self->cell_offsets;
        layout.value_count = self->value_count;
    }
    return layout;
}

static matrix_input dense_input(const sample *self, vesta_order order, int64_t padding)
{
    const bool by_rows = order == VESTA_ROW_MAJOR;
    const int64_t lines = by_rows ? self->rows : self->columns;
    const int64_t length = by_rows ? self->columns : self->rows;
    const int64_t leading = length + padding;
    const int64_t count = lines && length ? (lines - 1) * leading + length : 0;
    double *values = scratch_filled(count, NAN);
    for (int64_t row = 0; row < self->rows; row++)
        for (int64_t column = 0; column < self->columns; column++)
            if (!(self->symmetry == VESTA_SYMMETRIC_LOWER && row < column) &&
                !(self->symmetry == VESTA_SYMMETRIC_UPPER && row > column))
                values[by_rows ? row * leading + column : column * leading + row] = 0;
    FOR_EACH_ENTRY (entry, self)
        values[by_rows ? entry.row * leading + entry.column : entry.column * leading + entry.row] =
            *entry.value;

    DECLARE(vesta_dense_layout, layout);
    layout.rows = self->rows;
    layout.columns = self->columns;
    layout.leading = padding ? leading : 0;
    layout.order = order;
    layout.symmetry = self->symmetry;
    return (matrix_input){.dense = layout, .value_count = count, .values = values};
}

static const void *with_bits(int64_t count, const int64_t *wide, int32_t bits)
{
    if (bits == 64)
        return wide;
    int32_t *narrow = SCRATCH(int32_t, count);
    for (int64_t i = 0; i < count; i++)
        narrow[i] = (int32_t)wide[i];
    return narrow;
}

static matrix_input compressed_input(const sample *self, vesta_order order, int32_t start_bits,
                                     int32_t index_bits)
{
    const bool by_rows = order == VESTA_ROW_MAJOR;
    const int64_t lines = by_rows ? self->rows : self->columns;
    int64_t *starts = SCRATCH(int64_t, lines + 1);
    FOR_EACH_ENTRY (entry, self)
        starts[1 + (by_rows ? entry.row : entry.column)]++;
    for (int64_t line = 0; line < lines; line++)
        starts[line + 1] += starts[line];

    int64_t *filled = SCRATCH(int64_t, lines);
    int64_t *indices = SCRATCH(int64_t, starts[lines]);
    double *values = SCRATCH(double, starts[lines]);
    FOR_EACH_ENTRY (entry, self) {
        const int64_t line = by_rows ? entry.row : entry.column;
        const int64_t last = starts[line] + filled[line]++;
        const int64_t place = self->scattered ? random_integer(starts[line], last) : last;
        indices[last] = indices[place];
        values[last] = values[place];
        indices[place] = by_rows ? entry.column : entry.row;
        values[place] = *entry.value;
    }

    DECLARE(vesta_compressed_layout, layout);
    layout.rows = self->rows;
    layout.columns = self->columns;
    layout.starts = with_bits(lines + 1, starts, start_bits);
    layout.indices = with_bits(starts[lines], indices, index_bits);
    layout.start_bits = start_bits;
    layout.index_bits = index_bits;
    layout.order = order;
    layout.symmetry = self->symmetry;
    return (matrix_input){.compressed = layout, .value_count = starts[lines], .values = values};
}

matrix_input sample_input(const sample *self, matrix_form form)
{
    switch (form) {
    case FORM_CSR:
        return compressed_input(self, VESTA_ROW_MAJOR, 32, 32);
    case FORM_CSC:
        return compressed_input(self, VESTA_COLUMN_MAJOR, 32, 32);
    case FORM_CSR_64:
        return compressed_input(self, VESTA_ROW_MAJOR, 64, 64);
    case FORM_CSC_64_BIT_STARTS:
        return compressed_input(self, VESTA_COLUMN_MAJOR, 64, 32);
    case FORM_DENSE_COLUMNS:
        return dense_input(self, VESTA_COLUMN_MAJOR, 0);
    case FORM_DENSE_ROWS:
        return dense_input(self, VESTA_ROW_MAJOR, 0);
    case FORM_PADDED_COLUMNS:
        return dense_input(self, VESTA_COLUMN_MAJOR, PADDING);
    case FORM_PADDED_ROWS:
        return dense_input(self, VESTA_ROW_MAJOR, PADDING);
    default:
        return (matrix_input){.blocks = sample_layout(self),
                              .value_count = self->value_count,
                              .values = self->values};
    }
}

vesta_status input_create_matrix(const matrix_input *self, vesta_context *context,
                                 vesta_matrix **matrix)
{
    if (self->dense.struct_size)
        return vesta_matrix_create_dense(context, &self->dense, matrix);
    if (self->compressed.struct_size)
        return vesta_matrix_create_compressed(context, &self->compressed, matrix);
    return vesta_matrix_create_block_sparse(context, &self->blocks, matrix);
}

vesta_matrix *sample_matrix(vesta_context *context, const sample *self, matrix_form form)
{
    const matrix_input input = sample_input(self, form);
    vesta_matrix *matrix = NULL;
    CHECK_OK(input_create_matrix(&input, context, &matrix));
    CHECK(vesta_matrix_rows(matrix) == self->rows);
    CHECK(vesta_matrix_columns(matrix) == self->columns);
    CHECK(vesta_matrix_value_count(matrix) == input.value_count);
    CHECK_OK(vesta_matrix_set_values(matrix, input.values, VESTA_MEMORY_HOST));
    return matrix;
}
