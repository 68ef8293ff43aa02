/* CSR and CSC become patterns of 1 x 1 blocks, whose offsets point into the caller's values. */
#include "base/threads.h"
#include "matrix/pattern.h"

#include <string.h>

static vesta_status count_up(int32_t last, arena *host, int32_t **numbers)
{
    VESTA_TRY(ARENA_ARRAY(host, *numbers, last + 1));
    for (int32_t i = 0; i <= last; i++)
        (*numbers)[i] = i;
    return VESTA_OK;
}

/* Reads the layout as CSR, which for CSC gives the transpose. */
static vesta_status import_lines(const vesta_compressed_layout *layout, int threads, arena *host,
                                 block_pattern *pattern)
{
    const bool by_row = layout->order == VESTA_ROW_MAJOR;
    *pattern = (block_pattern){.row_size = 1, .column_size = 1, .symmetry = layout->symmetry};
    pattern->rows = pattern->row_blocks = (int32_t)(by_row ? layout->rows : layout->columns);
    pattern->columns = pattern->column_blocks = (int32_t)(by_row ? layout->columns : layout->rows);
    const layout_words words = {"starts", by_row ? "row" : "column", by_row ? "column" : "row",
                                "entry"};
    VESTA_TRY(pattern_import_cells((index_array){layout->starts, layout->start_bits},
                                   (index_array){layout->indices, layout->index_bits}, words,
                                   threads, host, pattern));
    pattern->value_count = pattern->cells;
    return VESTA_OK;
}

/* A counting sort that leaves out `column_starts`. Without offsets, values are in the cells' order.
 */
static vesta_status transpose_cells(const block_pattern *from, arena *host, block_pattern *to)
{
    int64_t cells = 0;
    for (int32_t block = 0; block < from->row_blocks; block++)
        cells += (int64_t)block_size(from->row_starts, block) * block_size(from->row_cells, block);
    VESTA_TRY(check_count(cells, "cells of the transpose"));
    *to = (block_pattern){.row_blocks = from->column_blocks,
                          .column_blocks = from->rows,
                          .cells = (int32_t)cells,
                          .rows = from->columns,
                          .columns = from->rows,
                          .row_size = from->column_size,
                          .column_size = 1,
                          .value_count = from->value_count,
                          .row_starts = from->column_starts};
    VESTA_TRY(ARENA_ARRAY(host, to->row_cells, to->row_blocks + 1));
    VESTA_TRY(ARENA_ARRAY(host, to->cell_columns, to->cells));
    VESTA_TRY(ARENA_ARRAY(host, to->cell_offsets, to->cells));
    memset(to->row_cells, 0, ((size_t)to->row_blocks + 1) * sizeof *to->row_cells);
    for (int32_t block = 0; block < from->row_blocks; block++)
        for (int32_t cell = from->row_cells[block]; cell < from->row_cells[block + 1]; cell++)
            to->row_cells[from->cell_columns[cell]] += block_size(from->row_starts, block);
    for (int32_t row = 0; row < to->row_blocks; row++)
        to->row_cells[row + 1] += to->row_cells[row];
    /* Filling each row from its end leaves row_cells at the starts. */
    for (int32_t block = from->row_blocks - 1; block >= 0; block--)
        for (int32_t cell = from->row_cells[block]; cell < from->row_cells[block + 1]; cell++) {
            const int32_t row = from->cell_columns[cell];
            const int64_t offset = from->cell_offsets ? from->cell_offsets[cell] : cell;
            const int64_t width = from->column_size == 1 ? 1 : block_size(to->row_starts, row);
            for (int32_t i = block_size(from->row_starts, block) - 1; i >= 0; i--) {
                const int32_t place = --to->row_cells[row];
                to->cell_columns[place] = from->row_starts[block] + i;
                to->cell_offsets[place] = offset + i * width;
            }
        }
    return VESTA_OK;
}

vesta_status pattern_transpose(const block_pattern *from, arena *host, block_pattern *to)
{
    VESTA_TRY(transpose_cells(from, host, to));
    return count_up(to->columns, host, &to->column_starts);
}

static vesta_status import_transposed(const vesta_compressed_layout *layout, int threads,
                                      arena *host, block_pattern *pattern)
{
    arena scratch = {0};
    block_pattern lines = {0};
    vesta_status status = import_lines(layout, threads, &scratch, &lines);
    if (status == VESTA_OK)
        status = count_up((int32_t)larger(lines.rows, lines.columns), &scratch, &lines.row_starts);
    lines.column_starts = lines.row_starts;
    if (status == VESTA_OK)
        status = transpose_cells(&lines, host, pattern);
    arena_release(&scratch);
    return status;
}

/* Symmetric CSC needs no transposing: it is the CSR of the other triangle. */
static vesta_status import_in_order(const vesta_compressed_layout *layout, int threads, arena *host,
                                    block_pattern *pattern)
{
    VESTA_TRY(import_lines(layout, threads, host, pattern));
    VESTA_TRY(ARENA_ARRAY(host, pattern->cell_offsets, pattern->cells));
#pragma omp parallel for num_threads(threads_for(pattern->cells, threads))
    for (int32_t cell = 0; cell < pattern->cells; cell++)
        pattern->cell_offsets[cell] = cell;
    if (layout->order == VESTA_COLUMN_MAJOR)
        pattern->symmetry = layout->symmetry == VESTA_SYMMETRIC_LOWER ? VESTA_SYMMETRIC_UPPER
                                                                      : VESTA_SYMMETRIC_LOWER;
    pattern_keep_triangle(pattern, threads);
    return VESTA_OK;
}

static vesta_status check_bits(int32_t bits, const char *field)
{
    VESTA_REQUIRE(bits == 32 || bits == 64, "%s is %d, not 32 or 64", field, bits);
    return VESTA_OK;
}

vesta_status pattern_from_compressed(const vesta_compressed_layout *layout, int threads,
                                     arena *host, block_pattern *pattern)
{
    VESTA_TRY(check_count(layout->rows, "rows"));
    VESTA_TRY(check_count(layout->columns, "columns"));
    VESTA_TRY(check_order(layout->order));
    VESTA_TRY(check_symmetry(layout->symmetry, layout->rows, layout->columns));
    VESTA_TRY(check_bits(layout->start_bits, "start_bits"));
    VESTA_TRY(check_bits(layout->index_bits, "index_bits"));
    if (layout->order == VESTA_COLUMN_MAJOR && layout->symmetry == VESTA_GENERAL)
        VESTA_TRY(import_transposed(layout, threads, host, pattern));
    else
        VESTA_TRY(import_in_order(layout, threads, host, pattern));
    VESTA_TRY(count_up((int32_t)larger(layout->rows, layout->columns), host, &pattern->row_starts));
    pattern->column_starts = pattern->row_starts;
    return VESTA_OK;
}
