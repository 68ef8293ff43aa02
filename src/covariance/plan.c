/*
 * Planning a selected inversion (Takahashi, Fagan and Chin, 1973). The entries of the inverse that
 * lie in the factor's pattern follow from the root of the elimination tree down, so only the fronts
 * that hold a wanted pair, and their ancestors, are inverted.
 */
#include "covariance/plan.h"

#include "base/sizes.h"
#include "formulas/fronts.h"
#include "matrix/pattern.h"
#include "solve/cholesky/cholesky.h"
#include "symbolic/plans/plan.h"

#include <stdlib.h>
#include <string.h>

enum {
    BATCH_COLUMNS = 32 /* Enough to be solved for as matrix products, in little memory. */
};

typedef enum route {
    ROUTE_CONSTANT,
    ROUTE_COPY,
    ROUTE_POINT,
    ROUTE_SOLVE,
    ROUTES
} route;

typedef struct planner {
    const linear_method *method;
    cholesky_parts parts;
    covariance_plan *plan;
    arena *host;
    arena scratch;
    block_pattern coupling; /* Of G; only its `row_cells` and `cell_columns` are in host memory. */
    uint8_t *routes;        /* [pairs] */
    int64_t counts[ROUTES];
} planner;

static int32_t solving_start(const planner *self, int32_t position)
{
    return self->method->matrix->is_dense ? position : self->method->partition.starts[position];
}

/* The first column of one of the caller's blocks, in solving order. */
static int32_t solving_column(const planner *self, int32_t block)
{
    const block_place place = method_place_of(self->method, block);
    return solving_start(self, place.position) + place.offset;
}

static vesta_status list_pairs(planner *self, const vesta_covariance_options *options)
{
    const vesta_matrix *matrix = self->method->matrix;
    const int64_t blocks = matrix_column_blocks(matrix);
    const bool all = options->pair_count == VESTA_ALL_MARGINALS;
    covariance_plan *plan = self->plan;
    plan->pair_count = all ? blocks : options->pair_count;
    VESTA_TRY(check_count(plan->pair_count, "pairs"));
    VESTA_REQUIRE(!all || (!options->row_blocks && !options->column_blocks),
                  "blocks are listed, but pair_count is VESTA_ALL_MARGINALS");
    VESTA_REQUIRE(all || options->row_blocks || plan->pair_count == 0, "row_blocks is NULL");
    VESTA_TRY(ARENA_ARRAY(self->host, plan->pairs, plan->pair_count));
    for (int32_t k = 0; k < plan->pair_count; k++) {
        const int32_t row = all ? k : options->row_blocks[k];
        const int32_t column = options->column_blocks ? options->column_blocks[k] : row;
        VESTA_REQUIRE(smaller(row, column) >= 0 && larger(row, column) < blocks,
                      "pair %d is (%d, %d), but the matrix has %" PRId64 " column blocks", k, row,
                      column, blocks);
        plan->pairs[k] = (block_pair){plan->value_count, row, column};
        plan->value_count = size_sum(plan->value_count, matrix_block_size(matrix, row) *
                                                            matrix_block_size(matrix, column));
    }
    if (bytes_of_doubles(plan->value_count) == INT64_MAX)
        return VESTA_FAIL(VESTA_TOO_LARGE, "the pairs are larger than any memory");
    return VESTA_OK;
}

static vesta_status adopt_fronts(planner *self)
{
    front_plan *fronts = &self->plan->fronts;
    if (self->parts.plan) {
        *fronts = *self->parts.plan;
        return VESTA_OK;
    }
    const int32_t order = self->method->partition.kept_columns;
    return front_plan_dense(order, order > 0 ? (int32_t)self->parts.factor->leading : 0, self->host,
                            fronts);
}

/* Finds each kept block in the fronts, none of which is wanted yet. */
static vesta_status start_layout(planner *self)
{
    const block_partition *partition = &self->method->partition;
    const front_plan *fronts = &self->plan->fronts;
    inverse_layout *layout = &self->plan->layout;
    *layout =
        (inverse_layout){.fronts = fronts->fronts,
                         .boundary_rows = fronts->boundary_rows,
                         .block_count = self->method->matrix->is_dense ? partition->kept_columns
                                                                       : partition->kept_blocks};
    block_step *of_column = NULL;
    VESTA_TRY(ARENA_ARRAY(&self->scratch, of_column, fronts->columns));
    VESTA_TRY(ARENA_ARRAY(self->host, layout->panels, fronts->front_count));
    VESTA_TRY(ARENA_ARRAY(self->host, layout->blocks, layout->block_count));
    for (int32_t index = 0, step = 0; index < fronts->front_count; index++) {
        layout->panels[index] = -1;
        for (int32_t j = 0; j < fronts->fronts[index].pivots; j++, step++)
            of_column[fronts->order ? fronts->order[step] : step] = (block_step){index, step};
    }
    for (int32_t kept = 0; kept < layout->block_count; kept++)
        layout->blocks[kept] = of_column[solving_start(self, partition->eliminated_blocks + kept) -
                                         partition->eliminated_columns];
    return VESTA_OK;
}

static vesta_status fetch_coupling(planner *self)
{
    if (self->method->partition.eliminated_blocks == 0)
        return VESTA_OK;
    vesta_context *context = self->method->matrix->context;
    block_pattern *coupling = &self->coupling;
    *coupling = self->method->device->schur->eliminated(self->parts.schur).coupling;
    VESTA_TRY(
        CONTEXT_MIRROR(context, &self->scratch, coupling->row_cells, coupling->row_blocks + 1));
    return CONTEXT_MIRROR(context, &self->scratch, coupling->cell_columns, coupling->cells);
}

/* The kept blocks behind a position's covariance: those coupled to a point, or else itself. */
static int32_t source_count(const planner *self, int32_t position)
{
    return position < self->coupling.row_blocks ? block_size(self->coupling.row_cells, position)
                                                : 1;
}

static block_step source(const planner *self, int32_t position, int32_t k)
{
    const block_pattern *coupling = &self->coupling;
    return self->plan->layout.blocks[position < coupling->row_blocks
                                         ? coupling->cell_columns[coupling->row_cells[position] + k]
                                         : position - coupling->row_blocks];
}

static bool inverse_has_sources(const planner *self, int32_t row, int32_t column)
{
    const front_plan *fronts = &self->plan->fronts;
    if (row == column || fronts->front_count == 1)
        return true;
    for (int32_t i = 0; i < source_count(self, row); i++)
        for (int32_t j = 0; j < source_count(self, column); j++) {
            const block_step a = source(self, row, i);
            const block_step b = source(self, column, j);
            if (row_of_step(&fronts->fronts[smaller(a.front, b.front)], fronts->boundary_rows,
                            (int32_t)larger(a.step, b.step)) < 0)
                return false;
        }
    return true;
}

static void want_sources(const planner *self, int32_t position)
{
    for (int32_t k = 0; k < source_count(self, position); k++)
        self->plan->layout.panels[source(self, position, k).front] = 0;
}

static route choose_route(const planner *self, block_pair pair)
{
    const int32_t row = method_place_of(self->method, pair.row_block).position;
    const int32_t column = method_place_of(self->method, pair.column_block).position;
    if (row < 0 || column < 0)
        return ROUTE_CONSTANT;
    if (self->parts.is_reference || !inverse_has_sources(self, row, column))
        return ROUTE_SOLVE;
    want_sources(self, row);
    if (column != row)
        want_sources(self, column);
    return smaller(row, column) < self->coupling.row_blocks ? ROUTE_POINT : ROUTE_COPY;
}

/* For the wanted fronts and their ancestors. */
static void place_panels(const front_plan *fronts, inverse_layout *layout)
{
    for (int32_t index = 0; index < fronts->front_count; index++) {
        const front *current = &fronts->fronts[index];
        if (layout->panels[index] < 0)
            continue;
        layout->panels[index] = round_up(layout->entries, FRONT_ALIGNMENT);
        layout->entries =
            layout->panels[index] + (int64_t)inverse_leading(current->pivots) * current->rows;
        if (current->parent >= 0)
            layout->panels[current->parent] = 0;
    }
}

static block_copy copy_to_pair(const planner *self, cell_target from, block_pair pair)
{
    const vesta_matrix *matrix = self->method->matrix;
    const int32_t columns = (int32_t)matrix_block_size(matrix, pair.column_block);
    return (block_copy){from, pair.offset, columns,
                        (int32_t)matrix_block_size(matrix, pair.row_block), columns};
}

/* Where the pair lies in the part of the inverse that belongs to its two positions. */
static cell_target entry_in(cell_target cell, block_place row, block_place column)
{
    /* Taking both orders of a pair from one triangle makes them equal. */
    const bool mirrored = row.position == column.position && row.offset > column.offset;
    cell.offset += (int64_t)(mirrored ? column : row).offset * cell.row_stride +
                   (int64_t)(mirrored ? row : column).offset * cell.column_stride;
    return cell;
}

/* Has the block of two positions computed after the inverse, unless it was the last one there. */
static cell_target stage(const planner *self, point_pair wanted, int32_t row, int32_t column)
{
    covariance_plan *plan = self->plan;
    const int32_t width = block_size(self->method->partition.starts, column);
    point_pair *end = plan->point_pairs + plan->point_pair_count;
    if (plan->point_pair_count > 0 && end[-1].point == wanted.point &&
        end[-1].other == wanted.other && end[-1].transposed == wanted.transposed)
        return (cell_target){end[-1].offset, width, 1};
    wanted.offset = plan->layout.entries + plan->staged_entries;
    plan->staged_entries += (int64_t)block_size(self->method->partition.starts, row) * width;
    plan->point_pairs[plan->point_pair_count++] = wanted;
    return (cell_target){wanted.offset, width, 1};
}

static void list_inverse_read(const planner *self, block_pair pair)
{
    covariance_plan *plan = self->plan;
    const int32_t points = self->coupling.row_blocks;
    const block_place row = method_place_of(self->method, pair.row_block);
    const block_place column = method_place_of(self->method, pair.column_block);
    const bool has_point = smaller(row.position, column.position) < points;
    const point_pair sum = row.position < points
                               ? (point_pair){pair.offset, row.position, column.position, false}
                               : (point_pair){pair.offset, column.position, row.position, true};
    if (has_point && !self->method->reblocked) {
        plan->point_pairs[plan->point_pair_count++] = sum;
        return;
    }
    const cell_target cell =
        has_point ? stage(self, sum, row.position, column.position)
                  : inverse_locate(&plan->layout, row.position - points, column.position - points);
    plan->copies[plan->copy_count++] = copy_to_pair(self, entry_in(cell, row, column), pair);
}

static vesta_status list_inverse_reads(const planner *self)
{
    covariance_plan *plan = self->plan;
    const int64_t staged = self->method->reblocked ? self->counts[ROUTE_POINT] : 0;
    VESTA_TRY(ARENA_ARRAY(self->host, plan->copies, self->counts[ROUTE_COPY] + staged));
    VESTA_TRY(ARENA_ARRAY(self->host, plan->point_pairs, self->counts[ROUTE_POINT]));
    for (int64_t k = 0; k < plan->pair_count; k++)
        if (self->routes[k] == ROUTE_COPY || self->routes[k] == ROUTE_POINT)
            list_inverse_read(self, plan->pairs[k]);
    return VESTA_OK;
}

static int by_block(const void *left, const void *right)
{
    const solved_pair *a = left;
    const solved_pair *b = right;
    return a->block != b->block ? a->block - b->block : a->pair - b->pair;
}

vesta_status choose_solved_blocks(const vesta_matrix *matrix, const block_pair *pairs,
                                  int64_t count, arena *scratch, solved_pair *solved)
{
    if (count == 0)
        return VESTA_OK;
    const int64_t blocks = matrix_column_blocks(matrix);
    int64_t *uses = NULL;
    VESTA_TRY(ARENA_ARRAY(scratch, uses, blocks));
    memset(uses, 0, (size_t)blocks * sizeof *uses);
    for (int64_t k = 0; k < count; k++) {
        uses[pairs[solved[k].pair].row_block]++;
        uses[pairs[solved[k].pair].column_block]++;
    }
    for (int64_t k = 0; k < count; k++) {
        const block_pair pair = pairs[solved[k].pair];
        solved[k].block =
            uses[pair.row_block] > uses[pair.column_block] ? pair.row_block : pair.column_block;
    }
    qsort(solved, (size_t)count, sizeof *solved, by_block);
    return VESTA_OK;
}

/* `first` is where the solutions for the pair's solved block start. */
static block_copy copy_from_solutions(const planner *self, solved_pair solved, int64_t first)
{
    const block_pair pair = self->plan->pairs[solved.pair];
    const int32_t leading = (int32_t)solving_columns(self->method);
    const bool by_column = solved.block == pair.column_block;
    const int32_t other = solving_column(self, by_column ? pair.row_block : pair.column_block);
    const cell_target from = {first + other, by_column ? 1 : leading, by_column ? leading : 1};
    return copy_to_pair(self, from, pair);
}

static void fill_batches(const planner *self, const solved_pair *solved, int64_t count)
{
    covariance_plan *plan = self->plan;
    const int64_t leading = solving_columns(self->method);
    int64_t units = 0;
    for (int64_t k = 0; k < count; units++) {
        const int32_t block = solved[k].block;
        const int32_t size = (int32_t)matrix_block_size(self->method->matrix, block);
        if (k == 0 || plan->batches[plan->batch_count - 1].columns + size > BATCH_COLUMNS)
            plan->batches[plan->batch_count++] = (solve_batch){0, units, k};
        solve_batch *batch = &plan->batches[plan->batch_count - 1];
        const int64_t first = batch->columns * leading;
        plan->units[units] = (block_copy){.to = first + solving_column(self, block),
                                          .to_row_stride = leading + 1,
                                          .rows = size,
                                          .columns = 1};
        for (; k < count && solved[k].block == block; k++)
            plan->solved_copies[k] = copy_from_solutions(self, solved[k], first);
        batch->columns += size;
        plan->solved_columns += size;
        plan->widest_batch = larger(plan->widest_batch, batch->columns);
    }
    plan->batches[plan->batch_count] = (solve_batch){0, units, count};
}

static vesta_status list_solves(planner *self)
{
    covariance_plan *plan = self->plan;
    const int64_t count = self->counts[ROUTE_SOLVE];
    const int64_t most_units = smaller(count, matrix_column_blocks(self->method->matrix));
    solved_pair *solved = NULL;
    VESTA_TRY(ARENA_ARRAY(&self->scratch, solved, count));
    VESTA_TRY(ARENA_ARRAY(self->host, plan->batches, most_units + 1));
    VESTA_TRY(ARENA_ARRAY(self->host, plan->units, most_units));
    VESTA_TRY(ARENA_ARRAY(self->host, plan->solved_copies, count));
    for (int32_t k = 0, listed = 0; k < plan->pair_count; k++)
        if (self->routes[k] == ROUTE_SOLVE)
            solved[listed++].pair = k;
    VESTA_TRY(
        choose_solved_blocks(self->method->matrix, plan->pairs, count, &self->scratch, solved));
    fill_batches(self, solved, count);
    return VESTA_OK;
}

static vesta_status plan_pairs(planner *self, const vesta_covariance_options *options)
{
    covariance_plan *plan = self->plan;
    VESTA_TRY(list_pairs(self, options));
    VESTA_TRY(adopt_fronts(self));
    VESTA_TRY(start_layout(self));
    VESTA_TRY(fetch_coupling(self));
    VESTA_TRY(ARENA_ARRAY(&self->scratch, self->routes, plan->pair_count));
    for (int64_t k = 0; k < plan->pair_count; k++) {
        self->routes[k] = (uint8_t)choose_route(self, plan->pairs[k]);
        self->counts[self->routes[k]]++;
    }
    place_panels(&plan->fronts, &plan->layout);
    VESTA_TRY(list_inverse_reads(self));
    return list_solves(self);
}

vesta_status covariance_plan_create(const linear_method *method,
                                    const vesta_covariance_options *options, arena *host,
                                    covariance_plan *plan)
{
    *plan = (covariance_plan){0};
    planner self = {
        .method = method, .parts = cholesky_parts_of(method), .plan = plan, .host = host};
    const vesta_status status = plan_pairs(&self, options);
    arena_release(&self.scratch);
    return status;
}
