/*
 * An FP32 factorization works on S A S, where S is a diagonal of powers of two. That is exact, and
 * brings every entry of a positive definite matrix below 4, whatever its range in FP64.
 */
#pragma once

#include "base/formula.h"

/* Scales a diagonal entry into [1, 4). One that cannot be a pivot is left to fail as it is. */
SHARED_FORMULA double pivot_scale(double diagonal)
{
    return diagonal > 0 && isfinite(diagonal) ? ldexp(1.0, -ilogb(sqrt(diagonal))) : 1;
}

/* NULL stands for no scaling. */
SHARED_FORMULA double scaled_entry(double value, const double *scales, int64_t row, int64_t column)
{
    return scales ? value * scales[row] * scales[column] : value;
}
