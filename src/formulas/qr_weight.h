/*
 * How a column enters a QR factorization, and how its pivot is judged. Each column is scaled to a
 * norm near 1, so that the rank does not depend on the units of the unknowns. It counts as
 * dependent if its pivot is within the tolerance of zero, relative to that norm.
 */
#pragma once

#include "backend/qr.h"
#include "base/formula.h"
#include "formulas/unit_diagonal.h"

typedef struct qr_weight {
    double norm; /* with the damping */
    /* A power of two, which rounds nothing, that brings the damped column's norm near 1. */
    double scale;
    double damping; /* scaled */
    double limit;   /* A scaled pivot no larger than this marks a dependent column. */
    bool suspect;
    bool left_out; /* It is factored as a constant column is, but counts as dependent. */
} qr_weight;

enum {
    QR_FINDINGS = sizeof(qr_findings) / sizeof(double *)
};

/* The three lie side by side, so that they travel together. */
static inline qr_findings qr_findings_in(double *values, int64_t columns)
{
    const qr_findings findings = {values, values + columns, values + 2 * columns};
    return findings;
}

/*
 * From the squared norm and the squared damping. A constant column has the scale 0, and becomes one
 * of the identity. So does a column whose squares have left the range of a double, until the advice
 * brings its norm.
 */
SHARED_FORMULA qr_weight qr_weigh(const qr_request *request, double squares, double shift,
                                  bool constant, qr_advice advice)
{
    const double least_squares = 1e-290; /* Squares that underflow are nothing beside this. */
    const double total = squares + shift;
    qr_weight weight = {0, 0, 1, 0, false, false};
    if (constant)
        return weight;
    weight.norm = total < least_squares ? 0 : sqrt(total);
    if (advice.norm > 0)
        weight.norm = hypot(advice.norm, sqrt(shift));
    weight.left_out = weight.norm == 0 || (isinf(weight.norm) && isfinite(shift)) ||
                      advice.deflated || (advice.dependent && request->least_damping > 0);
    if (weight.left_out)
        return weight;
    weight.scale = isfinite(weight.norm) ? unit_scale(weight.norm) : 1;
    weight.damping = sqrt(shift) * weight.scale;
    const double length = weight.norm * weight.scale;
    if (weight.damping < request->least_damping * length)
        weight.damping = request->least_damping * length;
    weight.limit = request->tolerance * length;
    weight.suspect = advice.suspect;
    return weight;
}

SHARED_FORMULA qr_weight qr_weigh_column(const qr_request *request, const double *squares,
                                         int64_t column)
{
    const qr_advice none = {0, false, false, false};
    return qr_weigh(request, squares[column], request->shift ? request->shift[column] : 0,
                    request->sources && request->sources[column] < 0,
                    request->advice ? request->advice[column] : none);
}

SHARED_FORMULA bool qr_is_dependent(double pivot, qr_weight weight)
{
    return fabs(pivot) <= weight.limit;
}

SHARED_FORMULA double qr_log_pivot(double pivot, qr_weight weight)
{
    if (!isfinite(pivot))
        return NAN;
    if (weight.scale == 0)
        return weight.left_out ? -INFINITY : 0;
    return qr_is_dependent(pivot, weight) ? -INFINITY : log(fabs(pivot)) - log(weight.scale);
}

SHARED_FORMULA void qr_note_column(const qr_findings *findings, int64_t column, double pivot,
                                   qr_weight weight)
{
    findings->logarithms[column] = qr_log_pivot(pivot, weight);
    findings->norms[column] = weight.norm;
    findings->exposures[column] = weight.norm * weight.scale / weight.damping;
}
