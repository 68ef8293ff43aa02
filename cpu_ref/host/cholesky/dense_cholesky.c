/* Dense Cholesky: a single front with no boundary. */
#include "blas_sweeps.h"
#include "panel.h"
#include "scaling.h"

#include <limits.h>
#include <stdlib.h>

enum {
    THREADED_FROM = 3 * SMALL_TILE, /* A smaller matrix has too few tiles to share. */
    CACHE_LINE = 8,                 /* entries */
    LAPACK_FROM_VECTORS = 8         /* For fewer, packing the factor costs more than solving. */
};

typedef struct dense_factor {
    factorization base;
    const front_kernels *kernels;
    front whole;
    int threads;
    bool single;
    void *factor; /* In FP64, the matrix itself. */
    double *scales;
} dense_factor;

static void destroy(factorization *base)
{
    free(base);
}

static vesta_status reserve(factorization *base, arena *device)
{
    dense_factor *self = (dense_factor *)base;
    const int64_t entries = base->leading * self->whole.rows;
    VESTA_TRY(ARENA_ARRAY(device, base->matrix, entries));
    self->factor = base->matrix;
    if (!self->single)
        return VESTA_OK;
    VESTA_TRY(ARENA_ARRAY(device, self->scales, self->whole.rows));
    return arena_allocate(device, entries, sizeof(float), (void *)&self->factor);
}

static void round_to_single(const dense_factor *self)
{
    const int64_t order = self->whole.rows;
    const int64_t leading = self->base.leading;
    const double *matrix = self->base.matrix;
    float *rounded = self->factor;
    for (int64_t j = 0; j < order; j++)
        self->scales[j] = pivot_scale(matrix[j * leading + j]);
#pragma omp parallel for schedule(static, CACHE_LINE) num_threads(self->threads)
    for (int64_t j = 0; j < order; j++)
        for (int64_t i = j; i < order; i++)
            rounded[j * leading + i] =
                (float)scaled_entry(matrix[j * leading + i], self->scales, i, j);
}

static vesta_status factor(factorization *base, const double *values, const double *shift,
                           int64_t *failed_column)
{
    (void)values;
    (void)shift;
    const dense_factor *self = (dense_factor *)base;
    if (self->single)
        round_to_single(self);
    const blas_threads before = blas_limit(1);
#pragma omp parallel num_threads(self->threads)
#pragma omp single
    *failed_column = factor_panel(self->kernels, &self->whole, self->factor, self->threads);
    blas_restore(before);
    return VESTA_OK;
}

static vesta_status solve(factorization *base, sweep_extent extent, vector_panel vectors)
{
    const dense_factor *self = (dense_factor *)base;
    if (self->single || vectors.count < LAPACK_FROM_VECTORS ||
        larger(vectors.count, vectors.leading) > INT_MAX) {
        if (extent != SWEEP_BACKWARD) {
            scale_vectors(self->scales, self->whole.rows, vectors);
            self->kernels->forward(&self->whole, self->factor, vectors);
        }
        if (extent != SWEEP_FORWARD) {
            self->kernels->backward(&self->whole, self->factor, vectors);
            scale_vectors(self->scales, self->whole.rows, vectors);
        }
        return VESTA_OK;
    }
    const blas_threads before = blas_limit(self->threads);
    sweep_with_blas(base, self->whole.rows, extent, vectors);
    blas_restore(before);
    return VESTA_OK;
}

static factor_panels panels(const factorization *base)
{
    const dense_factor *self = (const dense_factor *)base;
    return (factor_panels){self->factor, self->scales, false};
}

static vesta_status log_pivots(factorization *base, double *logarithms)
{
    const dense_factor *self = (dense_factor *)base;
    self->kernels->log_pivots(&self->whole, self->factor, logarithms);
    unscale_log_pivots(self->scales, self->whole.rows, logarithms);
    return VESTA_OK;
}

static vesta_status set_precision(factorization *base, vesta_precision precision)
{
    dense_factor *self = (dense_factor *)base;
    self->kernels = choose_front_kernels(precision);
    self->single = precision == VESTA_PRECISION_SINGLE;
    self->scales = NULL;
    return VESTA_OK;
}

vesta_status host_create_dense(backend *owner, int64_t order, vesta_precision precision,
                               factorization **created)
{
    static const factorization_operations operations = {.destroy = destroy,
                                                        .reserve = reserve,
                                                        .factor = factor,
                                                        .solve = solve,
                                                        .panels = panels,
                                                        .log_pivots = log_pivots,
                                                        .set_precision = set_precision};
    /* An odd number of cache lines spreads a row over all the sets of a cache. */
    const int64_t leading = (divide_up(order, CACHE_LINE) | 1) * CACHE_LINE;
    dense_factor *self = NULL;
    *created = NULL;
    VESTA_TRY(OBJECT_NEW(self));
    const double n = (double)order;
    self->base.operations = &operations;
    self->base.nonzeros = order * (order + 1) / 2;
    self->base.flops = n * (n + 1) * (2 * n + 1) / 6;
    self->whole = (front){.pivots = (int32_t)order,
                          .rows = (int32_t)order,
                          .leading = (int32_t)smaller(leading, INT32_MAX),
                          .parent = -1};
    self->base.leading = self->whole.leading;
    self->threads = order < THREADED_FROM ? 1 : owner->properties.threads;
    *created = &self->base;
    return set_precision(*created, precision);
}
