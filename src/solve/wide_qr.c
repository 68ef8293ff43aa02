/*
 * Solving with the QR factor of J', for a wide J. That factor gives M c, the shortest x that meets
 * the independent rows of  J x = c.  If every row is independent, x = M b.
 *
 * Otherwise b may contradict itself, and c must minimize |J M c - b|. The matrix J M is an identity
 * with one more row for each dependent one, so conjugate gradients on its normal equations need at
 * most a step for each of those, and one more.
 */
#include "solve/qr.h"

#include <float.h>

/* Rounding slows conjugate gradients down by less than this. */
enum {
    STEPS_PER_DEPENDENT_ROW = 10,
    SPARE_STEPS = 100
};

/* A gradient bounds the error of the fit. This one still leaves the residual's norm ten digits. */
static const double largest_last_gradient = 1e-5;

/* By how much of |b| the true residual's norm may exceed that of the recurrence. */
static const double largest_drift = 1e-3;

vesta_status wide_reserve(vesta_solver *self, arena *device)
{
    wide_vectors *vectors = &((qr_state *)self->state)->wide;
    const int64_t rows = self->matrix->rows;
    VESTA_TRY(ARENA_ARRAY(device, vectors->side, rows));
    VESTA_TRY(ARENA_ARRAY(device, vectors->residual, rows));
    VESTA_TRY(ARENA_ARRAY(device, vectors->gradient, rows));
    VESTA_TRY(ARENA_ARRAY(device, vectors->direction, rows));
    VESTA_TRY(ARENA_ARRAY(device, vectors->fit, rows));
    return ARENA_ARRAY(device, vectors->step, self->matrix->columns);
}

static vesta_status dot(const vesta_solver *self, const double *x, const double *y, double *result)
{
    return context_reduce(self->matrix->context, REDUCE_DOT, self->matrix->rows, x, y, 1, result);
}

static vesta_status combine(const vesta_solver *self, int64_t count, double a, const double *x,
                            double b, double *y)
{
    return self->device->vectors->combine(self->device, count, a, NULL, x, b, y);
}

/* `squares` is the squared norm of the last gradient, and 0 before the first. */
static vesta_status take_step(const vesta_solver *self, double *x, double *squares, bool *done)
{
    const qr_state *own = self->state;
    const wide_vectors *at = &own->wide;
    const int64_t rows = self->matrix->rows;
    const double before = *squares;
    VESTA_TRY(matrix_multiply(own->transposed, false, 1, at->residual, 0, at->step));
    VESTA_TRY(
        own->factor->operations->solve(own->factor, QR_LEAST_SQUARES, at->step, at->gradient));
    VESTA_TRY(dot(self, at->gradient, at->gradient, squares));
    VESTA_TRY(
        combine(self, rows, 1, at->gradient, before > 0 ? *squares / before : 0, at->direction));
    VESTA_TRY(
        own->factor->operations->solve(own->factor, QR_MINIMUM_NORM, at->direction, at->step));
    VESTA_TRY(matrix_multiply(self->matrix, false, 1, at->step, 0, at->fit));

    double slope = 0;
    double curvature = 0;
    VESTA_TRY(dot(self, at->fit, at->residual, &slope));
    VESTA_TRY(dot(self, at->fit, at->fit, &curvature));
    /* But for rounding the slope equals `squares`. Once they part, the gradient is all noise. */
    *done = !(*squares > DBL_EPSILON * DBL_EPSILON && fabs(slope - *squares) < *squares / 2);
    if (*done)
        return VESTA_OK;
    VESTA_TRY(combine(self, self->matrix->columns, slope / curvature, at->step, 1, x));
    return combine(self, rows, -slope / curvature, at->fit, 1, at->residual);
}

/* The rounding in a heavy row can swamp the others, unseen by the recurrence. Uses up `side`. */
static vesta_status has_drifted(const vesta_solver *self, const double *x, bool *drifted)
{
    const wide_vectors *at = &((const qr_state *)self->state)->wide;
    double given = 0;
    double believed = 0;
    double actual = 0;
    VESTA_TRY(dot(self, at->side, at->side, &given));
    VESTA_TRY(dot(self, at->residual, at->residual, &believed));
    VESTA_TRY(matrix_multiply(self->matrix, false, -1, x, 1, at->side));
    VESTA_TRY(dot(self, at->side, at->side, &actual));
    *drifted = sqrt(actual) - sqrt(believed) > largest_drift * sqrt(given);
    return VESTA_OK;
}

static vesta_status fit_dependent_rows(const vesta_solver *self, const double *b, double *x)
{
    const qr_state *own = self->state;
    const int64_t rows = self->matrix->rows;
    const int64_t columns = self->matrix->columns;
    double size = 0;
    VESTA_TRY(context_reduce(self->matrix->context, REDUCE_ABSOLUTE_MAX, rows, b, NULL, 1, &size));
    size = isfinite(size) ? fmax(size, DBL_MIN) : NAN;
    VESTA_TRY(combine(self, rows, 1 / size, b, 0, own->wide.residual));
    VESTA_TRY(combine(self, rows, 1, own->wide.residual, 0, own->wide.side));
    VESTA_TRY(self->device->vectors->fill(self->device, columns, 0, x));

    const int64_t steps = STEPS_PER_DEPENDENT_ROW * (rows - self->report.rank) + SPARE_STEPS;
    double squares = 0;
    bool done = false;
    for (int64_t step = 0; step < steps && !done; step++)
        VESTA_TRY(take_step(self, x, &squares, &done));
    bool drifted = false;
    VESTA_TRY(has_drifted(self, x, &drifted));
    if (drifted || sqrt(squares) > largest_last_gradient)
        return VESTA_FAIL(VESTA_NOT_CONVERGED,
                          "the shortest solution of this deficient wide matrix is out of reach; "
                          "analyzing it as damped gives a basic one");
    return combine(self, columns, size, x, 0, x);
}

vesta_status wide_solve(vesta_solver *self, const double *b, double *x)
{
    const qr_state *own = self->state;
    if (!own->factor)
        return self->device->vectors->fill(self->device, self->matrix->columns, 0, x);
    if (self->report.rank < self->matrix->rows)
        return fit_dependent_rows(self, b, x);
    return own->factor->operations->solve(own->factor, QR_MINIMUM_NORM, b, x);
}
