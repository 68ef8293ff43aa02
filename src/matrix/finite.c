/*
 * Reading a matrix entry by entry on the host, as when looking for the one that spoiled a
 * factorization. Gaps and the unused triangle may hold anything.
 */
#include "base/sizes.h"
#include "matrix/matrix.h"
#include "matrix/pattern.h"

#include <math.h>

/* A row-major or column-major run of values that is part of the matrix. */
typedef struct patch {
    int64_t first_row, rows, row_stride;
    int64_t first_column, columns, column_stride;
} patch;

typedef struct visitor {
    matrix_visitor *visit;
    void *user;
} visitor;

static vesta_status visit_patch(const vesta_matrix *self, visitor with, const double *values,
                                patch part)
{
    for (int64_t i = 0; i < part.rows; i++)
        for (int64_t j = 0; j < part.columns; j++) {
            const int64_t row = part.first_row + i;
            const int64_t column = part.first_column + j;
            if (in_triangle(self->symmetry, row, column))
                VESTA_TRY(with.visit(with.user, self->mirrored ? column : row,
                                     self->mirrored ? row : column,
                                     values[i * part.row_stride + j * part.column_stride]));
        }
    return VESTA_OK;
}

static vesta_status visit_values(const vesta_matrix *self, visitor with, const double *values)
{
    if (self->is_dense) {
        const bool by_row = self->dense.order == VESTA_ROW_MAJOR;
        const int64_t leading = self->dense.leading;
        return visit_patch(
            self, with, values,
            (patch){0, self->rows, by_row ? leading : 1, 0, self->columns, by_row ? 1 : leading});
    }
    const block_pattern *pattern = &self->pattern;
    for (int32_t row = 0; row < pattern->row_blocks; row++)
        for (int32_t cell = pattern->row_cells[row]; cell < pattern->row_cells[row + 1]; cell++) {
            const int32_t column = pattern->cell_columns[cell];
            const int32_t width = block_size(pattern->column_starts, column);
            const patch part = {pattern->row_starts[row],
                                block_size(pattern->row_starts, row),
                                width,
                                pattern->column_starts[column],
                                width,
                                1};
            VESTA_TRY(visit_patch(self, with, values + pattern->cell_offsets[cell], part));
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
    return visit_values(self, with, values);
}

vesta_status matrix_visit_entries(const vesta_matrix *self, matrix_visitor *visit, void *user)
{
    const visitor with = {visit, user};
    if (context_shares_host_memory(self->context))
        return visit_values(self, with, self->values);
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
