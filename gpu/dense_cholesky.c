/* Dense Cholesky through cuSOLVER. */
#include "base/sizes.h"
#include "cholesky.h"
#include "kernels/dense.h"
#include "vendor.h"

#include <cusolverDn.h>
#include <stdlib.h>

enum {
    COLUMN_ALIGNMENT = 16 /* Doubles: each column starts on a cache line. */
};

typedef struct dense_cholesky {
    factorization base;
    backend *device;
    int64_t order;
    void *handle;
    cusolverDnParams_t parameters;
    size_t device_bytes, host_bytes;
    char *device_workspace, *host_workspace;
    int *info;
    arena host;
} dense_cholesky;

static void destroy(factorization *base)
{
    dense_cholesky *self = (dense_cholesky *)base;
    if (self->parameters)
        (void)cusolverDnDestroyParams(self->parameters);
    arena_release(&self->host);
    free(self);
}

static vesta_status reserve(factorization *base, arena *device)
{
    dense_cholesky *self = (dense_cholesky *)base;
    VESTA_TRY(ARENA_ARRAY(device, base->matrix, size_product(base->leading, self->order)));
    VESTA_TRY(ARENA_ARRAY(device, self->device_workspace, (int64_t)self->device_bytes));
    return ARENA_ARRAY(device, self->info, 1);
}

static vesta_status factor(factorization *base, const double *values, const double *shift,
                           int64_t *failed_column)
{
    (void)values;
    (void)shift;
    dense_cholesky *self = (dense_cholesky *)base;
    VESTA_TRY(CUSOLVER_CALL(cusolverDnXpotrf, self->handle, self->parameters,
                            CUBLAS_FILL_MODE_LOWER, self->order, CUDA_R_64F, base->matrix,
                            base->leading, CUDA_R_64F, self->device_workspace, self->device_bytes,
                            self->host_workspace, self->host_bytes, self->info));
    VESTA_TRY(
        dense_find_bad_pivot(self->device, self->order, base->matrix, base->leading, self->info));
    int failed = -1;
    VESTA_TRY(self->device->runtime->fetch(self->device, &failed, self->info, sizeof failed));
    *failed_column = failed;
    return VESTA_OK;
}

static vesta_status solve(factorization *base, vector_panel vectors)
{
    dense_cholesky *self = (dense_cholesky *)base;
    return CUSOLVER_CALL(cusolverDnXpotrs, self->handle, self->parameters, CUBLAS_FILL_MODE_LOWER,
                         self->order, vectors.count, CUDA_R_64F, base->matrix, base->leading,
                         CUDA_R_64F, vectors.values, vectors.leading, self->info);
}

static vesta_status log_pivots(factorization *base, double *logarithms)
{
    dense_cholesky *self = (dense_cholesky *)base;
    return dense_log_pivots(self->device, self->order, base->matrix, base->leading, logarithms);
}

vesta_status cuda_dense_cholesky_create(backend *owner, int64_t order, factorization **created)
{
    static const factorization_operations operations = {destroy, reserve, factor, solve,
                                                        log_pivots};
    dense_cholesky *self = NULL;
    VESTA_TRY(OBJECT_NEW(self));
    *created = &self->base;
    const double n = (double)order;
    self->base = (factorization){.operations = &operations,
                                 .leading = round_up(order, COLUMN_ALIGNMENT),
                                 .nonzeros = order * (order + 1) / 2,
                                 .flops = n * (n + 1) * (2 * n + 1) / 6};
    self->device = owner;
    self->order = order;
    VESTA_TRY(vendor_handle(owner, VESTA_VENDOR_CUSOLVER, &self->handle));
    VESTA_TRY(CUSOLVER_CALL(cusolverDnCreateParams, &self->parameters));
    VESTA_TRY(CUSOLVER_CALL(cusolverDnXpotrf_bufferSize, self->handle, self->parameters,
                            CUBLAS_FILL_MODE_LOWER, order, CUDA_R_64F, NULL, self->base.leading,
                            CUDA_R_64F, &self->device_bytes, &self->host_bytes));
    return ARENA_ARRAY(&self->host, self->host_workspace, (int64_t)self->host_bytes);
}
