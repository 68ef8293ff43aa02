/*
 * Finds the blocks of a Jacobian that is stored by rows, as CSR and its views are. The sums down
 * its columns then read one index for each block, where they would for each entry or each line.
 */
#include "backend/block_sizes.hpp"
#include "lists.cuh"

/* Joined lists are kept beside the plain ones, so they must be this many times shorter. */
constexpr int LEAST_GAIN = 2;

/* Whether cell `i` of a block does not go on from the same row's cell in the block before. */
__device__ static bool breaks_line(const column_lists &lists, int64_t block, int64_t i)
{
    const int count = block_size(lists.column_cells, block);
    if (block == 0 || count != block_size(lists.column_cells, block - 1))
        return true;
    const column_cell left = lists.cells[i - count];
    const column_cell cell = lists.cells[i];
    return cell.first_row != left.first_row ||
           cell.offset != left.offset + block_size(lists.column_starts, block - 1);
}

/* Counts the blocks that lead a group of neighbours with the same rows and adjoining values. */
static vesta_status find_leaders(backend *self, column_lists lists, arena *memory,
                                 item_starts *leaders)
{
    scratch_arena scratch(self);
    item_starts breaks;
    VESTA_TRY(lay_out(self, &scratch, lists.count, &breaks, [=] __device__(int64_t i) {
        return breaks_line(lists, interval_of(lists.column_cells, lists.blocks, i), i);
    }));
    return lay_out(self, memory, lists.blocks, leaders, [=] __device__(int64_t block) {
        const int32_t first = lists.column_cells[block];
        const int32_t end = lists.column_cells[block + 1];
        return first == end || breaks.starts[end] > breaks.starts[first];
    });
}

static vesta_status allocate_lists(arena *memory, column_lists *lists)
{
    VESTA_TRY(ARENA_ARRAY(memory, lists->column_starts, lists->blocks + 1));
    VESTA_TRY(ARENA_ARRAY(memory, lists->column_cells, lists->blocks + 1));
    return ARENA_ARRAY(memory, lists->cells, lists->count);
}

/* Each group becomes one block, whose cells are its leader's, made wider. */
static vesta_status join_columns(backend *self, column_lists narrow, arena *scratch,
                                 column_lists *result)
{
    *result = narrow;
    item_starts leaders;
    VESTA_TRY(find_leaders(self, narrow, scratch, &leaders));
    if (leaders.total == narrow.blocks)
        return VESTA_OK;
    item_starts kept;
    VESTA_TRY(lay_out(self, scratch, narrow.blocks, &kept, [=] __device__(int64_t block) {
        const bool leads = leaders.starts[block + 1] > leaders.starts[block];
        return leads ? block_size(narrow.column_cells, block) : 0;
    }));
    result->blocks = static_cast<int32_t>(leaders.total);
    result->count = static_cast<int32_t>(kept.total);
    VESTA_TRY(allocate_lists(scratch, result));
    const column_lists wide = *result;
    VESTA_TRY(for_each(self, wide.blocks + 1, [=] __device__(int64_t group) {
        const int64_t leader = item_of(leaders.starts, narrow.blocks + 1, group);
        wide.column_starts[group] = narrow.column_starts[leader];
        wide.column_cells[group] = static_cast<int32_t>(kept.starts[leader]);
    }));
    return for_each(self, wide.count, [=] __device__(int64_t i) {
        const int64_t leader = item_of(kept.starts, narrow.blocks, i);
        wide.cells[i] = narrow.cells[narrow.column_cells[leader] + (i - kept.starts[leader])];
    });
}

/* Whether some cells are in consecutive rows, and evenly spaced among the values. */
__device__ static bool is_stack(const column_cell *cells, int height)
{
    const int64_t stride = cells[1].offset - cells[0].offset;
    bool even = stride >= INT32_MIN && stride <= INT32_MAX;
    for (int i = 1; even && i < height; i++)
        even = cells[i].first_row - cells[0].first_row == i &&
               cells[i].offset == cells[0].offset + i * stride;
    return even;
}

/* The greatest row size below a bound, among the lines that reach every kernel; else 1. */
static int next_height(int bound)
{
    int height = 1;
    for (const auto &line : BLOCK_SIZES)
        if (line[ELIMINATED_SIZE] != NO_SIZE && line[ROW_SIZE] < bound && line[ROW_SIZE] > height)
            height = line[ROW_SIZE];
    return height;
}

/* The greatest height at which all cells of every block stack up, or 1. */
static vesta_status find_height(backend *self, column_lists lists, int *found)
{
    *found = 1;
    for (int height = next_height(INT32_MAX); height > 1; height = next_height(height)) {
        if (lists.count % height != 0)
            continue;
        const int64_t stacks = lists.count / height;
        scratch_arena scratch(self);
        item_starts faults;
        VESTA_TRY(
            lay_out(self, &scratch, stacks + lists.blocks, &faults, [=] __device__(int64_t i) {
                return i < stacks ? !is_stack(lists.cells + i * height, height)
                                  : lists.column_cells[i - stacks] % height != 0;
            }));
        if (faults.total == 0) {
            *found = height;
            break;
        }
    }
    return VESTA_OK;
}

static vesta_status join_rows(backend *self, column_lists flat, int height, arena *device,
                              column_lists *result)
{
    *result = {flat.blocks, flat.count / height, height, true, nullptr, nullptr, nullptr};
    VESTA_TRY(allocate_lists(device, result));
    const column_lists tall = *result;
    VESTA_TRY(for_each(self, tall.blocks + 1, [=] __device__(int64_t block) {
        tall.column_starts[block] = flat.column_starts[block];
        tall.column_cells[block] = flat.column_cells[block] / height;
    }));
    return for_each(self, tall.count, [=] __device__(int64_t i) {
        const column_cell *top = flat.cells + i * height;
        const int64_t stride = height > 1 ? top[1].offset - top->offset : 0;
        tall.cells[i] = {top->offset, top->first_row, static_cast<int32_t>(stride)};
    });
}

vesta_status block_join_cells(backend *self, arena *device, column_lists *lists)
{
    if (lists->count == 0)
        return VESTA_OK;
    scratch_arena scratch(self);
    column_lists wide;
    VESTA_TRY(join_columns(self, *lists, &scratch, &wide));
    int height = 1;
    VESTA_TRY(find_height(self, wide, &height));
    const bool pays = wide.count / height <= lists->count / LEAST_GAIN;
    return pays ? join_rows(self, wide, height, device, lists) : VESTA_OK;
}
