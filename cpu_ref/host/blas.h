/* The BLAS and LAPACK routines in use, by their Fortran names, and control of their threads. */
#ifndef VESTA_HOST_BLAS_H
#define VESTA_HOST_BLAS_H

#include <omp.h>
#include <stddef.h>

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
