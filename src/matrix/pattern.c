/* The checks and steps that every layout shares. */
#include "matrix/pattern.h"

#include "base/threads.h"

#include <string.h>

enum {
    ROW_SHARES = 1024, /* For the threads to draw from. */
    SHORT_ROW = 16     /* Up to here, comparing all pairs of cells is the quickest check. */
};

static const int64_t max_values = (int64_t)1 << 48;

vesta_status check_count(int64_t count, const char *things)
{
    VESTA_REQUIRE(count >= 0, "the number of %s, %" PRId64 ", is negative", things, count);
    if (count > MAX_INDEX)
        return VESTA_FAIL(VESTA_TOO_LARGE, "%" PRId64 " %s are more than the limit of %d", count,
                          things, MAX_INDEX);
    return VESTA_OK;
}

vesta_status check_value_count(int64_t count)
{
    if (count > max_values)
        return VESTA_FAIL(VESTA_TOO_LARGE, "the matrix has more values than the limit of 2^48");
    return VESTA_OK;
}

vesta_status check_order(vesta_order order)
{
    VESTA_REQUIRE(order == VESTA_COLUMN_MAJOR || order == VESTA_ROW_MAJOR,
                  "the order, %d, is neither VESTA_COLUMN_MAJOR nor VESTA_ROW_MAJOR", order);
    return VESTA_OK;
}

vesta_status check_symmetry(vesta_symmetry symmetry, int64_t rows, int64_t columns)
{
    VESTA_REQUIRE(symmetry >= VESTA_GENERAL && symmetry <= VESTA_SYMMETRIC_UPPER,
                  "%d is not a symmetry", symmetry);
    VESTA_REQUIRE(symmetry == VESTA_GENERAL || rows == columns,
                  "a symmetric matrix is square, but this one is %" PRId64 " by %" PRId64, rows,
                  columns);
    return VESTA_OK;
}

static inline int64_t index_at(index_array array, int64_t i)
{
    return array.bits == 64 ? ((const int64_t *)array.data)[i] : ((const int32_t *)array.data)[i];
}

static vesta_status import_starts(index_array starts, layout_words words, int threads, arena *host,
                                  block_pattern *pattern)
{
    const int32_t rows = pattern->row_blocks;
    VESTA_REQUIRE(starts.data || rows == 0, "%s is NULL", words.starts);
    VESTA_REQUIRE(!starts.data || index_at(starts, 0) == 0, "%s[0] is %" PRId64 ", not 0",
                  words.starts, index_at(starts, 0));
    VESTA_TRY(ARENA_ARRAY(host, pattern->row_cells, rows + 1));
    pattern->row_cells[0] = 0;
    int32_t wrong = rows;
#pragma omp parallel for num_threads(threads_for(rows, threads)) reduction(min : wrong)
    for (int32_t row = 0; row < rows; row++) {
        const int64_t end = index_at(starts, row + 1);
        if (end < index_at(starts, row) && row < wrong)
            wrong = row;
        pattern->row_cells[row + 1] = (int32_t)end;
    }
    VESTA_REQUIRE(wrong == rows,
                  "%s %d ends before it starts: %s falls from %" PRId64 " to %" PRId64, words.row,
                  wrong, words.starts, index_at(starts, wrong), index_at(starts, wrong + 1));
    VESTA_TRY(check_count(rows == 0 ? 0 : index_at(starts, rows), "cells or entries"));
    pattern->cells = pattern->row_cells[rows];
    return VESTA_OK;
}

/* A few rows may hold most cells, as the cameras' do in a bundle's Hessian. */
static int32_t rows_per_share(const block_pattern *pattern)
{
    return 1 + pattern->row_blocks / ROW_SHARES;
}

/* A quick test for repeated columns. False means that there may be one. */
static bool surely_distinct(const int32_t *columns, int32_t count)
{
    int32_t ascending = 1;
    while (ascending < count && columns[ascending - 1] < columns[ascending])
        ascending++;
    if (ascending >= count || count > SHORT_ROW)
        return ascending >= count;
    for (int32_t i = ascending; i < count; i++)
        for (int32_t j = 0; j < i; j++)
            if (columns[i] == columns[j])
                return false;
    return true;
}

/* `last_row` is scratch: for each column block, the last row block seen to use it. */
static vesta_status find_wrong_cell(index_array columns, layout_words words,
                                    const block_pattern *pattern, int32_t *last_row)
{
    memset(last_row, -1, (size_t)pattern->column_blocks * sizeof *last_row);
    for (int32_t row = 0; row < pattern->row_blocks; row++)
        for (int32_t cell = pattern->row_cells[row]; cell < pattern->row_cells[row + 1]; cell++) {
            const int64_t column = index_at(columns, cell);
            VESTA_REQUIRE(
                column >= 0 && column < pattern->column_blocks,
                "%s %d, in %s %d, has %s %" PRId64 ", which is out of range: there are %d",
                words.cell, cell, words.row, row, words.column, column, pattern->column_blocks);
            VESTA_REQUIRE(last_row[column] != row, "%s %d, in %s %d, repeats %s %" PRId64,
                          words.cell, cell, words.row, row, words.column, column);
            last_row[column] = row;
        }
    return VESTA_OK;
}

vesta_status pattern_import_cells(index_array starts, index_array columns, layout_words words,
                                  int threads, arena *host, block_pattern *pattern)
{
    VESTA_TRY(import_starts(starts, words, threads, host, pattern));
    VESTA_REQUIRE(columns.data || pattern->cells == 0, "the %s of each %s is missing (NULL)",
                  words.column, words.cell);
    VESTA_TRY(ARENA_ARRAY(host, pattern->cell_columns, pattern->cells));

    /* A parallel pass clears most input; a serial one settles the rest and names the fault. */
    bool clear = true;
#pragma omp parallel for schedule(dynamic, rows_per_share(pattern)) num_threads(threads_for_cells(pattern->cells, threads)) reduction(&& : clear)
    for (int32_t row = 0; row < pattern->row_blocks; row++) {
        const int32_t first = pattern->row_cells[row];
        const int32_t end = pattern->row_cells[row + 1];
        for (int32_t cell = first; cell < end; cell++) {
            const int64_t column = index_at(columns, cell);
            clear = clear && column >= 0 && column < pattern->column_blocks;
            pattern->cell_columns[cell] = (int32_t)column;
        }
        clear = clear && surely_distinct(pattern->cell_columns + first, end - first);
    }
    if (clear)
        return VESTA_OK;
    arena scratch = {0};
    int32_t *last_row = NULL;
    VESTA_TRY(ARENA_ARRAY(&scratch, last_row, pattern->column_blocks));
    const vesta_status status = find_wrong_cell(columns, words, pattern, last_row);
    arena_release(&scratch);
    return status;
}

static bool is_triangular(const block_pattern *pattern, int threads)
{
    int outside = 0;
#pragma omp parallel for schedule(dynamic, rows_per_share(pattern))                                \
    num_threads(threads_for(pattern->cells, threads)) reduction(|                                  \
                                                                : outside)
    for (int32_t row = 0; row < pattern->row_blocks; row++)
        for (int32_t cell = pattern->row_cells[row]; cell < pattern->row_cells[row + 1]; cell++)
            outside |= !in_triangle(pattern->symmetry, row, pattern->cell_columns[cell]);
    return !outside;
}

void pattern_keep_triangle(block_pattern *pattern, int threads)
{
    if (pattern->symmetry == VESTA_GENERAL || is_triangular(pattern, threads))
        return;
    int32_t kept = 0;
    int32_t cell = 0;
    for (int32_t row = 0; row < pattern->row_blocks; row++) {
        for (; cell < pattern->row_cells[row + 1]; cell++)
            if (in_triangle(pattern->symmetry, row, pattern->cell_columns[cell])) {
                pattern->cell_columns[kept] = pattern->cell_columns[cell];
                pattern->cell_offsets[kept++] = pattern->cell_offsets[cell];
            }
        pattern->row_cells[row + 1] = kept;
    }
    pattern->cells = kept;
}
