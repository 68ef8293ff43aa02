/*
 * Nested dissection: George, "Nested dissection of a regular finite element mesh", SIAM J. Numer.
 * Anal. 10, 1973. A vertex separator is ordered last, and its two sides are dissected in turn as
 * OpenMP tasks, until they are small enough to be leaves.
 */
#include "symbolic/ordering/dissection.h"

#include "backend/front_plan.h"
#include "base/scramble.h"
#include "symbolic/ordering/leaf.h"
#include "symbolic/ordering/minimum_degree.h"
#include "symbolic/ordering/separator.h"
#include "symbolic/ordering/sweep.h"

#include <string.h>

enum {
    LEAF_VERTICES = 24, /* Cutting so few saves neither fill nor depth over a greedy order... */
    WIDE_LEAF_VERTICES = 16, /* ...but where they fill several tiles, it shortens the chain. */
    MAX_DEPTH = 64,          /* Only a run of very uneven cuts gets this far. */
    THOROUGH_DEPTH = 3, /* The first separators cause most of the flops, and leave cores idle. */
    SPLIT_TASKS_FROM = 4000, /* Copying a smaller side is quicker than handing it over. */
    TASK_FROM = 100,
    TASK_SHARE = 1024 /* A piece this many times smaller than the graph stays in one cache. */
};

/* A part of the graph that owns a range of the order. */
typedef struct piece {
    const graph *whole;
    coarse_graph levels;
    int32_t *order; /* [vertices] At first, the vertex of `whole` that each one is. */
    int depth;
    search_options search;
} piece;

/* For a piece in which no separator was found: nearly a clique, as a rule. */
static vesta_status order_by_degree(const piece *self, arena *scratch)
{
    const int32_t count = self->levels.graph.vertices;
    int32_t *order = NULL;
    VESTA_TRY(ARENA_ARRAY(scratch, order, count));
    VESTA_TRY(minimum_degree_order(&self->levels.graph, NULL, order));
    for (int32_t step = 0; step < count; step++)
        order[step] = self->order[order[step]];
    memcpy(self->order, order, (size_t)count * sizeof *order);
    return VESTA_OK;
}

static vesta_status order_uncut(const piece *self, arena *scratch)
{
    const int32_t count = self->levels.graph.vertices;
    return count <= MAX_LEAF_VERTICES ? order_leaf(self->whole, self->order, count, scratch)
                                      : order_by_degree(self, scratch);
}

typedef struct splitting {
    const piece *parent;
    int32_t *members; /* [vertices] the left, the right and the separator */
    int32_t *places;  /* [vertices] in its side; -1 in the separator */
    int32_t firsts[SIDE_COUNT];
    arena *memories;
    piece *sides;
    vesta_status statuses[2];
} splitting;

static vesta_status make_side(const splitting *self, int side)
{
    const piece *parent = self->parent;
    const int32_t *members = self->members + self->firsts[side];
    const int32_t count = self->firsts[side + 1] - self->firsts[side];
    piece *result = &self->sides[side];
    *result = (piece){
        .whole = parent->whole,
        .order = parent->order + self->firsts[side],
        .depth = parent->depth + 1,
        .search = {.seed = scramble(parent->search.seed + side),
                   .thorough = parent->depth + 1 < THOROUGH_DEPTH,
                   .may_fall_apart = self->firsts[SEPARATOR] == parent->levels.graph.vertices}};
    VESTA_TRY(graph_induce(&parent->levels.graph, members, count, self->places,
                           &self->memories[side], &result->levels.graph));
    if (count < MULTILEVEL_FROM)
        return VESTA_OK;
    return hierarchy_inherit(&parent->levels, members, &self->memories[side], &result->levels);
}

static void make_sides(void *data, slice part)
{
    splitting *self = data;
    for (int side = part.first; side < part.end; side++)
        self->statuses[side] = make_side(self, side);
}

/* Rearranges the piece's range into left, right and separator, and makes a piece of each side. */
static vesta_status split(const piece *self, const uint8_t *side_of, arena *scratch,
                          arena memories[2], piece sides[2])
{
    const int32_t count = self->levels.graph.vertices;
    splitting work = {.parent = self, .memories = memories, .sides = sides};
    VESTA_TRY(ARENA_ARRAY(scratch, work.members, count));
    VESTA_TRY(ARENA_ARRAY(scratch, work.places, count));
    int32_t lefts = 0;
    int32_t rights = 0;
    for (int32_t vertex = 0; vertex < count; vertex++) {
        lefts += side_of[vertex] == LEFT;
        rights += side_of[vertex] == RIGHT;
    }
    work.firsts[RIGHT] = lefts;
    work.firsts[SEPARATOR] = lefts + rights;
    int32_t sizes[SIDE_COUNT] = {0};
    for (int32_t vertex = 0; vertex < count; vertex++) {
        const uint8_t side = side_of[vertex];
        const int32_t place = sizes[side]++;
        work.members[work.firsts[side] + place] = vertex;
        work.places[vertex] = place | -(side == SEPARATOR);
    }
    for_each_slice(2, count >= SPLIT_TASKS_FROM ? 2 : 1, make_sides, &work);
    VESTA_TRY(first_failure(work.statuses[LEFT], work.statuses[RIGHT]));
    for (int32_t i = 0; i < count; i++)
        work.members[i] = self->order[work.members[i]];
    memcpy(self->order, work.members, (size_t)count * sizeof *work.members);
    return VESTA_OK;
}

static bool is_leaf(const graph *self)
{
    if (self->vertices > MAX_LEAF_VERTICES)
        return false;
    const int64_t weight = graph_weight(self);
    return weight <= FRONT_TILE || self->vertices <= WIDE_LEAF_VERTICES ||
           (weight <= 2 * (int64_t)FRONT_TILE && self->vertices <= LEAF_VERTICES);
}

/* Orders the piece outright, or leaves two pieces in `sides`. */
static vesta_status cut_piece(piece *self, arena *scratch, arena memories[2], piece sides[2])
{
    if (is_leaf(&self->levels.graph) || self->depth == MAX_DEPTH)
        return order_uncut(self, scratch);
    bisection cut;
    VESTA_TRY(find_separator(&self->levels, self->search, scratch, &cut));
    if (cut.weights[LEFT] == 0 || cut.weights[RIGHT] == 0)
        return order_uncut(self, scratch);
    return split(self, cut.sides, scratch, memories, sides);
}

/* Releases `memory`, which holds the piece's graph. Its tasks end with the enclosing task group. */
static void dissect(piece self, arena memory, vesta_status *failure)
{
    arena memories[2] = {{0}, {0}};
    piece sides[2] = {{0}, {0}};
    const vesta_status status = cut_piece(&self, &memory, memories, sides);
    arena_release(&memory);
    if (status != VESTA_OK) {
#pragma omp atomic write
        *failure = status;
    }
    for (int side = LEFT; side <= RIGHT; side++) {
        const piece next = sides[side];
        arena next_memory = memories[side];
        if (status != VESTA_OK || next.levels.graph.vertices == 0) {
            arena_release(&next_memory);
            continue;
        }
        /*
         * Not an `if` clause: LLVM's OpenMP runtime, which MKL or conda may put in the place of
         * GCC's, does not copy the structs of a task that it runs at once.
         */
        if (side == RIGHT ||
            next.levels.graph.vertices < larger(TASK_FROM, next.whole->vertices / TASK_SHARE)) {
            dissect(next, next_memory, failure);
            continue;
        }
#pragma omp task
        dissect(next, next_memory, failure);
    }
}

/* Numbered breadth first, neighbors are close in memory, in every piece and at every level. */
static vesta_status dissect_renumbered(const graph *whole, arena *scratch, int32_t *order)
{
    int32_t *originals = NULL;
    int32_t components = 0;
    graph renumbered;
    VESTA_TRY(ARENA_ARRAY(scratch, originals, (int64_t)whole->vertices + 1));
    VESTA_TRY(breadth_first_order(whole, scratch, originals, &components));
    VESTA_TRY(graph_permute(whole, originals, scratch, order, &renumbered));
    for (int32_t vertex = 0; vertex < whole->vertices; vertex++)
        order[vertex] = vertex;
    const piece all = {.whole = &renumbered,
                       .levels.graph = renumbered,
                       .order = order,
                       .search = {.thorough = true, .may_fall_apart = components > 1}};
    vesta_status failure = VESTA_OK;
#pragma omp taskgroup
    dissect(all, (arena){0}, &failure);
    for (int32_t step = 0; step < whole->vertices; step++)
        order[step] = originals[order[step]];
    return failure;
}

vesta_status dissection_order(const graph *whole, int32_t *order)
{
    arena scratch = {0};
    const vesta_status status = dissect_renumbered(whole, &scratch, order);
    arena_release(&scratch);
    return status;
}
