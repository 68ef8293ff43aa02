/* Halves a graph by contracting its heaviest edges, so that light cuts survive. */
#pragma once

#include "symbolic/graph/graph.h"

/* One level of a hierarchy of ever coarser graphs. */
typedef struct coarse_graph {
    graph graph;
    float *edge_weights;          /* Beside `graph.neighbors`; NULL where all are one. */
    int32_t *of_finer;            /* [vertices of the finer graph] the vertex that each became */
    struct coarse_graph *coarser; /* or NULL */
} coarse_graph;

/*
 * Makes no vertex heavier than `heaviest`. Each seed gives another result. A large graph is shared
 * out as OpenMP tasks, which takes a numbering that keeps neighbors close.
 */
VESTA_NODISCARD vesta_status coarsen(const coarse_graph *fine, int64_t heaviest, uint64_t seed,
                                     arena *memory, coarse_graph *coarse);
