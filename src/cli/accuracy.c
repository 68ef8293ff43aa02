#include "accuracy.h"

#include <math.h>
#include <stdlib.h>

#include "support/arrays.h"

typedef long double wide;

typedef enum product_kind {
    PRODUCT_PLAIN,      /* y = A x */
    PRODUCT_TRANSPOSED, /* y = A' x */
    PRODUCT_MAGNITUDES  /* y = |A| |x|, where NULL stands for ones */
} product_kind;

static void add_term(product_kind kind, int64_t row, int64_t column, wide value, const wide *x,
                     wide *y)
{
    if (kind == PRODUCT_TRANSPOSED)
        y[column] += value * x[row];
    else if (kind == PRODUCT_PLAIN)
        y[row] += value * x[column];
    else
        y[row] += fabsl(x ? value * x[column] : value);
}

static void multiply(const market_matrix *a, product_kind kind, const wide *x, wide *y)
{
    for (int64_t i = 0; i < (kind == PRODUCT_TRANSPOSED ? a->columns : a->rows); i++)
        y[i] = 0;
    if (!a->row_starts) {
        for (int64_t k = 0; k < a->entries; k++)
            add_term(kind, k % a->rows, k / a->rows, a->values[k], x, y);
        return;
    }
    for (int64_t i = 0; i < a->rows; i++) {
        for (int64_t k = a->row_starts[i]; k < a->row_starts[i + 1]; k++) {
            const int64_t j = a->column_indices[k];
            add_term(kind, i, j, a->values[k], x, y);
            if (a->symmetric && i != j)
                add_term(kind, j, i, a->values[k], x, y);
        }
    }
}

typedef struct norms {
    wide largest;
    wide euclidean;
} norms;

static norms norms_of(int64_t count, const wide *vector)
{
    norms result = {0, 0};
    for (int64_t i = 0; i < count; i++) {
        result.largest = fmaxl(result.largest, fabsl(vector[i]));
        result.euclidean += vector[i] * vector[i];
    }
    result.euclidean = sqrtl(result.euclidean);
    return result;
}

static norms widen(int64_t count, const double *from, wide *to)
{
    for (int64_t i = 0; i < count; i++)
        to[i] = from[i];
    return norms_of(count, to);
}

static wide matrix_norm(const market_matrix *a, wide *by_row)
{
    if (a->symmetric) {
        multiply(a, PRODUCT_MAGNITUDES, NULL, by_row);
        return norms_of(a->rows, by_row).largest;
    }
    wide squares = 0;
    for (int64_t k = 0; k < a->entries; k++)
        squares += (wide)a->values[k] * a->values[k];
    return sqrtl(squares);
}

static wide ratio(wide error, wide scale)
{
    return error == 0 ? 0 : error / scale;
}

static accuracy measure(const market_matrix *a, const market_matrix *b, const double *x,
                        double rounding, wide *by_row, wide *by_column)
{
    const wide a_norm = matrix_norm(a, by_row);
    wide worst = 0;
    wide squares = 0;
    wide excess = 0;
    for (int64_t side = 0; side < b->columns; side++) {
        const double *column = b->values + side * a->rows;
        const norms b_norms = widen(a->rows, column, by_row);
        const norms x_norms = widen(a->columns, x + side * a->columns, by_column);
        multiply(a, PRODUCT_PLAIN, by_column, by_row);
        for (int64_t i = 0; i < a->rows; i++)
            by_row[i] = column[i] - by_row[i];
        const norms r = norms_of(a->rows, by_row);
        squares += r.euclidean * r.euclidean;
        if (a->symmetric) {
            worst = fmaxl(worst, ratio(r.largest, a_norm * x_norms.largest + b_norms.largest));
            continue;
        }
        multiply(a, PRODUCT_TRANSPOSED, by_row, by_column);
        const wide consistent = ratio(r.euclidean, a_norm * x_norms.euclidean + b_norms.euclidean);
        const wide orthogonal =
            ratio(norms_of(a->columns, by_column).euclidean, a_norm * r.euclidean);
        worst = fmaxl(worst, fminl(consistent, orthogonal));
        widen(a->columns, x + side * a->columns, by_column);
        multiply(a, PRODUCT_MAGNITUDES, by_column, by_row);
        const wide noise = fminl(rounding * norms_of(a->rows, by_row).euclidean, r.euclidean);
        excess =
            fmaxl(excess, ratio(fmaxl(noise, r.euclidean - b_norms.euclidean), b_norms.euclidean));
    }
    return (accuracy){(double)worst, (double)sqrtl(squares), (double)excess};
}

vesta_status accuracy_measure(const market_matrix *a, const market_matrix *b, const double *x,
                              double rounding, accuracy *result)
{
    wide *work = NULL;
    RETURN_ON_FAILURE(ALLOCATE_ARRAY(work, a->rows + a->columns));
    *result = measure(a, b, x, rounding, work, work + a->rows);
    free(work);
    return VESTA_OK;
}
