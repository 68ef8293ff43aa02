/* The graph of a symmetric pattern. */
#pragma once

#include "symbolic/graph/graph.h"

/* A vertex for each block. Neighbors ascend, so the way the cells were stored leaves no trace. */
VESTA_NODISCARD vesta_status graph_from_pattern(const block_pattern *pattern, int threads,
                                                arena *memory, graph *self);
