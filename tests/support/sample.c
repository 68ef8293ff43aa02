#include "sample.h"

#include "scratch.h"

#include <math.h>
#include <stdlib.h>

sample *sample_begin(const char *name, int64_t most_blocks, int64_t most_cells)
{
    sample *self = SCRATCH(sample, 1);
    self->name = name;
    self->row_sizes = SCRATCH(int32_t, most_blocks);
    self->column_sizes = SCRATCH(int32_t, most_blocks);
    self->row_starts = SCRATCH(int64_t, most_blocks + 1);
    self->column_starts = SCRATCH(int64_t, most_blocks + 1);
    self->row_cells = SCRATCH(int64_t, most_blocks + 1);
    self->cell_columns = SCRATCH(int32_t, most_cells);
    self->cell_offsets = SCRATCH(int64_t, most_cells);
    return self;
}

int32_t sample_add_column(sample *self, int32_t size)
{
    self->column_sizes[self->column_blocks++] = size;
    self->columns += size;
    self->column_starts[self->column_blocks] = self->columns;
    return (int32_t)self->column_blocks - 1;
}

void sample_add_row(sample *self, int32_t size)
{
    self->row_sizes[self->row_blocks++] = size;
    self->rows += size;
    self->row_starts[self->row_blocks] = self->rows;
    self->row_cells[self->row_blocks] = self->cells;
}

void sample_add_cell(sample *self, int64_t column_block)
{
    for (int64_t cell = self->row_cells[self->row_blocks - 1]; cell < self->cells; cell++)
        if (self->cell_columns[cell] == column_block)
            return;
    self->cell_columns[self->cells++] = (int32_t)column_block;
    self->row_cells[self->row_blocks] = self->cells;
}

static void shuffle_cells(sample *self)
{
    for (int64_t row = 0; row < self->row_blocks; row++)
        for (int64_t cell = self->row_cells[row]; cell < self->row_cells[row + 1]; cell++) {
            const int64_t other = random_integer(self->row_cells[row], cell);
            const int32_t column = self->cell_columns[other];
            self->cell_columns[other] = self->cell_columns[cell];
            self->cell_columns[cell] = column;
        }
}

void sample_finish(sample *self, bool scattered)
{
    self->scattered = scattered;
    if (scattered)
        shuffle_cells(self);
    int64_t *lengths = SCRATCH(int64_t, self->cells);
    for (int64_t row = 0; row < self->row_blocks; row++)
        for (int64_t cell = self->row_cells[row]; cell < self->row_cells[row + 1]; cell++)
            lengths[cell] =
                (int64_t)self->row_sizes[row] * self->column_sizes[self->cell_columns[cell]];
    const int64_t *order = scattered ? random_permutation(self->cells) : NULL;
    for (int64_t i = 0; i < self->cells; i++) {
        const int64_t cell = order ? order[i] : i;
        self->cell_offsets[cell] = self->value_count;
        self->value_count += lengths[cell] + (scattered ? random_integer(0, 3) : 0);
    }
    self->values = scratch_filled(self->value_count, NAN);
    sample_randomize(self);
}

void sample_randomize(sample *self)
{
    double *sums = SCRATCH(double, self->columns);
    FOR_EACH_ENTRY (entry, self) {
        *entry.value = entry.used ? random_real(-1, 1) : NAN;
        if (entry.used && self->symmetry != VESTA_GENERAL && entry.row != entry.column) {
            sums[entry.row] += fabs(*entry.value);
            sums[entry.column] += fabs(*entry.value);
        }
    }
    if (self->symmetry == VESTA_GENERAL)
        return;
    FOR_EACH_ENTRY (entry, self)
        if (entry.row == entry.column)
            *entry.value = sums[entry.row] + random_real(0.1, 1);
}

static int compare_integers(const void *left, const void *right)
{
    const int64_t a = *(const int64_t *)left;
    const int64_t b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

/* Lists row * blocks + column, in order, for the cells that sample_symmetric() stores. */
static int64_t *coupled_pairs(const sample *jacobian, vesta_symmetry symmetry, int64_t *count)
{
    const int64_t *starts = jacobian->row_cells;
    int64_t most = 0;
    for (int64_t row = 0; row < jacobian->row_blocks; row++)
        most += (starts[row + 1] - starts[row]) * (starts[row + 1] - starts[row]);
    int64_t *pairs = SCRATCH(int64_t, most);
    for (int64_t row = 0; row < jacobian->row_blocks; row++)
        for (int64_t first = starts[row]; first < starts[row + 1]; first++)
            for (int64_t second = starts[row]; second < starts[row + 1]; second++) {
                const int64_t i = jacobian->cell_columns[first];
                const int64_t j = jacobian->cell_columns[second];
                const bool used = symmetry == VESTA_SYMMETRIC_LOWER ? i >= j : i <= j;
                if (used || (jacobian->scattered && random_integer(0, 3) == 0))
                    pairs[(*count)++] = i * jacobian->column_blocks + j;
            }
    qsort(pairs, (size_t)*count, sizeof *pairs, compare_integers);
    return pairs;
}

sample *sample_symmetric(const sample *jacobian, vesta_symmetry symmetry)
{
    const int64_t blocks = jacobian->column_blocks;
    int64_t count = 0;
    const int64_t *pairs = coupled_pairs(jacobian, symmetry, &count);
    sample *self = sample_begin(jacobian->name, blocks, count);
    self->symmetry = symmetry;
    self->singular = jacobian->singular;
    self->groups = jacobian->groups;
    int64_t next = 0;
    for (int64_t block = 0; block < blocks; block++) {
        sample_add_column(self, jacobian->column_sizes[block]);
        sample_add_row(self, jacobian->column_sizes[block]);
        for (; next < count && pairs[next] / blocks == block; next++)
            sample_add_cell(self, pairs[next] % blocks);
    }
    sample_finish(self, jacobian->scattered);
    return self;
}

void sample_spoil_column(const sample *self, int64_t column)
{
    FOR_EACH_ENTRY (entry, self)
        if (entry.column == column && self->symmetry == VESTA_GENERAL)
            *entry.value = 0;
        else if (entry.column == column && entry.row == column)
            *entry.value = -1;
}

int64_t sample_block_of_column(const sample *self, int64_t column)
{
    int64_t block = 0;
    while (self->column_starts[block + 1] <= column)
        block++;
    return block;
}

sample_entry sample_first_entry(const sample *self)
{
    sample_entry entry = {.within_cell = -1};
    sample_next_entry(self, &entry);
    return entry;
}

void sample_next_entry(const sample *self, sample_entry *entry)
{
    entry->within_cell++;
    for (; entry->cell < self->cells; entry->cell++, entry->within_cell = 0) {
        while (self->row_cells[entry->row_block + 1] <= entry->cell)
            entry->row_block++;
        const int32_t block = self->cell_columns[entry->cell];
        const int64_t width = self->column_sizes[block];
        if (entry->within_cell == width * self->row_sizes[entry->row_block])
            continue;
        entry->row = self->row_starts[entry->row_block] + entry->within_cell / width;
        entry->column = self->column_starts[block] + entry->within_cell % width;
        entry->value = self->values + self->cell_offsets[entry->cell] + entry->within_cell;
        entry->used = self->symmetry == VESTA_GENERAL || entry->row == entry->column ||
                      (self->symmetry == VESTA_SYMMETRIC_LOWER) == (entry->row > entry->column);
        return;
    }
    entry->value = NULL;
}
