#include "nonlinear/steps/box.h"

#include "base/sizes.h"

#include <float.h>
#include <math.h>

/*
 * A column is held by a damping of this many times its norm, so that every method can hold one
 * without another analysis. The other columns then feel it less than they do the least damping.
 */
static const double holding_damping = 1e12;
/* Steps that must stay inside still close in on a bound by two digits each. */
static const double inner_reach = 0.99;

bool bounds_restrict(parameter_bounds bounds, int64_t index)
{
    return (bounds.lower && bounds.lower[index] > -DBL_MAX) ||
           (bounds.upper && bounds.upper[index] < DBL_MAX);
}

int64_t bounds_find_empty(parameter_bounds bounds, int64_t count)
{
    for (int64_t i = 0; i < count && has_bounds(bounds); i++) {
        const double lower = bounds.lower ? bounds.lower[i] : -HUGE_VAL;
        const double upper = bounds.upper ? bounds.upper[i] : HUGE_VAL;
        if (!(lower <= upper && lower <= DBL_MAX && upper >= -DBL_MAX))
            return i;
    }
    return -1;
}

static vesta_status reserve_limits(box_arrays *arrays, int64_t columns, arena *device)
{
    VESTA_TRY(ARENA_ARRAY(device, arrays->below, columns));
    VESTA_TRY(ARENA_ARRAY(device, arrays->above, columns));
    VESTA_TRY(ARENA_ARRAY(device, arrays->base, columns));
    return ARENA_ARRAY(device, arrays->unheld, columns);
}

int64_t box_bytes(int64_t parameter_count, int64_t columns)
{
    box_arrays counted = {0};
    arena counter = {.counts_only = true};
    const bool fits = reserve_limits(&counted, columns, &counter) == VESTA_OK &&
                      ARENA_ARRAY(&counter, counted.bounds.lower, parameter_count) == VESTA_OK &&
                      ARENA_ARRAY(&counter, counted.bounds.upper, parameter_count) == VESTA_OK &&
                      ARENA_ARRAY(&counter, counted.bounds.columns, parameter_count) == VESTA_OK;
    return fits ? counter.bytes : INT64_MAX / 4;
}

vesta_status box_init(box *self, const objective *problem, parameter_bounds bounds,
                      bool limits_steps, arena *device, double *parameters)
{
    *self = (box){.problem = problem, .reach = 1};
    if (!has_bounds(bounds))
        return VESTA_OK;
    vesta_context *context = problem->context;
    if (bounds.lower)
        VESTA_TRY(CONTEXT_MIRROR(context, device, bounds.lower, problem->parameter_count));
    if (bounds.upper)
        VESTA_TRY(CONTEXT_MIRROR(context, device, bounds.upper, problem->parameter_count));
    if (bounds.columns)
        VESTA_TRY(CONTEXT_MIRROR(context, device, bounds.columns, problem->parameter_count));
    self->arrays.bounds = bounds;
    if (bounds.columns || !problem->has_manifold)
        self->arrays.free_columns = problem->free_columns;
    if (limits_steps) {
        backend *owner = context->device;
        VESTA_TRY(reserve_limits(&self->arrays, problem->columns, device));
        VESTA_TRY(owner->vectors->fill(owner, problem->columns, -HUGE_VAL, self->arrays.below));
        VESTA_TRY(owner->vectors->fill(owner, problem->columns, HUGE_VAL, self->arrays.above));
    }
    return box_project(self, NULL, parameters);
}

vesta_status box_apply(const box *self, box_pass_kind kind, double number, const double *x,
                       double *y)
{
    const objective *problem = self->problem;
    backend *device = problem->context->device;
    const bool over_parameters = kind == BOX_MEASURE || kind == BOX_PROJECT;
    box_pass pass = {kind, self->arrays, number, x, NULL};
    pass.y = y;
    return device->vectors->bound(
        device, over_parameters ? problem->parameter_count : problem->columns, &pass);
}

vesta_status box_restart(const box *self, const double *descent)
{
    backend *device = self->problem->context->device;
    VESTA_TRY(device->vectors->fill(device, self->problem->columns, 0, self->arrays.base));
    return box_apply(self, BOX_BIND, 0, descent, NULL);
}

vesta_status box_move_to(const box *self, const double *parameters, const double *descent)
{
    if (!box_limits_steps(self))
        return VESTA_OK;
    VESTA_TRY(box_apply(self, BOX_MEASURE, self->reach, parameters, NULL));
    return box_restart(self, descent);
}

vesta_status box_project(const box *self, const double *step, double *point)
{
    if (!has_bounds(self->arrays.bounds))
        return VESTA_OK;
    const bool limits_are_bounds = box_limits_steps(self) && self->reach == 1;
    return box_apply(self, BOX_PROJECT, 0, limits_are_bounds ? step : NULL, point);
}

vesta_status box_zero_held(const box *self, double *x)
{
    if (!box_limits_steps(self))
        return VESTA_OK;
    backend *device = self->problem->context->device;
    return device->vectors->combine(device, self->problem->columns, 1, self->arrays.unheld, x, 0,
                                    x);
}

vesta_status box_damp_held(const box *self, const double *norms, double *damping)
{
    return box_limits_steps(self) ? box_apply(self, BOX_DAMP, holding_damping, norms, damping)
                                  : VESTA_OK;
}

bool box_keep_inside(box *self)
{
    if (!box_limits_steps(self) || self->reach < 1)
        return false;
    self->reach = inner_reach;
    return true;
}
