/* Sparse Cholesky: puts a front plan on the device and runs it. */
#include "base/sizes.h"
#include "cholesky.h"
#include "kernels/blocks.h"
#include "kernels/fronts.h"
#include "transfers.h"

#include <stdlib.h>
#include <string.h>

enum {
    VECTORS_AT_ONCE = 32 /* They share the waiting and the cached factor; each needs workspace. */
};

typedef struct sparse_cholesky {
    factorization base;
    backend *device;
    const front_plan *plan;
    arena host, structure;
    front_forest forest;
    front_input input;
    sweep_workspace one_vector, many_vectors;
    arena many_vectors_memory;
} sparse_cholesky;

static void destroy(factorization *base)
{
    sparse_cholesky *self = (sparse_cholesky *)base;
    arena_release(&self->many_vectors_memory);
    arena_release(&self->structure);
    arena_release(&self->host);
    free(self);
}

static vesta_status reserve_sweeps(const front_forest *forest, int64_t vectors, arena *device,
                                   sweep_workspace *workspace)
{
    VESTA_TRY(ARENA_ARRAY(device, workspace->values,
                          vectors * (forest->columns + forest->boundary_count)));
    VESTA_TRY(arena_allocate(device, sweep_signal_bytes(forest, vectors), 1, &workspace->signals));
    workspace->capacity = vectors;
    return VESTA_OK;
}

static vesta_status reserve(factorization *base, arena *device)
{
    sparse_cholesky *self = (sparse_cholesky *)base;
    front_forest *forest = &self->forest;
    const size_t entry_bytes = forest->single ? sizeof(float) : sizeof(double);
    VESTA_TRY(arena_allocate(device, forest->factor_entries, entry_bytes, &forest->factor));
    VESTA_TRY(
        arena_allocate(device, forest->schedule.update_entries, entry_bytes, &forest->updates));
    VESTA_TRY(arena_allocate(device, factor_signal_bytes(forest), 1, &forest->signals));
    return reserve_sweeps(forest, 1, device, &self->one_vector);
}

static vesta_status factor(factorization *base, const double *values, const double *shift,
                           int64_t *failed_column)
{
    sparse_cholesky *self = (sparse_cholesky *)base;
    const front_forest *forest = &self->forest;
    VESTA_TRY(fronts_load(self->device, forest, &self->input, values));
    VESTA_TRY(fronts_factor(self->device, forest, shift));
    front_signals outcome;
    VESTA_TRY(cuda_fetch(self->device, &outcome, forest->signals, sizeof outcome));
    *failed_column =
        outcome.unfactored == 0 ? -1 : self->plan->order[forest->columns - outcome.unfactored];
    return VESTA_OK;
}

static vesta_status solve(factorization *base, vector_panel vectors)
{
    sparse_cholesky *self = (sparse_cholesky *)base;
    const front_forest *forest = &self->forest;
    /* Tickets are 32 bits. */
    const int64_t batch =
        smaller(smaller(vectors.count, VECTORS_AT_ONCE), MAX_INDEX / forest->schedule.solve.count);
    sweep_workspace *workspace = batch <= 1 ? &self->one_vector : &self->many_vectors;
    if (batch > workspace->capacity) {
        arena_release(&self->many_vectors_memory);
        workspace->capacity = 0;
        VESTA_TRY(reserve_sweeps(forest, batch, &self->many_vectors_memory, workspace));
    }
    for (int64_t done = 0; done < vectors.count; done += batch)
        VESTA_TRY(
            fronts_solve(self->device, forest, workspace,
                         (vector_panel){vectors.values + done * vectors.leading, vectors.leading,
                                        smaller(batch, vectors.count - done)}));
    return VESTA_OK;
}

static vesta_status log_pivots(factorization *base, double *logarithms)
{
    sparse_cholesky *self = (sparse_cholesky *)base;
    return fronts_log_pivots(self->device, &self->forest, logarithms);
}

static vesta_status upload_maps(sparse_cholesky *self, arena *scratch)
{
    front_forest *forest = &self->forest;
    int32_t *parent_rows = self->plan->parent_rows;
    VESTA_TRY(COPY_ARRAY(self->device, scratch, parent_rows, forest->boundary_count));
    VESTA_TRY(ARENA_ARRAY(&self->structure, forest->maps, forest->schedule.map_entries));
    return fronts_invert_maps(self->device, forest, parent_rows);
}

static vesta_status upload_forest(sparse_cholesky *self)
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

vesta_status cuda_sparse_cholesky_create(backend *owner, const block_pattern *input,
                                         const front_plan *plan, vesta_precision precision,
                                         factorization **created)
{
    static const factorization_operations operations = {destroy, reserve, factor, solve,
                                                        log_pivots};
    sparse_cholesky *self = NULL;
    VESTA_TRY(OBJECT_NEW(self));
    *created = &self->base;
    self->base = (factorization){
        .operations = &operations, .nonzeros = plan->nonzeros, .flops = plan->flops};
    self->device = owner;
    self->plan = plan;
    self->structure = self->many_vectors_memory = device_arena(owner);
    const char *schedule = getenv("VESTA_SCHEDULE");
    self->forest = (front_forest){.columns = plan->columns,
                                  .boundary_count = plan->boundary_count,
                                  .factor_entries = plan->factor_entries,
                                  .order = plan->order,
                                  .boundary_rows = plan->boundary_rows,
                                  .single = precision == VESTA_PRECISION_SINGLE,
                                  .wave_by_wave = schedule && strcmp(schedule, "levels") == 0};
    VESTA_TRY(tile_schedule_create(plan, &self->host, &self->forest.schedule));
    VESTA_TRY(upload_forest(self));

    self->input = (front_input){*input, NULL, plan->cell_targets};
    VESTA_TRY(COPY_ARRAY(owner, &self->structure, self->input.targets, input->cells));
    return input->row_size == 1
               ? VESTA_OK
               : block_cell_rows(owner, input, &self->structure, &self->input.cell_rows);
}
