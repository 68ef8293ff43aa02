/* The BLAS and LAPACK routines in use, by their Fortran names, and control of their threads. */
#pragma once

#include "base/linkage.h"

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

BEGIN_C_LINKAGE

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

typedef struct blas_threads {
    int openmp;
    int pool; /* 0 if it was left alone */
    bool has_turn;
} blas_threads;

/*
 * Lets the calling thread's BLAS calls use at most `threads`, until blas_restore() is given the
 * result. For more than one, this may wait for another caller to restore, so it must not be nested.
 */
blas_threads blas_limit(int threads);
void blas_restore(blas_threads before);

END_C_LINKAGE
