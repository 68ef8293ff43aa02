#include "formats/matrix_forms.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "support/arrays.h"

void matrix_market_release(market_matrix *matrix)
{
    free(matrix->row_starts);
    free(matrix->column_indices);
    free(matrix->values);
    *matrix = (market_matrix){0};
}

vesta_status triplets_compress(triplets *self, market_matrix *matrix)
{
    VESTA_TRY(triplets_sort(self, matrix->rows, matrix->columns));
    VESTA_TRY(ALLOCATE_ARRAY(matrix->row_starts, matrix->rows + 1));
    int32_t *columns = matrix->column_indices = self->columns;
    double *values = matrix->values = self->values;
    self->columns = NULL;
    self->values = NULL;
    int64_t kept = 0;
    int64_t k = 0;
    for (int64_t row = 0; row < matrix->rows; row++) {
        matrix->row_starts[row] = kept;
        for (int32_t last_column = -1; k < self->count && self->rows[k] == row; k++) {
            if (columns[k] != last_column) {
                last_column = columns[kept] = columns[k];
                values[kept++] = values[k];
                continue;
            }
            values[kept - 1] += values[k];
            if (!isfinite(values[kept - 1]))
                return VESTA_FAIL(VESTA_INVALID_ARGUMENT,
                                  "the sum of the entries at row %" PRId64 ", column %d overflows",
                                  row + 1, last_column + 1);
        }
    }
    matrix->entries = matrix->row_starts[matrix->rows] = kept;
    return VESTA_OK;
}

vesta_status market_matrix_make_dense(market_matrix *matrix)
{
    const int64_t rows = matrix->rows;
    market_matrix dense = {.rows = rows,
                           .columns = matrix->columns,
                           .entries = rows * matrix->columns,
                           .symmetric = matrix->symmetric};
    VESTA_TRY(ALLOCATE_ZEROS(dense.values, dense.entries));
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t k = matrix->row_starts[row]; k < matrix->row_starts[row + 1]; k++) {
            const int64_t column = matrix->column_indices[k];
            dense.values[row + column * rows] = matrix->values[k];
            if (matrix->symmetric)
                dense.values[column + row * rows] = matrix->values[k];
        }
    }
    matrix_market_release(matrix);
    *matrix = dense;
    return VESTA_OK;
}

static double sparse_entry(const market_matrix *matrix, int64_t row, int64_t column)
{
    int64_t low = matrix->row_starts[row];
    int64_t high = matrix->row_starts[row + 1];
    while (low < high) {
        const int64_t middle = low + (high - low) / 2;
        if (matrix->column_indices[middle] == column)
            return matrix->values[middle];
        if (matrix->column_indices[middle] < column)
            low = middle + 1;
        else
            high = middle;
    }
    return 0;
}

static bool equals_transpose(const market_matrix *matrix)
{
    const int64_t n = matrix->rows;
    for (int64_t i = 0; i < n; i++) {
        if (matrix->row_starts) {
            for (int64_t k = matrix->row_starts[i]; k < matrix->row_starts[i + 1]; k++) {
                if (matrix->values[k] != sparse_entry(matrix, matrix->column_indices[k], i))
                    return false;
            }
        } else {
            for (int64_t j = 0; j < i; j++) {
                if (matrix->values[i + j * n] != matrix->values[j + i * n])
                    return false;
            }
        }
    }
    return true;
}

static void keep_lower_triangle(market_matrix *matrix)
{
    int64_t kept = 0;
    for (int64_t row = 0; row < matrix->rows; row++) {
        int64_t k = matrix->row_starts[row];
        matrix->row_starts[row] = kept;
        for (; k < matrix->row_starts[row + 1] && matrix->column_indices[k] <= row; k++) {
            matrix->column_indices[kept] = matrix->column_indices[k];
            matrix->values[kept++] = matrix->values[k];
        }
    }
    matrix->entries = matrix->row_starts[matrix->rows] = kept;
}

void market_matrix_recognize_symmetry(market_matrix *matrix)
{
    if (matrix->symmetric || matrix->rows != matrix->columns || !equals_transpose(matrix))
        return;
    matrix->symmetric = true;
    if (matrix->row_starts)
        keep_lower_triangle(matrix);
}

static void add_both_triangles(const market_matrix *lower, triplets *both)
{
    for (int64_t row = 0; row < lower->rows; row++) {
        for (int64_t k = lower->row_starts[row]; k < lower->row_starts[row + 1]; k++) {
            const int64_t column = lower->column_indices[k];
            triplets_add(both, row, column, lower->values[k]);
            if (column != row)
                triplets_add(both, column, row, lower->values[k]);
        }
    }
}

vesta_status market_matrix_make_general(market_matrix *matrix)
{
    const bool has_both = !matrix->symmetric || !matrix->row_starts;
    matrix->symmetric = false;
    if (has_both)
        return VESTA_OK;
    triplets both;
    vesta_status status = triplets_create(2 * matrix->entries, &both);
    if (status == VESTA_OK) {
        add_both_triangles(matrix, &both);
        market_matrix triangle = *matrix;
        *matrix = (market_matrix){.rows = triangle.rows, .columns = triangle.columns};
        matrix_market_release(&triangle);
        status = triplets_compress(&both, matrix);
    }
    triplets_release(&both);
    return status;
}
