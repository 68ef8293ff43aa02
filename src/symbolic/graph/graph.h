/* Undirected graphs with weighted vertices: what orderings and trees are computed on. */
#pragma once

#include "backend/matrices.h"

/* Each edge is listed at both of its ends, and no vertex is its own neighbor. */
typedef struct graph {
    int32_t vertices;
    int64_t *starts;    /* [vertices + 1] */
    int32_t *neighbors; /* [starts[vertices]] */
    int32_t *weights;   /* [vertices] how many columns each stands for */
} graph;

static inline int32_t graph_degree(const graph *self, int32_t vertex)
{
    return (int32_t)(self->starts[vertex + 1] - self->starts[vertex]);
}

static inline int64_t graph_edge_ends(const graph *self)
{
    return self->starts[self->vertices];
}

int64_t graph_weight(const graph *self);

/* Leaves the arrays unset, but for starts[0]. */
VESTA_NODISCARD vesta_status graph_allocate(int32_t vertices, int64_t edge_ends, arena *memory,
                                            graph *self);

/* A vertex for each block. Neighbors ascend, so the way the cells were stored leaves no trace. */
VESTA_NODISCARD vesta_status graph_from_pattern(const block_pattern *pattern, int threads,
                                                arena *memory, graph *self);

/* The subgraph on `count` members. `places` gives each member's index, and -1 for the others. */
VESTA_NODISCARD vesta_status graph_induce(const graph *whole, const int32_t *members, int32_t count,
                                          const int32_t *places, arena *memory, graph *part);
