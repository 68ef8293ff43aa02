/* One entry of each pass of backend/bounds.h. */
#pragma once

#include "backend/bounds.h"
#include "base/formula.h"

#include <stdbool.h>

/* NaN stays NaN, so that it is reported. */
SHARED_FORMULA double clamp_between(double lowest, double value, double highest)
{
    if (value < lowest)
        return lowest;
    return value > highest ? highest : value;
}

SHARED_FORMULA void bound_parameter(const box_pass *pass, int64_t i)
{
    const box_arrays *box = &pass->box;
    const double lower = box->bounds.lower ? box->bounds.lower[i] : -HUGE_VAL;
    const double upper = box->bounds.upper ? box->bounds.upper[i] : HUGE_VAL;
    if (lower <= -DBL_MAX && upper >= DBL_MAX)
        return;
    const int64_t j = box->bounds.columns ? box->bounds.columns[i] : i;
    if (box->free_columns && box->free_columns[j] < 0)
        return;
    if (pass->kind == BOX_MEASURE) {
        box->below[j] = pass->number * (lower - pass->x[i]);
        box->above[j] = pass->number * (upper - pass->x[i]);
        return;
    }
    /* A step to a limit must end on the bound, which rounding might miss. */
    if (pass->x && pass->x[j] <= box->below[j])
        pass->y[i] = lower;
    else if (pass->x && pass->x[j] >= box->above[j])
        pass->y[i] = upper;
    else
        pass->y[i] = clamp_between(lower, pass->y[i], upper);
}

SHARED_FORMULA double limit_ahead(const box_arrays *box, int64_t j, double direction)
{
    return direction < 0 ? box->below[j] : box->above[j];
}

SHARED_FORMULA double overshoot_of(const box_arrays *box, int64_t j, double direction)
{
    return direction == 0 ? 0 : fabs(direction / (limit_ahead(box, j, direction) - box->base[j]));
}

SHARED_FORMULA void advance_column(const box_pass *pass, int64_t j)
{
    const box_arrays *box = &pass->box;
    const double direction = pass->x[j];
    const bool is_blocked = overshoot_of(box, j, direction) >= pass->number;
    const double end =
        is_blocked
            ? limit_ahead(box, j, direction)
            : clamp_between(box->below[j], box->base[j] + direction / pass->number, box->above[j]);
    (pass->kind == BOX_COMMIT ? box->base : pass->y)[j] = end;
    if (pass->kind == BOX_COMMIT && is_blocked)
        box->unheld[j] = 0;
}

SHARED_FORMULA void bind_column(const box_pass *pass, int64_t j)
{
    const box_arrays *box = &pass->box;
    const bool is_pressed = (pass->x[j] <= 0 && box->base[j] <= box->below[j]) ||
                            (pass->x[j] >= 0 && box->base[j] >= box->above[j]);
    if (pass->y)
        pass->y[j] = !is_pressed && box->unheld[j] == 0;
    box->unheld[j] = !is_pressed;
}

SHARED_FORMULA void box_entry(const box_pass *pass, int64_t i)
{
    const double largest_damping = 1e150; /* Its square must be finite. */
    switch (pass->kind) {
    case BOX_MEASURE:
    case BOX_PROJECT:
        bound_parameter(pass, i);
        break;
    case BOX_CLAMP:
        pass->y[i] = clamp_between(pass->box.below[i], pass->x[i], pass->box.above[i]);
        break;
    case BOX_OVERSHOOT:
        pass->y[i] = overshoot_of(&pass->box, i, pass->x[i]);
        break;
    case BOX_ADVANCE:
    case BOX_COMMIT:
        advance_column(pass, i);
        break;
    case BOX_BIND:
        bind_column(pass, i);
        break;
    case BOX_DAMP:
        if (pass->box.unheld[i] == 0)
            pass->y[i] = fmax(pass->y[i], fmin(pass->number * sqrt(pass->x[i]), largest_damping));
        break;
    }
}
