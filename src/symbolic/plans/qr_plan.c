/*
 * The analysis for multifrontal QR, as in Davis, "Algorithm 915, SuiteSparseQR: Multifrontal
 * multithreaded rank-revealing sparse QR factorization", ACM TOMS 38, 2011. The Cholesky plan of
 * J'J gives the column order and the pivots of each front. Each set of rows goes to the front that
 * eliminates its leftmost column, and that front's contribution block is a new set. Groups of rows
 * of a very tall front are first reduced to triangles in fronts of their own, as in tall-skinny QR.
 * Dense rows take no part in the ordering, and enter as the pieces that they are stretched into.
 */
#include "symbolic/plans/qr_plan.h"

#include "base/sizes.h"
#include "base/sort.h"
#include "formulas/qr_storage.h"
#include "symbolic/graph/normal_pattern.h"
#include "symbolic/plans/qr_fronts.h"
#include "symbolic/plans/qr_pieces.h"

#include <stdlib.h>
#include <string.h>

/* Rows are shrunk to a triangle in a front of their own once they outnumber its columns so: */
enum {
    NARROW_GROUP_RATIO = 2, /* with at most half of the tall front's columns, which saves work; */
    WIDE_GROUP_RATIO = 8    /* otherwise, which only spreads the work, and adds a level. */
};

/* Links cost a little accuracy and hide dependent columns, so they must shrink R by this much. */
static const double least_stretching_gain = 2;

typedef struct analysis {
    const block_pattern *pattern;
    const qr_plan_options *options;
    qr_plan *plan;
    arena scratch;
    dense_rows dense;
    stretching stretched; /* Without pieces unless the dense rows are stretched. */
    front_plan pivots;
    front_builder builder;
    int32_t *owners; /* [steps] the front of `pivots` that eliminates each step */
    int32_t set_count;
    row_set *sets;
    int32_t *next_sets;  /* [sets] with the same owner, or -1 */
    int32_t *first_sets; /* [fronts of `pivots`] */
    row_set *at_hand;    /* [sets] those of one owner */
} analysis;

static vesta_status order_for_rows(analysis *self, const block_pattern *rows,
                                   const plan_options *options)
{
    block_pattern normal;
    VESTA_TRY(normal_pattern_create(rows, self->options->constant, &self->scratch, &normal));
    return front_plan_create(&normal, options, &self->scratch, &self->pivots);
}

static vesta_status stretch_dense_rows(analysis *self)
{
    block_pattern rest;
    plan_options options = self->options->columns;
    options.costs = stretching_costs(&self->dense, options.costs);
    VESTA_TRY(dense_rows_leave_out(&self->dense, &self->scratch, &rest));
    VESTA_TRY(order_for_rows(self, &rest, &options));
    return stretching_create(&self->dense, &self->pivots, &self->scratch, &self->stretched);
}

/* Orders the whole rows too, unless their own entries in R already rule that out. */
static vesta_status choose_elimination(analysis *self)
{
    self->dense = dense_rows_find(self->pattern, self->options->constant);
    if (self->dense.count == 0)
        return order_for_rows(self, self->pattern, &self->options->columns);
    VESTA_TRY(stretch_dense_rows(self));
    const double break_even = least_stretching_gain * (double)self->stretched.elimination.nonzeros;
    double least_whole = 0;
    VESTA_TRY(dense_rows_least_fill(&self->dense, &self->scratch, &least_whole));
    if (least_whole < break_even) {
        const vesta_status status = order_for_rows(self, self->pattern, &self->options->columns);
        if (status != VESTA_TOO_LARGE &&
            (status != VESTA_OK || (double)self->pivots.nonzeros < break_even)) {
            self->stretched = (stretching){0};
            return status;
        }
    }
    self->pivots = self->stretched.elimination;
    return VESTA_OK;
}

static vesta_status order_columns(analysis *self, arena *host)
{
    qr_plan *plan = self->plan;
    const front_plan *pivots = &self->pivots;
    VESTA_TRY(choose_elimination(self));
    plan->step_count = plan->columns + self->stretched.links;
    plan->ordering = pivots->ordering;
    plan->nonzeros = pivots->nonzeros;

    VESTA_TRY(ARENA_ARRAY(host, plan->column_steps, plan->step_count));
    VESTA_TRY(ARENA_ARRAY(&self->scratch, self->owners, plan->step_count));
    for (int32_t index = 0, step = 0; index < pivots->front_count; index++)
        for (int32_t j = 0; j < pivots->fronts[index].pivots; j++, step++) {
            self->owners[step] = index;
            plan->column_steps[pivots->order[step]] = step;
        }
    return VESTA_OK;
}

/* Gives a set to the front that eliminates its first column. One without columns is dropped. */
static void deliver(analysis *self, row_set set)
{
    if (set.length == 0 || !set.steps)
        return;
    int32_t *first = &self->first_sets[self->owners[set.steps[0]]];
    self->sets[self->set_count] = set;
    self->next_sets[self->set_count] = *first;
    *first = self->set_count++;
}

/* Returns how many columns a row block uses. Given `steps`, lists them, with `keys` as scratch. */
static int32_t list_steps(const analysis *self, int32_t block, int64_t *keys, int32_t *steps)
{
    const block_pattern *pattern = self->pattern;
    int32_t cells = 0;
    int32_t length = 0;
    for (int32_t cell = pattern->row_cells[block]; cell < pattern->row_cells[block + 1]; cell++) {
        const int32_t column = pattern->cell_columns[cell];
        if (self->options->constant && self->options->constant[column])
            continue;
        const int32_t width = block_size(pattern->column_starts, column);
        keys[cells++] = key_of(self->plan->column_steps[pattern->column_starts[column]], width);
        length += width;
    }
    if (!steps)
        return length;
    sort_keys(keys, cells);
    for (int32_t k = 0; k < cells; k++)
        for (int32_t j = 0; j < key_index(keys[k]); j++)
            *steps++ = key_rank(keys[k]) + j;
    return length;
}

/* The end of the run of row blocks that use the same columns as this one. */
static int32_t run_end(const block_pattern *pattern, int32_t block)
{
    do
        block++;
    while (block < pattern->row_blocks && repeats_previous_row(pattern, block));
    return block;
}

static bool is_stretched(const analysis *self, int32_t block)
{
    return self->stretched.piece_count > 0 && dense_rows_length(&self->dense, block) > 0;
}

/* A long run is cut into several sets, so that it can be shared between fronts. */
static vesta_status deliver_input(analysis *self)
{
    const block_pattern *pattern = self->pattern;
    const int32_t most_rows = self->options->chunk_rows;
    int64_t *keys = self->builder.members;
    int64_t step_count = 0;
    int64_t sets = (int64_t)self->pivots.front_count + self->stretched.piece_count;
    for (int32_t block = 0, end = 0; block < pattern->row_blocks; block = end) {
        end = run_end(pattern, block);
        if (is_stretched(self, block))
            continue;
        step_count += list_steps(self, block, keys, NULL);
        sets += divide_up(pattern->row_starts[end] - pattern->row_starts[block], most_rows);
    }
    if (sets > MAX_INDEX)
        return VESTA_FAIL(VESTA_TOO_LARGE, "%d rows are too many to plan", pattern->rows);
    int32_t *steps = NULL;
    VESTA_TRY(ARENA_ARRAY(&self->scratch, steps, step_count));
    VESTA_TRY(ARENA_ARRAY(&self->scratch, self->sets, sets));
    VESTA_TRY(ARENA_ARRAY(&self->scratch, self->next_sets, sets));
    VESTA_TRY(ARENA_ARRAY(&self->scratch, self->at_hand, sets));
    VESTA_TRY(ARENA_ARRAY(&self->scratch, self->first_sets, self->pivots.front_count));
    memset(self->first_sets, -1, (size_t)self->pivots.front_count * sizeof *self->first_sets);

    for (int32_t block = 0, end = 0; block < pattern->row_blocks; block = end) {
        end = run_end(pattern, block);
        if (is_stretched(self, block))
            continue;
        const int32_t length = list_steps(self, block, keys, steps);
        const int32_t last = pattern->row_starts[end];
        for (int64_t row = pattern->row_starts[block]; row < last; row += most_rows)
            deliver(self, (row_set){steps, length, (int32_t)smaller(last - row, most_rows), -1,
                                    (int32_t)row});
        steps += length;
    }
    return VESTA_OK;
}

static vesta_status deliver_pieces(analysis *self, arena *host)
{
    row_set *pieces = NULL;
    if (self->stretched.piece_count == 0)
        return VESTA_OK;
    self->plan->longest_dense_row = self->dense.longest;
    VESTA_TRY(pieces_list(&self->stretched, self->plan, host, &self->scratch, &pieces));
    for (int32_t k = 0; k < self->stretched.piece_count; k++)
        deliver(self, pieces[k]);
    return VESTA_OK;
}

/* Lexicographic order, which puts sets with many columns in common side by side. */
static int compare_sets(const void *left, const void *right)
{
    const row_set *a = left;
    const row_set *b = right;
    for (int32_t j = 0; a->steps != b->steps && j < a->length && j < b->length; j++)
        if (a->steps[j] != b->steps[j])
            return a->steps[j] - b->steps[j];
    if (a->length != b->length)
        return a->length - b->length;
    return a->source != b->source ? a->source - b->source : a->first - b->first;
}

/* One round: replaces each group of neighbors that is tall enough by the triangle it shrinks to. */
static vesta_status shrink_groups(analysis *self, int32_t *count)
{
    front_builder *builder = &self->builder;
    row_set *sets = self->at_hand;
    int64_t rows = 0;
    union_begin(builder);
    for (int32_t k = 0; k < *count; k++) {
        union_add(builder, &sets[k]);
        rows += sets[k].rows;
    }
    const int32_t columns = builder->union_size;
    if (rows <= builder->chunk_rows)
        return VESTA_OK;
    qsort(sets, (size_t)*count, sizeof *sets, compare_sets);

    int32_t kept = 0;
    int32_t first = 0;
    for (int32_t end = 1; end <= *count; end++) {
        if (end == first + 1) {
            rows = 0;
            union_begin(builder);
        }
        union_add(builder, &sets[end - 1]);
        rows += sets[end - 1].rows;
        const int64_t used = builder->union_size;
        const int64_t ratio = 2 * used <= columns ? NARROW_GROUP_RATIO : WIDE_GROUP_RATIO;
        if (rows <= builder->chunk_rows || rows < ratio * used || end - first == *count)
            continue;
        VESTA_TRY(front_builder_add(builder, sets + first, end - first, 0, 0, &sets[kept++]));
        first = end;
    }
    memmove(sets + kept, sets + first, (size_t)(*count - first) * sizeof *sets);
    *count = kept + *count - first;
    return VESTA_OK;
}

static vesta_status add_fronts(analysis *self)
{
    for (int32_t index = 0; index < self->pivots.front_count; index++) {
        const front *owner = &self->pivots.fronts[index];
        if (owner->pivots == 0)
            continue;
        int32_t count = 0;
        for (int32_t set = self->first_sets[index]; set >= 0; set = self->next_sets[set])
            self->at_hand[count++] = self->sets[set];
        for (int32_t before = -1; before != count;) {
            before = count;
            VESTA_TRY(shrink_groups(self, &count));
        }
        row_set output;
        VESTA_TRY(front_builder_add(&self->builder, self->at_hand, count, owner->first_pivot,
                                    owner->pivots, &output));
        deliver(self, output);
    }
    return VESTA_OK;
}

/*
 * Finds how many waves before the end each front starts, as late as its parent allows, which puts
 * the longest chain first. In a front, a wave is a diagonal of the chunks and strips.
 */
static vesta_status time_fronts(qr_plan *plan, arena *scratch, int32_t **leads)
{
    int32_t *depths = NULL;
    VESTA_TRY(ARENA_ARRAY(scratch, depths, plan->front_count));
    VESTA_TRY(ARENA_ARRAY(scratch, *leads, plan->front_count));
    int64_t tasks = 0;
    for (int32_t index = plan->front_count - 1; index >= 0; index--) {
        const qr_front *current = &plan->fronts[index];
        const int32_t strips = qr_strips(current->columns);
        for (int32_t k = 0; k < current->chunks; k++)
            tasks += strips - plan->chunks[current->first_chunk + k].first_strip;
        if (tasks > MAX_INDEX / 2)
            return VESTA_FAIL(VESTA_TOO_LARGE, "the factorization has more than %d tasks",
                              MAX_INDEX / 2);
        const bool root = current->parent < 0;
        (*leads)[index] = (root ? 0 : (*leads)[current->parent]) + current->chunks + strips - 1;
        depths[index] = (root ? 0 : depths[current->parent]) + 1;
        plan->waves = (int32_t)larger(plan->waves, (*leads)[index]);
        plan->levels = (int32_t)larger(plan->levels, depths[index]);
    }
    plan->task_count = (int32_t)tasks;
    return VESTA_OK;
}

/* The two passes of a counting sort by wave: the first counts the tasks, the second lists them. */
static void visit_tasks(const qr_plan *plan, const int32_t *leads, bool lists)
{
    for (int32_t index = 0; index < plan->chunk_count; index++) {
        const qr_chunk *chunk = &plan->chunks[index];
        const qr_front *owner = &plan->fronts[chunk->front];
        const int32_t wave = plan->waves - leads[chunk->front] + (index - owner->first_chunk);
        for (int32_t strip = chunk->first_strip; strip < qr_strips(owner->columns); strip++) {
            int32_t *cursor = plan->wave_starts + wave + strip + 1;
            if (lists)
                plan->tasks[cursor[0]++] = (qr_task){index, strip};
            else
                cursor[1]++;
        }
    }
}

static vesta_status schedule(qr_plan *plan, arena *scratch, arena *host)
{
    int32_t *leads = NULL;
    VESTA_TRY(time_fronts(plan, scratch, &leads));
    VESTA_TRY(ARENA_ARRAY(host, plan->tasks, plan->task_count));
    VESTA_TRY(ARENA_ARRAY(host, plan->wave_starts, (int64_t)plan->waves + 2));
    memset(plan->wave_starts, 0, ((size_t)plan->waves + 2) * sizeof *plan->wave_starts);
    visit_tasks(plan, leads, false);
    for (int32_t wave = 0; wave <= plan->waves; wave++)
        plan->wave_starts[wave + 1] += plan->wave_starts[wave];
    visit_tasks(plan, leads, true);
    return VESTA_OK;
}

static vesta_status analyze(analysis *self, arena *host)
{
    qr_plan *plan = self->plan;
    VESTA_TRY(order_columns(self, host));
    VESTA_TRY(ARENA_ARRAY(host, plan->diagonals, plan->step_count));
    const int32_t inputs = plan->rows + self->stretched.links;
    VESTA_TRY(ARENA_ARRAY(host, plan->inputs, inputs));
    VESTA_TRY(ARENA_ARRAY(host, plan->input_fronts, inputs));
    for (int32_t row = 0; row < inputs; row++) {
        plan->inputs[row] = (qr_destination){.slot = -1};
        plan->input_fronts[row] = -1;
    }
    VESTA_TRY(front_builder_init(&self->builder, plan, self->options->chunk_rows, &self->scratch));
    VESTA_TRY(deliver_input(self));
    VESTA_TRY(deliver_pieces(self, host));
    VESTA_TRY(add_fronts(self));
    pieces_locate(&self->stretched, plan);
    VESTA_TRY(front_builder_finish(&self->builder, host));
    return schedule(plan, &self->scratch, host);
}

vesta_status qr_plan_create(const block_pattern *pattern, const qr_plan_options *options,
                            arena *host, qr_plan *plan)
{
    *plan = (qr_plan){.rows = pattern->rows, .columns = pattern->columns};
    analysis self = {.pattern = pattern, .options = options, .plan = plan};
    const vesta_status status = analyze(&self, host);
    arena_release(&self.scratch);
    return status;
}
