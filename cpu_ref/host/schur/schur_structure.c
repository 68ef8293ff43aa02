/*
 * The symbolic phase of forming S: which cells G and S have. Each row is the union of some rows of
 * the input, found with an array of marks as in any sparse matrix product. One pass counts the
 * cells, and a second lists them.
 */
#include "schur.h"

#include "base/sort.h"

#include <omp.h>
#include <string.h>

enum {
    SHORT_ROW = 32,       /* Up to here a row is sorted sooner than any marks are read. */
    SCAN_FROM_ONE_IN = 32 /* A row this full is sorted sooner by reading through the marks. */
};

/* The distinct kept blocks, below `limit`, of one row block. */
typedef struct block_set {
    int32_t *marks; /* [kept_blocks] Equal to `stamp` for members. */
    int32_t stamp;
    int32_t limit;
    int32_t count;
    int32_t *members; /* NULL to count only */
} block_set;

typedef void row_finder(const schur_complement *self, int32_t row, block_set *set);

static inline void insert(block_set *set, int32_t kept)
{
    if (kept < 0 || kept >= set->limit || set->marks[kept] == set->stamp)
        return;
    set->marks[kept] = set->stamp;
    if (set->members)
        set->members[set->count] = kept;
    set->count++;
}

static inline int32_t kept_index(const schur_complement *self, int32_t block)
{
    return self->partition->positions[block] - self->partition->eliminated_blocks;
}

static void insert_row(const schur_complement *self, int32_t row, block_set *set)
{
    const block_pattern *pattern = &self->matrix->pattern;
    for (int32_t cell = pattern->row_cells[row]; cell < pattern->row_cells[row + 1]; cell++)
        insert(set, kept_index(self, pattern->cell_columns[cell]));
}

/* The kept blocks that share a cell of H with the block at a position. */
static void find_neighbors(const schur_complement *self, int32_t position, block_set *set)
{
    const int32_t block = self->partition->blocks[position];
    const host_column_index *index = host_index_of(self->matrix);
    const bool symmetric = self->matrix->pattern.symmetry != VESTA_GENERAL;
    if (symmetric)
        insert_row(self, block, set);
    for (int32_t k = index->starts[block]; k < index->starts[block + 1] && set->count < set->limit;
         k++) {
        if (symmetric)
            insert(set, kept_index(self, index->cells[k].row_block));
        else
            insert_row(self, index->cells[k].row_block, set);
    }
}

static void find_reduced_row(const schur_complement *self, int32_t kept, block_set *set)
{
    set->limit = kept + 1;
    insert(set, kept);
    if (self->joins_kept)
        find_neighbors(self, self->partition->eliminated_blocks + kept, set);
    const block_pattern *coupling = &self->coupling.pattern;
    const host_column_index *index = host_index_of(&self->coupling);
    for (int32_t k = index->starts[kept]; k < index->starts[kept + 1] && set->count <= kept; k++) {
        const host_column_cell own = index->cells[k];
        for (int32_t cell = coupling->row_cells[own.row_block]; cell < own.cell; cell++)
            insert(set, coupling->cell_columns[cell]);
    }
}

static void sort_members(const block_set *set)
{
    int32_t *members = set->members;
    if (set->count <= SHORT_ROW || set->count < set->limit / SCAN_FROM_ONE_IN) {
        sort_indices(members, set->count);
        return;
    }
    for (int32_t kept = 0; kept < set->limit; kept++)
        if (set->marks[kept] == set->stamp)
            *members++ = kept;
}

static int rows_per_task(const schur_complement *self, const block_pattern *pattern)
{
    return (int)larger(pattern->row_blocks / host_shares(self->threads), 1);
}

/* Stores each row's count in `row_cells` while there are no `cell_columns`, and else its cells. */
static void find_rows(const schur_complement *self, row_finder *find, int32_t *marks,
                      block_pattern *pattern)
{
#pragma omp parallel num_threads(self->threads)
    {
        int32_t *own_marks = marks + omp_get_thread_num() * self->slot_stride;
        memset(own_marks, 0, (size_t)self->slot_stride * sizeof *marks);
#pragma omp for schedule(dynamic, rows_per_task(self, pattern))
        for (int32_t row = 0; row < pattern->row_blocks; row++) {
            block_set set = {own_marks, row + 1, pattern->column_blocks, 0, NULL};
            if (pattern->cell_columns)
                set.members = pattern->cell_columns + pattern->row_cells[row];
            find(self, row, &set);
            if (set.members)
                sort_members(&set);
            else
                pattern->row_cells[row + 1] = set.count;
        }
    }
}

static vesta_status total_cells(block_pattern *pattern)
{
    int64_t cells = 0;
    pattern->row_cells[0] = 0;
    for (int32_t row = 0; row < pattern->row_blocks; row++) {
        cells += pattern->row_cells[row + 1];
        if (cells > MAX_INDEX)
            return VESTA_FAIL(VESTA_TOO_LARGE, "the matrix to factor has more than %d cells",
                              MAX_INDEX);
        pattern->row_cells[row + 1] = (int32_t)cells;
    }
    pattern->cells = (int32_t)cells;
    return VESTA_OK;
}

static void lay_out_cells(block_pattern *pattern)
{
    int64_t offset = 0;
    for (int32_t row = 0; row < pattern->row_blocks; row++) {
        const int64_t height = block_size(pattern->row_starts, row);
        for (int32_t cell = pattern->row_cells[row]; cell < pattern->row_cells[row + 1]; cell++) {
            pattern->cell_offsets[cell] = offset;
            offset += height * block_size(pattern->column_starts, pattern->cell_columns[cell]);
        }
    }
    pattern->value_count = offset;
}

static vesta_status find_cells_with(const schur_complement *self, row_finder *find, arena *scratch,
                                    arena *memory, block_pattern *pattern)
{
    int32_t *marks = NULL;
    VESTA_TRY(ARENA_ARRAY(scratch, marks, self->threads * self->slot_stride));
    VESTA_TRY(ARENA_ARRAY(memory, pattern->row_cells, pattern->row_blocks + 1));
    find_rows(self, find, marks, pattern);
    VESTA_TRY(total_cells(pattern));
    VESTA_TRY(ARENA_ARRAY(memory, pattern->cell_columns, pattern->cells));
    VESTA_TRY(ARENA_ARRAY(memory, pattern->cell_offsets, pattern->cells));
    find_rows(self, find, marks, pattern);
    lay_out_cells(pattern);
    return VESTA_OK;
}

/* Completes a pattern whose blocks are set. */
static vesta_status find_cells(const schur_complement *self, row_finder *find, arena *memory,
                               block_pattern *pattern)
{
    arena scratch = {0};
    const vesta_status status = find_cells_with(self, find, &scratch, memory, pattern);
    arena_release(&scratch);
    return status;
}

/* A pattern with no rows yet, whose columns are the kept ones. */
static vesta_status start_pattern(const block_partition *partition, arena *memory,
                                  block_pattern *pattern)
{
    *pattern = (block_pattern){.column_blocks = partition->kept_blocks,
                               .columns = partition->kept_columns,
                               .column_size = partition->kept_size};
    VESTA_TRY(ARENA_ARRAY(memory, pattern->column_starts, partition->kept_blocks + 1));
    for (int32_t kept = 0; kept <= partition->kept_blocks; kept++)
        pattern->column_starts[kept] =
            partition->starts[partition->eliminated_blocks + kept] - partition->eliminated_columns;
    return VESTA_OK;
}

vesta_status host_schur_find_coupling(schur_complement *self)
{
    const block_partition *partition = self->partition;
    block_pattern *pattern = &self->coupling.pattern;
    VESTA_TRY(start_pattern(partition, &self->device, pattern));
    pattern->row_blocks = partition->eliminated_blocks;
    pattern->rows = partition->eliminated_columns;
    pattern->row_size = partition->eliminated_size;
    pattern->row_starts = partition->starts;
    VESTA_TRY(find_cells(self, find_neighbors, &self->device, pattern));
    return host_index_columns(self->owner, &self->coupling, &self->host, &self->device);
}

vesta_status host_schur_pattern(schur_complement *self, arena *host, block_pattern *pattern)
{
    VESTA_TRY(start_pattern(self->partition, host, pattern));
    pattern->row_blocks = pattern->column_blocks;
    pattern->rows = pattern->columns;
    pattern->row_size = pattern->column_size;
    pattern->row_starts = pattern->column_starts;
    pattern->symmetry = VESTA_SYMMETRIC_LOWER;
    VESTA_TRY(find_cells(self, find_reduced_row, host, pattern));
    self->reduced = *pattern;
    return VESTA_OK;
}
