/*
 * Builds a block matrix's column_index, which is the transpose of its pattern, by a stable sort of
 * the cells. Then plans how threads and warps share the sums down each column.
 */
#include "cells.cuh"
#include "lists.cuh"

vesta_status block_cell_rows(backend *self, const block_pattern *pattern, arena *device,
                             int32_t **cell_rows)
{
    return list_owners(self, device, pattern->row_blocks, pattern->row_cells, pattern->cells,
                       cell_rows);
}

vesta_status block_sort_cells(backend *self, const block_pattern *pattern, const int32_t *cell_rows,
                              int32_t *starts, index_pair *cells)
{
    const int32_t *cell_columns = pattern->cell_columns;
    scratch_arena scratch(self);
    keyed_pairs list = {pattern->cells, nullptr, cells};
    VESTA_TRY(ARENA_ARRAY(&scratch, list.keys, list.count));
    VESTA_TRY(for_each(self, list.count, [=] __device__(int64_t cell) {
        list.keys[cell] = cell_columns[cell];
        list.pairs[cell] = pair_of(static_cast<int>(cell), cell_rows[cell]);
    }));
    VESTA_TRY(sort_by_key(self, pattern->column_blocks, list));
    return find_key_starts(self, list, pattern->column_blocks, starts);
}

static vesta_status sort_cells(backend *self, block_pattern pattern, arena *device,
                               column_index *index)
{
    VESTA_TRY(ARENA_ARRAY(device, index->column_cells, pattern.column_blocks + 1));
    VESTA_TRY(ARENA_ARRAY(device, index->cells, pattern.cells));
    column_cell *cells = index->cells;
    scratch_arena scratch(self);
    index_pair *sorted = nullptr;
    VESTA_TRY(ARENA_ARRAY(&scratch, sorted, pattern.cells));
    VESTA_TRY(block_sort_cells(self, &pattern, index->cell_rows, index->column_cells, sorted));
    return for_each(self, pattern.cells, [=] __device__(int64_t i) {
        const index_pair cell = sorted[i];
        cells[i] = {pattern.cell_offsets[cell.x], pattern.row_starts[cell.y],
                    block_size(pattern.row_starts, cell.y)};
    });
}

static vesta_status note_order(backend *self, block_pattern pattern, column_index *index)
{
    scratch_arena scratch(self);
    item_starts strays;
    VESTA_TRY(lay_out(self, &scratch, pattern.cells, &strays,
                      [=] __device__(int64_t cell) { return pattern.cell_offsets[cell] != cell; }));
    index->entries_in_order = strays.total == 0;
    return VESTA_OK;
}

/* How the sums of a column block are shared out; see column_sums. */
struct block_cut {
    int width, sums, cells;
    int run_cells;
    int parts;  /* Runs along the cells; 0 for a short block. */
    int slices; /* Runs across the sums. */
};

struct run_cutter {
    /* One warp joins the parts of a sum, and more than this would keep the device waiting for it.
     */
    static constexpr int MOST_PARTS = 8192;

    column_lists lists;
    bool pairs;     /* A sum for each pair of columns. */
    int lane_cells; /* What one lane takes of a run. */

    __device__ block_cut operator()(int64_t block) const
    {
        block_cut cut = {};
        cut.width = block_size(lists.column_starts, block);
        cut.sums = pairs ? cut.width * cut.width : cut.width;
        cut.cells = block_size(lists.column_cells, block);
        cut.run_cells = max(lane_cells * max(WARP / cut.sums, 1), cut.cells / MOST_PARTS);
        cut.parts = cut.cells > SHORT_COLUMN_CELLS ? (cut.cells - 1) / cut.run_cells + 1 : 0;
        cut.slices = (cut.sums - 1) / WARP + 1;
        return cut;
    }
};

/*
 * Sorted by their first rows, the runs sweep through the values together. So what one run fetches
 * of its neighbours' cells and of a vector is still in the cache when they come for it.
 */
static vesta_status order_runs(backend *self, block_pattern pattern, run_cutter cut_of,
                               arena *scratch, keyed_pairs *order)
{
    constexpr uint64_t BANDS = 1 << 16; /* Two passes of the sort. */
    const column_lists lists = cut_of.lists;
    item_starts runs;
    VESTA_TRY(lay_out(self, scratch, lists.blocks, &runs, [=] __device__(int64_t block) {
        return int64_t{cut_of(block).parts} * cut_of(block).slices;
    }));
    VESTA_TRY(keyed_pairs_create(scratch, runs.total, order));
    const keyed_pairs list = *order;
    VESTA_TRY(for_each(self, runs.total, [=] __device__(int64_t run) {
        const auto block = static_cast<int>(item_of(runs.starts, lists.blocks, run));
        const block_cut cut = cut_of(block);
        const auto [part, slice] = split_thread(run - runs.starts[block], cut.slices);
        const int64_t first = lists.column_cells[block] + part * cut.run_cells;
        list.keys[run] = lists.cells[first].first_row * BANDS / pattern.rows;
        list.pairs[run] = pair_of(static_cast<int>(first), slice);
    }));
    const bool cached = bytes_of_doubles(pattern.value_count) < self->properties.cache_bytes / 2;
    return cached ? VESTA_OK : sort_by_key(self, BANDS, list);
}

static vesta_status list_splits(backend *self, run_cutter cut_of, const int64_t *first_partials,
                                arena *device, column_sums *plan)
{
    const int32_t blocks = cut_of.lists.blocks;
    scratch_arena scratch(self);
    item_starts splits;
    VESTA_TRY(lay_out(self, &scratch, blocks, &splits, [=] __device__(int64_t block) {
        return cut_of(block).parts > 1 ? cut_of(block).sums : 0;
    }));
    plan->split_count = splits.total;
    VESTA_TRY(ARENA_ARRAY(device, plan->splits, splits.total));
    const column_sums sums = *plan;
    return for_each(self, splits.total, [=] __device__(int64_t i) {
        const int64_t block = item_of(splits.starts, blocks, i);
        const int64_t sum = i - splits.starts[block];
        sums.splits[i] = {sums.starts[block] + sum, first_partials[block] + sum, cut_of(block).sums,
                          cut_of(block).parts};
    });
}

static vesta_status list_runs(backend *self, run_cutter cut_of, keyed_pairs order, arena *device,
                              column_sums *plan)
{
    const int32_t blocks = cut_of.lists.blocks;
    scratch_arena scratch(self);
    item_starts partials;
    VESTA_TRY(lay_out(self, &scratch, blocks, &partials, [=] __device__(int64_t block) {
        const block_cut cut = cut_of(block);
        return cut.parts > 1 ? int64_t{cut.parts} * cut.sums : 0;
    }));
    VESTA_TRY(ARENA_ARRAY(device, plan->partials, partials.total));
    plan->run_count = order.count;
    VESTA_TRY(ARENA_ARRAY(device, plan->runs, order.count));
    const column_sums sums = *plan;
    VESTA_TRY(for_each(self, order.count, [=] __device__(int64_t run) {
        const auto [first, slice] = order.pairs[run];
        const int64_t block = interval_of(cut_of.lists.column_cells, blocks, first);
        const block_cut cut = cut_of(block);
        const int before = first - cut_of.lists.column_cells[block];
        const int64_t part = before / cut.run_cells;
        sums.runs[run] = {cut.parts > 1 ? partials.starts[block] + part * cut.sums
                                        : sums.starts[block],
                          first,
                          min(cut.run_cells, cut.cells - before),
                          cut.width,
                          slice * WARP,
                          cut.parts > 1};
    }));
    return partials.total == 0 ? VESTA_OK
                               : list_splits(self, cut_of, partials.starts, device, plan);
}

static vesta_status plan_sums(backend *self, const block_pattern &pattern, run_cutter cut_of,
                              arena *device, column_sums *plan)
{
    const int32_t blocks = cut_of.lists.blocks;
    item_starts sums;
    VESTA_TRY(lay_out(self, device, blocks, &sums,
                      [=] __device__(int64_t block) { return cut_of(block).sums; }));
    *plan = {};
    plan->lists = cut_of.lists;
    plan->count = sums.total;
    plan->starts = sums.starts;
    VESTA_TRY(list_owners(self, device, blocks, sums.starts, sums.total, &plan->blocks));
    scratch_arena scratch(self);
    keyed_pairs order;
    VESTA_TRY(order_runs(self, pattern, cut_of, &scratch, &order));
    return order.count == 0 ? VESTA_OK : list_runs(self, cut_of, order, device, plan);
}

static column_lists lists_of(const block_matrix *matrix)
{
    const block_pattern &pattern = matrix->pattern;
    return {pattern.column_blocks, pattern.cells,
            pattern.row_size,      false,
            pattern.column_starts, matrix->index->column_cells,
            matrix->index->cells};
}

vesta_status block_plan_gram(backend *self, const block_matrix *matrix, arena *host, arena *device,
                             gram_plan **plan)
{
    constexpr int LANE_CELLS = 64; /* A run's partials are a whole square, so runs are long. */
    VESTA_TRY(ARENA_ARRAY(host, *plan, 1));
    return plan_sums(self, matrix->pattern, {lists_of(matrix), true, LANE_CELLS}, device,
                     &(*plan)->sums);
}

vesta_status block_index_columns(backend *self, block_matrix *matrix, arena *host, arena *device)
{
    constexpr int LANE_CELLS = 8; /* Pays for a run's partials, yet keeps it to nearby rows. */
    const block_pattern pattern = matrix->pattern;
    VESTA_TRY(ARENA_ARRAY(host, matrix->index, 1));
    column_index *index = matrix->index;
    *index = {};
    VESTA_TRY(block_cell_rows(self, &pattern, device, &index->cell_rows));
    if (pattern.symmetry != VESTA_GENERAL)
        return VESTA_OK;
    if (pattern.row_size == 1 && pattern.column_size == 1)
        VESTA_TRY(note_order(self, pattern, index));
    VESTA_TRY(sort_cells(self, pattern, device, index));
    column_lists lists = lists_of(matrix);
    if (lists.height == 1)
        VESTA_TRY(block_join_cells(self, device, &lists));
    return plan_sums(self, pattern, {lists, false, LANE_CELLS}, device, &index->sums);
}
