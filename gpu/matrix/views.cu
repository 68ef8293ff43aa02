/* Builds CRS views, and permutes values into them. */
#include "backend/views.h"
#include "cells.cuh"
#include "formulas/lines.h"
#include "lists.cuh"

/* Lanes that share a line: a camera's nine values take three steps, and a point's three take one.
 */
constexpr int LINE_LANES = 4;

static int lanes_for(int mean_length)
{
    return mean_length > 4 * LINE_LANES ? WARP : mean_length > 1 ? LINE_LANES : 1;
}

/* Lists the cells in the range by row block, then by column. A pair is the cell and its column. */
static vesta_status list_cells(backend *self, block_pattern whole, column_range range,
                               arena *scratch, block_pattern part, keyed_pairs *list)
{
    item_starts places;
    VESTA_TRY(lay_out(self, scratch, whole.cells, &places, [=] __device__(int64_t cell) {
        const int32_t column = whole.cell_columns[cell] - range.first_block;
        return column >= 0 && column < range.blocks;
    }));
    VESTA_TRY(for_each(self, whole.row_blocks + 1, [=] __device__(int64_t row) {
        part.row_cells[row] = static_cast<int32_t>(places.starts[whole.row_cells[row]]);
    }));
    VESTA_TRY(keyed_pairs_create(scratch, places.total, list));
    const keyed_pairs cells = *list;
    const uint64_t columns = range.blocks;
    VESTA_TRY(for_each(self, whole.cells, [=] __device__(int64_t cell) {
        const int64_t place = places.starts[cell];
        if (places.starts[cell + 1] == place)
            return;
        const int32_t column = whole.cell_columns[cell] - range.first_block;
        cells.keys[place] = interval_of(whole.row_cells, whole.row_blocks, cell) * columns + column;
        cells.pairs[place] = pair_of(static_cast<int32_t>(cell), column);
    }));
    return sort_by_key(self, whole.row_blocks * columns, cells);
}

static vesta_status select_columns(backend *self, const block_pattern *matrix, column_range range,
                                   arena *device, block_pattern *result)
{
    const block_pattern whole = *matrix;
    scratch_arena scratch(self);
    keyed_pairs list;
    VESTA_TRY(list_cells(self, whole, range, &scratch, *result, &list));
    result->cells = static_cast<int32_t>(list.count);
    VESTA_TRY(ARENA_ARRAY(device, result->cell_columns, list.count));
    VESTA_TRY(ARENA_ARRAY(device, result->cell_offsets, list.count));
    const block_pattern part = *result;
    VESTA_TRY(for_each(self, list.count, [=] __device__(int64_t cell) {
        part.cell_columns[cell] = list.pairs[cell].y;
        part.cell_offsets[cell] = whole.cell_offsets[list.pairs[cell].x];
    }));
    return for_each(self, range.blocks + 1, [=] __device__(int64_t block) {
        part.column_starts[block] =
            whole.column_starts[range.first_block + block] - range.first_column;
    });
}

__device__ static int cell_width(const block_pattern &pattern, int64_t cell)
{
    return block_size(pattern.column_starts, pattern.cell_columns[cell]);
}

static vesta_status split_into_lines(backend *self, const block_pattern *matrix, arena *device,
                                     line_pattern *result)
{
    const block_pattern cells = *matrix;
    scratch_arena scratch(self);
    item_starts firsts;
    VESTA_TRY(lay_out(self, &scratch, cells.rows, &firsts, [=] __device__(int64_t row) {
        return block_size(cells.row_cells, row_block_of(cells, row));
    }));
    VESTA_TRY(allocate_lines(firsts.total, device, result));
    const block_pattern lines = result->pattern;
    int64_t *sources = result->sources;
    VESTA_TRY(for_each(self, cells.rows + 1, [=] __device__(int64_t row) {
        lines.row_starts[row] = static_cast<int32_t>(row);
        lines.row_cells[row] = static_cast<int32_t>(firsts.starts[row]);
    }));
    VESTA_TRY(for_each(self, lines.cells, [=] __device__(int64_t line) {
        const int64_t row = interval_of(lines.row_cells, lines.rows, line);
        const int64_t block = row_block_of(cells, row);
        const int64_t cell = cells.row_cells[block] + (line - lines.row_cells[row]);
        lines.cell_columns[line] = cells.cell_columns[cell];
        sources[line] =
            cells.cell_offsets[cell] + (row - cells.row_starts[block]) * cell_width(cells, cell);
    }));
    item_starts values;
    VESTA_TRY(lay_out(self, device, lines.cells, &values,
                      [=] __device__(int64_t line) { return cell_width(lines, line); }));
    result->pattern.cell_offsets = values.starts;
    result->pattern.value_count = values.total;
    return VESTA_OK;
}

static vesta_status write_indices(backend *self, const block_pattern *pattern, crs_arrays crs)
{
    const block_pattern lines = *pattern;
    VESTA_TRY(for_each(self, lines.rows + 1, [=] __device__(int64_t row) {
        store_index(crs.index_bits, crs.row_starts, row, lines.cell_offsets[lines.row_cells[row]]);
    }));
    const int lanes = lanes_for(static_cast<int>(lines.value_count / larger(lines.cells, 1)));
    return for_each(self, int64_t{lines.cells} * lanes, [=] __device__(int64_t thread) {
        const auto [line, lane] = split_thread(thread, lanes);
        const int32_t first = lines.column_starts[lines.cell_columns[line]];
        for (int64_t j = lane; j < cell_width(lines, line); j += lanes)
            store_index(crs.index_bits, crs.column_indices, lines.cell_offsets[line] + j,
                        first + j);
    });
}

static vesta_status check_straight(backend *self, line_pattern lines, line_moves *moves)
{
    scratch_arena scratch(self);
    item_starts strays;
    VESTA_TRY(lay_out(self, &scratch, lines.pattern.cells, &strays, [=] __device__(int64_t line) {
        return lines.sources[line] != lines.sources[0] + lines.pattern.cell_offsets[line];
    }));
    moves->straight = strays.total == 0;
    if (lines.pattern.cells == 0)
        return VESTA_OK;
    return self->runtime->fetch(self, &moves->first_value, lines.sources, sizeof *lines.sources);
}

static vesta_status plan_moves(backend *self, const line_pattern *split, arena *device,
                               line_moves *result)
{
    const line_pattern lines = *split;
    VESTA_TRY(check_straight(self, lines, result));
    if (result->straight)
        return VESTA_OK;
    scratch_arena scratch(self);
    keyed_pairs list;
    VESTA_TRY(keyed_pairs_create(&scratch, lines.pattern.cells, &list));
    VESTA_TRY(for_each(self, list.count, [=] __device__(int64_t line) {
        list.keys[line] = lines.sources[line];
        list.pairs[line] = pair_of(static_cast<int32_t>(line), cell_width(lines.pattern, line));
    }));
    VESTA_TRY(sort_by_key(self, result->original_values, list));
    VESTA_TRY(allocate_moves(list.count, device, result));
    const line_moves moves = *result;
    return for_each(self, list.count, [=] __device__(int64_t i) {
        moves.from[i] = static_cast<int64_t>(list.keys[i]);
        moves.to[i] = lines.pattern.cell_offsets[list.pairs[i].x];
        moves.lengths[i] = list.pairs[i].y;
    });
}

/* `lanes` threads own each line, and lines do not overlap in CSR. A line may span several chunks.
 */
__global__ static void move_kernel(line_moves moves, int lanes, value_chunk chunk,
                                   double *__restrict__ crs_values)
{
    const auto from_at = [&](int64_t i) { return static_cast<uint64_t>(moves.from[i]); };
    const int64_t earliest = max(chunk.first - moves.longest, int64_t{0});
    const int64_t last = count_below(moves.count, chunk.end, from_at);
    const auto [group, lane] = split_thread(global_thread(), lanes);
    const int64_t groups = grid_threads() / lanes;
    for (int64_t i = count_below(last, earliest, from_at) + group; i < last; i += groups) {
        const int64_t from = moves.from[i];
        const int64_t shift = moves.to[i] - from;
        const int64_t end = min(from + moves.lengths[i], chunk.end);
        for (int64_t value = max(from, chunk.first) + lane; value < end; value += lanes)
            crs_values[value + shift] = __ldg(&chunk.values[value - chunk.first]);
    }
}

static vesta_status move_lines(backend *self, const line_moves *moves, value_chunk chunk,
                               double *crs_values)
{
    /* One wave at most, since every thread begins with a search for the chunk's lines. */
    const vesta_device_properties &card = self->properties;
    const int64_t wave = int64_t{card.multiprocessors} * card.threads_per_multiprocessor;
    return launch(self, for_threads(smaller(chunk.end - chunk.first, wave)), move_kernel, *moves,
                  lanes_for(moves->mean_length), chunk, crs_values);
}

const view_operations cuda_views = {select_columns, split_into_lines, write_indices, plan_moves,
                                    move_lines};
