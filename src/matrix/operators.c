/* What solvers ask of a matrix, whichever kind it is. */
#include "base/sizes.h"
#include "matrix/matrix.h"

int64_t matrix_block_of(const vesta_matrix *self, int64_t column)
{
    return self->is_dense
               ? column
               : interval_of(self->pattern.column_starts, self->pattern.column_blocks, column);
}

vesta_status matrix_index_columns(vesta_matrix *self)
{
    if (self->is_dense || self->blocks.index)
        return VESTA_OK;
    backend *device = self->context->device;
    const arena host = self->host;
    const vesta_status status =
        device->matrices->index_columns(device, &self->blocks, &self->host, &self->index);
    if (status != VESTA_OK) {
        self->blocks.index = NULL;
        arena_release(&self->index);
        arena_rewind(&self->host, host);
    }
    return status;
}

vesta_status matrix_multiply(const vesta_matrix *self, bool transposed, double a, const double *x,
                             double b, double *y)
{
    backend *device = self->context->device;
    return self->is_dense
               ? device->matrices->dense_multiply(device, &self->dense, transposed, a, x, b, y)
               : device->matrices->block_multiply(device, &self->blocks, transposed, a, x, b, y);
}

vesta_status matrix_diagonal(const vesta_matrix *self, double *diagonal)
{
    backend *device = self->context->device;
    return self->is_dense ? device->matrices->dense_diagonal(device, &self->dense, diagonal)
                          : device->matrices->block_diagonal(device, &self->blocks, diagonal);
}

vesta_status matrix_free_columns(const vesta_matrix *self, const uint8_t *constant, arena *host,
                                 arena *device, int32_t **sources)
{
    VESTA_TRY(ARENA_ARRAY(host, *sources, self->columns));
    for (int64_t block = 0; block < matrix_column_blocks(self); block++)
        for (int64_t j = matrix_block_start(self, block); j < matrix_block_start(self, block + 1);
             j++)
            (*sources)[j] = constant[block] ? -1 : (int32_t)j;
    return CONTEXT_MIRROR(self->context, device, *sources, self->columns);
}
