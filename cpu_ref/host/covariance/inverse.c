/*
 * Supernodal selected inversion by Takahashi's recurrence: Erisman and Tinney, "On computing
 * certain elements of the inverse of a sparse matrix", CACM 18, 1975. backend/inverse.h has the
 * formulas. Z22 is read tile by tile from the ancestors' panels, so there is no workspace. The
 * tiles are fixed, so the result does not depend on the threads.
 */
#include "backend/inverse.h"

#include "formulas/fronts.h"
#include "host/cholesky/sparse_cholesky.h"
#include "host/runtime/blas.h"

#include <stdlib.h>

struct front_inverter {
    const inverse_layout *layout;
    front_schedule schedule;
    arena device;
};

typedef struct inverse_run {
    const front_inverter *owner;
    const double *factor;
    double *inverse;
} inverse_run;

typedef struct inverse_work {
    const inverse_run *run;
    const front *current;
    const double *l;
    double *z;
    int leading; /* of z */
} inverse_work;

static int32_t front_of_step(const front_plan *plan, int32_t step)
{
    int32_t low = 0;
    for (int32_t length = plan->front_count; length > 1; length -= length / 2)
        low += plan->fronts[low + length / 2].first_pivot <= step ? length / 2 : 0;
    return low;
}

/* Copies Z22(earlier, later) to a tile. The ranges are the same, or else in that order. */
static void gather_tile(const inverse_work *work, index_range earlier, index_range later,
                        double *tile)
{
    const front_plan *plan = work->run->owner->schedule.plan;
    const int32_t *steps = plan->boundary_rows + work->current->boundary;
    for (int32_t first = earlier.first, end = first; first < earlier.end; first = end) {
        const int32_t index = front_of_step(plan, steps[first]);
        const front *holder = &plan->fronts[index];
        while (end < earlier.end && steps[end] < holder->first_pivot + holder->pivots)
            end++;
        const double *panel = work->run->inverse + work->run->owner->layout->panels[index];
        int64_t row = -1;
        for (int32_t j = (int32_t)larger(first, later.first); j < later.end; j++) {
            const bool follows = row >= 0 && steps[j] == steps[j - 1] + 1;
            row = follows ? row + 1 : row_of_step(holder, plan->boundary_rows, steps[j]);
            const double *from = panel + row * inverse_leading(holder->pivots);
            double *to = tile + (int64_t)(j - later.first) * SMALL_TILE;
            for (int32_t i = first; i < end; i++)
                to[i - earlier.first] = from[steps[i] - holder->first_pivot];
        }
    }
}

/* Copies the strict upper triangle of some columns of a square to the lower one, or back. */
static void mirror(double *square, int32_t size, int32_t columns, int64_t leading, bool from_upper)
{
    const int64_t from_stride = from_upper ? leading : 1;
    const int64_t to_stride = from_upper ? 1 : leading;
    for (int64_t i = 1; i < size; i++)
        for (int64_t j = 0; j < smaller(i, columns); j++)
            square[i * to_stride + j * from_stride] = square[i * from_stride + j * to_stride];
}

/* x = inverse(L11) x or inverse(L11') x, on the pivots from `first` on. */
static void substitute(const inverse_work *work, const char *transpose, int32_t first, int columns,
                       double *x)
{
    const int rows = work->current->pivots - first;
    const int leading = work->current->leading;
    const double one = 1;
    dtrsm_("L", "L", transpose, "N", &rows, &columns, &one, work->l + first * (leading + 1L),
           &leading, x, &work->leading, 1, 1, 1, 1);
}

static void compute_z12(void *data, int64_t task)
{
    const inverse_work *work = data;
    const front *current = work->current;
    const index_range boundary = {0, current->rows - current->pivots};
    const index_range own = tile_range(boundary, SMALL_TILE, task);
    const int columns = own.end - own.first;
    const int tile_leading = SMALL_TILE;
    const double minus_one = -1;
    double *target = work->z + (int64_t)(current->pivots + own.first) * work->leading;
    double tile[SMALL_TILE * SMALL_TILE];
    for (int64_t k = 0; k * SMALL_TILE < boundary.end; k++) {
        const index_range other = tile_range(boundary, SMALL_TILE, k);
        const int depth = other.end - other.first;
        const double kept = k > 0;
        gather_tile(work, k < task ? other : own, k < task ? own : other, tile);
        if (k == task)
            mirror(tile, columns, columns, SMALL_TILE, true);
        dgemm_("T", k <= task ? "N" : "T", &current->pivots, &columns, &depth, &minus_one,
               work->l + current->pivots + other.first, &current->leading, tile, &tile_leading,
               &kept, target, &work->leading, 1, 1);
    }
    substitute(work, "T", 0, columns, target);
}

/* Some columns from their diagonal down, which need no row above it. */
static void compute_z11(void *data, int64_t task)
{
    const inverse_work *work = data;
    const front *current = work->current;
    const index_range own = tile_range((index_range){0, current->pivots}, tile_size(current), task);
    const int rows = current->pivots - own.first;
    const int columns = own.end - own.first;
    const int depth = current->rows - current->pivots;
    const int64_t leading = work->leading;
    const double one = 1;
    const double minus_one = -1;
    double *target = work->z + own.first * (leading + 1);
    for (int j = 0; j < columns; j++)
        for (int i = 0; i < rows; i++)
            target[i + j * leading] = i == j;
    substitute(work, "N", own.first, columns, target);
    if (depth > 0)
        dgemm_("T", "T", &rows, &columns, &depth, &minus_one,
               work->l + current->pivots + (int64_t)own.first * current->leading, &current->leading,
               work->z + own.first + current->pivots * leading, &work->leading, &one, target,
               &work->leading, 1, 1);
    substitute(work, "T", own.first, columns, target);
    mirror(target, rows, columns, leading, false);
}

static void invert_front(void *data, int32_t index, int thread)
{
    (void)thread;
    const inverse_run *run = data;
    const front_schedule *schedule = &run->owner->schedule;
    const front *current = &schedule->plan->fronts[index];
    const int64_t panel = run->owner->layout->panels[index];
    if (panel < 0 || current->pivots == 0)
        return;
    inverse_work work = {run, current, run->factor + current->panel, run->inverse + panel,
                         inverse_leading(current->pivots)};
    const int threads = schedule->roles[index] == FRONT_ON_TOP ? schedule->threads : 1;
    const int64_t area = (int64_t)current->rows * current->pivots;
    const int64_t boundary = current->rows - current->pivots;
    run_tasks(threads, size_product(2 * area, boundary), divide_up(boundary, SMALL_TILE),
              compute_z12, &work);
    run_tasks(threads, size_product(area, current->pivots),
              divide_up(current->pivots, tile_size(current)), compute_z11, &work);
}

static vesta_status invert(front_inverter *self, const factorization *factor, double *inverse)
{
    inverse_run run = {.owner = self};
    run.factor = factor->matrix ? factor->matrix : ((const sparse_factor *)factor)->factor;
    run.inverse = inverse;
    const blas_threads before = blas_limit(1);
    walk_down(&self->schedule, invert_front, &run);
    blas_restore(before);
    return VESTA_OK;
}

static vesta_status create(backend *owner, const front_plan *plan, const inverse_layout *layout,
                           front_inverter **created)
{
    VESTA_TRY(OBJECT_NEW(*created));
    front_inverter *self = *created;
    self->layout = layout;
    self->device = device_arena(owner);
    return front_schedule_create(plan, owner->properties.threads, &self->device, &self->schedule);
}

static void destroy(front_inverter *self)
{
    if (self)
        arena_release(&self->device);
    free(self);
}

static vesta_status reserve(front_inverter *self, arena *device)
{
    (void)self;
    (void)device;
    return VESTA_OK;
}

const inverse_operations host_inverse_operations = {create, destroy, reserve, invert};
