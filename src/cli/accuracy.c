#include "accuracy.h"

#include <math.h>
#include <stdlib.h>

#include "support/arrays.h"

typedef long double wide;

typedef enum product_kind {
    PRODUCT_PLAIN,      /* y = A x */
    PRODUCT_TRANSPOSED, /* y = A' x */
    PRODUCT_MAGNITUDES, /* y = |A| |x|, where NULL stands for ones */
    PRODUCT_DIAGONAL    /* y is the diagonal; x is not read. */
} product_kind;

static void add_term(product_kind kind, int64_t row, int64_t column, wide value, const wide *x,
                     wide *y)
{
    if (kind == PRODUCT_TRANSPOSED)
        y[column] += value * x[row];
    else if (kind == PRODUCT_PLAIN)
        y[row] += value * x[column];
    else if (kind == PRODUCT_MAGNITUDES)
        y[row] += fabsl(x ? value * x[column] : value);
    else if (row == column)
        y[row] = value;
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

typedef struct workspace {
    wide *by_row, *by_column;
    wide *diagonal; /* Of a symmetric matrix; else zeros. */
} workspace;

/* The Euclidean norm of `by_row`, in a symmetric system scaled to a unit diagonal. */
static wide scaled_norm(const market_matrix *a, workspace work)
{
    wide squares = 0;
    for (int64_t i = 0; i < a->rows; i++)
        squares += work.by_row[i] * work.by_row[i] / (work.diagonal[i] > 0 ? work.diagonal[i] : 1);
    return sqrtl(squares);
}

/* `by_row` holds the residual, and `by_column` x. */
static wide excess_of(const market_matrix *a, const double *b, double rounding, workspace work)
{
    const wide residual = scaled_norm(a, work);
    multiply(a, PRODUCT_MAGNITUDES, work.by_column, work.by_row);
    const wide noise = fminl(rounding * scaled_norm(a, work), residual);
    widen(a->rows, b, work.by_row);
    const wide given = scaled_norm(a, work);
    return ratio(a->symmetric ? noise : fmaxl(noise, residual - given), given);
}

static accuracy measure(const market_matrix *a, const market_matrix *b, const double *x,
                        double rounding, workspace work)
{
    const wide a_norm = matrix_norm(a, work.by_row);
    wide worst = 0;
    wide squares = 0;
    wide excess = 0;
    wide loss = 0;
    for (int64_t side = 0; side < b->columns; side++) {
        const double *column = b->values + side * a->rows;
        const norms b_norms = widen(a->rows, column, work.by_row);
        const norms x_norms = widen(a->columns, x + side * a->columns, work.by_column);
        multiply(a, PRODUCT_PLAIN, work.by_column, work.by_row);
        for (int64_t i = 0; i < a->rows; i++)
            work.by_row[i] = column[i] - work.by_row[i];
        const norms r = norms_of(a->rows, work.by_row);
        squares += r.euclidean * r.euclidean;
        loss = fmaxl(loss, ratio(r.euclidean, b_norms.euclidean));
        if (a->symmetric) {
            worst = fmaxl(worst, ratio(r.largest, a_norm * x_norms.largest + b_norms.largest));
        } else {
            multiply(a, PRODUCT_TRANSPOSED, work.by_row, work.by_column);
            const wide consistent =
                ratio(r.euclidean, a_norm * x_norms.euclidean + b_norms.euclidean);
            const wide orthogonal =
                ratio(norms_of(a->columns, work.by_column).euclidean, a_norm * r.euclidean);
            worst = fmaxl(worst, fminl(consistent, orthogonal));
            widen(a->columns, x + side * a->columns, work.by_column);
        }
        excess = fmaxl(excess, excess_of(a, column, rounding, work));
    }
    return (accuracy){(double)worst, (double)sqrtl(squares), (double)excess, (double)loss};
}

vesta_status accuracy_measure(const market_matrix *a, const market_matrix *b, const double *x,
                              double rounding, accuracy *result)
{
    wide *diagonal = NULL;
    VESTA_TRY(ALLOCATE_ARRAY(diagonal, 2 * a->rows + a->columns));
    for (int64_t i = 0; i < a->rows; i++)
        diagonal[i] = 0;
    if (a->symmetric)
        multiply(a, PRODUCT_DIAGONAL, NULL, diagonal);
    *result = measure(a, b, x, rounding,
                      (workspace){diagonal + a->rows, diagonal + 2 * a->rows, diagonal});
    free(diagonal);
    return VESTA_OK;
}
