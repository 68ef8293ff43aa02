#include "spd_blocks.h"

#include <math.h>
#include <stdlib.h>

enum {
    LARGEST_CELL = 6 * 6 /* Of a Jacobian. */
};

/* A cell's key is row block * blocks + column block, so that sorted keys are in row order. */
typedef struct cell_table {
    int64_t *keys;
    int64_t *offsets;
} cell_table;

static int compare_keys(const void *left, const void *right)
{
    const int64_t a = *(const int64_t *)left;
    const int64_t b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static int64_t lower_key(int64_t blocks, int64_t first, int64_t second)
{
    return first > second ? first * blocks + second : second * blocks + first;
}

static spd_system with_blocks(int64_t blocks, int32_t size)
{
    spd_system self = {.blocks = blocks, .block_sizes = allocate(blocks, sizeof(int32_t))};
    for (int64_t block = 0; block < blocks; block++)
        self.block_sizes[block] = size;
    return self;
}

/* Takes over `keys`, which may repeat and has room for the diagonal's. The values start as zero. */
static cell_table lay_out(spd_system *self, int64_t count, int64_t *keys)
{
    for (int64_t block = 0; block < self->blocks; block++)
        keys[count++] = lower_key(self->blocks, block, block);
    qsort(keys, count, sizeof *keys, compare_keys);
    const cell_table table = {keys, allocate(count, sizeof(int64_t))};
    self->row_cells = allocate(self->blocks + 1, sizeof *self->row_cells);
    self->cell_columns = allocate(count, sizeof *self->cell_columns);
    for (int64_t i = 0; i < count; i++) {
        if (self->cells > 0 && keys[i] == keys[self->cells - 1])
            continue;
        const int64_t row = keys[i] / self->blocks;
        const int64_t column = keys[i] % self->blocks;
        keys[self->cells] = keys[i];
        table.offsets[self->cells] = self->block_value_count;
        self->cell_columns[self->cells] = (int32_t)column;
        self->block_value_count += (int64_t)self->block_sizes[row] * self->block_sizes[column];
        self->row_cells[row + 1] = ++self->cells;
    }
    self->block_values = allocate(self->block_value_count, sizeof *self->block_values);
    return table;
}

static double *find_cell(const spd_system *self, cell_table table, int64_t row, int64_t column)
{
    const int64_t key = lower_key(self->blocks, row, column);
    const int64_t *found =
        bsearch(&key, table.keys + self->row_cells[row],
                self->row_cells[row + 1] - self->row_cells[row], sizeof key, compare_keys);
    return self->block_values + table.offsets[found - table.keys];
}

/* The points come first, as in Ceres: minimum degree finds less fill from that order. */
static int32_t place_of(const dataset *data, int64_t block)
{
    return (int32_t)((block + data->column_blocks - data->bundle.cameras) % data->column_blocks);
}

static dataset_cell placed_cell(const dataset *data, int64_t row_block, int side)
{
    dataset_cell cell = dataset_cell_of(data, row_block, side);
    cell.block = place_of(data, cell.block);
    return cell;
}

static void add_random_row(spd_system *self, cell_table table, const dataset *data,
                           int64_t row_block, uint64_t *state)
{
    const dataset_cell cells[2] = {placed_cell(data, row_block, 0),
                                   placed_cell(data, row_block, 1)};
    double values[2][LARGEST_CELL];
    for (int i = 0; i < 2 * LARGEST_CELL; i++)
        values[i % 2][i / 2] = random_entry(state);
    for (int pair = 0; pair < 4; pair++) {
        const dataset_cell left = cells[pair / 2];
        const dataset_cell right = cells[pair % 2];
        if (left.block < right.block)
            continue;
        double *sum = find_cell(self, table, left.block, right.block);
        for (int32_t k = 0; k < data->row_size; k++)
            for (int32_t i = 0; i < left.width; i++)
                for (int32_t j = 0; j < right.width; j++)
                    sum[i * right.width + j] += values[pair / 2][k * left.width + i] *
                                                values[pair % 2][k * right.width + j];
    }
}

spd_system normal_equations_of(const dataset *data)
{
    spd_system self = with_blocks(data->column_blocks, 0);
    for (int64_t block = 0; block < self.blocks; block++)
        self.block_sizes[place_of(data, block)] =
            (int32_t)(data->column_starts[block + 1] - data->column_starts[block]);
    int64_t *keys = allocate(data->row_blocks + self.blocks, sizeof *keys);
    for (int64_t row = 0; row < data->row_blocks; row++)
        keys[row] = lower_key(self.blocks, placed_cell(data, row, 0).block,
                              placed_cell(data, row, 1).block);
    const cell_table table = lay_out(&self, data->row_blocks, keys);
    uint64_t state = 1;
    for (int64_t row = 0; row < data->row_blocks; row++)
        add_random_row(&self, table, data, row, &state);
    for (int64_t block = 0; block < self.blocks; block++)
        for (int64_t i = 0; i < self.block_sizes[block]; i++)
            find_cell(&self, table, block, block)[i * self.block_sizes[block] + i] += 1;
    free(table.keys);
    free(table.offsets);
    return self;
}

/* For blocks of one size. */
static spd_system diagonally_dominant(spd_system self, int64_t count, int64_t *keys)
{
    const cell_table table = lay_out(&self, count, keys);
    const int64_t size = self.block_sizes[0];
    double *sums = allocate(self.blocks * size, sizeof *sums);
    uint64_t state = 1;
    for (int64_t at = 0; at < self.block_value_count; at++) {
        const int64_t key = keys[at / (size * size)];
        const int64_t row = key / self.blocks * size + at / size % size;
        const int64_t column = key % self.blocks * size + at % size;
        if (column >= row)
            continue;
        self.block_values[at] = random_entry(&state);
        sums[row] += fabs(self.block_values[at]);
        sums[column] += fabs(self.block_values[at]);
    }
    for (int64_t row = 0; row < self.blocks * size; row++)
        find_cell(&self, table, row / size, row / size)[row % size * (size + 1)] = sums[row] + 1;
    free(sums);
    free(table.keys);
    free(table.offsets);
    return self;
}

spd_system camera_system_of(const dataset *data)
{
    if (data->is_graph)
        fail("a pose graph has no camera system");
    const bal_problem *bundle = &data->bundle;
    const int64_t cameras = bundle->cameras;
    int64_t *sightings = allocate(bundle->observations, sizeof *sightings);
    for (int64_t i = 0; i < bundle->observations; i++)
        sightings[i] = bundle->point_of[i] * cameras + bundle->camera_of[i];
    qsort(sightings, bundle->observations, sizeof *sightings, compare_keys);
    bool *coupled = allocate(cameras * cameras, sizeof *coupled);
    int64_t count = 0;
    for (int64_t i = 0; i < bundle->observations; i++)
        for (int64_t j = i; j >= 0 && sightings[j] / cameras == sightings[i] / cameras; j--) {
            bool *pair =
                &coupled[lower_key(cameras, sightings[i] % cameras, sightings[j] % cameras)];
            count += !*pair;
            *pair = true;
        }
    int64_t *keys = allocate(count + cameras, sizeof *keys);
    for (int64_t key = 0, next = 0; key < cameras * cameras; key++)
        if (coupled[key])
            keys[next++] = key;
    free(coupled);
    free(sightings);
    return diagonally_dominant(with_blocks(cameras, BAL_CAMERA_SIZE), count, keys);
}

spd_system grid_system(int32_t side, int32_t block_size)
{
    const int64_t blocks = (int64_t)side * side;
    int64_t *keys = allocate(3 * blocks, sizeof *keys);
    int64_t count = 0;
    for (int64_t block = 0; block < blocks; block++) {
        if (block % side > 0)
            keys[count++] = lower_key(blocks, block, block - 1);
        if (block >= side)
            keys[count++] = lower_key(blocks, block, block - side);
    }
    return diagonally_dominant(with_blocks(blocks, block_size), count, keys);
}
