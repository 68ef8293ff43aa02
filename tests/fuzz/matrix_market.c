/*
 * Any bytes are refused with a message, or give a matrix that keeps the promises of
 * matrix_market.h. Read as right-hand sides, they give the same entries.
 */
#include "formats/matrix_market.h"

#include "fuzz.h"

static void check_compressed(const market_matrix *matrix, const market_matrix *dense)
{
    REQUIRE(matrix->row_starts[0] == 0 && matrix->row_starts[matrix->rows] == matrix->entries);
    for (int64_t row = 0; row < matrix->rows; row++) {
        REQUIRE(matrix->row_starts[row] <= matrix->row_starts[row + 1]);
        int64_t last = -1;
        for (int64_t k = matrix->row_starts[row]; k < matrix->row_starts[row + 1]; k++) {
            const int64_t column = matrix->column_indices[k];
            REQUIRE(column > last && column < (matrix->symmetric ? row + 1 : matrix->columns));
            REQUIRE(!dense || dense->values[row + column * matrix->rows] == matrix->values[k]);
            last = column;
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count)
{
    const char *path = fuzz_file(bytes, count);
    market_matrix matrix;
    if (!fuzz_accepted(matrix_market_read(path, &matrix), path))
        return 0;
    REQUIRE(all_finite(matrix.entries, matrix.values));
    REQUIRE(!matrix.symmetric || matrix.rows == matrix.columns);
    market_matrix dense;
    const bool both = fuzz_accepted(matrix_market_read_dense(path, matrix.rows, &dense), path);
    REQUIRE(!both || (dense.columns == matrix.columns && dense.symmetric == matrix.symmetric));
    if (matrix.row_starts)
        check_compressed(&matrix, both ? &dense : NULL);
    matrix_market_release(&dense);
    matrix_market_release(&matrix);
    return 0;
}
