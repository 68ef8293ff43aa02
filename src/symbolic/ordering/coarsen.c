/*
 * One level of coarsening by heavy-edge matching, as in METIS (see separator.c). Each vertex is
 * matched with the free neighbor to which it has the heaviest edge for that neighbor's weight, and
 * each pair is contracted into one vertex.
 */
#include "symbolic/ordering/coarsen.h"

#include "base/scramble.h"
#include "base/sizes.h"

#include <string.h>

enum {
    WINDOW = 64,  /* A power of two, so that any odd stride visits the whole window. */
    TIE_BITS = 12 /* The low bits of a rating that are scrambled to break ties. */
};

/* The free neighbor with the heaviest edge for its weight, or the vertex itself. */
static int32_t choose_mate(const coarse_graph *fine, const int32_t *mates, int64_t heaviest,
                           uint32_t salt, int32_t vertex)
{
    const graph *self = &fine->graph;
    const int64_t heaviest_mate = heaviest - self->weights[vertex];
    /* As integers, ratings carry their tie-break and their vertex, and compare without a branch. */
    uint64_t best = (uint32_t)vertex;
    for (int64_t edge = self->starts[vertex]; edge < self->starts[vertex + 1]; edge++) {
        const int32_t other = self->neighbors[edge];
        const int32_t weight = self->weights[other];
        const float rating = (fine->edge_weights ? fine->edge_weights[edge] : 1) / (float)weight;
        uint32_t bits = 0;
        memcpy(&bits, &rating, sizeof bits);
        bits ^= ((uint32_t)other * salt) >> (32 - TIE_BITS);
        const uint64_t is_free = (mates[other] < 0) & (weight <= heaviest_mate);
        const uint64_t key = ((uint64_t)bits << 32 | (uint32_t)other) & -is_free;
        best = key > best ? key : best;
    }
    return (int32_t)(best & INT32_MAX);
}

/* Visits windows of vertices, each in a scrambled order: varied, and still local in memory. */
static void match(const coarse_graph *fine, int64_t heaviest, uint64_t seed, int32_t *mates)
{
    const int32_t count = fine->graph.vertices;
    memset(mates, -1, (size_t)count * sizeof *mates);
    for (int64_t first = 0; first < count; first += WINDOW) {
        const uint64_t bits = scramble(seed + first);
        for (uint64_t i = 0; i < WINDOW; i++) {
            const int64_t vertex = first + ((i * (bits | 1) + (bits >> 32)) & (WINDOW - 1));
            if (vertex >= count || mates[vertex] >= 0)
                continue;
            const uint32_t salt = (uint32_t)scramble(bits + i) | 1;
            const int32_t mate = choose_mate(fine, mates, heaviest, salt, (int32_t)vertex);
            mates[vertex] = mate;
            mates[mate] = (int32_t)vertex;
        }
    }
}

/* Adds a fine vertex's edges to the list that ends at `end`, and returns the new end. */
static inline int64_t gather_edges(const coarse_graph *fine, int32_t vertex, int64_t end,
                                   float *sums, const coarse_graph *coarse)
{
    const int64_t last = fine->graph.starts[vertex + 1];
    for (int64_t edge = fine->graph.starts[vertex]; edge < last; edge++) {
        const int32_t other = coarse->of_finer[fine->graph.neighbors[edge]];
        const float sum = sums[other];
        coarse->graph.neighbors[end] = other;
        end += !(sum > 0);
        sums[other] = sum + (fine->edge_weights ? fine->edge_weights[edge] : 1);
    }
    return end;
}

static void contract(const coarse_graph *fine, const int32_t *mates, float *sums,
                     const coarse_graph *coarse)
{
    const graph *result = &coarse->graph;
    memset(sums, 0, (size_t)result->vertices * sizeof *sums);
    int64_t end = 0;
    for (int32_t vertex = 0; vertex < fine->graph.vertices; vertex++) {
        const int32_t mate = mates[vertex];
        if (mate < vertex)
            continue;
        const int32_t joined = coarse->of_finer[vertex];
        sums[joined] = 1; /* Counts as listed, so the contracted edge is dropped. */
        result->weights[joined] = fine->graph.weights[vertex];
        end = gather_edges(fine, vertex, end, sums, coarse);
        if (mate != vertex) {
            result->weights[joined] += fine->graph.weights[mate];
            end = gather_edges(fine, mate, end, sums, coarse);
        }
        for (int64_t edge = result->starts[joined]; edge < end; edge++) {
            coarse->edge_weights[edge] = sums[result->neighbors[edge]];
            sums[result->neighbors[edge]] = 0;
        }
        sums[joined] = 0;
        result->starts[joined + 1] = end;
    }
}

vesta_status coarsen(const coarse_graph *fine, int64_t heaviest, uint64_t seed, arena *memory,
                     coarse_graph *coarse)
{
    const int32_t fine_count = fine->graph.vertices;
    int32_t *mates = NULL;
    float *sums = NULL;
    VESTA_TRY(ARENA_ARRAY(memory, mates, fine_count));
    VESTA_TRY(ARENA_ARRAY(memory, coarse->of_finer, fine_count));
    match(fine, heaviest, seed, mates);
    int32_t count = 0;
    for (int32_t vertex = 0; vertex < fine_count; vertex++) {
        coarse->of_finer[vertex] = count;
        coarse->of_finer[vertex] = coarse->of_finer[smaller(vertex, mates[vertex])];
        count += mates[vertex] >= vertex;
    }
    const int64_t most = graph_edge_ends(&fine->graph) - 2 * (int64_t)(fine_count - count);
    VESTA_TRY(graph_allocate(count, most, memory, &coarse->graph));
    VESTA_TRY(ARENA_ARRAY(memory, coarse->edge_weights, most));
    VESTA_TRY(ARENA_ARRAY(memory, sums, count));
    contract(fine, mates, sums, coarse);
    return VESTA_OK;
}
