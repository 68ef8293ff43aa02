/*
 * Products and quotients of double-double numbers, on the host. Each errs by a few units of
 * DOUBLE_DOUBLE_ROUNDING times the size of its terms.
 */
#ifndef VESTA_FORMULAS_DOUBLE_DOUBLE_PRODUCTS_H
#define VESTA_FORMULAS_DOUBLE_DOUBLE_PRODUCTS_H

#include "backend/double_double.h"
#include "base/fma.h"

#define DOUBLE_DOUBLE_ROUNDING 0x1p-106

static inline double_double double_double_of(double value)
{
    return (double_double){value, 0};
}

static inline double_double double_double_negative(double_double a)
{
    return (double_double){-a.high, -a.low};
}

/* sum + a b */
static inline double_double double_double_add_product(double_double sum, double_double a,
                                                      double_double b)
{
    sum.low = fma(a.low, b.high, sum.low);
    return double_double_normalize(double_double_fma(a.high, b, sum));
}

static inline double_double double_double_product(double_double a, double_double b)
{
    return double_double_add_product(double_double_of(0), a, b);
}

/* One step of Newton's method from the reciprocal in FP64. */
static inline double_double double_double_reciprocal(double_double a)
{
    const double_double guess = double_double_of(1 / a.high);
    const double_double shortfall =
        double_double_add_product(double_double_of(1), double_double_negative(a), guess);
    return double_double_add_product(guess, guess, shortfall);
}

#endif
