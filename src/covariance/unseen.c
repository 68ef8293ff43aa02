/*
 * The rank of each block's columns, by pivoted Cholesky of their Gram matrix in double-double
 * arithmetic, which resolves as much as a QR factorization in FP64 does.
 *
 * Each row is first scaled to the same size within the block. That changes no rank, and keeps a
 * heavy row from hiding what a light one sees. The rows of a symmetric matrix are taken like those
 * of a Jacobian: a weak direction may have vanished from the diagonal block, which holds its
 * square, and still show in the blocks beside it.
 */
#include "covariance/unseen.h"

#include "base/sizes.h"
#include "formulas/double_double.h"
#include "formulas/unit_diagonal.h"

#include <string.h>

/* Computing a Jacobian's entries leaves up to this share of a dependent column. */
static const double unseen_share = 1e-14;

typedef struct block_gram {
    double_double *square; /* Row-major; the lower triangle is used. */
    int64_t first, size, rows;
} block_gram;

static double_double *gram_entry(const block_gram *gram, int64_t i, int64_t j)
{
    return &gram->square[larger(i, j) * gram->size + smaller(i, j)];
}

WITH_FMA_IF_PRESENT
static void add_row(block_gram *gram, const double *row)
{
    double largest = 0;
    for (int64_t j = 0; j < gram->size; j++)
        largest = fabs(row[j]) > largest ? fabs(row[j]) : largest;
    const double scale = unit_scale(largest);
    for (int64_t i = 0; i < gram->size; i++) {
        double_double *sums = gram_entry(gram, i, 0);
        for (int64_t j = 0; j <= i; j++)
            sums[j] = double_double_add_product(sums[j], double_double_of(scale * row[i]),
                                                double_double_of(scale * row[j]));
    }
    gram->rows++;
}

/* Of the columns that are `left`, the one that has kept most of its squared norm; or else -1. */
static int64_t largest_share(const block_gram *gram, const double *norms, const uint8_t *left)
{
    int64_t best = -1;
    double share = unseen_share * unseen_share + 4 * (double)gram->rows * DOUBLE_DOUBLE_ROUNDING;
    for (int64_t j = 0; j < gram->size; j++)
        if (left[j] && gram_entry(gram, j, j)->high > share * norms[j]) {
            best = j;
            share = gram_entry(gram, j, j)->high / norms[j];
        }
    return best;
}

/* Clears the entry of `left` for each column that becomes a pivot. */
WITH_FMA_IF_PRESENT
static void eliminate(const block_gram *gram, const double *norms, uint8_t *left)
{
    for (int64_t best = largest_share(gram, norms, left); best >= 0;
         best = largest_share(gram, norms, left)) {
        left[best] = 0;
        const double_double weight =
            double_double_negative(double_double_reciprocal(*gram_entry(gram, best, best)));
        for (int64_t i = 0; i < gram->size; i++) {
            const double_double multiple =
                double_double_product(*gram_entry(gram, i, best), weight);
            for (int64_t j = 0; left[i] && j <= i; j++)
                if (left[j])
                    *gram_entry(gram, i, j) = double_double_add_product(
                        *gram_entry(gram, i, j), multiple, *gram_entry(gram, j, best));
        }
    }
}

/* The damping counts as further rows, which keep their size. */
static void examine_block(const scaled_rows *rows, const block_gram *gram, double *norms,
                          uint8_t *dependent)
{
    const bool general = rows->matrix->symmetry == VESTA_GENERAL;
    for (int64_t j = 0; j < gram->size; j++) {
        const double shift = rows->shift[gram->first + j];
        double_double *diagonal = gram_entry(gram, j, j);
        *diagonal = double_double_add_product(*diagonal, double_double_of(shift),
                                              double_double_of(general ? 1 : shift));
        norms[j] = diagonal->high;
        dependent[j] = rows->scales[gram->first + j] > 0;
    }
    eliminate(gram, norms, dependent);
}

static vesta_status examine(const scaled_rows *rows, arena *scratch, uint8_t *dependent)
{
    const vesta_matrix *matrix = rows->matrix;
    const int64_t blocks = matrix_column_blocks(matrix);
    block_gram *grams = NULL;
    int32_t *block_of = NULL;
    double_double *squares = NULL;
    double *norms = NULL;
    int64_t entries = 0;
    for (int64_t block = 0; block < blocks; block++)
        entries += matrix_block_size(matrix, block) * matrix_block_size(matrix, block);
    VESTA_TRY(ARENA_ARRAY(scratch, grams, blocks));
    VESTA_TRY(ARENA_ARRAY(scratch, block_of, matrix->columns));
    VESTA_TRY(ARENA_ARRAY(scratch, squares, entries));
    VESTA_TRY(ARENA_ARRAY(scratch, norms, matrix->columns));
    memset(squares, 0, (size_t)entries * sizeof *squares);
    for (int32_t block = 0; block < blocks; block++) {
        const int64_t size = matrix_block_size(matrix, block);
        grams[block] = (block_gram){squares, matrix_block_start(matrix, block), size, 0};
        block_of[grams[block].first] = block;
        squares += size * size;
    }
    for (int64_t k = 0; k < rows->starts[matrix->rows];) {
        block_gram *gram = &grams[block_of[rows->columns[k]]];
        add_row(gram, rows->values + k);
        k += gram->size;
    }
    for (int64_t block = 0; block < blocks; block++)
        examine_block(rows, &grams[block], norms, dependent + grams[block].first);
    return VESTA_OK;
}

vesta_status find_unseen_directions(const scaled_rows *rows, uint8_t *dependent)
{
    arena scratch = {0};
    const vesta_status status = examine(rows, &scratch, dependent);
    arena_release(&scratch);
    return status;
}
