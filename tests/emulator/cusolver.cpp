#include <cusolverDn.h>

#include "vendor.h"

using namespace emulator;

/* Fortran passes the length of each string after the other arguments. */
extern "C" {
void dgeqr2_(const int *, const int *, double *, const int *, double *, double *, int *);
void dpotrf_(const char *, const int *, double *, const int *, int *, size_t);
}

struct cusolverDnContext : VendorHandle {
};
struct cusolverDnParams : VendorHandle {
};

namespace
{
constexpr Library<cusolverStatus_t> solver = {
    CUSOLVER_STATUS_SUCCESS, CUSOLVER_STATUS_NOT_INITIALIZED, CUSOLVER_STATUS_EXECUTION_FAILED};

/* Made up, and not zero, so that a caller who leaves out a workspace is caught. */
constexpr size_t potrf_device_bytes = 1024;
} // namespace

cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t *handle)
{
    return solver.create(handle);
}

cusolverStatus_t cusolverDnDestroy(cusolverDnHandle_t handle)
{
    return solver.destroy(handle);
}

cusolverStatus_t cusolverDnSetStream(cusolverDnHandle_t handle, cudaStream_t stream)
{
    return solver.set_stream(handle, stream);
}

cusolverStatus_t cusolverDnCreateParams(cusolverDnParams_t *parameters)
{
    return solver.create(parameters);
}

cusolverStatus_t cusolverDnDestroyParams(cusolverDnParams_t parameters)
{
    return solver.destroy(parameters);
}

cusolverStatus_t cusolverDnXpotrf_bufferSize(cusolverDnHandle_t handle,
                                             cusolverDnParams_t /*parameters*/,
                                             cublasFillMode_t /*triangle*/, int64_t n,
                                             cudaDataType type, const void * /*a*/, int64_t lda,
                                             cudaDataType compute_type, size_t *device_bytes,
                                             size_t *host_bytes)
{
    return solver.call(handle, [&] {
        if (n < 0 || lda < max(n, 1) || type != compute_type)
            return CUSOLVER_STATUS_INVALID_VALUE;
        *device_bytes = potrf_device_bytes;
        *host_bytes = 0;
        return CUSOLVER_STATUS_SUCCESS;
    });
}

cusolverStatus_t cusolverDnXpotrf(cusolverDnHandle_t handle, cusolverDnParams_t /*parameters*/,
                                  cublasFillMode_t triangle, int64_t n, cudaDataType type, void *a,
                                  int64_t lda, cudaDataType compute_type, void *device_workspace,
                                  size_t device_bytes, void * /*host_workspace*/,
                                  size_t /*host_bytes*/, int *info)
{
    return solver.call(handle, [&] {
        const Shape matrix = check_matrix(a, n, n, lda);
        if (!matrix.valid || type != CUDA_R_64F || compute_type != type ||
            device_bytes < potrf_device_bytes)
            return CUSOLVER_STATUS_INVALID_VALUE;
        require_device_memory(device_workspace, device_bytes, "cuSOLVER's workspace");
        require_device_memory(info, sizeof *info, "cuSOLVER's info");
        return solver.queue(handle, [=] {
            memset(device_workspace, poison, device_bytes);
            dpotrf_(letter(triangle), &matrix.rows, static_cast<double *>(a), &matrix.leading, info,
                    1);
        });
    });
}

cusolverStatus_t cusolverDnXgeqrf_bufferSize(cusolverDnHandle_t handle,
                                             cusolverDnParams_t /*parameters*/, int64_t m,
                                             int64_t n, cudaDataType /*a_type*/, const void * /*a*/,
                                             int64_t lda, cudaDataType /*tau_type*/,
                                             const void * /*taus*/, cudaDataType /*compute_type*/,
                                             size_t *device_bytes, size_t *host_bytes)
{
    return solver.call(handle, [&] {
        *device_bytes = n * sizeof(double);
        *host_bytes = 0;
        return lda < max(m, 1) ? CUSOLVER_STATUS_INVALID_VALUE : CUSOLVER_STATUS_SUCCESS;
    });
}

cusolverStatus_t cusolverDnXgeqrf(cusolverDnHandle_t handle, cusolverDnParams_t /*parameters*/,
                                  int64_t m, int64_t n, cudaDataType /*a_type*/, void *a,
                                  int64_t lda, cudaDataType /*tau_type*/, void *taus,
                                  cudaDataType compute_type, void *device_workspace,
                                  size_t device_bytes, void * /*host_workspace*/,
                                  size_t /*host_bytes*/, int *info)
{
    return solver.call(handle, [&] {
        const Shape matrix = check_matrix(a, m, n, lda);
        if (!matrix.valid || compute_type != CUDA_R_64F || device_bytes < n * sizeof(double))
            return CUSOLVER_STATUS_INVALID_VALUE;
        require_device_memory(taus, min(m, n) * sizeof(double), "geqrf's taus");
        require_device_memory(device_workspace, device_bytes, "cuSOLVER's workspace");
        return solver.queue(handle, [=] {
            dgeqr2_(&matrix.rows, &matrix.columns, static_cast<double *>(a), &matrix.leading,
                    static_cast<double *>(taus), static_cast<double *>(device_workspace), info);
        });
    });
}
