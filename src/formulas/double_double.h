/*
 * Double-double arithmetic, and the residuals that are computed in it. A number is the unevaluated
 * sum of two doubles, which carries about 106 bits. It rests on the error-free transformations: the
 * rounding error of a sum or a product is itself a double, and can be computed exactly. See Dekker,
 * "A floating-point technique for extending the available precision" (1971).
 */
#pragma once

#include "backend/double_double.h"
#include "base/fma.h"
#include "base/formula.h"

/* An operation errs by a few of these, times the size of its terms. */
#define DOUBLE_DOUBLE_ROUNDING 0x1p-106

SHARED_FORMULA double_double double_double_of(double value)
{
    const double_double number = {value, 0};
    return number;
}

SHARED_FORMULA double_double double_double_negative(double_double a)
{
    const double_double negative = {-a.high, -a.low};
    return negative;
}

/* The error of a rounded sum is itself a double (Knuth's two-sum), and goes into `low`. */
SHARED_FORMULA double_double double_double_sum(double_double a, double_double b)
{
    const double high = a.high + b.high;
    const double from_b = high - a.high;
    const double error = (a.high - (high - from_b)) + (b.high - from_b);
    const double_double sum = {high, a.low + (b.low + error)};
    return sum;
}

/* sum + a x */
SHARED_FORMULA double_double double_double_fma(double a, double_double x, double_double sum)
{
    /* A plain product could be fused into the sum that follows, which must see it rounded. */
    const double high = fma(a, x.high, 0.0);
    const double_double product = {high, fma(a, x.low, fma(a, x.high, -high))};
    return double_double_sum(sum, product);
}

/* The same value, with as much of it as fits in `high`. */
SHARED_FORMULA double_double double_double_normalize(double_double number)
{
    const double_double high = {number.high, 0};
    const double_double low = {number.low, 0};
    return double_double_sum(high, low);
}

/* sum + a b */
SHARED_FORMULA double_double double_double_add_product(double_double sum, double_double a,
                                                       double_double b)
{
    sum.low = fma(a.low, b.high, sum.low);
    return double_double_normalize(double_double_fma(a.high, b, sum));
}

SHARED_FORMULA double_double double_double_product(double_double a, double_double b)
{
    return double_double_add_product(double_double_of(0), a, b);
}

/* One step of Newton's method from the reciprocal in FP64. */
SHARED_FORMULA double_double double_double_reciprocal(double_double a)
{
    const double_double guess = double_double_of(1 / a.high);
    const double_double shortfall =
        double_double_add_product(double_double_of(1), double_double_negative(a), guess);
    return double_double_add_product(guess, guess, shortfall);
}

/* Entry i of  x + a step,  where NULL stands for zeros. */
SHARED_FORMULA double_double double_double_step(const double_double *x, double a,
                                                const double *step, int64_t i)
{
    const double_double zero = {0, 0};
    const double_double entry = {step ? step[i] : 0, 0};
    return double_double_normalize(double_double_fma(a, entry, x ? x[i] : zero));
}

SHARED_FORMULA void double_double_update_entry(const double_double_update *update, int64_t i,
                                               double_double sum)
{
    update->y[i] = double_double_normalize(double_double_fma(update->sign, sum, update->y[i]));
}

typedef struct term_range {
    int64_t first, end;
} term_range;

/* Which of these entries of x go into entry i of y. */
SHARED_FORMULA term_range double_double_terms(vesta_symmetry symmetry, bool transposed, int64_t i,
                                              term_range range)
{
    if (symmetry == VESTA_GENERAL)
        return range;
    if ((symmetry == VESTA_SYMMETRIC_LOWER) == transposed)
        range.first = range.first > i + transposed ? range.first : i + transposed;
    else
        range.end = range.end < i + !transposed ? range.end : i + !transposed;
    return range;
}

/* Adds what one cell, in row block `row_block`, gives to entry i of A x or of A'x. */
SHARED_FORMULA double_double double_double_add_cell(const block_matrix *matrix, int32_t row_block,
                                                    int32_t cell,
                                                    const double_double_update *update, int64_t i,
                                                    double_double sum)
{
    const block_pattern *pattern = &matrix->pattern;
    const int64_t block = pattern->cell_columns[cell];
    const int64_t height = pattern->row_size;
    const int64_t size = pattern->column_size;
    const term_range rows = {height ? row_block * height : pattern->row_starts[row_block],
                             height ? (row_block + 1) * height
                                    : pattern->row_starts[row_block + 1]};
    const term_range columns = {size ? block * size : pattern->column_starts[block],
                                size ? (block + 1) * size : pattern->column_starts[block + 1]};
    const int64_t width = columns.end - columns.first;
    const int64_t origin = pattern->cell_offsets[cell] - rows.first * width - columns.first;
    const bool down = update->transposed;
    const term_range terms = double_double_terms(pattern->symmetry, down, i, down ? rows : columns);
    for (int64_t k = terms.first; k < terms.end; k++)
        sum = double_double_fma(matrix->values[origin + (down ? k * width + i : i * width + k)],
                                update->x[k], sum);
    return sum;
}

/* Finishes entry i, and raises `largest` [MEASURES] to it. NaN counts as infinity. */
SHARED_FORMULA void residual_finish(const residual_terms *terms, int64_t i, double *largest)
{
    terms->residual[i] = 0;
    if (terms->sources && terms->sources[i] < 0)
        return;
    const double shift = terms->shift ? terms->shift[i] : 0;
    const double_double zero = {0, 0};
    const double_double x = terms->x ? terms->x[i] : zero;
    const double_double sum = double_double_fma(-shift, x, terms->sum[i]);
    const double r = terms->residual[i] = sum.high + sum.low;
    const double d = sqrt(terms->diagonal[i] + shift);
    const double measures[MEASURES] = {r == 0 ? 0 : r / d, d * x.high,
                                       terms->step ? d * terms->step[i] : 0};
    for (int k = 0; k < MEASURES; k++)
        largest[k] = isnan(measures[k]) ? HUGE_VAL : fmax(largest[k], fabs(measures[k]));
}
