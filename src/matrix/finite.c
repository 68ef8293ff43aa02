/*
 * Reading a matrix entry by entry on the host, as when looking for the one that spoiled a
 * factorization. Gaps and the unused triangle may hold anything.
 */
#include "base/sizes.h"
#include "matrix/matrix.h"
#include "matrix/pattern.h"

#include <math.h>

typedef struct visitor {
    const vesta_matrix *matrix;
    matrix_visitor *visit;
    void *user;
    const double *values; /* in host memory */
} visitor;

static vesta_status visit_patch(void *data, const matrix_patch *part)
{
    const visitor *with = data;
    const vesta_matrix *self = with->matrix;
    const double *values = with->values + part->offset;
    for (int64_t i = 0; i < part->rows; i++)
        for (int64_t j = 0; j < part->columns; j++) {
            const int64_t row = part->first_row + i;
            const int64_t column = part->first_column + j;
            if (in_triangle(self->symmetry, row, column))
                VESTA_TRY(with->visit(with->user, self->mirrored ? column : row,
                                      self->mirrored ? row : column,
                                      values[i * part->row_stride + j * part->column_stride]));
        }
    return VESTA_OK;
}

static vesta_status visit_copy_on_host(const vesta_matrix *self, visitor with, arena *host)
{
    backend *device = self->context->device;
    double *values = NULL;
    VESTA_TRY(ARENA_ARRAY(host, values, self->value_count));
    VESTA_TRY(
        device->runtime->fetch(device, values, self->values, bytes_of_doubles(self->value_count)));
    with.values = values;
    return matrix_visit_patches(self, visit_patch, &with);
}

vesta_status matrix_visit_entries(const vesta_matrix *self, matrix_visitor *visit, void *user)
{
    visitor with = {self, visit, user, self->values};
    if (context_shares_host_memory(self->context))
        return matrix_visit_patches(self, visit_patch, &with);
    arena host = {0};
    const vesta_status status = visit_copy_on_host(self, with, &host);
    arena_release(&host);
    return status;
}

static vesta_status check_entry(void *user, int64_t row, int64_t column, double value)
{
    (void)user;
    if (isfinite(value))
        return VESTA_OK;
    return VESTA_FAIL(VESTA_NOT_FINITE, "the matrix has %s at row %" PRId64 ", column %" PRId64,
                      isnan(value) ? "NaN" : "an infinity", row, column);
}

vesta_status matrix_check_finite(const vesta_matrix *self)
{
    bool finite = true;
    VESTA_TRY(context_all_finite(self->context, self->value_count, self->values, &finite));
    return finite ? VESTA_OK : matrix_visit_entries(self, check_entry, NULL);
}
