/* Symmetric patterns for the planner's tests. A failed allocation fails the test. */
#pragma once

#include "symbolic/plans/plan.h"

extern const front_costs gpu_costs;
extern const front_costs cpu_costs;

/* A pattern as a list of pairs of blocks, in any order and with repeats. */
typedef struct sketch {
    int32_t blocks;
    int32_t smallest, largest; /* block sizes */
    int32_t pair_count, capacity;
    int32_t (*pairs)[2];
} sketch;

/* The next number below `bound` in the sequence that `state` stands for. */
int32_t draw(uint64_t *state, int32_t bound);

sketch sketch_empty(int32_t blocks, int32_t size);
void sketch_join(sketch *self, int32_t a, int32_t b);

/* A lattice of nodes, each of which is `copies` blocks with the same neighbors. */
sketch sketch_grid(int32_t width, int32_t height, int32_t depth, int32_t copies, int32_t size);

/* A square of triangles with random diagonals, whose nodes are numbered at random if `shuffled`. */
sketch sketch_triangles(int32_t side, bool shuffled);

/* Blocks of mixed sizes in one of several shapes, with some diagonal cells missing. */
sketch sketch_random(uint64_t seed, int32_t blocks);

/* Uses up the sketch. A `shuffle` other than zero seeds the order of each row's cells. */
block_pattern pattern_from(sketch source, vesta_symmetry symmetry, uint64_t shuffle, arena *memory);

front_plan plan_for(const block_pattern *pattern, plan_options options, arena *memory);
