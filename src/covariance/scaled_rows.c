/* A counting sort of the matrix's entries by their rows, and then the scaling of the columns. */
#include "covariance/scaled_rows.h"

#include "base/sizes.h"
#include "formulas/unit_diagonal.h"
#include "matrix/pattern.h"

#include <math.h>
#include <string.h>

typedef struct row_sorter {
    scaled_rows *rows;
    const double *values;
    const int32_t *free_columns; /* as in the solver */
    const double *wanted;
    bool counts_only;
} row_sorter;

static bool is_constant(const row_sorter *self, int64_t column)
{
    return self->free_columns && self->free_columns[column] < 0;
}

static bool is_wanted(const row_sorter *self, int64_t block)
{
    return !self->wanted || self->wanted[block] != 0;
}

/* Counts a row's entries two places ahead of it, or lists them with a cursor one place ahead. */
static void place_entry(const row_sorter *self, int64_t row, int64_t column, double value)
{
    scaled_rows *rows = self->rows;
    if (rows->scales[column] == 0 ||
        (rows->matrix->symmetry != VESTA_GENERAL && is_constant(self, row)))
        return;
    if (self->counts_only) {
        rows->starts[row + 2]++;
        return;
    }
    const int64_t place = rows->starts[row + 1]++;
    rows->columns[place] = (int32_t)column;
    rows->values[place] = value;
}

static vesta_status place_patch(void *data, const matrix_patch *patch)
{
    const row_sorter *self = data;
    const vesta_symmetry symmetry = self->rows->matrix->symmetry;
    const bool has_mirror = symmetry != VESTA_GENERAL && patch->first_row != patch->first_column;
    const double *values = self->values + patch->offset;
    if (!self->rows->matrix->is_dense && !has_mirror &&
        self->rows->scales[patch->first_column] == 0)
        return VESTA_OK;
    for (int64_t i = 0; i < patch->rows; i++)
        for (int64_t j = 0; j < patch->columns; j++) {
            const int64_t row = patch->first_row + i;
            const int64_t column = patch->first_column + j;
            const double value = in_triangle(symmetry, row, column)
                                     ? values[i * patch->row_stride + j * patch->column_stride]
                                     : values[j * patch->row_stride + i * patch->column_stride];
            place_entry(self, row, column, value);
            if (has_mirror)
                place_entry(self, column, row,
                            value); /* NOLINT(readability-suspicious-call-argument) */
        }
    return VESTA_OK;
}

static vesta_status sort_entries(row_sorter *self, arena *host)
{
    scaled_rows *rows = self->rows;
    const int64_t length = rows->matrix->rows + 2;
    VESTA_TRY(ARENA_ARRAY(host, rows->starts, length));
    memset(rows->starts, 0, (size_t)length * sizeof *rows->starts);
    self->counts_only = true;
    VESTA_TRY(matrix_visit_patches(rows->matrix, place_patch, self));
    for (int64_t i = 1; i < length; i++)
        rows->starts[i] += rows->starts[i - 1];
    VESTA_TRY(ARENA_ARRAY(host, rows->columns, rows->starts[length - 1]));
    VESTA_TRY(ARENA_ARRAY(host, rows->values, rows->starts[length - 1]));
    self->counts_only = false;
    return matrix_visit_patches(rows->matrix, place_patch, self);
}

/* The scales start as 1 for the columns to keep, and 0 for the others. */
static void choose_columns(const row_sorter *self)
{
    const vesta_matrix *matrix = self->rows->matrix;
    for (int64_t block = 0; block < matrix_column_blocks(matrix); block++)
        for (int64_t j = matrix_block_start(matrix, block);
             j < matrix_block_start(matrix, block + 1); j++)
            self->rows->scales[j] = is_wanted(self, block) && !is_constant(self, j);
}

/* A column of J is scaled by its largest entry, and one of A by the root of its diagonal entry. */
static void scale_columns(const scaled_rows *self)
{
    const vesta_matrix *matrix = self->matrix;
    const bool general = matrix->symmetry == VESTA_GENERAL;
    double *sizes = self->diagonal;
    for (int64_t j = 0; j < matrix->columns; j++) {
        self->shift[j] = self->given_shift && self->scales[j] > 0 ? self->given_shift[j] : 0;
        sizes[j] = sqrt(self->shift[j]);
    }
    for (int64_t row = 0; row < matrix->rows; row++)
        for (int64_t k = self->starts[row]; k < self->starts[row + 1]; k++) {
            const int32_t j = self->columns[k];
            const double size = fabs(self->values[k]);
            if (general || j == row)
                sizes[j] = fmax(sizes[j], general ? size : sqrt(size));
        }
    for (int64_t j = 0; j < matrix->columns; j++) {
        const double scale = self->scales[j] *= unit_scale(sizes[j]);
        self->diagonal[j] = self->shift[j] = self->shift[j] * scale * scale;
    }
    for (int64_t row = 0; row < matrix->rows; row++)
        for (int64_t k = self->starts[row]; k < self->starts[row + 1]; k++) {
            const int32_t j = self->columns[k];
            const double value = self->values[k] *= self->scales[j];
            if (general || j == row)
                self->diagonal[j] += value * (general ? value : self->scales[j]);
        }
}

vesta_status scaled_rows_read(scaled_rows *self, const linear_method *method, const double *wanted,
                              arena *host)
{
    const vesta_matrix *matrix = method->matrix;
    *self = (scaled_rows){.matrix = matrix, .given_shift = method->given_shift};
    row_sorter sorter = {self, matrix->values, method->free_columns, wanted, true};
    VESTA_TRY(CONTEXT_MIRROR(matrix->context, host, sorter.values, matrix->value_count));
    if (sorter.free_columns)
        VESTA_TRY(CONTEXT_MIRROR(matrix->context, host, sorter.free_columns, matrix->columns));
    if (self->given_shift)
        VESTA_TRY(CONTEXT_MIRROR(matrix->context, host, self->given_shift, matrix->columns));
    VESTA_TRY(ARENA_ARRAY(host, self->scales, matrix->columns));
    VESTA_TRY(ARENA_ARRAY(host, self->shift, matrix->columns));
    VESTA_TRY(ARENA_ARRAY(host, self->diagonal, matrix->columns));
    choose_columns(&sorter);
    VESTA_TRY(sort_entries(&sorter, host));
    scale_columns(self);
    return VESTA_OK;
}
