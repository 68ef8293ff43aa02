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

/* A counting sort. Each entry keeps its place among the values. */
static vesta_status transpose(const block_pattern *from, arena *host, block_pattern *to)
{
    *to = *from;
    to->rows = to->row_blocks = from->columns;
    to->columns = to->column_blocks = from->rows;
    VESTA_TRY(ARENA_ARRAY(host, to->row_cells, to->rows + 1));
    VESTA_TRY(ARENA_ARRAY(host, to->cell_columns, to->cells));
    VESTA_TRY(ARENA_ARRAY(host, to->cell_offsets, to->cells));
    memset(to->row_cells, 0, ((size_t)to->rows + 1) * sizeof *to->row_cells);
    for (int32_t cell = 0; cell < from->cells; cell++)
        to->row_cells[from->cell_columns[cell]]++;
    for (int32_t row = 0; row < to->rows; row++)
        to->row_cells[row + 1] += to->row_cells[row];
    /* Filling each row from its end leaves row_cells at the starts. */
    for (int32_t column = from->rows - 1; column >= 0; column--)
        for (int32_t cell = from->row_cells[column]; cell < from->row_cells[column + 1]; cell++) {
            const int32_t place = --to->row_cells[from->cell_columns[cell]];
            to->cell_columns[place] = column;
            to->cell_offsets[place] = cell;
        }
    return VESTA_OK;
}

static vesta_status import_transposed(const vesta_compressed_layout *layout, int threads,
                                      arena *host, block_pattern *pattern)
{
    arena scratch = {0};
    block_pattern lines;
    vesta_status status = import_lines(layout, threads, &scratch, &lines);
    if (status == VESTA_OK)
        status = transpose(&lines, host, pattern);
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
    pattern_keep_triangle(pattern);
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
