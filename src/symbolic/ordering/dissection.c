/*
 * Nested dissection: George, "Nested dissection of a regular finite element mesh", SIAM J. Numer.
 * Anal. 10, 1973. A vertex separator is ordered last, and its two sides are dissected in turn as
 * OpenMP tasks. The smallest pieces are ordered by minimum degree with their halo, the neighbors in
 * the separators around them: Pellegrini, Roman and Amestoy, "Hybridizing nested dissection and
 * halo approximate minimum degree for efficient sparse matrix ordering", 2000.
 */
#include "symbolic/ordering/dissection.h"

#include "backend/front_plan.h"
#include "base/scramble.h"
#include "base/sizes.h"
#include "symbolic/ordering/minimum_degree.h"
#include "symbolic/ordering/separator.h"

#include <string.h>

enum {
    LEAF_VERTICES = 24, /* Cutting so few saves neither fill nor depth over minimum degree. */
    MAX_DEPTH = 64,     /* Only a run of very uneven cuts gets this far. */
    TASK_FROM = 100
};

/* A part of the graph that owns a range of the order. */
typedef struct piece {
    const graph *whole;
    graph graph;
    int32_t *order; /* [graph.vertices] At first, the vertex of `whole` that each one is. */
    int depth;
    uint64_t seed;
} piece;

/* The vertices of a leaf and its halo, numbered as they are met, in an open-addressed table. */
typedef struct numbering {
    int32_t *vertices, *numbers; /* [mask + 1] */
    int64_t mask;
    int32_t count;
} numbering;

static int32_t number_of(numbering *self, int32_t vertex)
{
    int64_t slot = (int64_t)(((uint64_t)vertex * 0x9e3779b97f4a7c15U) >> 31) & self->mask;
    while (self->vertices[slot] >= 0 && self->vertices[slot] != vertex)
        slot = (slot + 1) & self->mask;
    if (self->vertices[slot] < 0) {
        self->vertices[slot] = vertex;
        self->numbers[slot] = self->count++;
    }
    return self->numbers[slot];
}

/* The leaf's vertices, then its halo: their neighbors in separators, joined only to the leaf. */
static vesta_status add_halo(const graph *whole, const int32_t *members, int32_t count,
                             arena *scratch, graph *result)
{
    int64_t ends = 0;
    for (int32_t i = 0; i < count; i++)
        ends += graph_degree(whole, members[i]);
    const int32_t most = (int32_t)smaller(count + ends, whole->vertices);
    numbering table = {.mask = 1};
    while (table.mask < most + most / 2)
        table.mask = 2 * table.mask + 1;
    VESTA_TRY(ARENA_ARRAY(scratch, table.vertices, table.mask + 1));
    VESTA_TRY(ARENA_ARRAY(scratch, table.numbers, table.mask + 1));
    VESTA_TRY(graph_allocate(most, 2 * ends, scratch, result));
    memset(table.vertices, -1, (size_t)(table.mask + 1) * sizeof *table.vertices);
    int32_t *degrees = result->weights; /* Minimum degree reads no weights. */
    memset(degrees, 0, (size_t)most * sizeof *degrees);
    for (int32_t i = 0; i < count; i++)
        number_of(&table, members[i]);
    for (int32_t i = 0; i < count; i++) {
        int64_t end = result->starts[i];
        for (int64_t edge = whole->starts[members[i]]; edge < whole->starts[members[i] + 1];
             edge++) {
            result->neighbors[end] = number_of(&table, whole->neighbors[edge]);
            degrees[result->neighbors[end++]]++;
        }
        result->starts[i + 1] = end;
    }
    result->vertices = table.count;
    for (int32_t i = count; i < table.count; i++)
        result->starts[i + 1] = result->starts[i] + degrees[i];
    for (int32_t i = 0; i < count; i++) {
        for (int64_t edge = result->starts[i]; edge < result->starts[i + 1]; edge++) {
            const int32_t other = result->neighbors[edge];
            if (other >= count)
                result->neighbors[result->starts[other] + --degrees[other]] = i;
        }
    }
    return VESTA_OK;
}

/* Without the halo, vertices beside a separator would look cheap and be eliminated first. */
static vesta_status order_leaf(const piece *self, arena *scratch)
{
    const int32_t count = self->graph.vertices;
    if (count < 3)
        return VESTA_OK;
    graph extended;
    int32_t *stages = NULL;
    int32_t *order = NULL;
    VESTA_TRY(add_halo(self->whole, self->order, count, scratch, &extended));
    VESTA_TRY(ARENA_ARRAY(scratch, stages, extended.vertices));
    VESTA_TRY(ARENA_ARRAY(scratch, order, extended.vertices));
    for (int32_t vertex = 0; vertex < extended.vertices; vertex++)
        stages[vertex] = vertex >= count;
    VESTA_TRY(minimum_degree_order(&extended, stages, order));
    for (int32_t step = 0; step < count; step++)
        order[step] = self->order[order[step]];
    memcpy(self->order, order, (size_t)count * sizeof *order);
    return VESTA_OK;
}

/* Rearranges the piece's range into left, right and separator, and makes a piece of each side. */
static vesta_status split(const piece *self, const bisection *cut, const int32_t *sweep,
                          arena *scratch, arena memories[2], piece sides[2])
{
    const int32_t count = self->graph.vertices;
    int32_t *members = NULL;
    int32_t *places = NULL;
    VESTA_TRY(ARENA_ARRAY(scratch, members, count));
    VESTA_TRY(ARENA_ARRAY(scratch, places, count));
    int32_t sizes[SIDE_COUNT] = {0};
    for (int32_t i = 0; i < count; i++) {
        const int32_t vertex = sweep[i];
        places[vertex] = sizes[cut->sides[vertex]]++;
    }
    const int32_t firsts[SIDE_COUNT] = {0, sizes[LEFT], sizes[LEFT] + sizes[RIGHT]};
    for (int32_t vertex = 0; vertex < count; vertex++)
        members[firsts[cut->sides[vertex]] + places[vertex]] = vertex;
    for (int32_t i = firsts[SEPARATOR]; i < count; i++)
        places[members[i]] = -1;
    for (int side = LEFT; side <= RIGHT; side++) {
        sides[side] = (piece){.whole = self->whole,
                              .order = self->order + firsts[side],
                              .depth = self->depth + 1,
                              .seed = scramble(self->seed + side)};
        VESTA_TRY(graph_induce(&self->graph, members + firsts[side], sizes[side], places,
                               &memories[side], &sides[side].graph));
    }
    for (int32_t i = 0; i < count; i++)
        members[i] = self->order[members[i]];
    memcpy(self->order, members, (size_t)count * sizeof *members);
    return VESTA_OK;
}

/* Orders the piece outright, or leaves two pieces in `sides`. */
static vesta_status cut_piece(const piece *self, arena *scratch, arena memories[2], piece sides[2])
{
    const int32_t count = self->graph.vertices;
    if (count <= LEAF_VERTICES || graph_weight(&self->graph) <= FRONT_TILE ||
        self->depth == MAX_DEPTH)
        return order_leaf(self, scratch);
    int32_t *sweep = NULL;
    bisection cut;
    VESTA_TRY(ARENA_ARRAY(scratch, sweep, (int64_t)count + 1));
    VESTA_TRY(find_separator(&self->graph, self->seed, scratch, &cut, sweep));
    if (cut.weights[LEFT] == 0 || cut.weights[RIGHT] == 0)
        return order_leaf(self, scratch);
    return split(self, &cut, sweep, scratch, memories, sides);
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
        if (status != VESTA_OK || next.graph.vertices == 0) {
            arena_release(&next_memory);
            continue;
        }
        /*
         * Not an `if` clause: LLVM's OpenMP runtime, which MKL or conda may put in the place of
         * GCC's, does not copy the structs of a task that it runs at once.
         */
        if (next.graph.vertices < TASK_FROM) {
            dissect(next, next_memory, failure);
            continue;
        }
#pragma omp task
        dissect(next, next_memory, failure);
    }
}

vesta_status dissection_order(const graph *whole, int32_t *order)
{
    for (int32_t vertex = 0; vertex < whole->vertices; vertex++)
        order[vertex] = vertex;
    vesta_status failure = VESTA_OK;
#pragma omp taskgroup
    dissect((piece){.whole = whole, .graph = *whole, .order = order}, (arena){0}, &failure);
    return failure;
}
