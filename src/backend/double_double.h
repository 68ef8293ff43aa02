/* Residuals in twice the working precision, in which a number is the sum of two doubles. */
#ifndef VESTA_BACKEND_DOUBLE_DOUBLE_H
#define VESTA_BACKEND_DOUBLE_DOUBLE_H

#include "backend/matrices.h"
#include "backend/vectors.h"

typedef struct __attribute__((aligned(16))) double_double {
    double high, low;
} double_double;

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

/* Entry i of  x + a step,  where NULL stands for zeros. */
SHARED_FORMULA double_double double_double_step(const double_double *x, double a,
                                                const double *step, int64_t i)
{
    const double_double zero = {0, 0};
    const double_double entry = {step ? step[i] : 0, 0};
    return double_double_normalize(double_double_fma(a, entry, x ? x[i] : zero));
}

/*
 * y += sign A x, or the same with A'. Of a symmetric matrix, A is the stored triangle and A' its
 * mirror image without the diagonal, so that the two products add up to the whole.
 */
typedef struct double_double_update {
    bool transposed;
    double sign;
    const double_double *x;
    double_double *y;
} double_double_update;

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

/* The last step towards the residual r of  (H + diag(shift)) x = g. */
typedef struct residual_terms {
    const double_double *sum; /* g - H x */
    const double_double *x;   /* NULL for zeros */
    const double *step;       /* What led to x, or NULL. It is only measured. */
    const double *diagonal;   /* of H */
    const double *shift;      /* NULL for none */
    const int32_t *sources;   /* Negative for a constant column, whose r is 0. May be NULL. */
    double *residual;         /* Receives r, rounded. */
} residual_terms;

/* Largest magnitudes in the system scaled to a unit diagonal, by d = sqrt(diagonal + shift). */
enum {
    MEASURE_RESIDUAL, /* r / d */
    MEASURE_SOLUTION, /* d x */
    MEASURE_STEP,     /* d step */
    MEASURES
};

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

/* Defined by each back end: how it shares out the products with one matrix. */
typedef struct double_double_plan double_double_plan;

typedef struct double_double_operations {
    /* One matrix is NULL. The other outlives the plan, which the arenas own. Reads no values. */
    vesta_status (*plan)(backend *self, const dense_matrix *dense, const block_matrix *blocks,
                         arena *host, arena *device, double_double_plan **plan);

    /* Of a symmetric matrix, this takes both products, whatever `transposed` is. */
    vesta_status (*multiply)(backend *self, const double_double_plan *plan,
                             double_double_update update);

    /* y = double_double_step(x, a, step). y may be x. */
    vesta_status (*add)(backend *self, int64_t count, const double_double *x, double a,
                        const double *step, double_double *y);

    /* Rounds what add() wrote. */
    vesta_status (*round)(backend *self, int64_t count, const double_double *x, double *y);

    /* Calls residual_finish() for each entry, with `largest` in device memory starting from 0. */
    vesta_status (*finish_residual)(backend *self, int64_t count, residual_terms terms,
                                    double *largest);
} double_double_operations;

#endif
