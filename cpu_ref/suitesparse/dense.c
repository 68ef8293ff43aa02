/* The reference's dense Cholesky: LAPACK's. */
#include "host/cholesky/blas_sweeps.h"
#include "host/runtime/blas.h"
#include "reference.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>

enum {
    THREADED_FROM = 256 /* Below this order LAPACK's threads cost more than they gain. */
};

typedef struct dense_factor {
    factorization base;
    const host_services *services;
    int order;
    int threads;
} dense_factor;

static void destroy(factorization *base)
{
    free(base);
}

static vesta_status reserve(factorization *base, arena *device)
{
    const dense_factor *self = (dense_factor *)base;
    base->leading = self->order;
    return self->services->arena_allocate(device, base->leading * self->order, sizeof(double),
                                          (void *)&base->matrix);
}

static vesta_status factor(factorization *base, const double *values, const double *shift,
                           int64_t *failed_column)
{
    (void)values;
    (void)shift;
    const dense_factor *self = (dense_factor *)base;
    int info = 0;
    const blas_threads before = self->services->blas_limit(self->threads);
    dpotrf_("L", &self->order, base->matrix, &self->order, &info, 1);
    self->services->blas_restore(before);

    /* LAPACK may pass over a pivot that is not finite. */
    *failed_column = info > 0 ? info - 1 : -1;
    for (int64_t j = (info > 0 ? info - 1 : self->order) - 1; j >= 0; j--) {
        const double pivot = base->matrix[j * base->leading + j];
        if (!is_good_pivot(pivot))
            *failed_column = j;
    }
    return VESTA_OK;
}

static vesta_status solve(factorization *base, sweep_extent extent, vector_panel vectors)
{
    const dense_factor *self = (dense_factor *)base;
    if (vectors.count > INT_MAX || vectors.leading > INT_MAX) {
        self->services->error_describe("the right-hand sides are more than LAPACK can take");
        return VESTA_TOO_LARGE;
    }
    const blas_threads before = self->services->blas_limit(vectors.count > 1 ? self->threads : 1);
    sweep_with_blas(base, self->order, extent, vectors);
    self->services->blas_restore(before);
    return VESTA_OK;
}

static vesta_status log_pivots(factorization *base, double *logarithms)
{
    const dense_factor *self = (dense_factor *)base;
    for (int64_t j = 0; j < self->order; j++)
        logarithms[j] = log(base->matrix[j * base->leading + j]);
    return VESTA_OK;
}

vesta_status reference_create_dense(backend *owner, int64_t order, factorization **created)
{
    static const factorization_operations operations = {.destroy = destroy,
                                                        .reserve = reserve,
                                                        .factor = factor,
                                                        .solve = solve,
                                                        .log_pivots = log_pivots};
    dense_factor *self = NULL;
    *created = NULL;
    VESTA_TRY(services_of(owner)->object_allocate(sizeof *self, (void *)&self));
    const double n = (double)order;
    self->base.operations = &operations;
    self->base.nonzeros = order * (order + 1) / 2;
    self->base.flops = n * (n + 1) * (2 * n + 1) / 6;
    self->services = services_of(owner);
    self->order = (int)order;
    self->threads = order < THREADED_FROM ? 1 : owner->properties.threads;
    *created = &self->base;
    return VESTA_OK;
}
