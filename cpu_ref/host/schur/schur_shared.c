/* Finds the shared blocks of schur.h, and cuts their rows of S into parts. */
#include "schur.h"

enum {
    SHARED_OVER_MEAN = 3,     /* A shared block has this many times the mean of cells, or more. */
    FEWEST_PART_CELLS = 1024, /* Fewer are not worth a thread's start. */
    CELLS_PER_COLUMN = 4      /* And this many for each column of S, to pay for the partials. */
};

static int64_t cells_of(const schur_complement *self, int32_t kept)
{
    const block_partition *partition = self->partition;
    return block_size(host_index_of(self->matrix)->starts,
                      partition->blocks[partition->eliminated_blocks + kept]);
}

/* Returns how many parts there are in all. */
static int32_t count_parts(const schur_complement *self)
{
    const block_partition *partition = self->partition;
    int64_t all_cells = 0;
    for (int32_t kept = 0; kept < partition->kept_blocks; kept++)
        all_cells += cells_of(self, kept);
    const int64_t part_cells =
        larger(larger(FEWEST_PART_CELLS, self->matrix->pattern.row_blocks / ROW_PARTS),
               (int64_t)CELLS_PER_COLUMN * partition->kept_columns);
    self->first_parts[0] = 0;
    for (int32_t kept = 0; kept < partition->kept_blocks; kept++) {
        const int64_t cells = cells_of(self, kept);
        self->shared[kept] =
            cells >= part_cells && cells * partition->kept_blocks >= SHARED_OVER_MEAN * all_cells;
        self->first_parts[kept + 1] =
            self->first_parts[kept] + (self->shared[kept] ? (int32_t)(cells / part_cells) : 0);
    }
    return self->first_parts[partition->kept_blocks];
}

static void find_joins(schur_complement *self)
{
    const block_pattern *pattern = &self->matrix->pattern;
    const block_partition *partition = self->partition;
    bool any = false;
    bool unshared = false;
#pragma omp parallel for num_threads(self->threads) reduction(|| : any, unshared)
    for (int32_t row = 0; row < pattern->row_blocks; row++) {
        int32_t counts[2] = {0, 0};
        for (int32_t cell = pattern->row_cells[row]; cell < pattern->row_cells[row + 1]; cell++) {
            const int32_t kept =
                partition->positions[pattern->cell_columns[cell]] - partition->eliminated_blocks;
            if (kept >= 0)
                counts[self->shared[kept]]++;
        }
        any = any || counts[false] + counts[true] > 1;
        unshared = unshared || counts[false] > 1;
    }
    self->joins_kept = any;
    self->joins_unshared = unshared;
}

vesta_status host_schur_find_shared(schur_complement *self)
{
    const block_partition *partition = self->partition;
    self->joins_kept = self->joins_unshared = true;
    if (self->matrix->pattern.symmetry != VESTA_GENERAL)
        return VESTA_OK;
    VESTA_TRY(ARENA_ARRAY(&self->device, self->shared, partition->kept_blocks));
    VESTA_TRY(ARENA_ARRAY(&self->device, self->first_parts, partition->kept_blocks + 1));
    const int32_t parts = count_parts(self);
    find_joins(self);
    if (parts == 0 || !self->joins_kept) { /* A popular camera is better off as a plain one. */
        self->shared = NULL;
        return VESTA_OK;
    }
    VESTA_TRY(ARENA_ARRAY(&self->device, self->parts, parts));
    for (int32_t kept = 0; kept < partition->kept_blocks; kept++) {
        const int32_t count = block_size(self->first_parts, kept);
        const int64_t width = block_size(partition->starts, partition->eliminated_blocks + kept);
        for (int32_t place = 0; place < count; place++) {
            self->parts[self->first_parts[kept] + place] =
                (row_part){kept, place, count, self->partial_entries};
            self->partial_entries += width * partition->kept_columns;
        }
    }
    return VESTA_OK;
}
