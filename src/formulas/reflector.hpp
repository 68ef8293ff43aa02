/*
 * The step of a QR factorization that clears one column, in the form of LAPACK's larfg. See
 * Householder, "Unitary triangularization of a nonsymmetric matrix" (1958).
 */
#pragma once

#include "base/formula.h"

/*
 * The Householder reflector  I - tau [1; v] [1; v]'  that turns a column [head; x] into [pivot; 0],
 * with v = scale x. Columns are scaled to a norm near 1, so their squares cannot overflow.
 */
template <typename T>
struct reflector {
    T pivot, tau, scale;
};

/*
 * `squares` is x'x. If the column is no longer than `limit`, or x so short that its squares have
 * lost digits, the reflector is the identity and x is dropped. NaN is never dropped.
 */
template <typename T>
SHARED_FORMULA reflector<T> make_reflector(T head, T squares, double limit)
{
    constexpr T least_squares = static_cast<T>(sizeof(T) == sizeof(float) ? 1e-24 : 1e-200);
    const T norm = sqrt(head * head + squares);
    if (squares <= least_squares || norm <= limit)
        return {head, 0, 0};
    const T pivot = head < 0 ? norm : -norm;
    return {pivot, (pivot - head) / pivot, 1 / (head - pivot)};
}
