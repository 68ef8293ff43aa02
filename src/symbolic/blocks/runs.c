/*
 * Columns that are alike, or nearly, make a run. A short column that lacks an entry is only similar
 * to its neighbors, and joins them if it would otherwise be alone. In a band every column is
 * similar to the next, and such a run, which goes on past the size of a block, is undone.
 *
 * Below, `joined` has a likeness for each row or column: any but UNLIKE continues a run.
 */
#include "symbolic/blocks/runs.h"

#include "base/threads.h"
#include "symbolic/blocks/likeness.h"

static int32_t end_of_run(const uint8_t *joined, int32_t count, int32_t first)
{
    int32_t end = first + 1;
    while (end < count && joined[end] != UNLIKE)
        end++;
    return end;
}

/* The length of the runs that cover the most, among those that may be one block. */
static int32_t usual_length(const uint8_t *joined, int32_t count)
{
    int32_t covered[LARGEST_FOUND_BLOCK + 1] = {0};
    for (int32_t first = 0, end = 0; first < count; first = end) {
        end = end_of_run(joined, count, first);
        if (end - first <= LARGEST_FOUND_BLOCK)
            covered[end - first] += end - first;
    }
    int32_t usual = 1;
    for (int32_t length = 2; length <= LARGEST_FOUND_BLOCK; length++)
        usual = covered[length] > covered[usual] ? length : usual;
    return usual;
}

/*
 * A run of up to `longest_whole` is one block. A longer one is cut into blocks of the usual size if
 * it can be, since kernels are fastest with one size.
 */
static vesta_status cut_runs(const uint8_t *joined, int32_t count, int32_t longest_whole,
                             arena *memory, block_runs *cuts)
{
    const int32_t usual = usual_length(joined, count);
    VESTA_TRY(ARENA_ARRAY(memory, cuts->starts, count + 1));
    cuts->count = 0;
    for (int32_t first = 0, end = 0; first < count; first = end) {
        end = end_of_run(joined, count, first);
        const int32_t length = end - first;
        const bool as_usual = length > longest_whole && usual > 1 && length % usual == 0;
        for (int64_t start = first; start < end; start += as_usual ? usual : LARGEST_FOUND_BLOCK)
            cuts->starts[cuts->count++] = (int32_t)start;
    }
    cuts->starts[cuts->count] = count;
    return VESTA_OK;
}

static bool is_lone(const uint8_t *joined, int32_t count, int32_t column)
{
    return joined[column] != ALIKE && (column + 1 == count || joined[column + 1] != ALIKE);
}

static void settle_similar(uint8_t *joined, int32_t count)
{
    for (int32_t column = 1; column < count; column++)
        if (joined[column] == SIMILAR && !is_lone(joined, count, column - 1) &&
            !is_lone(joined, count, column))
            joined[column] = UNLIKE;
    for (int32_t first = 0, end = 0; first < count; first = end) {
        end = end_of_run(joined, count, first);
        for (int32_t column = first; end - first > LARGEST_FOUND_BLOCK && column < end; column++)
            if (joined[column] != ALIKE)
                joined[column] = UNLIKE;
    }
}

vesta_status runs_of_columns(const block_pattern *entries, const block_search *search,
                             const int32_t *order, arena *memory, block_runs *columns)
{
    const int32_t count = entries->columns;
    uint8_t *joined = NULL;
    VESTA_TRY(ARENA_ARRAY(memory, joined, count));
    VESTA_TRY(likeness_measure(entries, search->threads, joined));
    for (int32_t place = 1; place < count; place++)
        if (!may_join(search, order ? order[place - 1] : place - 1, order ? order[place] : place))
            joined[place] = UNLIKE;
    settle_similar(joined, count);
    VESTA_TRY(cut_runs(joined, count, LARGEST_FOUND_BLOCK, memory, columns));
    VESTA_TRY(ARENA_ARRAY(memory, columns->block_of, count));
#pragma omp parallel for num_threads(threads_for(count, search->threads))
    for (int32_t block = 0; block < columns->count; block++)
        for (int32_t column = columns->starts[block]; column < columns->starts[block + 1]; column++)
            columns->block_of[column] = block;
    return VESTA_OK;
}

static bool has_blocks_of_row_before(const block_pattern *entries, block_runs cuts, int32_t row)
{
    const int32_t *before = entries->cell_columns + entries->row_cells[row - 1];
    const int32_t *const first = entries->cell_columns + entries->row_cells[row];
    const int32_t *const end = entries->cell_columns + entries->row_cells[row + 1];
    const int32_t *own = first;
    while (before < first && own < end) {
        const int32_t block = cuts.block_of[*own];
        if (cuts.block_of[*before] != block)
            return false;
        while (before < first && *before < cuts.starts[block + 1])
            before++;
        while (own < end && *own < cuts.starts[block + 1])
            own++;
    }
    return before == first && own == end;
}

vesta_status runs_of_rows(const block_pattern *entries, block_runs columns, int threads,
                          arena *memory, block_runs *rows)
{
    uint8_t *joined = NULL;
    VESTA_TRY(ARENA_ARRAY(memory, joined, entries->rows));
#pragma omp parallel for num_threads(threads_for(entries->cells, threads))
    for (int32_t row = 0; row < entries->rows; row++)
        joined[row] = row > 0 && has_blocks_of_row_before(entries, columns, row) ? ALIKE : UNLIKE;
    /* Two measurements of the same thing are two blocks. */
    *rows = (block_runs){0};
    return cut_runs(joined, entries->rows, 1, memory, rows);
}
