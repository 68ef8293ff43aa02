/* What solvers ask of a matrix, whichever kind it is. */
#include "base/sizes.h"
#include "matrix/matrix.h"

int64_t matrix_block_of(const vesta_matrix *self, int64_t column)
{
    return self->is_dense
               ? column
               : interval_of(self->pattern.column_starts, self->pattern.column_blocks, column);
}

vesta_status matrix_visit_patches(const vesta_matrix *self,
                                  vesta_status (*visit)(void *data, const matrix_patch *patch),
                                  void *data)
{
    if (self->is_dense) {
        const bool by_row = self->dense.order == VESTA_ROW_MAJOR;
        const matrix_patch whole = {.rows = self->rows,
                                    .row_stride = by_row ? self->dense.leading : 1,
                                    .columns = self->columns,
                                    .column_stride = by_row ? 1 : self->dense.leading};
        return visit(data, &whole);
    }
    const block_pattern *pattern = &self->pattern;
    for (int32_t row = 0; row < pattern->row_blocks; row++)
        for (int32_t cell = pattern->row_cells[row]; cell < pattern->row_cells[row + 1]; cell++) {
            const int32_t column = pattern->cell_columns[cell];
            const int32_t width = block_size(pattern->column_starts, column);
            const matrix_patch part = {.offset = pattern->cell_offsets[cell],
                                       .first_row = pattern->row_starts[row],
                                       .rows = block_size(pattern->row_starts, row),
                                       .row_stride = width,
                                       .first_column = pattern->column_starts[column],
                                       .columns = width,
                                       .column_stride = 1};
            VESTA_TRY(visit(data, &part));
        }
    return VESTA_OK;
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
    return matrix_multiplies_densely(self)
               ? device->matrices->dense_multiply(device, &self->dense, transposed, a, x, b, y)
               : device->matrices->block_multiply(device, &self->blocks, transposed, a, x, b, y);
}

vesta_status matrix_diagonal(const vesta_matrix *self, double *diagonal)
{
    backend *device = self->context->device;
    return matrix_multiplies_densely(self)
               ? device->matrices->dense_diagonal(device, &self->dense, diagonal)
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
