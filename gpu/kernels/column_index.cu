/* Builds a block matrix's column_index. */
#include "kernels/cells.cuh"
#include "kernels/lists.cuh"

vesta_status block_cell_rows(backend *self, const block_pattern *pattern, arena *device,
                             int32_t **cell_rows)
{
    return list_owners(self, device, pattern->row_blocks, pattern->row_cells, pattern->cells,
                       cell_rows);
}

static vesta_status sort_cells(backend *self, block_pattern pattern, arena *device,
                               column_index *index)
{
    VESTA_TRY(ARENA_ARRAY(device, index->column_cells, pattern.column_blocks + 1));
    VESTA_TRY(ARENA_ARRAY(device, index->cells, pattern.cells));
    const column_index built = *index;
    scratch_arena scratch(self);
    keyed_pairs list;
    VESTA_TRY(keyed_pairs_create(&scratch, pattern.cells, &list));
    VESTA_TRY(for_each(self, pattern.cells, [=] __device__(int64_t cell) {
        list.keys[cell] = pattern.cell_columns[cell];
        list.pairs[cell] = pair_of(static_cast<int>(cell), built.cell_rows[cell]);
    }));
    VESTA_TRY(sort_by_key(self, pattern.column_blocks, list));
    VESTA_TRY(for_each(self, pattern.cells, [=] __device__(int64_t i) {
        const index_pair cell = list.pairs[i];
        built.cells[i] = {pattern.cell_offsets[cell.x], pattern.row_starts[cell.y],
                          size_of(pattern.row_starts, cell.y)};
    }));
    return for_each(self, pattern.column_blocks + 1, [=] __device__(int64_t block) {
        built.column_cells[block] = static_cast<int32_t>(
            count_below(list.count, block, [&](int64_t i) { return list.keys[i]; }));
    });
}

/* An empty column still has a run, so that its sum is written. */
__device__ static int runs_of(const int32_t *column_cells, int64_t block)
{
    return (max(size_of(column_cells, block), 1) - 1) / RUN_CELLS + 1;
}

static vesta_status assign_slots(backend *self, block_pattern pattern, arena *device,
                                 column_index *index)
{
    const int32_t *column_cells = index->column_cells;
    item_starts slots;
    VESTA_TRY(lay_out(self, device, pattern.column_blocks, &slots, [=] __device__(int64_t block) {
        return static_cast<int64_t>(runs_of(column_cells, block)) *
               size_of(pattern.column_starts, block);
    }));
    index->slots = slots.total;
    index->first_slots = slots.starts;
    VESTA_TRY(list_owners(self, device, pattern.column_blocks, slots.starts, slots.total,
                          &index->slot_blocks));
    VESTA_TRY(ARENA_ARRAY(device, index->partials, slots.total));

    scratch_arena scratch(self);
    item_starts split;
    VESTA_TRY(lay_out(self, &scratch, pattern.column_blocks, &split, [=] __device__(int64_t block) {
        return runs_of(column_cells, block) > 1 ? size_of(pattern.column_starts, block) : 0;
    }));
    index->split_count = split.total;
    VESTA_TRY(ARENA_ARRAY(device, index->splits, split.total));
    split_column *splits = index->splits;
    return for_each(self, split.total, [=] __device__(int64_t i) {
        const int64_t block = find_interval(split.starts, pattern.column_blocks, i);
        const int j = static_cast<int>(i - split.starts[block]);
        splits[i] = {slots.starts[block] + j, pattern.column_starts[block] + j,
                     size_of(pattern.column_starts, block), runs_of(column_cells, block)};
    });
}

vesta_status block_index_columns(backend *self, block_matrix *matrix, arena *host, arena *device)
{
    const block_pattern pattern = matrix->pattern;
    VESTA_TRY(ARENA_ARRAY(host, matrix->index, 1));
    column_index *index = matrix->index;
    *index = {};
    VESTA_TRY(block_cell_rows(self, &pattern, device, &index->cell_rows));
    if (pattern.symmetry != VESTA_GENERAL)
        return VESTA_OK;
    VESTA_TRY(sort_cells(self, pattern, device, index));
    return assign_slots(self, pattern, device, index);
}
