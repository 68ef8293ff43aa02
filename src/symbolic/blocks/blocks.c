/*
 * The driver. Blocks are runs of consecutive columns with nearly the same rows. Where most columns
 * are in no such run, those with exactly the same rows are first brought together.
 *
 * Every guess here is safe: whatever the cuts are, each entry gets its place in a cell and the rest
 * of the cell is zero. A poor guess shows in the count of those zeros, and is dropped.
 */
#include "symbolic/blocks/blocks.h"

#include "base/sizes.h"
#include "symbolic/blocks/cells.h"
#include "symbolic/blocks/interleaved.h"
#include "symbolic/blocks/runs.h"
#include "symbolic/blocks/sorted_rows.h"

#include <string.h>

/* With fewer entries for each cell, copying the values costs what the blocks save. */
static const double least_entries_per_cell = 3;

/*
 * The entries of the cells, for each given one. A row of J lacks the other row's focal length and
 * principal point, say, but the sums in J'J lack little, and there an added zero is added fill.
 */
static const double most_general_growth = 1.4;
static const double most_symmetric_growth = 1.05;

typedef struct finder {
    block_search search;
    found_memory memory;
    arena scratch;
    block_pattern entries; /* With sorted rows, and reordered if `order` is set. */
    int32_t *order;
    block_runs columns;
} finder;

static bool are_mostly_lone(block_runs columns)
{
    int32_t lone = 0;
    for (int32_t block = 0; block < columns.count; block++)
        lone += block_size(columns.starts, block) == 1;
    return lone > columns.starts[columns.count] / 2;
}

static vesta_status gather_interleaved(finder *self)
{
    const block_pattern given = self->entries;
    VESTA_TRY(
        interleaved_order(&given, &self->search, self->columns, &self->scratch, &self->order));
    if (!self->order)
        return VESTA_OK;
    VESTA_TRY(rows_sort(&given, self->order, self->search.threads, &self->scratch, &self->entries));
    return runs_of_columns(&self->entries, &self->search, self->order, &self->scratch,
                           &self->columns);
}

static bool blocks_pay(const block_pattern *entries, const cell_counts *counts)
{
    const double growth =
        entries->symmetry == VESTA_GENERAL ? most_general_growth : most_symmetric_growth;
    return least_entries_per_cell * (double)counts->cells <= entries->cells &&
           (double)counts->entries <= growth * entries->cells && counts->values <= MAX_INDEX;
}

static vesta_status find(finder *self, const block_pattern *given, found_blocks *found)
{
    const int threads = self->search.threads;
    VESTA_TRY(rows_sort(given, NULL, threads, &self->scratch, &self->entries));
    VESTA_TRY(runs_of_columns(&self->entries, &self->search, NULL, &self->scratch, &self->columns));
    if (!self->search.keeps_order && are_mostly_lone(self->columns))
        VESTA_TRY(gather_interleaved(self));
    const bool symmetric = given->symmetry != VESTA_GENERAL;
    /* One small square is no structure. */
    if (self->columns.count == given->columns || (symmetric && self->columns.count == 1))
        return VESTA_OK;

    block_grid grid = {&self->entries, self->columns, self->columns, threads};
    if (!symmetric)
        VESTA_TRY(runs_of_rows(&self->entries, self->columns, threads, &self->scratch, &grid.rows));
    cell_counts counts;
    VESTA_TRY(cells_count(&grid, &self->scratch, &counts));
    if (!blocks_pay(given, &counts))
        return VESTA_OK;

    VESTA_TRY(ARENA_ARRAY(self->memory.sources, found->sources, counts.values));
    VESTA_TRY(cells_list(&grid, &counts, self->memory.pattern, &found->pattern, found->sources));
    if (!self->order)
        return VESTA_OK;
    VESTA_TRY(ARENA_ARRAY(self->memory.order, found->order, given->columns));
    memcpy(found->order, self->order, (size_t)given->columns * sizeof *self->order);
    return VESTA_OK;
}

vesta_status blocks_find(const block_pattern *entries, const block_search *search,
                         found_memory memory, found_blocks *found)
{
    *found = (found_blocks){0};
    finder self = {.search = *search, .memory = memory};
    const vesta_status status = entries->cells > 0 ? find(&self, entries, found) : VESTA_OK;
    arena_release(&self.scratch);
    return status;
}
