/* What dense and sparse Cholesky share: uploading the plan, reserving memory, and solving. */
#include "front_cholesky.h"

#include "base/sizes.h"
#include "gpu/runtime/transfers.h"

#include <stdlib.h>

enum {
    /* A panel takes about as long as this many vectors that are each solved by itself. */
    PANELS_FROM = 12,
    /* Panels in one launch share its waits and its reads of L, but each needs workspace. */
    PANELS_AT_ONCE = 4,
    /* A small factor needs more of them to fill the card, and gets as many as fit in this. */
    SMALL_WORKSPACE = 256 << 20
};

void front_cholesky_destroy(factorization *base)
{
    front_cholesky *self = (front_cholesky *)base;
    workspace_release(&self->many_vectors);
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

/* Tickets are 32 bits, and each task has one for each vector or panel of a launch. */
static int64_t most_repeats(const front_forest *forest)
{
    return MAX_INDEX / forest->schedule.solve.count;
}

static bool takes_panels(const front_forest *forest, int64_t count)
{
    return count >= PANELS_FROM || count > most_repeats(forest);
}

/* The workspace of one panel, or that of all the vectors if they are too few for panels. */
static int64_t least_bytes(const front_forest *forest, int64_t count)
{
    return takes_panels(forest, count) ? panel_bytes(forest, count)
                                       : bytes_of_doubles(sweep_workspace_values(forest, count));
}

int64_t front_cholesky_solve_growth(const factorization *base, int64_t count)
{
    const front_cholesky *self = (const front_cholesky *)base;
    return count <= 1 ? 0
                      : workspace_growth(&self->many_vectors, least_bytes(&self->forest, count));
}

static vesta_status solve_panels(front_cholesky *self, sweep_extent extent, vector_panel vectors)
{
    const front_forest *forest = &self->forest;
    const int64_t bytes = panel_bytes(forest, vectors.count);
    const int64_t most =
        smaller(larger(PANELS_AT_ONCE, SMALL_WORKSPACE / bytes), most_repeats(forest));
    int64_t panels = smaller(divide_up(vectors.count, PANEL_VECTORS), most);
    VESTA_TRY(workspace_hold(&self->many_vectors, bytes, &panels));
    for (int64_t done = 0; done < vectors.count; done += panels * PANEL_VECTORS)
        VESTA_TRY(fronts_solve_panels(self->device, forest, self->many_vectors.values, extent,
                                      some_vectors(vectors, done, panels * PANEL_VECTORS)));
    return VESTA_OK;
}

vesta_status front_cholesky_solve(factorization *base, sweep_extent extent, vector_panel vectors)
{
    front_cholesky *self = (front_cholesky *)base;
    const front_forest *forest = &self->forest;
    if (vectors.count == 1)
        return fronts_solve(self->device, forest, forest->updates, extent, vectors);
    if (takes_panels(forest, vectors.count))
        return solve_panels(self, extent, vectors);
    int64_t pieces = 1;
    VESTA_TRY(workspace_hold(&self->many_vectors, least_bytes(forest, vectors.count), &pieces));
    return fronts_solve(self->device, forest, self->many_vectors.values, extent, vectors);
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
    self->structure = self->many_vectors.memory = device_arena(owner);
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
