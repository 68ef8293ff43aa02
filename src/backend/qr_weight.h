/* How a column enters a QR factorization, and how its pivot is judged. */
#ifndef VESTA_BACKEND_QR_WEIGHT_H
#define VESTA_BACKEND_QR_WEIGHT_H

#include "backend/vectors.h"

typedef struct qr_request {
    const double *shift;    /* [columns] D^2, or NULL */
    const int32_t *sources; /* [columns] negative for a constant column, or NULL; never changes */
    double tolerance;       /* as in vesta_solver_options, and not negative */
    /*
     * [columns] The logarithms from a first try, or NULL. A static plan must drop a dependent
     * column's entries as it meets them, before it knows their whole norm. Doing that to a good
     * column would cost accuracy, so a first try drops nothing. It can only understate a pivot, and
     * thus finds every suspect.
     */
    const double *first_try;
} qr_request;

typedef struct qr_weight {
    /* A power of two, which rounds nothing, that brings the damped column's norm near 1. */
    double scale;
    double damping; /* scaled */
    double limit;   /* A scaled pivot no larger than this marks a dependent column. */
    bool suspect;
} qr_weight;

/*
 * From the squared norm and the squared damping. A constant column has the scale 0, and becomes one
 * of the identity. If the squares have left the range of a double the norm is unknown: the scale
 * then only makes the entries safe to square, and nothing but a pivot of zero counts as dependent.
 */
SHARED_FORMULA qr_weight qr_weigh(double squares, double shift, bool constant, double tolerance)
{
    const double least_squares = 1e-315; /* Subnormal, but with digits enough for a limit. */
    const int far_exponent = 768;
    const double total = squares + shift;
    qr_weight weight = {0, 1, 0, false};
    if (constant)
        return weight;
    int exponent = total < 1 ? -far_exponent : far_exponent;
    if (total >= least_squares && isfinite(total))
        weight.limit = tolerance * frexp(sqrt(total), &exponent);
    weight.scale = ldexp(1.0, -exponent);
    weight.damping = sqrt(shift) * weight.scale;
    return weight;
}

SHARED_FORMULA qr_weight qr_weigh_column(const qr_request *request, const double *squares,
                                         int64_t column)
{
    qr_weight weight =
        qr_weigh(squares[column], request->shift ? request->shift[column] : 0,
                 request->sources && request->sources[column] < 0, request->tolerance);
    weight.suspect = request->first_try && isinf(request->first_try[column]);
    return weight;
}

SHARED_FORMULA bool qr_is_dependent(double pivot, qr_weight weight)
{
    return fabs(pivot) <= weight.limit;
}

/* The logarithm of the unscaled pivot's size: -infinity if dependent, NaN if not finite. */
SHARED_FORMULA double qr_log_pivot(double pivot, qr_weight weight)
{
    if (!isfinite(pivot))
        return NAN;
    if (weight.scale == 0)
        return 0;
    return qr_is_dependent(pivot, weight) ? -INFINITY : log(fabs(pivot)) - log(weight.scale);
}

#endif
