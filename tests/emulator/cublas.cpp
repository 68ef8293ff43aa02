#include "vendor.h"

using namespace emulator;

/* Fortran passes the length of each string after the other arguments. */
extern "C" {
void dgemv_(const char *, const int *, const int *, const double *, const double *, const int *,
            const double *, const int *, const double *, double *, const int *, size_t);
void dsyrk_(const char *, const char *, const int *, const int *, const double *, const double *,
            const int *, const double *, double *, const int *, size_t, size_t);
void dgemm_(const char *, const char *, const int *, const int *, const int *, const double *,
            const double *, const int *, const double *, const int *, const double *, double *,
            const int *, size_t, size_t);
void sgemm_(const char *, const char *, const int *, const int *, const int *, const float *,
            const float *, const int *, const float *, const int *, const float *, float *,
            const int *, size_t, size_t);
void dtrsm_(const char *, const char *, const char *, const char *, const int *, const int *,
            const double *, const double *, const int *, double *, const int *, size_t, size_t,
            size_t, size_t);
}

struct cublasContext : VendorHandle {
};

namespace
{
constexpr Library<cublasStatus_t> blas = {CUBLAS_STATUS_SUCCESS, CUBLAS_STATUS_NOT_INITIALIZED,
                                          CUBLAS_STATUS_EXECUTION_FAILED};

size_t size_of(cudaDataType type)
{
    return type == CUDA_R_64F ? sizeof(double) : sizeof(float);
}

/* A packed copy, with each entry rounded to the 11 bits of TF32. */
std::vector<float> round_to_tf32(const void *matrix, Shape shape)
{
    std::vector<float> rounded;
    for (int64_t j = 0; j < shape.columns; j++)
        for (int64_t i = 0; i < shape.rows; i++) {
            const float entry = static_cast<const float *>(matrix)[j * shape.leading + i];
            const unsigned bits = __float_as_uint(entry) + (std::isfinite(entry) ? 1U << 12 : 0);
            rounded.push_back(__uint_as_float(bits >> 13 << 13));
        }
    return rounded;
}
} // namespace

cublasStatus_t cublasCreate(cublasHandle_t *handle)
{
    return blas.create(handle);
}

cublasStatus_t cublasDestroy(cublasHandle_t handle)
{
    return blas.destroy(handle);
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream)
{
    return blas.set_stream(handle, stream);
}

cublasStatus_t cublasDgemv_64(cublasHandle_t handle, cublasOperation_t operation, int64_t m,
                              int64_t n, const double *alpha, const double *a, int64_t lda,
                              const double *x, int64_t incx, const double *beta, double *y,
                              int64_t incy)
{
    return blas.call(handle, [&] {
        const bool plain = operation == CUBLAS_OP_N;
        const Shape matrix = check_matrix(a, m, n, lda);
        const Shape in = check_matrix(x, 1, plain ? n : m, incx);
        const Shape out = check_matrix(y, 1, plain ? m : n, incy);
        if (!matrix.valid || !in.valid || !out.valid)
            return CUBLAS_STATUS_INVALID_VALUE;
        return blas.queue(handle, [=, scale = *alpha, keep = *beta] {
            dgemv_(letter(operation), &matrix.rows, &matrix.columns, &scale, a, &matrix.leading, x,
                   &in.leading, &keep, y, &out.leading, 1);
        });
    });
}

cublasStatus_t cublasDsyrk_64(cublasHandle_t handle, cublasFillMode_t triangle,
                              cublasOperation_t operation, int64_t n, int64_t k,
                              const double *alpha, const double *a, int64_t lda, const double *beta,
                              double *c, int64_t ldc)
{
    return blas.call(handle, [&] {
        const bool plain = operation == CUBLAS_OP_N;
        const Shape in = check_matrix(a, plain ? n : k, plain ? k : n, lda);
        const Shape out = check_matrix(c, n, n, ldc);
        if (!in.valid || !out.valid)
            return CUBLAS_STATUS_INVALID_VALUE;
        return blas.queue(handle, [=, scale = *alpha, keep = *beta] {
            dsyrk_(letter(triangle), letter(operation), &out.rows, plain ? &in.columns : &in.rows,
                   &scale, a, &in.leading, &keep, c, &out.leading, 1, 1);
        });
    });
}

cublasStatus_t cublasGemmEx_64(cublasHandle_t handle, cublasOperation_t on_a,
                               cublasOperation_t on_b, int64_t m, int64_t n, int64_t k,
                               const void *alpha, const void *a, cudaDataType a_type, int64_t lda,
                               const void *b, cudaDataType b_type, int64_t ldb, const void *beta,
                               void *c, cudaDataType c_type, int64_t ldc,
                               cublasComputeType_t compute, cublasGemmAlgo_t /*algorithm*/)
{
    return blas.call(handle, [&] {
        const cudaDataType type = compute == CUBLAS_COMPUTE_64F ? CUDA_R_64F : CUDA_R_32F;
        const bool plain_a = on_a == CUBLAS_OP_N;
        const bool plain_b = on_b == CUBLAS_OP_N;
        const Shape left = check_matrix(a, plain_a ? m : k, plain_a ? k : m, lda, size_of(type));
        const Shape right = check_matrix(b, plain_b ? k : n, plain_b ? n : k, ldb, size_of(type));
        const Shape out = check_matrix(c, m, n, ldc, size_of(type));
        if (!left.valid || !right.valid || !out.valid || a_type != type || b_type != type ||
            c_type != type)
            return CUBLAS_STATUS_INVALID_VALUE;
        const int depth = static_cast<int>(k);
        if (type == CUDA_R_64F)
            return blas.queue(handle, [=, scale = *static_cast<const double *>(alpha),
                                       keep = *static_cast<const double *>(beta)] {
                dgemm_(letter(on_a), letter(on_b), &out.rows, &out.columns, &depth, &scale,
                       static_cast<const double *>(a), &left.leading,
                       static_cast<const double *>(b), &right.leading, &keep,
                       static_cast<double *>(c), &out.leading, 1, 1);
            });
        return blas.queue(handle, [=, scale = *static_cast<const float *>(alpha),
                                   keep = *static_cast<const float *>(beta)] {
            sgemm_(letter(on_a), letter(on_b), &out.rows, &out.columns, &depth, &scale,
                   round_to_tf32(a, left).data(), &left.rows, round_to_tf32(b, right).data(),
                   &right.rows, &keep, static_cast<float *>(c), &out.leading, 1, 1);
        });
    });
}

cublasStatus_t cublasDgemmStridedBatched_64(cublasHandle_t handle, cublasOperation_t on_a,
                                            cublasOperation_t on_b, int64_t m, int64_t n, int64_t k,
                                            const double *alpha, const double *a, int64_t lda,
                                            long long a_stride, const double *b, int64_t ldb,
                                            long long b_stride, const double *beta, double *c,
                                            int64_t ldc, long long c_stride, int64_t count)
{
    cublasStatus_t status = CUBLAS_STATUS_SUCCESS;
    for (int64_t i = 0; i < count && status == CUBLAS_STATUS_SUCCESS; i++)
        status = cublasGemmEx_64(handle, on_a, on_b, m, n, k, alpha, a + i * a_stride, CUDA_R_64F,
                                 lda, b + i * b_stride, CUDA_R_64F, ldb, beta, c + i * c_stride,
                                 CUDA_R_64F, ldc, CUBLAS_COMPUTE_64F, CUBLAS_GEMM_DEFAULT);
    return status;
}

cublasStatus_t cublasDtrsm_64(cublasHandle_t handle, cublasSideMode_t /*side*/,
                              cublasFillMode_t triangle, cublasOperation_t operation,
                              cublasDiagType_t /*diagonal*/, int64_t m, int64_t n,
                              const double *alpha, const double *a, int64_t lda, double *b,
                              int64_t ldb)
{
    return blas.call(handle, [&] {
        const Shape square = check_matrix(a, m, m, lda);
        const Shape sides = check_matrix(b, m, n, ldb);
        if (!square.valid || !sides.valid)
            return CUBLAS_STATUS_INVALID_VALUE;
        return blas.queue(handle, [=, scale = *alpha] {
            dtrsm_("L", letter(triangle), letter(operation), "N", &sides.rows, &sides.columns,
                   &scale, a, &square.leading, b, &sides.leading, 1, 1, 1, 1);
        });
    });
}

cublasStatus_t cublasDtrsv_64(cublasHandle_t handle, cublasFillMode_t triangle,
                              cublasOperation_t operation, cublasDiagType_t diagonal, int64_t n,
                              const double *a, int64_t lda, double *x, int64_t incx)
{
    const double one = 1;
    if (incx != 1)
        fault("a strided trsv is not emulated");
    return cublasDtrsm_64(handle, CUBLAS_SIDE_LEFT, triangle, operation, diagonal, n, 1, &one, a,
                          lda, x, max(n, 1));
}
