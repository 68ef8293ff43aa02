#include "formats/triplets.h"

#include <stdlib.h>
#include <string.h>

#include "support/arrays.h"

/* A stable counting sort, by row or by column. `places` has room for keys + 1 numbers. */
static void sort_by(bool by_row, int64_t keys, int64_t *places, int64_t count, const triplet *from,
                    triplet *to)
{
    memset(places, 0, (size_t)(keys + 1) * sizeof *places);
    for (int64_t k = 0; k < count; k++)
        places[(by_row ? from[k].row : from[k].column) + 1]++;
    for (int64_t key = 0; key < keys; key++)
        places[key + 1] += places[key];
    for (int64_t k = 0; k < count; k++)
        to[places[by_row ? from[k].row : from[k].column]++] = from[k];
}

static bool in_row_order(const triplet *triplets, int64_t count)
{
    for (int64_t k = 1; k < count; k++) {
        const triplet *a = &triplets[k - 1];
        const triplet *b = &triplets[k];
        if (a->row > b->row || (a->row == b->row && a->column > b->column))
            return false;
    }
    return true;
}

static vesta_status sort_triplets(triplet *triplets, int64_t count, int64_t rows, int64_t columns)
{
    if (in_row_order(triplets, count))
        return VESTA_OK;
    triplet *by_column = allocate_array(count, sizeof *by_column);
    int64_t *places = allocate_array((rows > columns ? rows : columns) + 1, sizeof *places);
    const vesta_status status = by_column && places ? VESTA_OK : VESTA_OUT_OF_HOST_MEMORY;
    if (status == VESTA_OK) {
        sort_by(false, columns, places, count, triplets, by_column);
        sort_by(true, rows, places, count, by_column, triplets);
    }
    free(by_column);
    free(places);
    return status;
}

vesta_status triplets_compress(triplet *triplets, int64_t count, market_matrix *matrix)
{
    RETURN_ON_FAILURE(sort_triplets(triplets, count, matrix->rows, matrix->columns));
    RETURN_ON_FAILURE(ALLOCATE_ARRAY(matrix->row_starts, matrix->rows + 1));
    RETURN_ON_FAILURE(ALLOCATE_ARRAY(matrix->column_indices, count));
    RETURN_ON_FAILURE(ALLOCATE_ARRAY(matrix->values, count));
    int64_t kept = 0;
    int64_t k = 0;
    for (int64_t row = 0; row < matrix->rows; row++) {
        matrix->row_starts[row] = kept;
        for (int32_t last_column = -1; k < count && triplets[k].row == row; k++) {
            if (triplets[k].column == last_column) {
                matrix->values[kept - 1] += triplets[k].value;
            } else {
                last_column = matrix->column_indices[kept] = triplets[k].column;
                matrix->values[kept++] = triplets[k].value;
            }
        }
    }
    matrix->entries = matrix->row_starts[matrix->rows] = kept;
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

vesta_status market_matrix_make_general(market_matrix *matrix)
{
    const bool has_both = !matrix->symmetric || !matrix->row_starts;
    matrix->symmetric = false;
    if (has_both)
        return VESTA_OK;
    triplet *triplets = NULL;
    RETURN_ON_FAILURE(ALLOCATE_ARRAY(triplets, 2 * matrix->entries));
    int64_t count = 0;
    for (int32_t row = 0; row < matrix->rows; row++)
        for (int64_t k = matrix->row_starts[row]; k < matrix->row_starts[row + 1]; k++) {
            const int32_t column = matrix->column_indices[k];
            triplets[count++] = (triplet){row, column, matrix->values[k]};
            if (column != row)
                triplets[count++] = (triplet){column, row, matrix->values[k]};
        }
    market_matrix triangle = *matrix;
    *matrix = (market_matrix){.rows = triangle.rows, .columns = triangle.columns};
    matrix_market_release(&triangle);
    const vesta_status status = triplets_compress(triplets, count, matrix);
    free(triplets);
    return status;
}
