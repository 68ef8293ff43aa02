#include "spd_system.h"

#include "formats/matrix_market.h"
#include "spd_blocks.h"

#include <math.h>
#include <stdlib.h>

static void allocate_rows(spd_system *self, int64_t most_entries)
{
    if (most_entries > INT32_MAX)
        fail("the peers' 32-bit indices cannot hold this matrix");
    self->row_starts = allocate(self->order + 1, sizeof *self->row_starts);
    self->column_indices = allocate(most_entries, sizeof *self->column_indices);
    self->values = allocate(most_entries, sizeof *self->values);
    self->b = allocate(self->order, sizeof *self->b);
    uint64_t state = 2;
    for (int64_t i = 0; i < self->order; i++)
        self->b[i] = random_entry(&state);
}

static void append_entry(spd_system *self, int64_t row, int64_t column, double value)
{
    self->column_indices[self->entries] = (int32_t)column;
    self->values[self->entries++] = value;
    self->row_starts[row + 1] = (int32_t)self->entries;
}

static spd_system with_rows(spd_system self)
{
    int64_t *starts = allocate(self.blocks + 1, sizeof *starts);
    for (int64_t block = 0; block < self.blocks; block++)
        starts[block + 1] = starts[block] + self.block_sizes[block];
    self.order = starts[self.blocks];
    allocate_rows(&self, self.block_value_count);
    const double *cell_values = self.block_values;
    for (int64_t block = 0; block < self.blocks; block++) {
        const double *first_cell = cell_values;
        for (int64_t row = starts[block]; row < starts[block + 1]; row++) {
            cell_values = first_cell;
            for (int64_t cell = self.row_cells[block]; cell < self.row_cells[block + 1]; cell++) {
                const int64_t first = starts[self.cell_columns[cell]];
                const int64_t width = self.block_sizes[self.cell_columns[cell]];
                for (int64_t j = 0; j < width && first + j <= row; j++)
                    append_entry(&self, row, first + j,
                                 cell_values[(row - starts[block]) * width + j]);
                cell_values += width * self.block_sizes[block];
            }
        }
    }
    free(starts);
    return self;
}

static spd_system read_matrix_market(const char *path)
{
    market_matrix file;
    require_tool(matrix_market_read(path, &file));
    if (!file.symmetric || !file.row_starts)
        fail("%s is not sparse and symmetric", path);
    spd_system self = {.order = file.rows};
    allocate_rows(&self, file.entries);
    for (int64_t row = 0; row < file.rows; row++) {
        self.row_starts[row + 1] = self.row_starts[row];
        for (int64_t at = file.row_starts[row]; at < file.row_starts[row + 1]; at++)
            append_entry(&self, row, file.column_indices[at], file.values[at]);
    }
    matrix_market_release(&file);
    return self;
}

spd_system spd_system_read(const char *path, bool reduced)
{
    if (has_extension(path, ".mtx"))
        return read_matrix_market(path);
    dataset data = dataset_read(path);
    const spd_system self =
        with_rows(reduced ? camera_system_of(&data) : normal_equations_of(&data));
    dataset_release(&data);
    return self;
}

void spd_system_stiffen(const spd_system *self, double stiffness)
{
    if (self->blocks)
        fail("only a .mtx file can be ill-conditioned");
    for (int64_t row = 0; row < self->order; row += 100) {
        const int64_t diagonal = self->row_starts[row + 1] - 1;
        if (diagonal <= self->row_starts[row])
            continue;
        const double link = stiffness * self->values[diagonal];
        self->values[diagonal] += link;
        self->values[diagonal - 1] -= link;
        self->values[self->row_starts[self->column_indices[diagonal - 1] + 1] - 1] += link;
    }
}

spd_system spd_system_for_warming(void)
{
    return with_rows(grid_system(30, 6));
}

void spd_system_release(spd_system *self)
{
    free(self->b);
    free(self->row_starts);
    free(self->column_indices);
    free(self->values);
    free(self->block_sizes);
    free(self->row_cells);
    free(self->cell_columns);
    free(self->block_values);
}

vesta_crs_arrays spd_system_rows(const spd_system *self)
{
    return (vesta_crs_arrays){.rows = self->order,
                              .columns = self->order,
                              .entries = self->entries,
                              .row_starts = self->row_starts,
                              .column_indices = self->column_indices,
                              .values = self->values,
                              .index_bits = 32};
}

double spd_system_backward_error(const spd_system *self, const double *x)
{
    long double *product = allocate(self->order, sizeof *product);
    double *row_sums = allocate(self->order, sizeof *row_sums);
    for (int64_t row = 0; row < self->order; row++)
        for (int64_t at = self->row_starts[row]; at < self->row_starts[row + 1]; at++) {
            const int64_t column = self->column_indices[at];
            const double mirrored = column == row ? 0 : self->values[at];
            product[row] += (long double)self->values[at] * x[column];
            product[column] += (long double)mirrored * x[row];
            row_sums[row] += fabs(self->values[at]);
            row_sums[column] += fabs(mirrored);
        }
    double misfit = 0;
    double matrix_norm = 0;
    double x_norm = 0;
    double b_norm = 0;
    for (int64_t i = 0; i < self->order; i++) {
        const double difference = fabs((double)(product[i] - self->b[i]));
        if (isnan(difference) || difference > misfit)
            misfit = difference;
        matrix_norm = fmax(matrix_norm, row_sums[i]);
        x_norm = fmax(x_norm, fabs(x[i]));
        b_norm = fmax(b_norm, fabs(self->b[i]));
    }
    free(product);
    free(row_sums);
    return misfit / (matrix_norm * x_norm + b_norm);
}
