#include "matrix/dense_view.h"

#include "base/sizes.h"
#include "matrix/full_layout.h"

#include <string.h>

/* The share of all entries that are stored. The zeros of a copy then cost less than it gains. */
static const double least_fill = 0.7;

static int64_t all_entries(const vesta_matrix *matrix)
{
    return matrix->rows * matrix->columns;
}

static vesta_status count_entries(void *data, const matrix_patch *patch)
{
    *(int64_t *)data += patch->rows * patch->columns;
    return VESTA_OK;
}

bool dense_view_pays(const vesta_matrix *matrix)
{
    const double enough = least_fill * (double)all_entries(matrix);
    if (matrix->lies_dense || !may_pass_for_dense(matrix))
        return matrix->lies_dense;
    int64_t stored = 0; /* The value array may have gaps. */
    return (double)matrix->value_count >= enough && matrix->value_count <= MAX_INDEX &&
           matrix_visit_patches(matrix, count_entries, &stored) == VESTA_OK &&
           (double)stored >= enough;
}

static vesta_status list_sources(void *data, const matrix_patch *patch)
{
    const dense_view *self = data;
    for (int64_t i = 0; i < patch->rows; i++)
        for (int64_t j = 0; j < patch->columns; j++)
            self->sources[(patch->first_row + i) * self->sparse->columns + patch->first_column +
                          j] =
                (int32_t)(patch->offset + i * patch->row_stride + j * patch->column_stride);
    return VESTA_OK;
}

static vesta_status map_entries(dense_view *self, arena *host, arena *structure)
{
    const int64_t entries = all_entries(self->sparse);
    VESTA_TRY(ARENA_ARRAY(host, self->sources, entries));
    memset(self->sources, -1, (size_t)entries * sizeof *self->sources);
    VESTA_TRY(matrix_visit_patches(self->sparse, list_sources, self));
    return CONTEXT_MIRROR(self->sparse->context, structure, self->sources, entries);
}

vesta_status dense_view_init(dense_view *self, const vesta_matrix *sparse, arena *host,
                             arena *structure)
{
    *self = (dense_view){.sparse = sparse};
    const vesta_dense_layout layout = {.struct_size = sizeof layout,
                                       .rows = sparse->rows,
                                       .columns = sparse->columns,
                                       .order = sparse->lies_dense ? sparse->dense.order
                                                                   : VESTA_ROW_MAJOR};
    VESTA_TRY(vesta_matrix_create_dense(sparse->context, &layout, &self->matrix));
    return sparse->lies_dense ? VESTA_OK : map_entries(self, host, structure);
}

vesta_status dense_view_reserve(dense_view *self, arena *device)
{
    return self->sources ? ARENA_ARRAY(device, self->values, all_entries(self->sparse)) : VESTA_OK;
}

void dense_view_release(dense_view *self)
{
    vesta_matrix_destroy(self->matrix);
    *self = (dense_view){0};
}

vesta_status dense_view_read_values(const dense_view *self)
{
    const vesta_matrix *sparse = self->sparse;
    backend *device = sparse->context->device;
    const int64_t entries = all_entries(sparse);
    matrix_use_values(self->matrix, self->sources ? self->values : sparse->values);
    if (!self->sources)
        return VESTA_OK;
    return device->vectors->gather(device, entries, self->sources,
                                   (vector_panel){sparse->values, sparse->value_count, 1},
                                   (vector_panel){self->values, entries, 1});
}
