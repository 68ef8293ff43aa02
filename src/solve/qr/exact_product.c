#include "solve/qr/exact_product.h"

vesta_status exact_product_analyze(exact_product *self, const vesta_matrix *matrix, arena *host,
                                   arena *structure)
{
    backend *device = matrix->context->device;
    self->matrix = matrix;
    return device->double_double->plan(device, matrix->is_dense ? &matrix->dense : NULL,
                                       matrix->is_dense ? NULL : &matrix->blocks, host, structure,
                                       &self->plan);
}

vesta_status exact_product_reserve(exact_product *self, arena *device)
{
    VESTA_TRY(ARENA_ARRAY(device, self->by_column, self->matrix->columns));
    return ARENA_ARRAY(device, self->by_row, self->matrix->rows);
}

vesta_status exact_product_multiply(const exact_product *self, const double *x, double *y)
{
    const vesta_matrix *matrix = self->matrix;
    backend *device = matrix->context->device;
    const double_double_operations *operations = device->double_double;
    VESTA_TRY(operations->add(device, matrix->columns, NULL, 1, x, self->by_column));
    VESTA_TRY(operations->add(device, matrix->rows, NULL, 1, NULL, self->by_row));
    VESTA_TRY(operations->multiply(
        device, self->plan, (double_double_update){false, 1, self->by_column, self->by_row}));
    return operations->round(device, matrix->rows, self->by_row, y);
}

vesta_status exact_product_subtract_transposed(const exact_product *self, const double *x,
                                               double *y)
{
    const vesta_matrix *matrix = self->matrix;
    backend *device = matrix->context->device;
    const double_double_operations *operations = device->double_double;
    VESTA_TRY(operations->add(device, matrix->columns, NULL, 1, y, self->by_column));
    VESTA_TRY(operations->add(device, matrix->rows, NULL, 1, x, self->by_row));
    VESTA_TRY(operations->multiply(
        device, self->plan, (double_double_update){true, -1, self->by_row, self->by_column}));
    return operations->round(device, matrix->columns, self->by_column, y);
}
