/* Residuals in twice the working precision, in which a number is the sum of two doubles. */
#ifndef VESTA_BACKEND_DOUBLE_DOUBLE_H
#define VESTA_BACKEND_DOUBLE_DOUBLE_H

#include "backend/matrices.h"
#include "backend/vectors.h"

typedef struct __attribute__((aligned(16))) precise_number {
    double high, low;
} precise_number;

/* The error of a rounded sum is itself a double (Knuth's two-sum), and goes into `low`. */
SHARED_FORMULA precise_number precise_sum(precise_number a, precise_number b)
{
    const double high = a.high + b.high;
    const double from_b = high - a.high;
    const double error = (a.high - (high - from_b)) + (b.high - from_b);
    const precise_number sum = {high, a.low + (b.low + error)};
    return sum;
}

/* sum + a x */
SHARED_FORMULA precise_number precise_fma(double a, precise_number x, precise_number sum)
{
    /* A plain product could be fused into the sum that follows, which must see it rounded. */
    const double high = fma(a, x.high, 0.0);
    const precise_number product = {high, fma(a, x.low, fma(a, x.high, -high))};
    return precise_sum(sum, product);
}

/* The same value, with as much of it as fits in `high`. */
SHARED_FORMULA precise_number precise_normalize(precise_number number)
{
    const precise_number high = {number.high, 0};
    const precise_number low = {number.low, 0};
    return precise_sum(high, low);
}

/* Entry i of  x + a step,  where NULL stands for zeros. */
SHARED_FORMULA precise_number precise_step(const precise_number *x, double a, const double *step,
                                           int64_t i)
{
    const precise_number zero = {0, 0};
    const precise_number entry = {step ? step[i] : 0, 0};
    return precise_normalize(precise_fma(a, entry, x ? x[i] : zero));
}

/*
 * y += sign A x, or the same with A'. Of a symmetric matrix, A is the stored triangle and A' its
 * mirror image without the diagonal, so that the two products add up to the whole.
 */
typedef struct precise_update {
    bool transposed;
    double sign;
    const precise_number *x;
    precise_number *y;
} precise_update;

SHARED_FORMULA void precise_update_entry(const precise_update *update, int64_t i,
                                         precise_number sum)
{
    update->y[i] = precise_normalize(precise_fma(update->sign, sum, update->y[i]));
}

typedef struct term_range {
    int64_t first, end;
} term_range;

/* Which of these entries of x go into entry i of y. */
SHARED_FORMULA term_range precise_terms(vesta_symmetry symmetry, bool transposed, int64_t i,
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
SHARED_FORMULA precise_number precise_add_cell(const block_matrix *matrix, int32_t row_block,
                                               int32_t cell, const precise_update *update,
                                               int64_t i, precise_number sum)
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
    const term_range terms = precise_terms(pattern->symmetry, down, i, down ? rows : columns);
    for (int64_t k = terms.first; k < terms.end; k++)
        sum = precise_fma(matrix->values[origin + (down ? k * width + i : i * width + k)],
                          update->x[k], sum);
    return sum;
}

/* The last step towards the residual r of  (H + diag(shift)) x = g. */
typedef struct residual_terms {
    const precise_number *sum; /* g - H x */
    const precise_number *x;   /* NULL for zeros */
    const double *step;        /* What led to x, or NULL. It is only measured. */
    const double *diagonal;    /* of H */
    const double *shift;       /* NULL for none */
    const int32_t *sources;    /* Negative for a constant column, whose r is 0. May be NULL. */
    double *residual;          /* Receives r, rounded. */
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
    const precise_number zero = {0, 0};
    const precise_number x = terms->x ? terms->x[i] : zero;
    const precise_number sum = precise_fma(-shift, x, terms->sum[i]);
    const double r = terms->residual[i] = sum.high + sum.low;
    const double d = sqrt(terms->diagonal[i] + shift);
    const double measures[MEASURES] = {r == 0 ? 0 : r / d, d * x.high,
                                       terms->step ? d * terms->step[i] : 0};
    for (int k = 0; k < MEASURES; k++)
        largest[k] = isnan(measures[k]) ? HUGE_VAL : fmax(largest[k], fabs(measures[k]));
}

/* Defined by each back end: how it shares out the products with one matrix. */
typedef struct precise_plan precise_plan;

typedef struct precise_operations {
    /* One matrix is NULL. The other outlives the plan, which the arenas own. Reads no values. */
    vesta_status (*plan)(backend *self, const dense_matrix *dense, const block_matrix *blocks,
                         arena *host, arena *device, precise_plan **plan);

    /* Of a symmetric matrix, this takes both products, whatever `transposed` is. */
    vesta_status (*multiply)(backend *self, const precise_plan *plan, precise_update update);

    /* y = precise_step(x, a, step). y may be x. */
    vesta_status (*add)(backend *self, int64_t count, const precise_number *x, double a,
                        const double *step, precise_number *y);

    /* Rounds what add() wrote. */
    vesta_status (*round)(backend *self, int64_t count, const precise_number *x, double *y);

    /* Calls residual_finish() for each entry, with `largest` in device memory starting from 0. */
    vesta_status (*finish_residual)(backend *self, int64_t count, residual_terms terms,
                                    double *largest);
} precise_operations;

#endif
