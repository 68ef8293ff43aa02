/* What dense and sparse Cholesky share: uploading the plan, reserving memory, and solving. */
#include "front_cholesky.h"

#include "base/sizes.h"
#include "gpu/runtime/transfers.h"

#include <stdlib.h>

enum {
    /* Vectors in one launch share its latency and its reads of L, but each needs workspace. */
    VECTORS_AT_ONCE = 32
};

void front_cholesky_destroy(factorization *base)
{
    front_cholesky *self = (front_cholesky *)base;
    arena_release(&self->many_vectors_memory);
    arena_release(&self->structure);
    arena_release(&self->host);
    free(self);
}

vesta_status front_cholesky_reserve(factorization *base, arena *device)
{
    front_cholesky *self = (front_cholesky *)base;
    front_forest *forest = &self->forest;
    const size_t bytes = entry_bytes(forest);
    VESTA_TRY(arena_allocate(device, forest->factor_entries, bytes, &forest->factor));
    /* Update matrices are dead once the factor is complete, so the sweeps work in their place. */
    const int64_t workspace_bytes = larger(forest->schedule.update_entries * (int64_t)bytes,
                                           bytes_of_doubles(sweep_workspace_values(forest, 1)));
    VESTA_TRY(arena_allocate(device, workspace_bytes, 1, &forest->updates));
    VESTA_TRY(arena_allocate(device, factor_signal_bytes(forest), 1, &forest->signals));
    if (forest->single)
        VESTA_TRY(ARENA_ARRAY(device, forest->scales, forest->columns));
    self->one_vector = (sweep_workspace){.capacity = 1, .values = forest->updates};
    return VESTA_OK;
}

vesta_status front_cholesky_outcome(factorization *base, int64_t *failed_column)
{
    const front_cholesky *self = (front_cholesky *)base;
    const front_forest *forest = &self->forest;
    front_signals outcome;
    VESTA_TRY(cuda_fetch(self->device, &outcome, forest->signals, sizeof outcome));
    *failed_column =
        outcome.unfactored == 0 ? -1 : self->plan->order[forest->columns - outcome.unfactored];
    return VESTA_OK;
}

static vesta_status hold_many_vectors(front_cholesky *self, int64_t count)
{
    arena *device = &self->many_vectors_memory;
    sweep_workspace *workspace = &self->many_vectors;
    arena_release(device);
    workspace->capacity = 0;
    VESTA_TRY(ARENA_ARRAY(device, workspace->values, sweep_workspace_values(&self->forest, count)));
    workspace->capacity = count;
    return VESTA_OK;
}

/* Tickets are 32 bits. */
static int64_t batch_for(const front_forest *forest, int64_t count)
{
    return smaller(smaller(count, VECTORS_AT_ONCE), MAX_INDEX / forest->schedule.solve.count);
}

int64_t front_cholesky_solve_growth(const factorization *base, int64_t count)
{
    const front_cholesky *self = (const front_cholesky *)base;
    const int64_t batch = batch_for(&self->forest, count);
    if (batch <= larger(self->many_vectors.capacity, 1))
        return 0;
    return bytes_of_doubles(sweep_workspace_values(&self->forest, batch)) -
           self->many_vectors_memory.bytes;
}

vesta_status front_cholesky_solve(factorization *base, sweep_extent extent, vector_panel vectors)
{
    front_cholesky *self = (front_cholesky *)base;
    const front_forest *forest = &self->forest;
    const int64_t batch = batch_for(forest, vectors.count);
    sweep_workspace *workspace = batch <= 1 ? &self->one_vector : &self->many_vectors;
    if (batch > workspace->capacity)
        VESTA_TRY(hold_many_vectors(self, batch));
    for (int64_t done = 0; done < vectors.count; done += batch)
        VESTA_TRY(
            fronts_solve(self->device, forest, workspace, extent,
                         (vector_panel){vectors.values + done * vectors.leading, vectors.leading,
                                        smaller(batch, vectors.count - done)}));
    return VESTA_OK;
}

factor_panels front_cholesky_panels(const factorization *base)
{
    const front_forest *forest = &((const front_cholesky *)base)->forest;
    return (factor_panels){forest->factor, forest->scales, true};
}

vesta_status front_cholesky_log_pivots(factorization *base, double *logarithms)
{
    front_cholesky *self = (front_cholesky *)base;
    return fronts_log_pivots(self->device, &self->forest, logarithms);
}

vesta_status front_cholesky_set_precision(factorization *base, vesta_precision precision)
{
    front_cholesky *self = (front_cholesky *)base;
    self->forest.single = precision == VESTA_PRECISION_SINGLE;
    self->forest.scales = NULL;
    return VESTA_OK;
}

static vesta_status upload_maps(front_cholesky *self, arena *scratch)
{
    front_forest *forest = &self->forest;
    int32_t *parent_rows = self->plan->parent_rows;
    VESTA_TRY(COPY_ARRAY(self->device, scratch, parent_rows, forest->boundary_count));
    VESTA_TRY(ARENA_ARRAY(&self->structure, forest->maps, forest->schedule.map_entries));
    return fronts_invert_maps(self->device, forest, parent_rows);
}

static vesta_status upload_forest(front_cholesky *self)
{
    backend *device = self->device;
    arena *memory = &self->structure;
    front_forest *forest = &self->forest;
    tile_schedule *schedule = &forest->schedule;
    VESTA_TRY(COPY_ARRAY(device, memory, schedule->fronts, schedule->front_count));
    VESTA_TRY(COPY_ARRAY(device, memory, schedule->children, schedule->child_count));
    VESTA_TRY(COPY_ARRAY(device, memory, schedule->factor.tasks, schedule->factor.count));
    VESTA_TRY(COPY_ARRAY(device, memory, schedule->solve.tasks, schedule->solve.count));
    VESTA_TRY(COPY_ARRAY(device, memory, forest->order, forest->columns));
    VESTA_TRY(COPY_ARRAY(device, memory, forest->boundary_rows, forest->boundary_count));
    arena scratch = device_arena(device);
    const vesta_status status = upload_maps(self, &scratch);
    arena_release(&scratch);
    return status;
}

vesta_status front_cholesky_init(front_cholesky *self, const factorization_operations *operations,
                                 backend *owner, const front_plan *plan, vesta_precision precision)
{
    self->base =
        (factorization){.operations = operations, .nonzeros = plan->nonzeros, .flops = plan->flops};
    self->device = owner;
    self->plan = plan;
    self->structure = self->many_vectors_memory = device_arena(owner);
    self->forest = (front_forest){.columns = plan->columns,
                                  .boundary_count = plan->boundary_count,
                                  .factor_entries = plan->factor_entries,
                                  .order = plan->order,
                                  .boundary_rows = plan->boundary_rows,
                                  .single = precision == VESTA_PRECISION_SINGLE,
                                  .wave_by_wave = schedule_is_wave_by_wave()};
    VESTA_TRY(tile_schedule_create(plan, &self->host, &self->forest.schedule));
    return upload_forest(self);
}
