#include "solve/refine/residual.h"

#include "base/sizes.h"

vesta_status residual_analyze(residual_workspace *self, const linear_method *method, arena *host,
                              arena *device)
{
    vesta_matrix *matrix = method_operator(method);
    self->method = method;
    if (matrix->symmetry == VESTA_GENERAL)
        VESTA_TRY(matrix_index_columns(matrix));
    return method->device->double_double->plan(
        method->device, matrix_multiplies_densely(matrix) ? &matrix->dense : NULL,
        matrix_multiplies_densely(matrix) ? NULL : &matrix->blocks, host, device, &self->plan);
}

vesta_status residual_reserve(residual_workspace *self, arena *device)
{
    const vesta_matrix *matrix = self->method->matrix;
    if (matrix->symmetry == VESTA_GENERAL)
        VESTA_TRY(ARENA_ARRAY(device, self->misfit, matrix->rows));
    VESTA_TRY(ARENA_ARRAY(device, self->sum, matrix->columns));
    VESTA_TRY(ARENA_ARRAY(device, self->diagonal, matrix->columns));
    return ARENA_ARRAY(device, self->largest, MEASURES);
}

vesta_status residual_read_values(const residual_workspace *self)
{
    return matrix_diagonal(method_operator(self->method), self->diagonal);
}

/* sum = g - H x */
static vesta_status subtract_product(const residual_workspace *self, right_side side,
                                     const double_double *x)
{
    const vesta_matrix *matrix = self->method->matrix;
    backend *device = self->method->device;
    const double_double_operations *operations = device->double_double;
    const bool general = matrix->symmetry == VESTA_GENERAL;
    const double scale = ldexp(1, side.exponent);
    VESTA_TRY(operations->add(device, matrix->columns, NULL, scale, side.g, self->sum));
    if (!x && !side.b)
        return VESTA_OK;
    if (general)
        VESTA_TRY(operations->add(device, matrix->rows, NULL, scale, side.b, self->misfit));
    const double_double_update forward = {false, -1, x, general ? self->misfit : self->sum};
    if (x)
        VESTA_TRY(operations->multiply(device, self->plan, forward));
    const double_double_update back = {true, 1, self->misfit, self->sum};
    return general ? operations->multiply(device, self->plan, back) : VESTA_OK;
}

vesta_status residual_queue(const residual_workspace *self, right_side side, const double *shift,
                            const double_double *x, const double *step, double *residual)
{
    const linear_method *method = self->method;
    backend *device = method->device;
    residual_terms terms = {.sum = self->sum,
                            .x = x,
                            .step = step,
                            .diagonal = self->diagonal,
                            .shift = shift,
                            .sources = method->free_columns};
    terms.residual = residual;
    VESTA_TRY(subtract_product(self, side, x));
    return device->double_double->finish_residual(device, method->matrix->columns, terms,
                                                  self->largest);
}

vesta_status residual_compute(const residual_workspace *self, right_side side,
                              const double_double *x, const double *step, double *residual,
                              double *largest)
{
    backend *device = self->method->device;
    VESTA_TRY(residual_queue(self, side, self->method->shift, x, step, residual));
    return device->runtime->fetch(device, largest, self->largest, bytes_of_doubles(MEASURES));
}
