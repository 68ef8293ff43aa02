/*
 * Householder QR of a dense matrix stacked on its damping, unless CholeskyQR2 can serve. Column
 * pivoting (Businger and Golub, 1965) shows the rank, but is slow. So the matrix is first factored
 * without it, and only an R that is near to singular is factored once more, with pivoting.
 */
#include "solve/qr/dense_qr.h"

#include "formulas/dense.h"

#include <limits.h>
#include <stdlib.h>

enum {
    /* CholeskyQR2 has three times Householder's operations, and gains only on a tall matrix. */
    TALL_RATIO = 8,
    TALL_ROWS = 1024
};

static void destroy(qr_factor *base)
{
    dense_qr *self = (dense_qr *)base;
    if (self->algebra)
        self->algebra->operations->destroy(self->algebra);
    workspace_release(&self->many_vectors);
    arena_release(&self->host);
    free(self);
}

static vesta_status reserve_numbers(int64_t columns, arena *memory, column_numbers *numbers)
{
    VESTA_TRY(ARENA_ARRAY(memory, numbers->scales, COLUMN_NUMBERS * columns));
    if (numbers->scales)
        *numbers = (column_numbers){numbers->scales, numbers->scales + columns,
                                    numbers->scales + 2 * columns};
    return VESTA_OK;
}

static vesta_status reserve(qr_factor *base, arena *device)
{
    dense_qr *self = (dense_qr *)base;
    const int64_t columns = self->columns;
    self->stacked = dense_stacked(self->matrix->rows, columns);
    self->square = self->gram = dense_columns(NULL, columns, columns);
    VESTA_TRY(ARENA_ARRAY(device, self->stacked.values, self->stacked.leading * columns));
    VESTA_TRY(ARENA_ARRAY(device, self->square.values, columns * columns));
    if (self->may_use_cholesky)
        VESTA_TRY(ARENA_ARRAY(device, self->gram.values, columns * columns));
    VESTA_TRY(reserve_numbers(columns, device, &self->numbers));
    VESTA_TRY(ARENA_ARRAY(device, self->taus, columns));
    VESTA_TRY(ARENA_ARRAY(device, self->pivoted_taus, columns));
    VESTA_TRY(ARENA_ARRAY(device, self->order, columns));
    VESTA_TRY(ARENA_ARRAY(device, self->places, columns));
    VESTA_TRY(ARENA_ARRAY(device, self->long_vector, self->stacked.leading));
    VESTA_TRY(ARENA_ARRAY(device, self->vector, columns));
    VESTA_TRY(ARENA_ARRAY(device, self->other_vector, columns));
    return self->steps->reserve(self->algebra, device);
}

/* The damping has rows of its own unless it is all zero and the matrix can do without them. */
static vesta_status load_stacked(dense_qr *self)
{
    const vesta_matrix *matrix = self->matrix;
    const int64_t columns = self->columns;
    bool damped = matrix->rows < columns;
    for (int64_t j = 0; j < columns; j++)
        damped = damped || self->weights[j].damping != 0;
    self->stacked.rows = matrix->rows + (damped ? columns : 0);
    const dense_matrix top = dense_part(self->stacked, 0, 0, matrix->rows, columns);
    if (damped)
        VESTA_TRY(self->steps->scale(
            self->algebra,
            (dense_scaling){.to = dense_part(self->stacked, matrix->rows, 0, columns, columns),
                            .diagonal = self->numbers.damping}));
    if (matrix->rows == 0)
        return VESTA_OK;
    if (!matrix->is_dense) {
        VESTA_TRY(self->steps->scale(self->algebra, (dense_scaling){.to = top}));
        VESTA_TRY(self->steps->scatter(self->algebra, &matrix->blocks, top));
    }
    return self->steps->scale(self->algebra,
                              (dense_scaling){.to = top,
                                              .from = matrix->is_dense ? matrix->dense : top,
                                              .right = self->numbers.scales});
}

/* From the first dependent column on, all are: each remaining one is at most as long. */
static vesta_status reveal_rank(dense_qr *self, dense_matrix triangle)
{
    backend *device = self->device;
    const int64_t bytes = self->columns * (int64_t)sizeof *self->order;
    VESTA_TRY(self->steps->scale(
        self->algebra, (dense_scaling){.to = self->square, .from = triangle, .upper = true}));
    VESTA_TRY(
        self->steps->householder(self->algebra, self->square, self->pivoted_taus, self->order));
    VESTA_TRY(dense_qr_fetch_diagonal(self, self->square));
    VESTA_TRY(device->runtime->fetch(device, self->host_order, self->order, bytes));
    for (int32_t step = 0; step < self->columns; step++) {
        const int32_t column = self->host_order[step];
        if (step < self->rank && qr_is_dependent(self->fetched[step], self->weights[column]))
            self->rank = step;
        self->pivots[column] = step < self->rank ? self->fetched[step] : 0;
        self->host_places[column] = step < self->rank ? step : -1;
    }
    self->route = ROUTE_PIVOTED;
    return backend_copy(device, self->places, self->host_places, bytes);
}

/* An R that was not pivoted need not show its rank, so it is trusted only if far from singular. */
static vesta_status factor_by_householder(dense_qr *self, const qr_request *request)
{
    VESTA_TRY(load_stacked(self));
    VESTA_TRY(self->steps->householder(self->algebra, self->stacked, self->taus, NULL));
    const dense_matrix triangle = dense_part(self->stacked, 0, 0, self->columns, self->columns);
    bool independent = false;
    VESTA_TRY(dense_qr_is_above(self, triangle, request->tolerance, &independent));
    VESTA_TRY(dense_qr_fetch_diagonal(self, triangle));
    bool finite = true;
    for (int64_t j = 0; j < self->columns; j++) {
        self->pivots[j] = self->fetched[j];
        finite = finite && isfinite(self->pivots[j]);
        independent = independent && !qr_is_dependent(self->pivots[j], self->weights[j]);
    }
    self->route = ROUTE_HOUSEHOLDER;
    return independent || !finite ? VESTA_OK : reveal_rank(self, triangle);
}

static vesta_status factor(qr_factor *base, const qr_request *request, qr_findings findings)
{
    dense_qr *self = (dense_qr *)base;
    const int64_t bytes = bytes_of_doubles(self->columns);
    self->rank = self->columns;
    self->route = ROUTE_CHOLESKY;
    bool done = false;
    if (self->may_use_cholesky && !request->advice) {
        VESTA_TRY(cholesky_qr_factor(self, request, &done));
    } else {
        VESTA_TRY(matrix_diagonal(self->matrix, self->vector));
        VESTA_TRY(dense_qr_weigh(self, request, self->vector));
    }
    if (!done)
        VESTA_TRY(factor_by_householder(self, request));
    base->is_sound = self->route != ROUTE_PIVOTED && request->least_damping == 0;
    const qr_findings on_host = qr_findings_in(self->findings, self->columns);
    for (int64_t j = 0; j < self->columns; j++)
        qr_note_column(&on_host, j, self->pivots[j], self->weights[j]);
    return backend_copy(self->device, findings.logarithms, self->findings, QR_FINDINGS * bytes);
}

static vesta_status allocate_on_host(dense_qr *self)
{
    const int64_t columns = self->columns;
    VESTA_TRY(ARENA_ARRAY(&self->host, self->weights, columns));
    VESTA_TRY(ARENA_ARRAY(&self->host, self->advice, columns));
    VESTA_TRY(ARENA_ARRAY(&self->host, self->findings, QR_FINDINGS * columns));
    VESTA_TRY(reserve_numbers(columns, &self->host, &self->host_numbers));
    VESTA_TRY(ARENA_ARRAY(&self->host, self->fetched, columns));
    VESTA_TRY(ARENA_ARRAY(&self->host, self->pivots, columns));
    VESTA_TRY(ARENA_ARRAY(&self->host, self->host_order, columns));
    return ARENA_ARRAY(&self->host, self->host_places, columns);
}

vesta_status dense_qr_create(vesta_matrix *matrix, const uint8_t *constant, bool minimum_norm,
                             qr_factor **created)
{
    static const qr_factor_operations operations = {.destroy = destroy,
                                                    .reserve = reserve,
                                                    .factor = factor,
                                                    .solve = dense_qr_solve,
                                                    .fit_column = dense_qr_fit_column,
                                                    .solve_panel = dense_qr_solve_panel};
    const int64_t rows = matrix->rows;
    const int64_t columns = matrix->columns;
    if (dense_stacked(rows, columns).leading > INT_MAX ||
        (matrix->is_dense && matrix->dense.leading > INT_MAX))
        return VESTA_FAIL(VESTA_TOO_LARGE,
                          "dense QR takes fewer than 2^31 rows and columns together, and a "
                          "leading dimension below that");
    dense_qr *self = NULL;
    VESTA_TRY(OBJECT_NEW(self));
    *created = &self->base;
    *self = (dense_qr){.base = dense_qr_size(rows, columns),
                       .matrix = matrix,
                       .device = matrix->context->device,
                       .columns = columns,
                       .constant = constant,
                       .may_use_cholesky = matrix->is_dense && !minimum_norm &&
                                           rows >= larger(TALL_RATIO * columns, TALL_ROWS)};
    self->base.operations = &operations;
    self->many_vectors.memory = device_arena(self->device);
    VESTA_TRY(allocate_on_host(self));
    VESTA_TRY(self->device->qr->create_algebra(self->device, rows, columns, &self->algebra));
    self->steps = self->algebra->operations;
    return VESTA_OK;
}
