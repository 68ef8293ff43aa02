/* Stands in for cuBLAS, with just the part that Vesta uses. Scalars are passed in host memory. */
#pragma once

#include <stdint.h>

#include "cuda_runtime_api.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct cublasContext *cublasHandle_t;

typedef enum {
    CUBLAS_STATUS_SUCCESS = 0,
    CUBLAS_STATUS_NOT_INITIALIZED = 1,
    CUBLAS_STATUS_ALLOC_FAILED = 3,
    CUBLAS_STATUS_INVALID_VALUE = 7,
    CUBLAS_STATUS_EXECUTION_FAILED = 13
} cublasStatus_t;

typedef enum {
    CUBLAS_FILL_MODE_LOWER = 0,
    CUBLAS_FILL_MODE_UPPER = 1
} cublasFillMode_t;

typedef enum {
    CUBLAS_OP_N = 0,
    CUBLAS_OP_T = 1
} cublasOperation_t;

typedef enum {
    CUBLAS_COMPUTE_64F = 70,
    CUBLAS_COMPUTE_32F_FAST_TF32 = 77
} cublasComputeType_t;

typedef enum {
    CUBLAS_GEMM_DEFAULT = -1
} cublasGemmAlgo_t;

typedef enum {
    CUBLAS_SIDE_LEFT = 0
} cublasSideMode_t;

typedef enum {
    CUBLAS_DIAG_NON_UNIT = 0
} cublasDiagType_t;

cublasStatus_t cublasCreate(cublasHandle_t *handle);
cublasStatus_t cublasDestroy(cublasHandle_t handle);
cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream);

cublasStatus_t cublasDgemv_64(cublasHandle_t handle, cublasOperation_t operation, int64_t m,
                              int64_t n, const double *alpha, const double *a, int64_t lda,
                              const double *x, int64_t incx, const double *beta, double *y,
                              int64_t incy);
cublasStatus_t cublasGemmEx_64(cublasHandle_t handle, cublasOperation_t on_a,
                               cublasOperation_t on_b, int64_t m, int64_t n, int64_t k,
                               const void *alpha, const void *a, cudaDataType a_type, int64_t lda,
                               const void *b, cudaDataType b_type, int64_t ldb, const void *beta,
                               void *c, cudaDataType c_type, int64_t ldc,
                               cublasComputeType_t compute, cublasGemmAlgo_t algorithm);
cublasStatus_t cublasDsyrk_64(cublasHandle_t handle, cublasFillMode_t triangle,
                              cublasOperation_t operation, int64_t n, int64_t k,
                              const double *alpha, const double *a, int64_t lda, const double *beta,
                              double *c, int64_t ldc);
cublasStatus_t cublasDgemmStridedBatched_64(cublasHandle_t handle, cublasOperation_t on_a,
                                            cublasOperation_t on_b, int64_t m, int64_t n, int64_t k,
                                            const double *alpha, const double *a, int64_t lda,
                                            long long a_stride, const double *b, int64_t ldb,
                                            long long b_stride, const double *beta, double *c,
                                            int64_t ldc, long long c_stride, int64_t count);
cublasStatus_t cublasDtrsm_64(cublasHandle_t handle, cublasSideMode_t side,
                              cublasFillMode_t triangle, cublasOperation_t operation,
                              cublasDiagType_t diagonal, int64_t m, int64_t n, const double *alpha,
                              const double *a, int64_t lda, double *b, int64_t ldb);
cublasStatus_t cublasDtrsv_64(cublasHandle_t handle, cublasFillMode_t triangle,
                              cublasOperation_t operation, cublasDiagType_t diagonal, int64_t n,
                              const double *a, int64_t lda, double *x, int64_t incx);

#ifdef __cplusplus
}
#endif
