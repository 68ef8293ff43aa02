/* A method's life and memory. */
#include "solve/method/method.h"

#include "base/sizes.h"

linear_method method_blank(vesta_matrix *matrix, solver_use use)
{
    backend *device = matrix->context->device;
    return (linear_method){.matrix = matrix,
                           .device = device,
                           .use = use,
                           .ordering = VESTA_ORDERING_NATURAL,
                           .structure = device_arena(device),
                           .numeric = device_arena(device),
                           .factor_memory = device_arena(device),
                           .vectors = device_arena(device),
                           .rank = -1,
                           .failed_column = -1};
}

void method_release(linear_method *self)
{
    if (self->state)
        self->family->destroy(self);
    method_release_storage(self);
    arena_release(&self->structure);
    arena_release(&self->host);
    *self = method_blank(self->matrix, self->use);
}

vesta_status method_index_columns(const linear_method *self)
{
    VESTA_TRY(matrix_index_columns(method_blocks(self)));
    return self->matrix->symmetry == VESTA_GENERAL ? matrix_index_columns(method_operator(self))
                                                   : VESTA_OK;
}

vesta_status method_require_sparse(const vesta_matrix *matrix, vesta_method kind)
{
    if (!matrix->is_dense)
        return VESTA_OK;
    return VESTA_FAIL(VESTA_UNSUPPORTED, "%s needs a sparse matrix, and this one is dense",
                      vesta_method_name(kind));
}

vesta_status method_analyze(linear_method *self, const method_family *family,
                            const vesta_solver_options *options)
{
    vesta_solver_options plain = *options;
    if (plain.precision != VESTA_PRECISION_SINGLE)
        plain.precision = VESTA_PRECISION_DOUBLE;
    self->kind = options->method;
    self->precision = plain.precision;
    self->family = family;
    return family->analyze(self, &plain);
}

static vesta_status take_reblocked_storage(linear_method *self, arena *device)
{
    double *values = NULL;
    VESTA_TRY(ARENA_ARRAY(device, values, method_blocks(self)->value_count));
    matrix_use_values(method_blocks(self), values);
    return method_moves_columns(self)
               ? ARENA_ARRAY(device, self->moved_shift, self->matrix->columns)
               : VESTA_OK;
}

static vesta_status take_storage(linear_method *self, arena *device, arena *factor_memory)
{
    VESTA_TRY(ARENA_ARRAY(device, self->squared_damping, self->matrix->columns));
    if (self->matrix->symmetry == VESTA_GENERAL && !self->use.on_device &&
        !context_shares_host_memory(self->matrix->context))
        VESTA_TRY(ARENA_ARRAY(device, self->residual, self->matrix->rows));
    if (self->reblocked)
        VESTA_TRY(take_reblocked_storage(self, device));
    return self->family->reserve(self, factor_memory);
}

static vesta_status take_vectors(linear_method *self, int64_t count, arena *device)
{
    VESTA_TRY(ARENA_ARRAY(device, self->given, size_product(self->matrix->columns, count)));
    self->ordered = self->given;
    if (!self->to_solving)
        return VESTA_OK;
    return ARENA_ARRAY(device, self->ordered, size_product(solving_columns(self), count));
}

vesta_status method_reserve(linear_method *self)
{
    if (!self->reserved)
        VESTA_TRY(take_storage(self, &self->numeric, &self->factor_memory));
    self->reserved = true;
    return method_hold_vectors(self, 1);
}

void method_release_storage(linear_method *self)
{
    arena_release(&self->vectors);
    arena_release(&self->factor_memory);
    arena_release(&self->numeric);
    self->other_shift = NULL;
    self->capacity = 0;
    self->reserved = false;
}

vesta_status method_count_storage(linear_method *self, arena *counter)
{
    VESTA_TRY(take_storage(self, counter, counter));
    return method_count_vectors(self, 1, counter);
}

vesta_status method_count_vectors(const linear_method *self, int64_t count, arena *counter)
{
    linear_method copy = *self; /* Counting clears the addresses, which may be in use. */
    return take_vectors(&copy, count, counter);
}

vesta_status method_hold_vectors(linear_method *self, int64_t count)
{
    if (count <= self->capacity)
        return VESTA_OK;
    arena_release(&self->vectors);
    self->capacity = 0;
    VESTA_TRY(take_vectors(self, count, &self->vectors));
    self->capacity = count;
    return VESTA_OK;
}

vesta_status method_set_precision(linear_method *self, vesta_precision precision)
{
    if (!self->family->set_precision)
        return VESTA_UNSUPPORTED;
    arena_release(&self->factor_memory);
    VESTA_TRY(self->family->set_precision(
        self, precision == VESTA_PRECISION_MIXED ? VESTA_PRECISION_SINGLE : precision));
    self->precision = precision;
    return VESTA_OK;
}
