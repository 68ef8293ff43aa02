/* The few operations on vectors in host memory that finding a rank and a null space need. */
#pragma once

#include <float.h>
#include <math.h>
#include <stdint.h>

static inline double host_dot(int64_t count, const double *x, const double *y)
{
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < count; i++)
        sum += x[i] * y[i];
    return sum;
}

/* y += a x */
static inline void host_add(int64_t count, double a, const double *x, double *y)
{
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        y[i] += a * x[i];
}

/* Takes from x its part along each of `count` orthonormal vectors. */
static inline void host_remove_span(int64_t length, int64_t count, const double *basis, double *x)
{
    for (const double *unit = basis; unit < basis + count * length; unit += length)
        host_add(length, -host_dot(length, unit, x), unit, x);
}

/* It neither overflows nor underflows, and is not finite if an entry is not. */
static inline double host_norm(int64_t count, const double *x)
{
    double largest = DBL_MIN;
    for (int64_t i = 0; i < count; i++)
        largest = fmax(largest, fabs(x[i]));
    double squares = 0;
    for (int64_t i = 0; i < count; i++)
        squares += (x[i] / largest) * (x[i] / largest);
    return largest * sqrt(squares);
}

/*
 * Makes x a unit vector orthogonal to `count` orthonormal ones, which lie one after another, and
 * returns the length that was left of it. Gram-Schmidt twice is enough for that, to rounding.
 */
static inline double host_orthonormalize(int64_t length, int64_t count, const double *basis,
                                         double *x)
{
    for (int pass = 0; pass < 2; pass++)
        host_remove_span(length, count, basis, x);
    const double norm = host_norm(length, x);
    for (int64_t i = 0; norm > 0 && i < length; i++)
        x[i] /= norm;
    return norm;
}

typedef struct norm_range {
    double lightest, heaviest;
} norm_range;

/* Widens a range to take in each of the norms that is positive and finite. */
static inline norm_range range_of_norms(int64_t count, const double *norms, norm_range range)
{
    for (int64_t j = 0; j < count; j++)
        if (norms[j] > 0 && isfinite(norms[j]))
            range = (norm_range){fmin(range.lightest, norms[j]), fmax(range.heaviest, norms[j])};
    return range;
}

/*
 * How long to make a vector, so that neither its product nor its quotient with columns of these
 * norms comes near the ends of the range. A power of two.
 */
static inline double balanced_size(int64_t count, const double *norms)
{
    const norm_range range = range_of_norms(count, norms, (norm_range){1, 1});
    return ldexp(1, ilogb(range.lightest * range.heaviest) / 4);
}
