/*
 * Where entries stay in their rows, each row is sorted by itself. A symmetric permutation moves
 * them between rows. They are then transposed on the way, as in CSparse's cs_symperm(), and
 * transposed back, which sorts them.
 */
#include "symbolic/blocks/sorted_rows.h"

#include "base/sort.h"
#include "base/threads.h"

#include <string.h>

typedef struct sorter {
    const block_pattern *from;
    int32_t *places; /* [columns] The inverse of the order, or NULL. */
    int threads;
} sorter;

static bool is_sorted(const block_pattern *entries, int threads)
{
    int falls = 0;
#pragma omp parallel for schedule(dynamic, ROWS_AT_ONCE) num_threads(threads) reduction(| : falls)
    for (int32_t row = 0; row < entries->rows; row++)
        for (int32_t cell = entries->row_cells[row] + 1; cell < entries->row_cells[row + 1]; cell++)
            falls |= entries->cell_columns[cell] < entries->cell_columns[cell - 1];
    return !falls;
}

static vesta_status sort_each_row(const sorter *self, arena *memory, block_pattern *to)
{
    const block_pattern *from = self->from;
    VESTA_TRY(ARENA_ARRAY(memory, to->cell_columns, to->cells));
    VESTA_TRY(ARENA_ARRAY(memory, to->cell_offsets, to->cells));
    int64_t *keys = to->cell_offsets; /* Each becomes its own offset. */
#pragma omp parallel for schedule(dynamic, ROWS_AT_ONCE) num_threads(self->threads)
    for (int32_t row = 0; row < to->rows; row++) {
        for (int32_t cell = to->row_cells[row]; cell < to->row_cells[row + 1]; cell++) {
            const int32_t column = from->cell_columns[cell];
            keys[cell] = key_of(self->places ? self->places[column] : column,
                                (int32_t)from->cell_offsets[cell]);
        }
        sort_keys(keys + to->row_cells[row], block_size(to->row_cells, row));
        for (int32_t cell = to->row_cells[row]; cell < to->row_cells[row + 1]; cell++) {
            to->cell_columns[cell] = key_rank(keys[cell]);
            to->cell_offsets[cell] = key_index(keys[cell]);
        }
    }
    return VESTA_OK;
}

/* Counts a slice's entries for each row of the result, or with `writes` places them there. */
static inline void move_slice(const sorter *self, row_slice slice, bool writes, int32_t *cursors,
                              const block_pattern *to)
{
    const block_pattern *from = self->from;
    for (int32_t row = slice.first; row < slice.end; row++)
        for (int32_t cell = from->row_cells[row]; cell < from->row_cells[row + 1]; cell++) {
            const int32_t column = from->cell_columns[cell];
            const int32_t a = self->places ? self->places[row] : row;
            const int32_t b = self->places ? self->places[column] : column;
            const bool swaps = (a < b) == (to->symmetry == VESTA_SYMMETRIC_LOWER);
            const int32_t place = cursors[swaps ? b : a]++;
            if (writes) {
                to->cell_columns[place] = swaps ? a : b;
                to->cell_offsets[place] = from->cell_offsets[cell];
            }
        }
}

/* A counting sort into the other triangle, with counters of its own for each slice. */
static vesta_status transpose(const sorter *self, arena *memory, block_pattern *to)
{
    const block_pattern *from = self->from;
    const int64_t rows = from->rows;
    const int slices = row_slice_count(from, self->threads);
    int32_t *cursors = NULL;
    *to = *from;
    to->symmetry =
        from->symmetry == VESTA_SYMMETRIC_LOWER ? VESTA_SYMMETRIC_UPPER : VESTA_SYMMETRIC_LOWER;
    VESTA_TRY(ARENA_ARRAY(memory, cursors, slices * rows));
    VESTA_TRY(ARENA_ARRAY(memory, to->row_cells, rows + 1));
    VESTA_TRY(ARENA_ARRAY(memory, to->cell_columns, to->cells));
    VESTA_TRY(ARENA_ARRAY(memory, to->cell_offsets, to->cells));
#pragma omp parallel for num_threads(self->threads) if (slices > 1)
    for (int slice = 0; slice < slices; slice++) {
        memset(cursors + slice * rows, 0, (size_t)rows * sizeof *cursors);
        move_slice(self, row_slice_of(from, slice, slices), false, cursors + slice * rows, to);
    }
    int32_t placed = to->row_cells[0] = 0;
    for (int32_t row = 0; row < rows; row++) {
        for (int slice = 0; slice < slices; slice++) {
            int32_t *cursor = &cursors[slice * rows + row];
            placed += *cursor;
            *cursor = placed - *cursor;
        }
        to->row_cells[row + 1] = placed;
    }
#pragma omp parallel for num_threads(self->threads) if (slices > 1)
    for (int slice = 0; slice < slices; slice++)
        move_slice(self, row_slice_of(from, slice, slices), true, cursors + slice * rows, to);
    return VESTA_OK;
}

static vesta_status permute_symmetric(const sorter *self, arena *memory, block_pattern *to)
{
    arena scratch = {0};
    block_pattern halfway;
    vesta_status status = transpose(self, &scratch, &halfway);
    if (status == VESTA_OK)
        status = transpose(&(const sorter){&halfway, NULL, self->threads}, memory, to);
    arena_release(&scratch);
    return status;
}

vesta_status rows_sort(const block_pattern *entries, const int32_t *order, int threads,
                       arena *memory, block_pattern *sorted)
{
    sorter self = {entries, NULL, threads_for(entries->cells, threads)};
    *sorted = *entries;
    if (!order)
        return is_sorted(entries, self.threads) ? VESTA_OK : sort_each_row(&self, memory, sorted);
    VESTA_TRY(ARENA_ARRAY(memory, self.places, entries->columns));
    for (int32_t place = 0; place < entries->columns; place++)
        self.places[order[place]] = place;
    return entries->symmetry == VESTA_GENERAL ? sort_each_row(&self, memory, sorted)
                                              : permute_symmetric(&self, memory, sorted);
}
