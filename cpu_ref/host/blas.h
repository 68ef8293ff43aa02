/* The BLAS and LAPACK routines in use, by their Fortran names, and control of their threads. */
#ifndef VESTA_HOST_BLAS_H
#define VESTA_HOST_BLAS_H

#include <limits.h>
#include <omp.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The trailing arguments are the lengths that Fortran expects of character arguments. */
void dsyrk_(const char *triangle, const char *transpose, const int *n, const int *k,
            const double *alpha, const double *a, const int *lda, const double *beta, double *c,
            const int *ldc, size_t, size_t);
void ssyrk_(const char *triangle, const char *transpose, const int *n, const int *k,
            const float *alpha, const float *a, const int *lda, const float *beta, float *c,
            const int *ldc, size_t, size_t);
void dgemm_(const char *transpose_a, const char *transpose_b, const int *m, const int *n,
            const int *k, const double *alpha, const double *a, const int *lda, const double *b,
            const int *ldb, const double *beta, double *c, const int *ldc, size_t, size_t);
void sgemm_(const char *transpose_a, const char *transpose_b, const int *m, const int *n,
            const int *k, const float *alpha, const float *a, const int *lda, const float *b,
            const int *ldb, const float *beta, float *c, const int *ldc, size_t, size_t);
void dpotrf_(const char *triangle, const int *n, double *a, const int *lda, int *info, size_t);
void dpotrs_(const char *triangle, const int *n, const int *count, const double *a, const int *lda,
             double *b, const int *ldb, int *info, size_t);
void dgemv_(const char *transpose, const int *m, const int *n, const double *alpha, const double *a,
            const int *lda, const double *x, const int *incx, const double *beta, double *y,
            const int *incy, size_t);
void dtrsm_(const char *side, const char *triangle, const char *transpose, const char *diagonal,
            const int *m, const int *n, const double *alpha, const double *a, const int *lda,
            double *b, const int *ldb, size_t, size_t, size_t, size_t);
void dgeqrf_(const int *m, const int *n, double *a, const int *lda, double *tau, double *work,
             const int *lwork, int *info);
void dgeqp3_(const int *m, const int *n, double *a, const int *lda, int *order, double *tau,
             double *work, const int *lwork, int *info);
void dorm2r_(const char *side, const char *transpose, const int *m, const int *n, const int *k,
             double *a, const int *lda, const double *tau, double *c, const int *ldc, double *work,
             int *info, size_t, size_t);

/* A workspace that lets LAPACK's QR take blocks of 128 columns, pivoted ones too. */
static inline int qr_work_count(int64_t columns)
{
    const int64_t count = (columns + 1) * 130;
    return count < INT_MAX ? (int)count : INT_MAX;
}

/* NULL with any other BLAS. */
__attribute__((weak)) int openblas_get_parallel(void);
__attribute__((weak)) int openblas_get_num_threads(void);
__attribute__((weak)) void openblas_set_num_threads(int threads);

enum {
    OPENBLAS_OWN_POOL = 1 /* openblas_get_parallel() for the build on POSIX threads */
};

typedef struct blas_threads {
    int openmp;
    int pool; /* 0 if it was left alone */
} blas_threads;

/*
 * Lets BLAS calls use at most `threads`, until blas_restore() is given the result. OpenMP's count
 * belongs to the calling thread, but OpenBLAS's pool to the process. That one is only ever lowered,
 * so that calls which overlap in several threads still leave it as they found it.
 */
static inline blas_threads blas_limit(int threads)
{
    blas_threads before = {omp_get_max_threads(), 0};
    omp_set_num_threads(threads);
    if (openblas_get_parallel && openblas_get_parallel() == OPENBLAS_OWN_POOL) {
        const int pool = openblas_get_num_threads();
        if (pool > threads) {
            before.pool = pool;
            openblas_set_num_threads(threads);
        }
    }
    return before;
}

static inline void blas_restore(blas_threads before)
{
    if (before.pool > 0 && before.pool > openblas_get_num_threads())
        openblas_set_num_threads(before.pool);
    omp_set_num_threads(before.openmp);
}

#ifdef __cplusplus
}
#endif
#endif
