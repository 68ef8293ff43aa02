/* The rows of a row block are merged like sorted lists, one column block at a time. */
#include "symbolic/blocks/cells.h"

#include "base/threads.h"

#include <string.h>

enum {
    BLOCKS_AT_ONCE = ROWS_AT_ONCE / 4
};

typedef struct row_merger {
    const block_grid *grid;
    int32_t height;
    const int32_t *ends;               /* [height] of each row's entries */
    int32_t next[LARGEST_FOUND_BLOCK]; /* Each row's first entry that is in no cell yet. */
} row_merger;

static inline void merger_start(row_merger *self, const block_grid *grid, int32_t row_block)
{
    const int32_t *firsts = grid->entries->row_cells + grid->rows.starts[row_block];
    self->grid = grid;
    self->height = block_size(grid->rows.starts, row_block);
    self->ends = firsts + 1;
    for (int32_t i = 0; i < self->height; i++)
        self->next[i] = firsts[i];
}

/* The column block of the next cell, or -1 after the last. */
static inline int32_t next_block(const row_merger *self)
{
    int64_t column = INT32_MAX;
    for (int32_t i = 0; i < self->height; i++)
        if (self->next[i] < self->ends[i])
            column = smaller(column, self->grid->entries->cell_columns[self->next[i]]);
    return column == INT32_MAX ? -1 : self->grid->columns.block_of[column];
}

/* Moves past the entries of that cell, and writes its sources unless they are NULL. */
static inline void take_cell(row_merger *self, int32_t block, int32_t *sources)
{
    const block_pattern *entries = self->grid->entries;
    const int32_t first = self->grid->columns.starts[block];
    const int32_t width = block_size(self->grid->columns.starts, block);
    for (int32_t i = 0; i < self->height; i++) {
        int32_t entry = self->next[i];
        const int32_t end = self->ends[i];
        /* A sorted row that ends the cell in time has all of its entries. */
        const bool full =
            end - entry >= width && entries->cell_columns[entry + width - 1] == first + width - 1;
        if (full && !sources) {
            self->next[i] += width;
            continue;
        }
        for (int32_t j = 0; j < width; j++) {
            const bool present = full || (entry < end && entries->cell_columns[entry] == first + j);
            if (sources)
                sources[i * width + j] = present ? (int32_t)entries->cell_offsets[entry] : -1;
            entry += present;
        }
        self->next[i] = entry;
    }
}

vesta_status cells_count(const block_grid *grid, arena *memory, cell_counts *counts)
{
    const int32_t row_blocks = grid->rows.count;
    const bool symmetric = grid->entries->symmetry != VESTA_GENERAL;
    VESTA_TRY(ARENA_ARRAY(memory, counts->row_cells, row_blocks + 1));
    VESTA_TRY(ARENA_ARRAY(memory, counts->row_values, row_blocks + 1));
    int64_t unused = 0;
#pragma omp parallel for schedule(dynamic, BLOCKS_AT_ONCE) reduction(+ : unused)                   \
    num_threads(threads_for(grid->entries->cells, grid->threads))
    for (int32_t row = 0; row < row_blocks; row++) {
        row_merger merger;
        int32_t cells = 0;
        int64_t columns = 0;
        merger_start(&merger, grid, row);
        for (int32_t block = next_block(&merger); block >= 0; block = next_block(&merger)) {
            take_cell(&merger, block, NULL);
            cells++;
            columns += block_size(grid->columns.starts, block);
            unused += symmetric && block == row ? merger.height * (merger.height - 1) / 2 : 0;
        }
        counts->row_cells[row + 1] = cells;
        counts->row_values[row + 1] = columns * merger.height;
    }
    counts->row_values[0] = counts->row_cells[0] = 0;
    for (int32_t row = 0; row < row_blocks; row++) {
        counts->row_cells[row + 1] += counts->row_cells[row];
        counts->row_values[row + 1] += counts->row_values[row];
    }
    counts->cells = counts->row_cells[row_blocks];
    counts->values = counts->row_values[row_blocks];
    counts->entries = counts->values - unused;
    return VESTA_OK;
}

static vesta_status copy_starts(const int32_t *starts, int32_t count, arena *memory, int32_t **copy)
{
    VESTA_TRY(ARENA_ARRAY(memory, *copy, count + 1));
    memcpy(*copy, starts, ((size_t)count + 1) * sizeof *starts);
    return VESTA_OK;
}

/* 0 if they differ. */
static int32_t common_size(block_runs cuts)
{
    for (int32_t block = 1; block < cuts.count; block++)
        if (block_size(cuts.starts, block) != cuts.starts[1])
            return 0;
    return cuts.starts[1];
}

vesta_status cells_list(const block_grid *grid, const cell_counts *counts, arena *memory,
                        block_pattern *pattern, int32_t *sources)
{
    const block_runs rows = grid->rows;
    const block_runs columns = grid->columns;
    *pattern = (block_pattern){.row_blocks = rows.count,
                               .column_blocks = columns.count,
                               .cells = (int32_t)counts->cells,
                               .rows = grid->entries->rows,
                               .columns = grid->entries->columns,
                               .row_size = common_size(rows),
                               .column_size = common_size(columns),
                               .symmetry = grid->entries->symmetry,
                               .value_count = counts->values};
    VESTA_TRY(copy_starts(rows.starts, rows.count, memory, &pattern->row_starts));
    VESTA_TRY(copy_starts(columns.starts, columns.count, memory, &pattern->column_starts));
    VESTA_TRY(copy_starts(counts->row_cells, rows.count, memory, &pattern->row_cells));
    VESTA_TRY(ARENA_ARRAY(memory, pattern->cell_columns, pattern->cells));
    VESTA_TRY(ARENA_ARRAY(memory, pattern->cell_offsets, pattern->cells));
#pragma omp parallel for schedule(dynamic, BLOCKS_AT_ONCE)                                         \
    num_threads(threads_for(grid->entries->cells, grid->threads))
    for (int32_t row = 0; row < rows.count; row++) {
        row_merger merger;
        int64_t offset = counts->row_values[row];
        merger_start(&merger, grid, row);
        for (int32_t cell = pattern->row_cells[row]; cell < pattern->row_cells[row + 1]; cell++) {
            const int32_t block = pattern->cell_columns[cell] = next_block(&merger);
            pattern->cell_offsets[cell] = offset;
            take_cell(&merger, block, sources + offset);
            offset += (int64_t)merger.height * block_size(columns.starts, block);
        }
    }
    return VESTA_OK;
}
