/* Small symmetric and lower triangular matrices, packed by rows. */
#pragma once

#include "base/formula.h"
#include "vesta/detail/jet.hpp"

/* A device keeps an array in registers only if every loop over it is unrolled. */
#ifdef __CUDA_ARCH__
#define DEVICE_UNROLLED _Pragma("unroll")
#else
#define DEVICE_UNROLLED
#endif

VESTA_INLINE constexpr int packed(int row, int column)
{
    return row * (row + 1) / 2 + column;
}

/*
 * Replaces A by the lower triangular M with  inverse(A) = M'M.  A row whose diagonal is zero
 * becomes zero. No pivot is taken below the share `least` of its diagonal.
 */
template <int N>
VESTA_INLINE void invert_root(double *a, double least)
{
    DEVICE_UNROLLED
    for (int i = 0; i < N; i++) {
        /* Row i of the Cholesky factor is M times this row of A. */
        double row[N], pivot = a[packed(i, i)];
        DEVICE_UNROLLED
        for (int j = 0; j < i; j++) {
            row[j] = 0;
            for (int k = 0; k <= j; k++)
                row[j] += a[packed(j, k)] * a[packed(i, k)];
            pivot -= row[j] * row[j];
        }
        const double scale =
            a[packed(i, i)] == 0 ? 0 : 1 / sqrt(fmax(pivot, least * a[packed(i, i)]));
        a[packed(i, i)] = scale;
        DEVICE_UNROLLED
        for (int k = 0; k < i; k++) {
            double sum = 0;
            for (int j = k; j < i; j++)
                sum += row[j] * a[packed(j, k)];
            a[packed(i, k)] = -scale * sum;
        }
    }
}

/* x = M x */
template <int N>
VESTA_INLINE void multiply_lower(const double *m, double *x)
{
    DEVICE_UNROLLED
    for (int i = N - 1; i >= 0; i--) {
        x[i] *= m[packed(i, i)];
        for (int k = 0; k < i; k++)
            x[i] += m[packed(i, k)] * x[k];
    }
}

/* x = M'x */
template <int N>
VESTA_INLINE void multiply_upper(const double *m, double *x)
{
    DEVICE_UNROLLED
    for (int k = 0; k < N; k++) {
        x[k] *= m[packed(k, k)];
        for (int i = k + 1; i < N; i++)
            x[k] += m[packed(i, k)] * x[i];
    }
}

/* Adds the squared damping of row i, or with a negative one makes that row and column zero. */
template <int N>
VESTA_INLINE void damp_or_hold(double *a, int i, double damping)
{
    a[packed(i, i)] += damping;
    DEVICE_UNROLLED
    for (int k = 0; k < N; k++)
        if (damping < 0)
            a[k < i ? packed(i, k) : packed(k, i)] = 0;
}
