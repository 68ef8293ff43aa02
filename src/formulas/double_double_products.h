/*
 * Products and quotients of double-double numbers, on the host. Each errs by a few units of
 * DOUBLE_DOUBLE_ROUNDING times the size of its terms.
 */
#ifndef VESTA_FORMULAS_DOUBLE_DOUBLE_PRODUCTS_H
#define VESTA_FORMULAS_DOUBLE_DOUBLE_PRODUCTS_H

#include "backend/double_double.h"
#include "base/fma.h"

#define DOUBLE_DOUBLE_ROUNDING 0x1p-106

static inline precise_number precise_of(double value)
{
    return (precise_number){value, 0};
}

static inline precise_number precise_negative(precise_number a)
{
    return (precise_number){-a.high, -a.low};
}

/* sum + a b */
static inline precise_number precise_add_product(precise_number sum, precise_number a,
                                                 precise_number b)
{
    sum.low = fma(a.low, b.high, sum.low);
    return precise_normalize(precise_fma(a.high, b, sum));
}

static inline precise_number precise_product(precise_number a, precise_number b)
{
    return precise_add_product(precise_of(0), a, b);
}

/* One step of Newton's method from the reciprocal in FP64. */
static inline precise_number precise_reciprocal(precise_number a)
{
    const precise_number guess = precise_of(1 / a.high);
    const precise_number shortfall = precise_add_product(precise_of(1), precise_negative(a), guess);
    return precise_add_product(guess, guess, shortfall);
}

#endif
