/* The reference's QR: scaling, damping and solving, over the factors of LAPACK or SPQR. */
#include "qr.h"

#include "formulas/dense.h"
#include "host/runtime/blas.h"

#include <stdlib.h>
#include <string.h>

enum {
    THREADED_FROM = 1 << 16 /* With fewer entries the BLAS's threads cost more than they gain. */
};

static void visit_scaled(const reference_qr *self, entry_visitor *visit, void *user, int64_t row,
                         int64_t column, double value)
{
    if (self->weights[column].scale != 0)
        visit(user, row, column, value * self->weights[column].scale);
}

static void visit_row_block(const reference_qr *self, entry_visitor *visit, void *user,
                            int32_t block)
{
    const block_pattern *pattern = &self->blocks->pattern;
    for (int32_t cell = pattern->row_cells[block]; cell < pattern->row_cells[block + 1]; cell++) {
        const int64_t first = pattern->column_starts[pattern->cell_columns[cell]];
        const int64_t width = block_size(pattern->column_starts, pattern->cell_columns[cell]);
        for (int64_t k = 0; k < width * block_size(pattern->row_starts, block); k++)
            visit_scaled(self, visit, user, pattern->row_starts[block] + k / width,
                         first + k % width, self->blocks->values[pattern->cell_offsets[cell] + k]);
    }
}

void reference_qr_visit(const reference_qr *self, entry_visitor *visit, void *user)
{
    for (int32_t block = 0; !self->dense && block < self->blocks->pattern.row_blocks; block++)
        visit_row_block(self, visit, user, block);
    for (int64_t column = 0, extra = self->rows; column < self->columns; column++) {
        for (int64_t row = 0; self->dense && row < self->rows; row++)
            visit_scaled(self, visit, user, row, column, *dense_entry(self->dense, row, column));
        if (self->weights[column].damping != 0)
            visit(user, extra++, column, self->weights[column].damping);
    }
}

static void destroy(qr_factor *base)
{
    reference_qr *self = (reference_qr *)base;
    if (self->library->release)
        self->library->release(self);
    free(self);
}

static vesta_status reserve(qr_factor *base, arena *device)
{
    reference_qr *self = (reference_qr *)base;
    VESTA_TRY(REFERENCE_ARRAY(self->owner, device, self->weights, self->columns));
    VESTA_TRY(REFERENCE_ARRAY(self->owner, device, self->vector, self->rows + self->columns));
    VESTA_TRY(REFERENCE_ARRAY(self->owner, device, self->order, self->columns));
    VESTA_TRY(REFERENCE_ARRAY(self->owner, device, self->pivots, self->columns));
    return self->library->reserve(self, device);
}

static vesta_status weigh(reference_qr *self, const qr_request *request)
{
    const matrix_operations *matrices = self->owner->matrices;
    double *squares = self->vector;
    VESTA_TRY(self->dense ? matrices->dense_diagonal(self->owner, self->dense, squares)
                          : matrices->block_diagonal(self->owner, self->blocks, squares));
    self->stacked_rows = self->rows;
    for (int64_t column = 0; column < self->columns; column++) {
        self->weights[column] = qr_weigh_column(request, squares, column);
        self->stacked_rows += self->weights[column].damping != 0;
    }
    return VESTA_OK;
}

static void note_if_finite(void *finite, int64_t row, int64_t column, double value)
{
    (void)row;
    (void)column;
    *(bool *)finite = *(bool *)finite && isfinite(value);
}

static blas_threads limit_threads(const reference_qr *self)
{
    const bool small = self->rows * self->columns < THREADED_FROM;
    return services_of(self->owner)->blas_limit(small ? 1 : self->owner->properties.threads);
}

static vesta_status factor(qr_factor *base, const qr_request *request, qr_findings findings)
{
    reference_qr *self = (reference_qr *)base;
    bool finite = true;
    VESTA_TRY(weigh(self, request));
    reference_qr_visit(self, note_if_finite, &finite);
    for (int64_t column = 0; column < self->columns; column++) {
        qr_note_column(&findings, column, finite ? 0 : NAN, self->weights[column]);
        self->order[column] = column;
    }
    self->rank = 0;
    if (!finite || self->stacked_rows == 0)
        return VESTA_OK;
    const blas_threads before = limit_threads(self);
    const vesta_status status = self->library->factor(self, request->tolerance);
    services_of(self->owner)->blas_restore(before);
    for (int64_t step = 0; step < self->rank; step++) {
        qr_weight weight = self->weights[self->order[step]];
        weight.limit = 0; /* The library has judged already. */
        findings.logarithms[self->order[step]] = qr_log_pivot(self->pivots[step], weight);
    }
    return status;
}

/* What takes an entry of a problem's vectors to that of the scaled columns, and back. */
static double scaled(const reference_qr *self, qr_problem problem, int64_t column, double value)
{
    const double scale = self->weights[column].scale;
    return scale == 0 ? 0 : problem == QR_SCALED_NORMAL ? value : scale * value;
}

/* The vector starts as zeros. */
static void substitute(reference_qr *self, qr_problem problem, const double *from)
{
    const qr_library *library = self->library;
    if (problem == QR_LEAST_SQUARES) {
        for (int64_t row = 0; row < self->rows; row++)
            self->vector[row] = from[row];
        library->reflect(self, true);
    } else {
        for (int64_t step = 0; step < self->rank; step++)
            self->vector[step] = scaled(self, problem, self->order[step], from[self->order[step]]);
        library->divide(self, true);
    }
    (problem == QR_MINIMUM_NORM ? library->reflect : library->divide)(self, false);
}

static vesta_status solve(qr_factor *base, qr_problem problem, const double *from, double *to)
{
    reference_qr *self = (reference_qr *)base;
    memset(self->vector, 0, (size_t)(self->rows + self->columns) * sizeof *self->vector);
    const blas_threads before = limit_threads(self);
    if (self->rank > 0)
        substitute(self, problem, from);
    services_of(self->owner)->blas_restore(before);
    if (problem == QR_MINIMUM_NORM) {
        memcpy(to, self->vector, (size_t)self->rows * sizeof *to);
        return VESTA_OK;
    }
    for (int64_t step = 0; step < self->columns; step++) {
        const int64_t column = self->order[step];
        to[column] = step < self->rank ? scaled(self, problem, column, self->vector[step]) : 0;
    }
    return VESTA_OK;
}

vesta_status reference_create_qr(backend *owner, const dense_matrix *dense,
                                 const block_matrix *blocks, bool sparse, qr_factor **created)
{
    static const qr_factor_operations operations = {
        .destroy = destroy, .reserve = reserve, .factor = factor, .solve = solve};
    const int64_t rows = dense ? dense->rows : blocks->pattern.rows;
    const int64_t columns = dense ? dense->columns : blocks->pattern.columns;
    reference_qr *self = NULL;
    VESTA_TRY(sparse ? spqr_create(owner, &self) : lapack_qr_create(owner, rows, columns, &self));
    self->base.operations = &operations;
    self->owner = owner;
    self->dense = dense;
    self->blocks = blocks;
    self->rows = rows;
    self->columns = columns;
    *created = &self->base;
    return VESTA_OK;
}
