/*
 * One level of coarsening by heavy-edge matching, as in METIS (see multilevel.c). Each vertex is
 * matched with the free neighbor to which it has the heaviest edge for that neighbor's weight, and
 * each pair is contracted into one vertex.
 *
 * A large graph is matched in slices: the even ones at once, and then the odd ones. A slice may
 * look half way into the two beside it, so no two that run at once meet. Vertices with a neighbor
 * further away are matched last, by one thread.
 */
#include "symbolic/ordering/coarsen.h"

#include "base/scramble.h"

#include <string.h>

enum {
    WINDOW = 64,     /* A power of two, so that any odd stride visits the whole window. */
    TIE_BITS = 12,   /* The low bits of a rating that are scrambled to break ties. */
    SAMPLES = 32,    /* of the distance between neighbors */
    TABLE_SLACK = 8, /* A table this much longer than any list seldom has a collision. */
    FREE = -1
};

typedef struct summed_edge {
    int32_t other; /* or FREE */
    float weight;
} summed_edge;

/* The edges of one coarse vertex, in an open-addressed table. */
typedef struct edge_table {
    summed_edge *slots;
    uint32_t mask;
} edge_table;

typedef struct coarsening {
    const coarse_graph *fine;
    coarse_graph *coarse;
    int64_t heaviest;
    uint64_t seed;
    int parity;     /* of the slices that are being matched */
    int32_t *mates; /* [fine vertices] */
    list_spaces spaces;
    edge_table tables[MAX_SLICES];
} coarsening;

/*
 * Matches the vertex with the free neighbor that has the heaviest edge for its weight, or else with
 * itself. It stays free if a neighbor is out of reach.
 */
static inline void take_mate(const coarsening *self, slice reach, uint64_t seed, int32_t vertex)
{
    const uint32_t salt = (uint32_t)scramble(seed) | 1;
    const graph *fine = &self->fine->graph;
    const float *edge_weights = self->fine->edge_weights;
    const int64_t heaviest_mate = self->heaviest - fine->weights[vertex];
    /* As integers, ratings carry their tie-break and their vertex, and compare without a branch. */
    uint64_t best = (uint32_t)vertex;
    for (int64_t edge = fine->starts[vertex]; edge < fine->starts[vertex + 1]; edge++) {
        const int32_t other = fine->neighbors[edge];
        if ((uint32_t)other - (uint32_t)reach.first >= (uint32_t)reach.end - (uint32_t)reach.first)
            return;
        const int32_t weight = fine->weights[other];
        const float rating = (edge_weights ? edge_weights[edge] : 1) / (float)weight;
        uint32_t bits = 0;
        memcpy(&bits, &rating, sizeof bits);
        bits ^= ((uint32_t)other * salt) >> (32 - TIE_BITS);
        const uint64_t is_free = (self->mates[other] == FREE) & (weight <= heaviest_mate);
        const uint64_t key = ((uint64_t)bits << 32 | (uint32_t)other) & -is_free;
        best = key > best ? key : best;
    }
    const int32_t mate = (int32_t)(best & INT32_MAX);
    self->mates[vertex] = mate;
    self->mates[mate] = vertex;
}

/* Visits windows of vertices, each in a scrambled order: varied, and still local in memory. */
static void match(const coarsening *self, slice own, slice reach)
{
    for (int64_t first = own.first; first < own.end; first += WINDOW) {
        const uint64_t bits = scramble(self->seed + first);
        for (uint64_t i = 0; i < WINDOW; i++) {
            const int64_t vertex = first + ((i * (bits | 1) + (bits >> 32)) & (WINDOW - 1));
            if (vertex < own.end && self->mates[vertex] == FREE)
                take_mate(self, reach, bits + i, (int32_t)vertex);
        }
    }
}

static void match_slice(void *data, slice pair)
{
    const coarsening *self = data;
    const int32_t count = self->fine->graph.vertices;
    const slice own = slice_of(count, 2 * pair.count, 2 * pair.index + self->parity);
    const int32_t margin = count / (4 * pair.count);
    match(self, own,
          (slice){.first = own.first - margin,
                  .end = (int32_t)smaller((int64_t)own.end + margin, count)});
}

/* How many pairs of slices leave most neighbors within reach. */
static int count_slice_pairs(const graph *fine)
{
    const int most = graph_slices(fine) / 2;
    int64_t distance = 1;
    for (int sample = 0; sample < SAMPLES && most > 1; sample++) {
        const int32_t vertex = slice_of(fine->vertices, SAMPLES, sample).first;
        for (int64_t edge = fine->starts[vertex]; edge < fine->starts[vertex + 1]; edge++)
            distance = larger(distance, vertex - fine->neighbors[edge]);
    }
    return (int)smaller(most, fine->vertices / (3 * distance));
}

static void match_all(coarsening *self)
{
    const int32_t count = self->fine->graph.vertices;
    const int pairs = count_slice_pairs(&self->fine->graph);
    const slice all = {.end = count};
    memset(self->mates, FREE, (size_t)count * sizeof *self->mates);
    if (pairs < 2) {
        match(self, all, all);
        return;
    }
    for (self->parity = 0; self->parity < 2; self->parity++)
        for_each_slice(count, pairs, match_slice, self);
    for (int32_t vertex = 0; vertex < count; vertex++)
        if (self->mates[vertex] == FREE)
            take_mate(self, all, self->seed + vertex, vertex);
}

/* A pair belongs to the slice of its earlier vertex. */
static void measure_pairs(void *data, slice part)
{
    coarsening *self = data;
    const graph *fine = &self->fine->graph;
    int32_t count = 0;
    int64_t ends = 0;
    int64_t longest = 0;
    for (int32_t vertex = part.first; vertex < part.end; vertex++) {
        const int32_t mate = self->mates[vertex];
        const int64_t length = graph_degree(fine, vertex) * (int64_t)(mate >= vertex) +
                               (graph_degree(fine, mate) - 2) * (int64_t)(mate > vertex);
        count += mate >= vertex;
        ends += length;
        longest = larger(longest, length);
    }
    self->spaces.firsts[part.index + 1] = count;
    self->spaces.starts[part.index + 1] = ends + 1;
    uint32_t mask = 1;
    while (mask < smaller(TABLE_SLACK * longest, UINT32_MAX))
        mask = 2 * mask + 1;
    self->tables[part.index].mask = mask;
}

static void number_pairs(void *data, slice part)
{
    const coarsening *self = data;
    int32_t *of_finer = self->coarse->of_finer;
    int32_t joined = self->spaces.firsts[part.index];
    for (int32_t vertex = part.first; vertex < part.end; vertex++) {
        const int32_t mate = self->mates[vertex];
        if (mate >= vertex)
            of_finer[vertex] = of_finer[mate] = joined++;
    }
}

static inline uint32_t slot_of(edge_table table, int32_t other)
{
    uint32_t slot = (uint32_t)(((uint64_t)other * 0x9e3779b97f4a7c15U) >> 32) & table.mask;
    /* One comparison, seldom true, for a slot that is neither free nor this vertex's. */
    while ((table.slots[slot].other ^ other) > 0)
        slot = (slot + 1) & table.mask;
    return slot;
}

/* Adds a fine vertex's edges to the table, and the slots that they fill to the end of `list`. */
static inline int32_t *gather_edges(const coarsening *self, int32_t vertex, edge_table table,
                                    int32_t *list)
{
    const coarse_graph *fine = self->fine;
    const int64_t last = fine->graph.starts[vertex + 1];
    for (int64_t edge = fine->graph.starts[vertex]; edge < last; edge++) {
        const int32_t other = self->coarse->of_finer[fine->graph.neighbors[edge]];
        const uint32_t slot = slot_of(table, other);
        *list = (int32_t)slot;
        list += table.slots[slot].other == FREE;
        table.slots[slot].other = other;
        table.slots[slot].weight += fine->edge_weights ? fine->edge_weights[edge] : 1;
    }
    return list;
}

static void contract(void *data, slice part)
{
    const coarsening *self = data;
    const edge_table table = self->tables[part.index];
    const graph *fine = &self->fine->graph;
    const graph *result = &self->coarse->graph;
    const summed_edge none = {FREE, 0};
    for (int64_t slot = 0; slot <= table.mask; slot++)
        table.slots[slot] = none;
    int64_t edge = self->spaces.starts[part.index];
    for (int32_t vertex = part.first; vertex < part.end; vertex++) {
        const int32_t mate = self->mates[vertex];
        if (mate < vertex)
            continue;
        const int32_t joined = self->coarse->of_finer[vertex];
        summed_edge *own = &table.slots[slot_of(table, joined)];
        own->other = joined; /* Counts as listed, so the contracted edge is dropped. */
        result->weights[joined] = fine->weights[vertex];
        int32_t *end = gather_edges(self, vertex, table, result->neighbors + edge);
        if (mate != vertex) {
            result->weights[joined] += fine->weights[mate];
            end = gather_edges(self, mate, table, end);
        }
        for (; edge < end - result->neighbors; edge++) {
            summed_edge *found = &table.slots[(uint32_t)result->neighbors[edge]];
            result->neighbors[edge] = found->other;
            self->coarse->edge_weights[edge] = found->weight;
            *found = none;
        }
        *own = none;
        result->starts[joined + 1] = edge;
    }
}

vesta_status coarsen(const coarse_graph *fine, int64_t heaviest, uint64_t seed, arena *memory,
                     coarse_graph *coarse)
{
    const int32_t count = fine->graph.vertices;
    const int slices = graph_slices(&fine->graph);
    coarsening self = {fine, coarse, heaviest, seed, .spaces.count = slices};
    *coarse = (coarse_graph){0};
    VESTA_TRY(ARENA_ARRAY(memory, self.mates, count));
    VESTA_TRY(ARENA_ARRAY(memory, coarse->of_finer, count));
    match_all(&self);
    for_each_slice(count, slices, measure_pairs, &self);
    for (int index = 0; index < slices; index++) {
        edge_table *table = &self.tables[index];
        VESTA_TRY(ARENA_ARRAY(memory, table->slots, (int64_t)table->mask + 1));
        self.spaces.firsts[index + 1] += self.spaces.firsts[index];
        self.spaces.starts[index + 1] += self.spaces.starts[index];
    }
    const int64_t most = self.spaces.starts[slices];
    VESTA_TRY(graph_allocate(self.spaces.firsts[slices], most, memory, &coarse->graph));
    VESTA_TRY(ARENA_ARRAY(memory, coarse->edge_weights, most));
    for_each_slice(count, slices, number_pairs, &self);
    for_each_slice(count, slices, contract, &self);
    graph_close_gaps(&coarse->graph, coarse->edge_weights, &self.spaces);
    return VESTA_OK;
}
