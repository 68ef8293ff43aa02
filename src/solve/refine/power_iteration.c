#include "solve/refine/power_iteration.h"

static damped_diagonal scales_of(const power_iteration *self)
{
    const linear_method *method = self->method;
    return (damped_diagonal){self->scaled ? self->residuals->diagonal : NULL, method->shift,
                             method->free_columns};
}

static vesta_status scale(const power_iteration *self, bool inverse)
{
    backend *device = self->method->device;
    return self->scaled ? device->vectors->scale_columns(device, self->method->matrix->columns,
                                                         scales_of(self), inverse, self->vector)
                        : VESTA_OK;
}

vesta_status power_multiply(const power_iteration *self)
{
    backend *device = self->method->device;
    double largest[MEASURES];
    VESTA_TRY(scale(self, true));
    VESTA_TRY(device->double_double->add(device, self->method->matrix->columns, NULL, 1,
                                         self->vector, self->widened));
    VESTA_TRY(residual_compute(self->residuals, (right_side){0}, self->widened, NULL, self->vector,
                               largest));
    return scale(self, true);
}

vesta_status power_divide(const power_iteration *self)
{
    VESTA_TRY(scale(self, false));
    VESTA_TRY(method_apply_factor(self->method, NULL, self->vector));
    return scale(self, false);
}

vesta_status power_iterate(const power_iteration *self,
                           vesta_status (*apply)(const power_iteration *), int steps,
                           double *eigenvalue)
{
    backend *device = self->method->device;
    const int64_t columns = self->method->matrix->columns;
    const damped_diagonal unit = {.free_columns = self->method->free_columns};
    VESTA_TRY(device->vectors->draw_probe(device, columns, unit, NULL, 0, self->vector));
    /* The start does not have length 1, so the first pass estimates nothing. */
    for (int step = 0; step <= steps; step++) {
        VESTA_TRY(apply(self));
        VESTA_TRY(context_norm(self->method->matrix->context, columns, self->vector, eigenvalue));
        if (!isnormal(*eigenvalue))
            break;
        VESTA_TRY(device->vectors->combine(device, columns, 1 / *eigenvalue, NULL, self->vector, 0,
                                           self->vector));
    }
    return VESTA_OK;
}
