#include "patterns.h"

#include "base/scramble.h"
#include "base/sizes.h"
#include "base/sort.h"

#include <criterion/criterion.h>
#include <stdlib.h>

const front_costs gpu_costs = {6e-6, 2.5e-7, 2.5e-8, 1.5e-11, 5e-14};
const front_costs cpu_costs = {2e-7, 1e-8, 1e-7, 2e-10, 1e-11};

int32_t draw(uint64_t *state, int32_t bound)
{
    *state = scramble(*state);
    return scramble_below(*state, bound);
}

sketch sketch_empty(int32_t blocks, int32_t size)
{
    return (sketch){.blocks = blocks, .smallest = size, .largest = size};
}

void sketch_join(sketch *self, int32_t a, int32_t b)
{
    if (self->pair_count == self->capacity) {
        self->capacity = 2 * self->capacity + 64;
        void *grown = realloc(self->pairs, (size_t)self->capacity * sizeof *self->pairs);
        if (!grown)
            abort();
        self->pairs = grown;
    }
    self->pairs[self->pair_count][0] = a;
    self->pairs[self->pair_count++][1] = b;
}

static void join_nodes(sketch *self, int32_t a, int32_t b, int32_t copies)
{
    for (int32_t i = 0; i < copies * copies; i++)
        sketch_join(self, a * copies + i / copies, b * copies + i % copies);
}

sketch sketch_grid(int32_t width, int32_t height, int32_t depth, int32_t copies, int32_t size)
{
    const int32_t nodes = width * height * depth;
    sketch self = sketch_empty(nodes * copies, size);
    for (int32_t node = 0; node < nodes; node++) {
        join_nodes(&self, node, node, copies);
        if (node % width > 0)
            join_nodes(&self, node, node - 1, copies);
        if (node / width % height > 0)
            join_nodes(&self, node, node - width, copies);
        if (node >= width * height)
            join_nodes(&self, node, node - width * height, copies);
    }
    return self;
}

sketch sketch_triangles(int32_t side, bool shuffled)
{
    sketch self = sketch_grid(side, side, 1, 1, 1);
    uint64_t state = 1;
    for (int32_t row = 0; row < side - 1; row++) {
        for (int32_t node = row * side; node < (row + 1) * side - 1; node++) {
            const int32_t rising = draw(&state, 2);
            sketch_join(&self, node + rising, node + side + 1 - rising);
        }
    }
    int32_t *numbers = calloc((size_t)self.blocks, sizeof *numbers);
    cr_assert(numbers);
    for (int32_t node = 0; node < self.blocks; node++) {
        const int32_t other = shuffled ? draw(&state, node + 1) : node;
        numbers[node] = numbers[other];
        numbers[other] = node;
    }
    for (int32_t pair = 0; pair < self.pair_count; pair++)
        for (int end = 0; end < 2; end++)
            self.pairs[pair][end] = numbers[self.pairs[pair][end]];
    free(numbers);
    return self;
}

sketch sketch_random(uint64_t seed, int32_t blocks)
{
    sketch self = sketch_empty(blocks, 1);
    self.largest = 1 + draw(&seed, 4);
    const int32_t copies = draw(&seed, 3) == 0 ? 2 : 1;
    const int32_t nodes = blocks / copies;
    const int32_t reach = draw(&seed, 2) ? nodes : 1 + draw(&seed, 12);
    const int32_t hubs = draw(&seed, 3) == 0 ? 1 + draw(&seed, 6) : 0;
    const int32_t most_links = 1 + draw(&seed, 6);
    for (int32_t node = 0; node < nodes; node++) {
        if (draw(&seed, 8) > 0)
            join_nodes(&self, node, node, copies);
        for (int32_t links = draw(&seed, most_links + 1); links > 0; links--)
            join_nodes(&self, node, (node + 1 + draw(&seed, reach)) % nodes, copies);
        if (hubs > 0)
            join_nodes(&self, node, draw(&seed, hubs) % nodes, copies);
    }
    return self;
}

static void shuffle_rows(const block_pattern *pattern, uint64_t seed)
{
    for (int32_t row = 0; row < pattern->row_blocks; row++) {
        int32_t *columns = pattern->cell_columns + pattern->row_cells[row];
        for (int32_t left = pattern->row_cells[row + 1] - pattern->row_cells[row]; left > 1;
             left--) {
            const int32_t chosen = draw(&seed, left);
            const int32_t column = columns[chosen];
            columns[chosen] = columns[left - 1];
            columns[left - 1] = column;
        }
    }
}

block_pattern pattern_from(sketch source, vesta_symmetry symmetry, uint64_t shuffle, arena *memory)
{
    block_pattern self = {
        .row_blocks = source.blocks, .column_blocks = source.blocks, .symmetry = symmetry};
    int64_t *keys = NULL;
    if (ARENA_ARRAY(memory, keys, source.pair_count) != VESTA_OK ||
        ARENA_ARRAY(memory, self.row_starts, source.blocks + 1) != VESTA_OK ||
        ARENA_ARRAY(memory, self.row_cells, source.blocks + 1) != VESTA_OK ||
        ARENA_ARRAY(memory, self.cell_columns, source.pair_count) != VESTA_OK)
        abort();
    for (int32_t i = 0; i < source.pair_count; i++) {
        const int32_t low = (int32_t)smaller(source.pairs[i][0], source.pairs[i][1]);
        const int32_t high = (int32_t)larger(source.pairs[i][0], source.pairs[i][1]);
        keys[i] = symmetry == VESTA_SYMMETRIC_LOWER ? key_of(high, low) : key_of(low, high);
    }
    free(source.pairs);
    sort_keys(keys, source.pair_count);

    uint64_t sizes = 1;
    self.row_starts[0] = self.row_cells[0] = 0;
    for (int32_t row = 0, i = 0; row < source.blocks; row++) {
        for (; i < source.pair_count && keys[i] < key_of(row + 1, 0); i++)
            if (i == 0 || keys[i] != keys[i - 1])
                self.cell_columns[self.cells++] = key_index(keys[i]);
        self.rows += source.smallest + draw(&sizes, source.largest - source.smallest + 1);
        self.row_starts[row + 1] = self.rows;
        self.row_cells[row + 1] = self.cells;
    }
    self.columns = self.rows;
    self.column_starts = self.row_starts;
    if (shuffle != 0)
        shuffle_rows(&self, shuffle);
    return self;
}

front_plan plan_for(const block_pattern *pattern, plan_options options, arena *memory)
{
    front_plan plan = {0};
    const vesta_status status = front_plan_create(pattern, &options, memory, &plan);
    cr_assert_eq(status, VESTA_OK, "status %d", status);
    return plan;
}
