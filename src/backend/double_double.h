/* Residuals in twice the working precision, in which a number is the sum of two doubles. */
#pragma once

#include "backend/matrices.h"

typedef struct __attribute__((aligned(16))) double_double {
    double high, low;
} double_double;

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
