/* The multifrontal Cholesky factorization on the CPU: what its files share. */
#pragma once

#include "front_schedule.h"
#include "host/common/panels.h"
#include "panel.h"

typedef struct sparse_factor {
    factorization base;
    backend *owner;
    const block_pattern *pattern;
    const front_plan *plan;
    const front_kernels *kernels;
    front_schedule schedule;
    arena device;

    int32_t *cell_starts; /* [fronts + 1] */
    front_cell *cells;    /* [cells of the input] front by front */
    void *factor;
    double *scales; /* [columns] in FP32 only */

    /*
     * Update matrices lie in a shared area, which is followed by a stack for each thread. Offsets
     * of fronts inside a subtree are into the stack of the thread that has the subtree.
     */
    void *updates;
    int64_t *update_offsets; /* [fronts] */
    int64_t shared_entries, stack_entries;

    /* Workspace with each front's rows of one right-hand side, and of more once asked for. */
    int64_t *vector_starts; /* [fronts + 1] */
    double *one_vector;
    growing_workspace more_vectors;
} sparse_factor;

enum {
    UPDATE_ALIGNMENT = 8 /* entries: a cache line of FP64 */
};

/* An update matrix is stored as strips one tile wide, each from its diagonal down. */
static inline int64_t update_height(const front *self)
{
    return round_up(self->rows - self->pivots, UPDATE_ALIGNMENT);
}

static inline int64_t update_strip_start(const front *self, int64_t strip)
{
    const int64_t tile = tile_size(self);
    return tile * (strip * update_height(self) - tile * (strip * (strip - 1) / 2));
}

/* Sets the update offsets and the sizes of their areas. */
vesta_status place_updates(sparse_factor *self);

/* Returns the first step with a bad pivot, or -1. */
int32_t factor_fronts(const sparse_factor *self, const double *values, const double *shift);

/* `work` has as many vectors as `vectors`, each with a row for every row of every front. */
void solve_fronts(const sparse_factor *self, sweep_extent extent, vector_panel vectors,
                  double *work);

/* The same for many vectors, as products, with their scaling. */
vesta_status solve_panels(sparse_factor *self, sweep_extent extent, vector_panel vectors);
