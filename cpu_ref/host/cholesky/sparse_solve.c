/*
 * Multifrontal forward and back substitution. Each front has its own copy of its rows, which its
 * children add to on the way up the tree and read on the way down, so no two threads write the same
 * entry.
 */
#include "sparse_cholesky.h"

#include <string.h>

typedef struct solve_run {
    const sparse_factor *owner;
    vector_panel vectors;
    double *work;
} solve_run;

static vector_panel rows_of(const solve_run *run, int32_t index)
{
    const int64_t count = run->vectors.count;
    return (vector_panel){run->work + run->owner->vector_starts[index] * count,
                          run->owner->plan->fronts[index].rows, count};
}

static double *column_of(vector_panel panel, int64_t vector)
{
    return panel.values + vector * panel.leading;
}

static void load_pivot_rows(const solve_run *run, int32_t index)
{
    const front *current = &run->owner->plan->fronts[index];
    const int32_t *columns = run->owner->plan->order + current->first_pivot;
    const vector_panel own = rows_of(run, index);
    for (int64_t vector = 0; vector < own.count; vector++)
        for (int32_t i = 0; i < current->pivots; i++)
            column_of(own, vector)[i] = column_of(run->vectors, vector)[columns[i]];
}

static void sweep_forward(void *data, int32_t index, int thread)
{
    (void)thread;
    const solve_run *run = data;
    const front_plan *plan = run->owner->plan;
    const front *current = &plan->fronts[index];
    const vector_panel own = rows_of(run, index);
    load_pivot_rows(run, index);
    for (int64_t vector = 0; vector < own.count; vector++) {
        double *to = column_of(own, vector);
        memset(to + current->pivots, 0, (size_t)(current->rows - current->pivots) * sizeof *to);
        for (int32_t k = 0; k < current->child_count; k++) {
            const int32_t child_index = plan->children[current->first_child + k];
            const front *child = &plan->fronts[child_index];
            const int32_t *map = plan->parent_rows + child->boundary;
            const double *from = column_of(rows_of(run, child_index), vector) + child->pivots;
            for (int32_t i = 0; i < child->rows - child->pivots; i++)
                to[map[i]] += from[i];
        }
    }
    run->owner->kernels->forward(current, run->owner->factor, own);
}

static void store_pivot_rows(const solve_run *run, int32_t index)
{
    const front *current = &run->owner->plan->fronts[index];
    const int32_t *columns = run->owner->plan->order + current->first_pivot;
    const vector_panel own = rows_of(run, index);
    for (int64_t vector = 0; vector < own.count; vector++)
        for (int32_t i = 0; i < current->pivots; i++)
            column_of(run->vectors, vector)[columns[i]] = column_of(own, vector)[i];
}

static void sweep_forward_and_store(void *data, int32_t index, int thread)
{
    sweep_forward(data, index, thread);
    store_pivot_rows(data, index);
}

static void sweep_backward(void *data, int32_t index, int thread)
{
    (void)thread;
    const solve_run *run = data;
    const front_plan *plan = run->owner->plan;
    const front *current = &plan->fronts[index];
    const int32_t *map = plan->parent_rows + current->boundary;
    const vector_panel own = rows_of(run, index);
    for (int64_t vector = 0; current->parent >= 0 && vector < own.count; vector++) {
        const double *from = column_of(rows_of(run, current->parent), vector);
        double *to = column_of(own, vector) + current->pivots;
        for (int32_t i = 0; i < current->rows - current->pivots; i++)
            to[i] = from[map[i]];
    }
    run->owner->kernels->backward(current, run->owner->factor, own);
    store_pivot_rows(run, index);
}

static void load_and_sweep_backward(void *data, int32_t index, int thread)
{
    load_pivot_rows(data, index);
    sweep_backward(data, index, thread);
}

void solve_fronts(const sparse_factor *self, sweep_extent extent, vector_panel vectors,
                  double *work)
{
    solve_run run = {.owner = self, .vectors = vectors};
    run.work = work;
    const bool both = extent == SWEEP_BOTH_WAYS;
    if (extent != SWEEP_BACKWARD)
        walk_up(&self->schedule, both ? sweep_forward : sweep_forward_and_store, &run);
    if (extent != SWEEP_FORWARD)
        walk_down(&self->schedule, both ? sweep_backward : load_and_sweep_backward, &run);
}
