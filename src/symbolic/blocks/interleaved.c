/*
 * Finds blocks whose columns lie apart, as when all x come before all y. Columns with the same rows
 * have the same checksum, as in Ashcraft's graph compression; see graph/supervariables.c. A false
 * match would only add zeros, so none is confirmed.
 *
 * Most matrices have no such blocks, and the columns of a few rows are enough to show that.
 */
#include "symbolic/blocks/interleaved.h"

#include "base/scramble.h"
#include "base/threads.h"

#include <stdlib.h>
#include <string.h>

enum {
    SAMPLED_ROWS = 32,
    LONGEST_SAMPLE = 256, /* A longer row would make a sample of everything. */
    MATCHED_SHARE = 2     /* One in this many of the sample's lone columns must have a match. */
};

typedef struct signed_column {
    uint64_t checksum;
    int32_t column;
} signed_column;

typedef struct matcher {
    const block_pattern *entries;
    const block_search *search;
    arena scratch;
    int32_t count;
    signed_column *list; /* [count] The columns under examination. */
    int32_t *slots;      /* [columns] The place of each in that list, or -1. */
} matcher;

static void examine(matcher *self, int32_t column)
{
    if (self->slots[column] >= 0)
        return;
    self->slots[column] = self->count;
    self->list[self->count++] = (signed_column){0, column};
}

static inline void add_row_to_column(const matcher *self, int32_t row, int32_t column)
{
    const int32_t slot = self->slots[column];
    if (slot >= 0) {
#pragma omp atomic
        self->list[slot].checksum += scramble((uint64_t)row);
    }
}

static int by_checksum(const void *left, const void *right)
{
    const signed_column *a = left;
    const signed_column *b = right;
    return a->checksum != b->checksum ? (a->checksum > b->checksum ? 1 : -1)
                                      : a->column - b->column;
}

/* Sums the checksums, and sorts the list by them. */
static void sign_columns(const matcher *self)
{
    const block_pattern *entries = self->entries;
#pragma omp parallel for schedule(dynamic, ROWS_AT_ONCE)                                           \
    num_threads(threads_for(entries->cells, self->search->threads))
    for (int32_t row = 0; row < entries->rows; row++) {
        const bool mirrors = entries->symmetry != VESTA_GENERAL && self->slots[row] >= 0;
        for (int32_t cell = entries->row_cells[row]; cell < entries->row_cells[row + 1]; cell++) {
            const int32_t column = entries->cell_columns[cell];
            add_row_to_column(self, row, column);
            if (mirrors && column != row)
                add_row_to_column(self, column, row); /* NOLINT(*-suspicious-call-argument) */
        }
    }
    qsort(self->list, (size_t)self->count, sizeof *self->list, by_checksum);
}

/* Of a place in the sorted list. An empty column matches nothing. */
static bool matches_previous(const matcher *self, int32_t k)
{
    const signed_column *list = self->list;
    return k > 0 && k < self->count && list[k].checksum != 0 &&
           list[k].checksum == list[k - 1].checksum &&
           may_join(self->search, list[k].column, list[k - 1].column);
}

static bool sample_has_matches(matcher *self, block_runs runs)
{
    const block_pattern *entries = self->entries;
    for (int i = 0; i < SAMPLED_ROWS; i++) {
        const int32_t row = scramble_below((uint64_t)i, entries->rows);
        const int32_t count = block_size(entries->row_cells, row);
        for (int32_t k = 0; count <= LONGEST_SAMPLE && k < count; k++)
            examine(self, entries->cell_columns[entries->row_cells[row] + k]);
    }
    sign_columns(self);
    int32_t lone = 0;
    int32_t matched = 0;
    for (int32_t k = 0; k < self->count; k++)
        if (block_size(runs.starts, runs.block_of[self->list[k].column]) == 1) {
            lone++;
            matched += matches_previous(self, k) || matches_previous(self, k + 1);
        }
    return matched > 0 && MATCHED_SHARE * matched >= lone;
}

static void order_by_matches(matcher *self, int32_t *order)
{
    const int32_t columns = self->count = self->entries->columns;
    for (int32_t column = 0; column < columns; column++) {
        self->slots[column] = column;
        self->list[column] = (signed_column){0, column};
    }
    sign_columns(self);
    for (int32_t k = 0; k < columns; k++)
        self->slots[self->list[k].column] = k;
    for (int32_t column = 0; column < columns; column++) {
        int32_t k = self->slots[column];
        if (matches_previous(self, k))
            continue;
        do
            *order++ = self->list[k++].column;
        while (matches_previous(self, k));
    }
}

static vesta_status find_order(matcher *self, block_runs runs, arena *memory, int32_t **order)
{
    const int32_t columns = self->entries->columns;
    VESTA_TRY(ARENA_ARRAY(&self->scratch, self->list, columns));
    VESTA_TRY(ARENA_ARRAY(&self->scratch, self->slots, columns));
    memset(self->slots, -1, (size_t)columns * sizeof *self->slots);
    if (!sample_has_matches(self, runs))
        return VESTA_OK;
    VESTA_TRY(ARENA_ARRAY(memory, *order, columns));
    order_by_matches(self, *order);
    return VESTA_OK;
}

vesta_status interleaved_order(const block_pattern *entries, const block_search *search,
                               block_runs runs, arena *memory, int32_t **order)
{
    matcher self = {.entries = entries, .search = search};
    *order = NULL;
    const vesta_status status = find_order(&self, runs, memory, order);
    arena_release(&self.scratch);
    return status;
}
