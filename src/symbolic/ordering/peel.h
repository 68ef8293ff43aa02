/* Takes off the vertices whose place in an ordering is plain, and leaves the core to be ordered. */
#pragma once

#include "symbolic/graph/graph.h"

typedef struct graph_core {
    graph graph;        /* With the fill of the vertices that come before it. */
    int32_t *originals; /* [graph.vertices] */
    int32_t first_step; /* Where the core belongs in the order. */
} graph_core;

/*
 * Writes vertices of low degree to the start of `order` and dense ones to its end. With `chains`,
 * paths and trees are halved again and again, which keeps their elimination tree shallow. `groups`
 * may be NULL.
 */
VESTA_NODISCARD vesta_status peel_graph(const graph *whole, const int32_t *groups, bool chains,
                                        arena *memory, int32_t *order, graph_core *core);
