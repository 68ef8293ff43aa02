/*
 * Graph compression. Adjacent vertices whose other neighbors are the same are indistinguishable to
 * an elimination, so each set of them becomes one weighted vertex, a supervariable. A checksum of
 * each adjacency list finds the candidates, and comparing the lists confirms them. See Ashcraft,
 * "Compressed graphs and the minimum degree algorithm", SIAM J. Sci. Comput. 16, 1995.
 */
#include "symbolic/graph/supervariables.h"

#include "base/threads.h"

/* A checksum over the vertex and its neighbors, which is equal within a supervariable. */
static uint32_t signature(const graph *blocks, int32_t vertex)
{
    uint32_t sum = (uint32_t)vertex * (uint32_t)(vertex + 1);
    for (int64_t edge = blocks->starts[vertex]; edge < blocks->starts[vertex + 1]; edge++)
        sum += (uint32_t)blocks->neighbors[edge] * (uint32_t)(blocks->neighbors[edge] + 1);
    return sum;
}

/* For adjacent vertices: whether their lists agree once each has left out the other. */
static bool same_neighbors(const graph *blocks, int32_t a, int32_t b)
{
    const int32_t degree = graph_degree(blocks, a);
    if (degree != graph_degree(blocks, b))
        return false;
    const int32_t *of_a = blocks->neighbors + blocks->starts[a];
    const int32_t *of_b = blocks->neighbors + blocks->starts[b];
    for (int32_t i = 1; i < degree; i++) {
        of_a += *of_a == b;
        of_b += *of_b == a;
        if (*of_a++ != *of_b++)
            return false;
    }
    return true;
}

/* The nearest earlier vertex of the same supervariable, or else the vertex itself. */
static int32_t earlier_match(const graph *blocks, const int32_t *groups, const uint32_t *signatures,
                             bool only_runs, int32_t vertex)
{
    for (int64_t edge = blocks->starts[vertex + 1] - 1; edge >= blocks->starts[vertex]; edge--) {
        const int32_t other = blocks->neighbors[edge];
        if (other > vertex || signatures[other] != signatures[vertex])
            continue;
        if ((!only_runs || other == vertex - 1) && (!groups || groups[other] == groups[vertex]) &&
            same_neighbors(blocks, vertex, other))
            return other;
    }
    return vertex;
}

static bool groups_differ(const int32_t *groups, int32_t count)
{
    for (int32_t i = 1; groups && i < count; i++)
        if (groups[i] != groups[0])
            return true;
    return false;
}

/* Turns `self->vertex_of_block` from each block's earlier match into its vertex. */
static vesta_status join_matches(const graph *blocks, arena *scratch, arena *memory,
                                 compressed_graph *self)
{
    int32_t *leaders = NULL;
    int32_t *places = NULL;
    VESTA_TRY(ARENA_ARRAY(scratch, leaders, blocks->vertices));
    VESTA_TRY(ARENA_ARRAY(scratch, places, blocks->vertices));
    int32_t count = 0;
    for (int32_t block = 0; block < blocks->vertices; block++) {
        const int32_t match = self->vertex_of_block[block];
        places[block] = match == block ? count : -1;
        self->vertex_of_block[block] = match == block ? count : self->vertex_of_block[match];
        if (match == block)
            leaders[count++] = block;
    }
    self->graph = *blocks;
    if (count == blocks->vertices)
        return VESTA_OK;
    VESTA_TRY(graph_induce(blocks, leaders, count, places, memory, &self->graph));
    for (int32_t block = 0; block < blocks->vertices; block++)
        if (places[block] < 0)
            self->graph.weights[self->vertex_of_block[block]] += blocks->weights[block];
    return VESTA_OK;
}

static vesta_status find_matches(const graph *blocks, const int32_t *groups, bool only_runs,
                                 int threads, arena *scratch, int32_t *matches)
{
    uint32_t *signatures = NULL;
    VESTA_TRY(ARENA_ARRAY(scratch, signatures, blocks->vertices));
#pragma omp parallel num_threads(threads_for(graph_edge_ends(blocks), threads))
    {
#pragma omp for
        for (int32_t block = 0; block < blocks->vertices; block++)
            signatures[block] = signature(blocks, block);
#pragma omp for
        for (int32_t block = 0; block < blocks->vertices; block++)
            matches[block] = earlier_match(blocks, groups, signatures, only_runs, block);
    }
    return VESTA_OK;
}

vesta_status compressed_graph_create(const graph *blocks, const int32_t *groups, bool only_runs,
                                     int threads, arena *memory, compressed_graph *self)
{
    *self = (compressed_graph){0};
    VESTA_TRY(ARENA_ARRAY(memory, self->vertex_of_block, blocks->vertices));
    arena scratch = {0};
    vesta_status status =
        find_matches(blocks, groups, only_runs, threads, &scratch, self->vertex_of_block);
    if (status == VESTA_OK)
        status = join_matches(blocks, &scratch, memory, self);
    arena_release(&scratch);
    if (status != VESTA_OK || !groups_differ(groups, blocks->vertices))
        return status;
    VESTA_TRY(ARENA_ARRAY(memory, self->groups, self->graph.vertices));
    for (int32_t block = 0; block < blocks->vertices; block++)
        self->groups[self->vertex_of_block[block]] = groups[block];
    return VESTA_OK;
}
