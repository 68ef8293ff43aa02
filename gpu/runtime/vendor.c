#include "vendor.h"

#include "free_memory.h"

#include <cublas_v2.h>
#include <cusolverDn.h>
#include <cusparse.h>

vesta_status vendor_check(vesta_vendor_library library, int code, const char *call)
{
    static const int out_of_memory[] = {CUBLAS_STATUS_ALLOC_FAILED, CUSOLVER_STATUS_ALLOC_FAILED,
                                        CUSPARSE_STATUS_ALLOC_FAILED};
    if (code == 0) /* Success, in all three. */
        return VESTA_OK;
    (void)cudaGetLastError();
    if (code == out_of_memory[library])
        return VESTA_FAIL(VESTA_OUT_OF_DEVICE_MEMORY, "%s ran out of device memory", call);
    return VESTA_FAIL(VESTA_DEVICE_ERROR, "%s failed with status %d", call, code);
}

/* Stores the handle as soon as it exists, so that it is destroyed if binding it fails. */
static vesta_status create_handle(vesta_vendor_library library, cudaStream_t stream, void **handle)
{
    if (library == VESTA_VENDOR_CUBLAS) {
        cublasHandle_t blas = NULL;
        VESTA_TRY(CUBLAS_CALL(cublasCreate, &blas));
        *handle = blas;
        return CUBLAS_CALL(cublasSetStream, blas, stream);
    }
    if (library == VESTA_VENDOR_CUSOLVER) {
        cusolverDnHandle_t solver = NULL;
        VESTA_TRY(CUSOLVER_CALL(cusolverDnCreate, &solver));
        *handle = solver;
        return CUSOLVER_CALL(cusolverDnSetStream, solver, stream);
    }
    cusparseHandle_t sparse = NULL;
    VESTA_TRY(CUSPARSE_CALL(cusparseCreate, &sparse));
    *handle = sparse;
    return CUSPARSE_CALL(cusparseSetStream, sparse, stream);
}

static void destroy_handle(vesta_vendor_library library, void **handle)
{
    if (!*handle)
        return;
    if (library == VESTA_VENDOR_CUBLAS)
        (void)cublasDestroy(*handle);
    else if (library == VESTA_VENDOR_CUSOLVER)
        (void)cusolverDnDestroy(*handle);
    else
        (void)cusparseDestroy(*handle);
    *handle = NULL;
}

vesta_status vendor_handle(backend *self, vesta_vendor_library library, void **handle)
{
    cuda_backend *device = cuda_of(self);
    void **own = &device->handles[library];
    VESTA_TRY(require_memory_for_vendor(self, !*own));
    const vesta_status status = *own ? VESTA_OK : create_handle(library, device->main, own);
    if (status != VESTA_OK)
        destroy_handle(library, own);
    *handle = *own;
    return status;
}

void vendor_destroy_handles(cuda_backend *self)
{
    for (vesta_vendor_library library = 0; library <= VESTA_VENDOR_CUSPARSE; library++)
        destroy_handle(library, &self->handles[library]);
}
