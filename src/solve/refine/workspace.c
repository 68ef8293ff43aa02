/* The vectors and lists that refinement works in, which are taken only once it is needed. */
#include "solve/refine/refinement.h"

double refinement_most_bytes(const vesta_matrix *matrix)
{
    /* Only a symmetric matrix needs lists of its cells that it does not have already. */
    const double line_bytes = 128;
    const double lines =
        (double)matrix->columns + (matrix->symmetry == VESTA_GENERAL ? 0 : matrix->pattern.cells);
    return sizeof(double_double) * (double)matrix->rows + line_bytes * lines;
}

refinement refinement_blank(linear_method *method)
{
    return (refinement){.method = method,
                        .structure = device_arena(method->device),
                        .numeric = device_arena(method->device)};
}

void refinement_release_storage(refinement *self)
{
    arena_release(&self->numeric);
    self->reserved = false;
}

void refinement_release(refinement *self)
{
    refinement_release_storage(self);
    arena_release(&self->structure);
    arena_release(&self->host);
    self->analyzed = false;
}

vesta_status refinement_analyze(refinement *self)
{
    if (self->analyzed)
        return VESTA_OK;
    const vesta_status status =
        residual_analyze(&self->residuals, self->method, &self->host, &self->structure);
    self->analyzed = status == VESTA_OK;
    if (!self->analyzed)
        refinement_release(self);
    return status;
}

static vesta_status take_storage(refinement *self, arena *device)
{
    const int64_t columns = self->method->matrix->columns;
    refinement_vectors *vectors = &self->vectors;
    VESTA_TRY(residual_reserve(&self->residuals, device));
    VESTA_TRY(ARENA_ARRAY(device, vectors->x, columns));
    VESTA_TRY(ARENA_ARRAY(device, vectors->trial, columns));
    VESTA_TRY(ARENA_ARRAY(device, vectors->residual, columns));
    VESTA_TRY(ARENA_ARRAY(device, vectors->trial_residual, columns));
    VESTA_TRY(ARENA_ARRAY(device, vectors->step, columns));
    VESTA_TRY(ARENA_ARRAY(device, vectors->direction, columns));
    return ARENA_ARRAY(device, vectors->image, columns);
}

vesta_status refinement_count_storage(refinement *self, arena *counter)
{
    return self->analyzed ? take_storage(self, counter) : VESTA_OK;
}

vesta_status refinement_reserve(refinement *self)
{
    if (!self->analyzed || self->reserved)
        return VESTA_OK;
    const vesta_status status = take_storage(self, &self->numeric);
    self->reserved = status == VESTA_OK;
    if (!self->reserved)
        refinement_release_storage(self);
    return status;
}

vesta_status refinement_prepare(refinement *self)
{
    VESTA_TRY(refinement_analyze(self));
    VESTA_TRY(refinement_reserve(self));
    return residual_read_values(&self->residuals);
}
