/*
 * Right-looking tile Cholesky of a panel, with a look-ahead of one diagonal tile. See Buttari,
 * Langou, Kurzak and Dongarra, "A class of parallel tiled linear algebra algorithms for multicore
 * architectures", Parallel Computing 35, 2009.
 */
#include "panel.h"

#include <stdatomic.h>

enum {
    SHARED_FROM_FLOPS = 1 << 20 /* Some 20 microseconds, which is what starting tasks costs. */
};

void run_tasks(int threads, int64_t flops, int64_t count, task_function *run, void *work)
{
    if (threads == 1 || count <= 1 || flops < SHARED_FROM_FLOPS) {
        for (int64_t task = 0; task < count; task++)
            run(work, task);
        return;
    }
    /* Workers draw tickets, because GCC's runtime runs a long list of tasks on one thread. */
    _Atomic int64_t tickets = 0;
    const size_t workers = (size_t)smaller(threads, count);
#pragma omp taskloop grainsize(1) shared(tickets) firstprivate(run, work, count)
    for (size_t worker = 0; worker < workers; worker++)
        for (int64_t task = tickets++; task < count; task = tickets++)
            run(work, task);
}

/* One step of the right-looking factorization. */
typedef struct panel_step {
    const front_kernels *kernels;
    tile_view panel;
    int32_t tile;
    index_range columns;    /* The ones that this step finishes. */
    index_range rows_below; /* to the end of the front */
    index_range later_pivots;
    int32_t failed;
} panel_step;

static void factor_diagonal(panel_step *step, index_range rows, index_range columns)
{
    const int32_t bad = step->kernels->factor_columns(step->panel, rows, columns);
    if (step->failed < 0)
        step->failed = bad;
}

static void solve_tile(void *work, int64_t task)
{
    const panel_step *step = work;
    step->kernels->factor_columns(step->panel, tile_range(step->rows_below, SMALL_TILE, task),
                                  step->columns);
}

/* The first task goes on to factor the next diagonal tile, which would else hold everyone up. */
static void update_tile(void *work, int64_t task)
{
    panel_step *step = work;
    const int64_t down = divide_up(step->rows_below.end - step->rows_below.first, step->tile);
    if (task % down < task / down)
        return;
    const tile_product product = {.panel = step->panel,
                                  .target = step->panel,
                                  .rows = tile_range(step->rows_below, step->tile, task % down),
                                  .columns =
                                      tile_range(step->later_pivots, step->tile, task / down),
                                  .depth = step->columns};
    step->kernels->subtract_product(&product);
    if (task == 0)
        factor_diagonal(step, product.columns, product.columns);
}

int32_t factor_panel(const front_kernels *kernels, const front *self, void *factor, int threads)
{
    const tile_view panel = {factor, self->panel, self->leading};
    const index_range pivots = {0, self->pivots};
    if (self->rows <= SMALL_TILE)
        return kernels->factor_columns(panel, (index_range){0, self->rows}, pivots);

    panel_step step = {.kernels = kernels, .panel = panel, .tile = tile_size(self), .failed = -1};
    factor_diagonal(&step, tile_range(pivots, step.tile, 0), tile_range(pivots, step.tile, 0));
    for (int64_t index = 0; index * step.tile < self->pivots && step.failed < 0; index++) {
        step.columns = tile_range(pivots, step.tile, index);
        step.rows_below = (index_range){step.columns.end, self->rows};
        step.later_pivots = (index_range){step.columns.end, self->pivots};
        const int64_t width = step.columns.end - step.columns.first;
        const int64_t below = self->rows - step.columns.end;
        const int64_t later = self->pivots - step.columns.end;
        run_tasks(threads, below * width * width, divide_up(below, SMALL_TILE), solve_tile, &step);
        run_tasks(threads, size_product((2 * below - later) * later, width),
                  divide_up(below, step.tile) * divide_up(later, step.tile), update_tile, &step);
    }
    return step.failed;
}
