/* Supervariables: sets of adjacent blocks of one group whose other neighbors are the same. */
#pragma once

#include "symbolic/graph/graph.h"

/* A graph with one vertex for each supervariable, numbered in the order of their first blocks. */
typedef struct compressed_graph {
    graph graph;
    int32_t *vertex_of_block; /* [blocks] */
    int32_t *groups;          /* [vertices], or NULL if there is only one */
} compressed_graph;

/*
 * `groups` may be NULL. With `only_runs`, a supervariable's blocks must be consecutive, which keeps
 * the natural order. The result may share the arrays of `blocks`, whose neighbors must ascend.
 */
VESTA_NODISCARD vesta_status compressed_graph_create(const graph *blocks, const int32_t *groups,
                                                     bool only_runs, int threads, arena *memory,
                                                     compressed_graph *self);
