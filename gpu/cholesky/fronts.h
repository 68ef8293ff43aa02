/*
 * The multifrontal Cholesky factorization on the device.
 *
 * The diagonal of L is stored inverted, since every later use divides by it.
 */
#pragma once

#include "backend/factorization.h"
#include "base/sizes.h"
#include "tile_schedule.h"

BEGIN_C_LINKAGE

/* Counters, all zero at the start of a factorization. The arrays follow the header. */
typedef struct front_signals {
    unsigned tickets;
    unsigned unfactored; /* How many columns from the first bad pivot to the end. */
} front_signals;

/* A plan and its schedule, with every array in device memory. */
typedef struct front_forest {
    int32_t columns;
    int64_t boundary_count, factor_entries;
    tile_schedule schedule;
    int32_t *order, *boundary_rows, *maps;
    bool single;       /* Whether `factor` and `updates` are floats, not doubles. */
    bool wave_by_wave; /* One launch for each wave: slower, and a check on the waiting. */
    void *factor, *updates;
    double *scales; /* [columns] of pivot_scale(), in the input's order; NULL in FP64 */
    front_signals *signals;
} front_forest;

static inline size_t entry_bytes(const front_forest *forest)
{
    return forest->single ? sizeof(float) : sizeof(double);
}

static inline int64_t factor_signal_bytes(const front_forest *forest)
{
    const int64_t counters = (int64_t)forest->schedule.front_count + forest->schedule.tile_rows;
    return (int64_t)sizeof(front_signals) + counters * (int64_t)sizeof(int);
}

/* The results of the forward sweep, those of the backward one, and the updates for the parents. */
SHARED_FORMULA int64_t sweep_values(const front_forest *forest)
{
    return 2 * (int64_t)forest->columns + forest->boundary_count;
}

/* One more value holds the ticket counter, so that a single fill resets it with the rest. */
static inline int64_t sweep_workspace_values(const front_forest *forest, int64_t vectors)
{
    return vectors * sweep_values(forest) + 1;
}

enum {
    PANEL_VECTORS = 64 /* What one task solves for as matrix products. */
};

/* A panel has a row of `width` numbers for each step, and then for each boundary row. */
SHARED_FORMULA int64_t panel_values(const front_forest *forest, int width)
{
    return (forest->columns + forest->boundary_count) * width;
}

/* One for each step, one for each front, and one for the tickets. */
SHARED_FORMULA int64_t panel_counters(const front_forest *forest)
{
    return (int64_t)forest->columns + forest->schedule.front_count + 1;
}

/* Even, so that a thread moves two vectors' entries at once. */
static inline int panel_width(int64_t vectors)
{
    return (int)smaller(round_up(vectors, 2), PANEL_VECTORS);
}

static inline int64_t panel_bytes(const front_forest *forest, int64_t vectors)
{
    return bytes_of_doubles(panel_values(forest, panel_width(vectors))) +
           panel_counters(forest) * (int64_t)sizeof(int);
}

/* Where the input's cells lie, and where they go. */
typedef struct front_input {
    block_pattern pattern;
    int32_t *cell_rows; /* NULL for 1 x 1 blocks in FP64 */
    cell_target *targets;
    int64_t *places; /* For 1 x 1 blocks, in place of `targets`: their offsets alone. */
} front_input;

/* Fills `maps` from the plan's `parent_rows`. */
vesta_status fronts_invert_maps(backend *self, const front_forest *forest,
                                const int32_t *parent_rows);

/* Turns the input's diagonal, in `scales`, into the scales. `shift` is in the input's order. */
vesta_status fronts_choose_scales(backend *self, const front_forest *forest, const double *shift);

/* Clears the factor, and puts the input's values in it. */
vesta_status fronts_load(backend *self, const front_forest *forest, const front_input *input,
                         const double *values);

/* The same for one FP32 front, from a column-major lower triangle plus diag(shift), if any. */
vesta_status fronts_load_dense(backend *self, const front_forest *forest, const double *matrix,
                               int64_t leading, const double *shift);

/* `shift` may be NULL. The outcome is left in `signals`. */
vesta_status fronts_factor(backend *self, const front_forest *forest, const double *shift);

/*
 * Factors the tile columns from `first` up to `end` of a forest of one front. The caller has
 * subtracted the earlier columns from them.
 */
vesta_status fronts_factor_columns(backend *self, const front_forest *forest, int first, int end);

/* Solves for each vector by itself, in the input's order. Needs sweep_workspace_values(). */
vesta_status fronts_solve(backend *self, const front_forest *forest, double *workspace,
                          sweep_extent extent, vector_panel vectors);

/* The same as matrix products. Needs panel_bytes() for each panel. */
vesta_status fronts_solve_panels(backend *self, const front_forest *forest, double *workspace,
                                 sweep_extent extent, vector_panel vectors);

/* The tasks of one sweep, which has half of the waves, or those of both. */
static inline task_list sweep_tasks(const front_forest *forest, sweep_extent extent)
{
    task_list tasks = forest->schedule.solve;
    if (extent != SWEEP_BOTH_WAYS)
        tasks.waves /= 2;
    if (extent == SWEEP_BACKWARD)
        tasks.wave_starts += tasks.waves;
    return tasks;
}

vesta_status fronts_log_pivots(backend *self, const front_forest *forest, double *logarithms);

END_C_LINKAGE
