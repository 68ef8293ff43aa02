/* Halves a graph by contracting its heaviest edges, so that light cuts survive. */
#pragma once

#include "symbolic/graph/graph.h"

typedef struct coarse_graph {
    graph graph;
    float *edge_weights; /* Beside `graph.neighbors`; NULL where all are one. */
    int32_t *of_finer;   /* [vertices of the finer graph] the vertex that each became */
} coarse_graph;

/* Makes no vertex heavier than `heaviest`. Each seed gives another result. */
VESTA_NODISCARD vesta_status coarsen(const coarse_graph *fine, int64_t heaviest, uint64_t seed,
                                     arena *memory, coarse_graph *coarse);
