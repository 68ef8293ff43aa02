/* Builds CRS views on the CPU, and permutes values into them. */
#include "backend/views.h"

#include "base/sort.h"
#include "formulas/lines.h"
#include "host/runtime/host.h"

#include <string.h>

static bool in_range(column_range range, int32_t block)
{
    return block >= range.first_block && block < range.first_block + range.blocks;
}

/* Until the row is sorted, its offsets hold keys: the column above the number of the cell. */
static void select_in_row(const block_pattern *whole, column_range range, int32_t row,
                          const block_pattern *part)
{
    int64_t *keys = part->cell_offsets + part->row_cells[row];
    int32_t count = 0;
    for (int32_t cell = whole->row_cells[row]; cell < whole->row_cells[row + 1]; cell++)
        if (in_range(range, whole->cell_columns[cell]))
            keys[count++] = key_of(whole->cell_columns[cell], cell);
    sort_keys(keys, count);
    for (int32_t i = part->row_cells[row]; i < part->row_cells[row + 1]; i++) {
        const int32_t cell = key_index(part->cell_offsets[i]);
        part->cell_columns[i] = whole->cell_columns[cell] - range.first_block;
        part->cell_offsets[i] = whole->cell_offsets[cell];
    }
}

static vesta_status select_columns(backend *self, const block_pattern *whole, column_range range,
                                   arena *device, block_pattern *part)
{
    for (int32_t block = 0; block <= range.blocks; block++)
        part->column_starts[block] =
            whole->column_starts[range.first_block + block] - range.first_column;
    part->cells = part->row_cells[0] = 0;
    for (int32_t row = 0; row < whole->row_blocks; row++) {
        for (int32_t cell = whole->row_cells[row]; cell < whole->row_cells[row + 1]; cell++)
            part->cells += in_range(range, whole->cell_columns[cell]);
        part->row_cells[row + 1] = part->cells;
    }
    VESTA_TRY(ARENA_ARRAY(device, part->cell_columns, part->cells));
    VESTA_TRY(ARENA_ARRAY(device, part->cell_offsets, part->cells));
#pragma omp parallel for num_threads(host_threads(self, whole->cells))
    for (int32_t row = 0; row < whole->row_blocks; row++)
        select_in_row(whole, range, row, part);
    return VESTA_OK;
}

static int32_t cell_width(const block_pattern *pattern, int32_t cell)
{
    return block_size(pattern->column_starts, pattern->cell_columns[cell]);
}

static vesta_status split_into_lines(backend *self, const block_pattern *cells, arena *device,
                                     line_pattern *lines)
{
    (void)self;
    block_pattern *pattern = &lines->pattern;
    int64_t count = 0;
    for (int32_t block = 0; block < cells->row_blocks; block++)
        count +=
            (int64_t)block_size(cells->row_starts, block) * block_size(cells->row_cells, block);
    VESTA_TRY(allocate_lines(count, device, lines));
    VESTA_TRY(ARENA_ARRAY(device, pattern->cell_offsets, count + 1));

    int32_t line = 0;
    pattern->row_starts[0] = pattern->row_cells[0] = 0;
    pattern->cell_offsets[0] = 0;
    for (int32_t row = 0, block = 0; row < cells->rows; row++) {
        block += row == cells->row_starts[block + 1];
        const int64_t i = row - cells->row_starts[block];
        for (int32_t cell = cells->row_cells[block]; cell < cells->row_cells[block + 1]; cell++) {
            pattern->cell_columns[line] = cells->cell_columns[cell];
            lines->sources[line] = cells->cell_offsets[cell] + i * cell_width(cells, cell);
            pattern->cell_offsets[line + 1] = pattern->cell_offsets[line] + cell_width(cells, cell);
            line++;
        }
        pattern->row_starts[row + 1] = row + 1;
        pattern->row_cells[row + 1] = line;
    }
    pattern->value_count = pattern->cell_offsets[count];
    return VESTA_OK;
}

static vesta_status write_indices(backend *self, const block_pattern *lines, crs_arrays crs)
{
#pragma omp parallel num_threads(host_threads(self, lines->value_count))
    {
#pragma omp for nowait
        for (int32_t row = 0; row <= lines->rows; row++)
            store_index(crs.index_bits, crs.row_starts, row,
                        lines->cell_offsets[lines->row_cells[row]]);
#pragma omp for nowait
        for (int32_t line = 0; line < lines->cells; line++)
            for (int32_t j = 0; j < cell_width(lines, line); j++)
                store_index(crs.index_bits, crs.column_indices, lines->cell_offsets[line] + j,
                            lines->column_starts[lines->cell_columns[line]] + j);
    }
    return VESTA_OK;
}

static vesta_status plan_moves(backend *self, const line_pattern *lines, arena *device,
                               line_moves *moves)
{
    const block_pattern *pattern = &lines->pattern;
    moves->first_value = pattern->cells > 0 ? lines->sources[0] : 0;
    moves->straight = true;
    for (int32_t line = 0; line < pattern->cells && moves->straight; line++)
        moves->straight = lines->sources[line] == moves->first_value + pattern->cell_offsets[line];
    if (moves->straight)
        return VESTA_OK;
    VESTA_TRY(allocate_moves(pattern->cells, device, moves));
#pragma omp parallel for num_threads(host_threads(self, pattern->cells))
    for (int32_t line = 0; line < pattern->cells; line++) {
        moves->from[line] = lines->sources[line];
        moves->to[line] = pattern->cell_offsets[line];
        moves->lengths[line] = cell_width(pattern, line);
    }
    return VESTA_OK;
}

static vesta_status move_lines(backend *self, const line_moves *moves, value_chunk chunk,
                               double *crs_values)
{
#pragma omp parallel for num_threads(host_threads(self, chunk.end))
    for (int64_t i = 0; i < moves->count; i++)
        memcpy(crs_values + moves->to[i], chunk.values + moves->from[i],
               (size_t)moves->lengths[i] * sizeof *crs_values);
    return VESTA_OK;
}

const view_operations host_view_operations = {.select_columns = select_columns,
                                              .split_into_lines = split_into_lines,
                                              .write_indices = write_indices,
                                              .plan_moves = plan_moves,
                                              .move_lines = move_lines};
