/*
 * Numeric multifrontal Cholesky: Duff and Reid, "The multifrontal solution of indefinite sparse
 * symmetric linear equations", ACM TOMS 9, 1983. Each front assembles its panel from the input and
 * by extend-add from its children, and factors it. The Schur complement on its other rows is its
 * update matrix, or contribution block, which goes to its parent.
 */
#include "host/runtime/blas.h"
#include "sparse_cholesky.h"

#include <string.h>

enum {
    ASSEMBLY_COLUMNS = 32, /* Of a task: few enough to stay in cache while each child is added. */
    ASSEMBLY_CELLS = 512,  /* Of a task. */
    FLOPS_PER_ENTRY = 32   /* What moving an entry costs. */
};

typedef struct factor_run {
    const sparse_factor *owner;
    sparse_input input;
    _Atomic int32_t failed; /* The earliest bad step so far, or INT32_MAX. */
} factor_run;

typedef struct front_work {
    const sparse_factor *owner;
    const sparse_input *input;
    const front *current;
    int32_t index;
    int thread;
} front_work;

/* A strip of a front's update matrix, in which the boundary's rows count from `first_row`. */
static tile_view update_strip(const front_work *work, int32_t index, int64_t strip,
                              int64_t first_row)
{
    const sparse_factor *owner = work->owner;
    const front *source = &owner->plan->fronts[index];
    int64_t start = owner->update_offsets[index] + update_strip_start(source, strip);
    if (owner->schedule.roles[index] == FRONT_IN_SUBTREE)
        start += owner->shared_entries + work->thread * owner->stack_entries;
    const int64_t skipped = strip * tile_size(source);
    const int64_t leading = update_height(source) - skipped;
    return (tile_view){owner->updates, start - (first_row + skipped) * (leading + 1), leading};
}

static int32_t count_below(const int32_t *ascending, int32_t count, int32_t limit)
{
    if (count == 0 || ascending[count - 1] < limit)
        return count;
    return ascending[0] >= limit ? 0 : interval_of(ascending, count, limit - 1) + 1;
}

/* Adds the children's update matrices into some rows and columns of the front. */
static void extend_add(const front_work *work, tile_view target, index_range rows,
                       index_range columns)
{
    const front_plan *plan = work->owner->plan;
    for (int32_t k = 0; k < work->current->child_count; k++) {
        const int32_t index = plan->children[work->current->first_child + k];
        const front *child = &plan->fronts[index];
        const int32_t count = child->rows - child->pivots;
        const int32_t *map = plan->parent_rows + child->boundary;
        const int32_t first = count_below(map, count, columns.first);
        const int32_t end = count_below(map, count, columns.end);
        tile_sum sum = {.target = target, .map = map};
        sum.rows.first = rows.first == columns.first ? first : count_below(map, count, rows.first);
        sum.rows.end = rows.end == columns.end ? end : count_below(map, count, rows.end);
        for (int32_t column = first; column < end; column = sum.columns.end) {
            const int64_t strip = column / tile_size(child);
            sum.update = update_strip(work, index, strip, 0);
            sum.columns =
                (index_range){column, (int32_t)smaller(end, (strip + 1) * tile_size(child))};
            work->owner->kernels->add_update(&sum);
        }
    }
}

static void assemble_columns(void *data, int64_t task)
{
    const front_work *work = data;
    const front *current = work->current;
    const int64_t bytes = work->owner->kernels->entry_bytes;
    const index_range columns =
        tile_range((index_range){0, current->pivots}, ASSEMBLY_COLUMNS, task);
    const int64_t leading = current->leading;
    char *corner = (char *)work->owner->factor +
                   bytes * (current->panel + columns.first * leading + columns.first);
    const int64_t width = columns.end - columns.first;
    if (columns.first == 0)
        memset(corner, 0, (size_t)(bytes * width * leading));
    else
        for (int64_t j = 0; j < width; j++)
            memset(corner + bytes * j * leading, 0, (size_t)(bytes * (leading - columns.first)));
    extend_add(work, (tile_view){work->owner->factor, current->panel, leading},
               (index_range){columns.first, current->rows}, columns);
}

static index_range cells_of(const front_work *work)
{
    const int32_t *starts = work->owner->cell_starts + work->index;
    return (index_range){starts[0], starts[1]};
}

static void assemble_cells(void *data, int64_t task)
{
    const front_work *work = data;
    const index_range cells = tile_range(cells_of(work), ASSEMBLY_CELLS, task);
    work->owner->kernels->add_cells(work->input, work->owner->cells, cells, work->owner->factor);
}

static void assemble_panel(front_work *work, int threads)
{
    const front *current = work->current;
    const int64_t flops = size_product(FLOPS_PER_ENTRY, (int64_t)current->rows * current->pivots);
    run_tasks(threads, flops, divide_up(current->pivots, ASSEMBLY_COLUMNS), assemble_columns, work);
    const index_range cells = cells_of(work);
    run_tasks(threads, flops, divide_up(cells.end - cells.first, ASSEMBLY_CELLS), assemble_cells,
              work);
    if (work->input->shift)
        work->owner->kernels->add_shift(work->input, current, work->owner->factor);
}

/* The product comes first because it can overwrite, which saves a pass to clear the tile. */
static void update_tile(void *data, int64_t task)
{
    const front_work *work = data;
    const front *current = work->current;
    const index_range boundary = {current->pivots, current->rows};
    const int32_t tile = tile_size(current);
    const int64_t tiles = divide_up(boundary.end - boundary.first, tile);
    const int64_t strip = task / tiles;
    if (task % tiles < strip)
        return;
    const tile_product product = {.panel = {work->owner->factor, current->panel, current->leading},
                                  .target = update_strip(work, work->index, strip, current->pivots),
                                  .rows = tile_range(boundary, tile, task % tiles),
                                  .columns = tile_range(boundary, tile, strip),
                                  .depth = {0, current->pivots},
                                  .overwrites = true};
    work->owner->kernels->subtract_product(&product);
    extend_add(work, product.target, product.rows, product.columns);
}

static void note_failure(factor_run *run, int32_t step)
{
    int32_t earliest = run->failed;
    while (step < earliest && !atomic_compare_exchange_weak(&run->failed, &earliest, step))
        continue;
}

static void factor_front(void *data, int32_t index, int thread)
{
    factor_run *run = data;
    const sparse_factor *owner = run->owner;
    const front *current = &owner->plan->fronts[index];
    /* Only later steps are skipped, so the earliest failure is found whatever the timing. */
    if (run->failed < current->first_pivot)
        return;
    front_work work = {owner, &run->input, current, index, thread};
    const int threads = owner->schedule.roles[index] == FRONT_ON_TOP ? owner->schedule.threads : 1;
    assemble_panel(&work, threads);
    const int32_t bad = factor_panel(owner->kernels, current, owner->factor, threads);
    if (bad >= 0) {
        note_failure(run, current->first_pivot + bad);
        return;
    }
    const int64_t boundary = current->rows - current->pivots;
    const int64_t tiles = divide_up(boundary, tile_size(current));
    run_tasks(threads,
              size_product(boundary * boundary, current->pivots + (int64_t)FLOPS_PER_ENTRY),
              tiles * tiles, update_tile, &work);
}

int32_t factor_fronts(const sparse_factor *self, const double *values, const double *shift)
{
    factor_run run = {self, {self->pattern, self->plan, values, shift, self->scales}, INT32_MAX};
    const blas_threads before = blas_limit(1);
    walk_up(&self->schedule, factor_front, &run);
    blas_restore(before);
    return run.failed == INT32_MAX ? -1 : run.failed;
}
