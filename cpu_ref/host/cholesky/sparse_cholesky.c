/* Creating a sparse factorization, reserving its memory, and its table of operations. */
#include "sparse_cholesky.h"

#include "scaling.h"

#include <stdlib.h>
#include <string.h>

static void destroy(factorization *base)
{
    sparse_factor *self = (sparse_factor *)base;
    workspace_release(&self->more_vectors);
    arena_release(&self->device);
    free(self);
}

static int64_t front_rows(const sparse_factor *self)
{
    return self->vector_starts[self->plan->front_count];
}

static vesta_status reserve(factorization *base, arena *device)
{
    sparse_factor *self = (sparse_factor *)base;
    const size_t bytes = (size_t)self->kernels->entry_bytes;
    const int64_t stacks = size_product(self->schedule.threads, self->stack_entries);
    VESTA_TRY(arena_allocate(device, self->plan->factor_entries, bytes, (void *)&self->factor));
    VESTA_TRY(arena_allocate(device, size_sum(self->shared_entries, stacks), bytes,
                             (void *)&self->updates));
    if (bytes < sizeof(double))
        VESTA_TRY(ARENA_ARRAY(device, self->scales, self->plan->columns));
    return ARENA_ARRAY(device, self->one_vector, front_rows(self));
}

static vesta_status choose_scales(const sparse_factor *self, const double *values,
                                  const double *shift)
{
    const block_matrix matrix = {.pattern = *self->pattern, .values = (double *)values};
    VESTA_TRY(self->owner->matrices->block_diagonal(self->owner, &matrix, self->scales));
    for (int32_t j = 0; j < self->plan->columns; j++)
        self->scales[j] = pivot_scale(self->scales[j] + (shift ? shift[j] : 0));
    return VESTA_OK;
}

static vesta_status factor(factorization *base, const double *values, const double *shift,
                           int64_t *failed_column)
{
    const sparse_factor *self = (sparse_factor *)base;
    if (self->scales)
        VESTA_TRY(choose_scales(self, values, shift));
    const int32_t step = factor_fronts(self, values, shift);
    *failed_column = step < 0 ? -1 : self->plan->order[step];
    return VESTA_OK;
}

static int64_t least_bytes(const sparse_factor *self, int64_t count)
{
    return count >= PANEL_LANES ? narrowest_panel_bytes(self->plan->columns)
                                : bytes_of_doubles(front_rows(self) * count);
}

static int64_t solve_growth(const factorization *base, int64_t count)
{
    const sparse_factor *self = (const sparse_factor *)base;
    return count <= 1 ? 0 : workspace_growth(&self->more_vectors, least_bytes(self, count));
}

static vesta_status solve(factorization *base, sweep_extent extent, vector_panel vectors)
{
    sparse_factor *self = (sparse_factor *)base;
    if (vectors.count >= PANEL_LANES)
        return solve_panels(self, extent, vectors);
    if (vectors.count > 1)
        VESTA_TRY(workspace_hold_all(&self->more_vectors, least_bytes(self, vectors.count)));
    if (extent != SWEEP_BACKWARD)
        scale_vectors(self->scales, self->plan->columns, vectors);
    solve_fronts(self, extent, vectors,
                 vectors.count == 1 ? self->one_vector : self->more_vectors.values);
    if (extent != SWEEP_FORWARD)
        scale_vectors(self->scales, self->plan->columns, vectors);
    return VESTA_OK;
}

static factor_panels panels(const factorization *base)
{
    const sparse_factor *self = (const sparse_factor *)base;
    return (factor_panels){self->factor, self->scales, false};
}

static vesta_status log_pivots(factorization *base, double *logarithms)
{
    const sparse_factor *self = (sparse_factor *)base;
#pragma omp parallel for num_threads(self->schedule.threads)
    for (int32_t index = 0; index < self->plan->front_count; index++)
        self->kernels->log_pivots(&self->plan->fronts[index], self->factor, logarithms);
    unscale_log_pivots(self->scales, self->plan->columns, logarithms);
    return VESTA_OK;
}

static vesta_status set_precision(factorization *base, vesta_precision precision)
{
    sparse_factor *self = (sparse_factor *)base;
    self->kernels = choose_front_kernels(precision);
    self->scales = NULL;
    return VESTA_OK;
}

/* A cell belongs to the earlier of its two blocks' fronts. */
static int32_t front_of_cell(const block_pattern *pattern, const int32_t *front_of_column,
                             int32_t row, int32_t cell)
{
    return (int32_t)smaller(front_of_column[pattern->row_starts[row]],
                            front_of_column[pattern->row_starts[pattern->cell_columns[cell]]]);
}

/* A counting sort, so that each panel takes in its cells while it is in cache. */
static void sort_cells(sparse_factor *self, int32_t *front_of_column)
{
    const block_pattern *pattern = self->pattern;
    const front_plan *plan = self->plan;
    for (int32_t index = 0; index < plan->front_count; index++)
        for (int32_t j = 0; j < plan->fronts[index].pivots; j++)
            front_of_column[plan->order[plan->fronts[index].first_pivot + j]] = index;

    int32_t *cursors = self->cell_starts + 1;
    memset(self->cell_starts, 0, ((size_t)plan->front_count + 1) * sizeof *cursors);
    for (int32_t row = 0; row < pattern->row_blocks; row++)
        for (int32_t cell = pattern->row_cells[row]; cell < pattern->row_cells[row + 1]; cell++)
            cursors[front_of_cell(pattern, front_of_column, row, cell)]++;
    counts_to_starts(cursors, plan->front_count);
    for (int32_t row = 0; row < pattern->row_blocks; row++)
        for (int32_t cell = pattern->row_cells[row]; cell < pattern->row_cells[row + 1]; cell++)
            self->cells[cursors[front_of_cell(pattern, front_of_column, row, cell)]++] =
                (front_cell){row, cell};
}

static vesta_status index_fronts(sparse_factor *self)
{
    const front_plan *plan = self->plan;
    VESTA_TRY(ARENA_ARRAY(&self->device, self->vector_starts, plan->front_count + 1));
    self->vector_starts[0] = 0;
    for (int32_t index = 0; index < plan->front_count; index++)
        self->vector_starts[index + 1] = self->vector_starts[index] + plan->fronts[index].rows;

    VESTA_TRY(ARENA_ARRAY(&self->device, self->cell_starts, plan->front_count + 1));
    VESTA_TRY(ARENA_ARRAY(&self->device, self->cells, self->pattern->cells));
    arena scratch = {0};
    int32_t *front_of_column = NULL;
    VESTA_TRY(ARENA_ARRAY(&scratch, front_of_column, plan->columns));
    sort_cells(self, front_of_column);
    arena_release(&scratch);
    return VESTA_OK;
}

vesta_status host_create_sparse(backend *owner, const block_pattern *pattern,
                                const front_plan *plan, vesta_precision precision,
                                factorization **created)
{
    static const factorization_operations operations = {.destroy = destroy,
                                                        .reserve = reserve,
                                                        .factor = factor,
                                                        .solve = solve,
                                                        .panels = panels,
                                                        .log_pivots = log_pivots,
                                                        .set_precision = set_precision,
                                                        .solve_growth = solve_growth};
    sparse_factor *self = NULL;
    *created = NULL;
    VESTA_TRY(OBJECT_NEW(self));
    *created = &self->base;
    self->base.operations = &operations;
    self->base.nonzeros = plan->nonzeros;
    self->base.flops = plan->flops;
    self->owner = owner;
    self->pattern = pattern;
    self->plan = plan;
    self->kernels = choose_front_kernels(precision);
    self->device = device_arena(owner);
    self->more_vectors.memory = device_arena(owner);
    VESTA_TRY(
        front_schedule_create(plan, owner->properties.threads, &self->device, &self->schedule));
    VESTA_TRY(index_fronts(self));
    return place_updates(self);
}
