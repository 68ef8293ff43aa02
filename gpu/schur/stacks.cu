/*
 * Finds the stacks of elimination.h: relaxed supernodes of G, as in Ashcraft and Grimes, "The
 * influence of relaxed supernode partitions on the multifrontal method" (1989). The long rows are
 * sorted so that similar ones are neighbours, and then cut into stacks of a fixed number. A stack
 * that would be mostly zeros falls apart into its rows again.
 */
#include "elimination.h"
#include "gpu/matrix/lists.cuh"

/* A stack may store this many times the cells of its rows. Beyond that, its zeros cost too much. */
constexpr int MOST_GROWTH = 2;
constexpr int LENGTH_CLASSES = 4 * 32; /* Four for each doubling. */

/* The rows of G, with the short ones first and as they were. */
struct row_order {
    int64_t short_rows;
    index_pair *rows;      /* x is the row at each place */
    const int64_t *stacks; /* [places + 1] The stack of a place is one less than its successor. */

    /* Where the stack that a long row is meant for starts. */
    __device__ int64_t planned_top(int64_t place) const
    {
        return place - (place - short_rows) % STACKED_TRACKS;
    }
};

/* Stacking takes several sorts, so it is tried only if long rows have most of the pairs. */
static vesta_status has_long_rows(backend *self, block_pattern coupling, bool *found)
{
    *found = false;
    if (coupling.column_blocks < LONG_TRACK || coupling.row_blocks < 2)
        return VESTA_OK;
    scratch_arena scratch(self);
    item_starts excess;
    VESTA_TRY(lay_out(self, &scratch, coupling.row_blocks, &excess, [=] __device__(int64_t row) {
        const int64_t cells = block_size(coupling.row_cells, row);
        return cells < LONG_TRACK ? -cells * cells : cells * cells;
    }));
    *found = excess.total > 0;
    return VESTA_OK;
}

/* Rows are alike if they have about the same length and place. A shared block may be at any end. */
static vesta_status order_rows(backend *self, block_pattern coupling, arena *scratch,
                               row_order *order)
{
    keyed_pairs list;
    VESTA_TRY(keyed_pairs_create(scratch, coupling.row_blocks, &list));
    const uint64_t columns = coupling.column_blocks;
    VESTA_TRY(for_each(self, list.count, [=] __device__(int64_t row) {
        const int cells = block_size(coupling.row_cells, row);
        int doublings = 0;
        while (cells >> doublings >= 8)
            doublings++;
        const int length_class = 4 * doublings + (cells >> doublings);
        list.pairs[row] = pair_of(static_cast<int>(row), 0);
        list.keys[row] = cells < LONG_TRACK
                             ? 0
                             : length_class * columns +
                                   coupling.cell_columns[coupling.row_cells[row] + cells / 4];
    }));
    VESTA_TRY(sort_by_key(self, LENGTH_CLASSES * columns, list));
    item_starts short_rows;
    VESTA_TRY(lay_out(self, scratch, list.count, &short_rows,
                      [=] __device__(int64_t place) { return list.keys[place] == 0; }));
    *order = {short_rows.total, list.pairs, nullptr};
    return VESTA_OK;
}

/* The cells of G, each with its row's place, sorted by stack and column. Each run is a tall cell.
 */
struct stacked_cells {
    int64_t stacks;
    int64_t *first_cells; /* [places + 1] */
    keyed_pairs list;
    key_runs runs;

    __device__ int64_t runs_below(uint64_t key) const
    {
        return count_below(runs.count, key,
                           [&](int64_t run) { return list.keys[runs.starts[run]]; });
    }
};

/* A stack starts at each place where is_top() holds. */
template <typename IsTop>
vesta_status stack_cells(backend *self, block_pattern coupling, IsTop is_top, arena *memory,
                         row_order *order, stacked_cells *result)
{
    const int64_t places = coupling.row_blocks;
    const uint64_t columns = coupling.column_blocks;
    const index_pair *rows = order->rows;
    item_starts stacks;
    item_starts cells;
    VESTA_TRY(lay_out(self, memory, places, &stacks, is_top));
    VESTA_TRY(lay_out(self, memory, places, &cells, [=] __device__(int64_t place) {
        return block_size(coupling.row_cells, rows[place].x);
    }));
    VESTA_TRY(keyed_pairs_create(memory, coupling.cells, &result->list));
    const keyed_pairs list = result->list;
    VESTA_TRY(for_each(self, list.count, [=] __device__(int64_t i) {
        const int64_t place = item_of(cells.starts, places, i);
        const int64_t cell = coupling.row_cells[rows[place].x] + i - cells.starts[place];
        list.keys[i] = (stacks.starts[place + 1] - 1) * columns + coupling.cell_columns[cell];
        list.pairs[i] = pair_of(static_cast<int>(cell), static_cast<int>(place));
    }));
    VESTA_TRY(sort_by_key(self, stacks.total * columns, list));
    order->stacks = stacks.starts;
    result->stacks = stacks.total;
    result->first_cells = cells.starts;
    return find_runs(self, memory, list, &result->runs);
}

/* Tries every planned stack, and marks the places at which the final ones start. */
static vesta_status find_tops(backend *self, block_pattern coupling, row_order order, bool *tops)
{
    const int64_t places = coupling.row_blocks;
    const uint64_t columns = coupling.column_blocks;
    const auto is_planned = [=] __device__(int64_t place) {
        return place < order.short_rows || order.planned_top(place) == place;
    };
    scratch_arena scratch(self);
    stacked_cells planned;
    VESTA_TRY(stack_cells(self, coupling, is_planned, &scratch, &order, &planned));
    return for_each(self, places, [=] __device__(int64_t place) {
        tops[place] = is_planned(place);
        if (tops[place])
            return;
        const int64_t top = order.planned_top(place);
        const int64_t end = top + STACKED_TRACKS < places ? top + STACKED_TRACKS : places;
        const uint64_t key = order.stacks[top] * columns;
        const int64_t tall_cells = planned.runs_below(key + columns) - planned.runs_below(key);
        tops[place] = tall_cells * (end - top) >
                      MOST_GROWTH * (planned.first_cells[end] - planned.first_cells[top]);
    });
}

/* `lines` is [places + 1]: how many lines of G come before each place. */
static vesta_status build_stacks(backend *self, row_order order, stacked_cells found,
                                 const int64_t *lines, arena *device, coupling_stacks *result)
{
    block_pattern *pattern = &result->pattern;
    const int64_t places = pattern->row_blocks;
    const uint64_t columns = pattern->column_blocks;
    pattern->row_blocks = static_cast<int32_t>(found.stacks);
    pattern->cells = static_cast<int32_t>(found.runs.count);
    VESTA_TRY(ARENA_ARRAY(device, pattern->row_starts, found.stacks + 1));
    VESTA_TRY(ARENA_ARRAY(device, pattern->row_cells, found.stacks + 1));
    VESTA_TRY(ARENA_ARRAY(device, pattern->cell_columns, pattern->cells));
    VESTA_TRY(ARENA_ARRAY(device, result->cell_rows, pattern->cells));
    VESTA_TRY(ARENA_ARRAY(device, result->members, pattern->cells));
    const coupling_stacks stacks = *result;
    VESTA_TRY(for_each(self, found.stacks + 1, [=] __device__(int64_t stack) {
        const int64_t top = item_of(order.stacks, places + 1, stack);
        stacks.pattern.row_starts[stack] = static_cast<int32_t>(lines[top]);
        stacks.pattern.row_cells[stack] = static_cast<int32_t>(found.runs_below(stack * columns));
    }));
    item_starts values;
    VESTA_TRY(lay_out(self, device, pattern->cells, &values, [=] __device__(int64_t cell) {
        const uint64_t key = found.list.keys[found.runs.starts[cell]];
        const int32_t stack = stacks.cell_rows[cell] = static_cast<int32_t>(key / columns);
        const int32_t kept = stacks.pattern.cell_columns[cell] =
            static_cast<int32_t>(key % columns);
        return int64_t{block_size(stacks.pattern.row_starts, stack)} *
               block_size(stacks.pattern.column_starts, kept);
    }));
    pattern->cell_offsets = values.starts;
    pattern->value_count = values.total;
    return VESTA_OK;
}

/* Moves each cell of G into its tall cell. */
static vesta_status move_cells(backend *self, stacked_cells found, const int64_t *lines,
                               coupling_stacks stacks, int64_t *offsets)
{
    const block_pattern tall = stacks.pattern;
    return for_each(self, tall.cells, [=] __device__(int64_t cell) {
        const int64_t top = tall.row_starts[stacks.cell_rows[cell]];
        const int width = block_size(tall.column_starts, tall.cell_columns[cell]);
        uint32_t members = 0;
        for (int64_t i = found.runs.starts[cell]; i < found.runs.starts[cell + 1]; i++) {
            const auto [own, place] = found.list.pairs[i];
            offsets[own] = tall.cell_offsets[cell] + (lines[place] - top) * width;
            members |= 1U << place % STACKED_TRACKS;
        }
        stacks.members[cell] = members;
    });
}

vesta_status stack_long_tracks(backend *self, arena *device, elimination_plan *plan)
{
    const block_pattern coupling = plan->coupling.pattern;
    plan->stacks = {coupling, nullptr, nullptr};
    bool is_worth_trying = false;
    VESTA_TRY(has_long_rows(self, coupling, &is_worth_trying));
    if (!is_worth_trying)
        return VESTA_OK;

    scratch_arena scratch(self);
    row_order order;
    bool *tops = nullptr;
    stacked_cells found;
    VESTA_TRY(order_rows(self, coupling, &scratch, &order));
    VESTA_TRY(ARENA_ARRAY(&scratch, tops, coupling.row_blocks));
    VESTA_TRY(find_tops(self, coupling, order, tops));
    VESTA_TRY(stack_cells(
        self, coupling, [=] __device__(int64_t place) { return tops[place]; }, &scratch, &order,
        &found));
    if (found.stacks == coupling.row_blocks)
        return VESTA_OK;

    item_starts lines;
    VESTA_TRY(lay_out(self, &scratch, coupling.row_blocks, &lines, [=] __device__(int64_t place) {
        return block_size(coupling.row_starts, order.rows[place].x);
    }));
    VESTA_TRY(build_stacks(self, order, found, lines.starts, device, &plan->stacks));
    plan->coupling.pattern.value_count = plan->stacks.pattern.value_count;
    return move_cells(self, found, lines.starts, plan->stacks, coupling.cell_offsets);
}
