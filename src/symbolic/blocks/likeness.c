/*
 * Compares each column with the one before it, without transposing. A row is a list of intervals of
 * columns. An interval that covers both columns is a row that they share, and one that ends or
 * begins between them is a row in which they differ. So counting the ends of intervals is enough.
 *
 * An interval goes on across one missing entry. The two rows of an observation often lack one
 * column each, and those two columns have no row in common, though they belong to one camera.
 *
 * The rest of a symmetric matrix's column is stored as its row, so those are compared too.
 */
#include "symbolic/blocks/likeness.h"

#include "base/threads.h"

#include <stdlib.h>
#include <string.h>

enum {
    INTERVAL_STEP = 2, /* From one entry of an interval to the next, at most. */
    /* Shared rows for each that differs. Neighbors in a mesh share up to half of theirs. */
    SIMILAR_GENERAL = 1,
    SIMILAR_SYMMETRIC = 4,
    NEARLY_ALL = 32 /* More than two cameras of a video share. */
};

/* At the cut before a column: the intervals that begin right after it, or end right before. */
typedef struct interval_ends {
    int32_t begun, ended;
} interval_ends;

typedef struct comparison {
    int64_t shared, differing; /* rows */
} comparison;

static void count_ends(const block_pattern *entries, row_slice slice, interval_ends *ends)
{
    const int32_t *columns = entries->cell_columns;
    memset(ends, 0, ((size_t)entries->columns + 1) * sizeof *ends);
    for (int32_t row = slice.first; row < slice.end; row++)
        for (int32_t cell = entries->row_cells[row], end = entries->row_cells[row + 1]; cell < end;
             cell++) {
            ends[columns[cell]].begun++;
            while (cell + 1 < end && columns[cell + 1] - columns[cell] <= INTERVAL_STEP)
                cell++;
            ends[columns[cell] + 1].ended++;
        }
}

/* Each slice of the entries counts in an array of its own. The first gets the sums. */
static void count_in_slices(const block_pattern *entries, int slices, int threads,
                            interval_ends *ends)
{
    const int64_t cuts = (int64_t)entries->columns + 1;
#pragma omp parallel num_threads(threads) if (slices > 1)
    {
#pragma omp for
        for (int slice = 0; slice < slices; slice++)
            count_ends(entries, row_slice_of(entries, slice, slices), ends + slice * cuts);
#pragma omp for
        for (int64_t cut = 0; cut < cuts; cut++)
            for (int slice = 1; slice < slices; slice++) {
                ends[cut].begun += ends[slice * cuts + cut].begun;
                ends[cut].ended += ends[slice * cuts + cut].ended;
            }
    }
}

/* A symmetric row, without the columns `column - 1` and `column`, which lie at one of its ends. */
static const int32_t *row_beside(const block_pattern *entries, int32_t row, int32_t column,
                                 int32_t *count)
{
    const int32_t *first = entries->cell_columns + entries->row_cells[row];
    const int32_t *end = entries->cell_columns + entries->row_cells[row + 1];
    if (entries->symmetry == VESTA_SYMMETRIC_LOWER)
        while (first < end && end[-1] >= column - 1)
            end--;
    else
        while (first < end && *first <= column)
            first++;
    *count = (int32_t)(end - first);
    return first;
}

static void compare_rows(const block_pattern *entries, int32_t column, comparison *sum)
{
    int32_t counts[2];
    const int32_t *before = row_beside(entries, column - 1, column, &counts[0]);
    const int32_t *own = row_beside(entries, column, column, &counts[1]);
    const bool equal =
        counts[0] == counts[1] && memcmp(before, own, (size_t)counts[0] * sizeof *own) == 0;
    int64_t shared = equal ? counts[0] : 0;
    for (int32_t i = 0, j = 0; !equal && i < counts[0] && j < counts[1];) {
        const int32_t difference = before[i] - own[j];
        shared += difference == 0;
        i += difference <= 0;
        j += difference >= 0;
    }
    sum->shared += shared;
    sum->differing += (int64_t)counts[0] + counts[1] - 2 * shared;
}

/*
 * Whether an entry beside the diagonal reaches across the cut before a column. Two points that the
 * same cameras see have similar columns, but no such entry.
 */
static bool is_bridged(const block_pattern *entries, int32_t column)
{
    const bool lower = entries->symmetry == VESTA_SYMMETRIC_LOWER;
    for (int32_t away = 0; away < INTERVAL_STEP; away++) {
        const int32_t row = lower ? column + away : column - 1 - away;
        const int32_t count =
            row >= 0 && row < entries->rows ? block_size(entries->row_cells, row) : 0;
        for (int32_t k = 0; k < smaller(count, INTERVAL_STEP + 1); k++) {
            const int32_t other =
                entries->cell_columns[entries->row_cells[row] + (lower ? count - 1 - k : k)];
            if ((other < column) == lower && abs(other - row) <= INTERVAL_STEP)
                return true;
        }
    }
    return false;
}

static likeness judge(const block_pattern *entries, int32_t column, comparison sum)
{
    const bool symmetric = entries->symmetry != VESTA_GENERAL;
    if (sum.shared == 0 || (symmetric && !is_bridged(entries, column)))
        return UNLIKE;
    if (symmetric) {
        sum.differing--; /* The interval that only the diagonal cuts short. */
        compare_rows(entries, column, &sum);
    }
    if (sum.differing <= 0)
        return ALIKE;
    if (sum.shared >= NEARLY_ALL * sum.differing)
        return NEARLY_ALIKE;
    return sum.shared >= (symmetric ? SIMILAR_SYMMETRIC : SIMILAR_GENERAL) * sum.differing ? SIMILAR
                                                                                           : UNLIKE;
}

static vesta_status measure(const block_pattern *entries, int threads, arena *scratch,
                            uint8_t *result)
{
    const int64_t cuts = (int64_t)entries->columns + 1;
    const int slices = row_slice_count(entries, threads);
    interval_ends *ends = NULL;
    int32_t *covering = NULL;
    VESTA_TRY(ARENA_ARRAY(scratch, ends, slices * cuts));
    VESTA_TRY(ARENA_ARRAY(scratch, covering, entries->columns));
    count_in_slices(entries, slices, threads, ends);
    covering[0] = 0;
    for (int32_t column = 1; column < entries->columns; column++)
        covering[column] = covering[column - 1] + ends[column - 1].begun - ends[column].ended;
#pragma omp parallel for schedule(dynamic, ROWS_AT_ONCE) num_threads(threads)
    for (int32_t column = 0; column < entries->columns; column++) {
        const comparison sum = {covering[column], (int64_t)ends[column].begun + ends[column].ended};
        result[column] = (uint8_t)judge(entries, column, sum);
    }
    return VESTA_OK;
}

vesta_status likeness_measure(const block_pattern *entries, int threads, uint8_t *result)
{
    arena scratch = {0};
    const vesta_status status =
        measure(entries, threads_for(entries->cells, threads), &scratch, result);
    arena_release(&scratch);
    return status;
}
