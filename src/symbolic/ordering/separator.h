/* Finds a light set of vertices that cuts a graph into two sides of similar weight. */
#pragma once

#include "symbolic/ordering/hierarchy.h"
#include "symbolic/ordering/separator_improvement.h"

enum {
    MULTILEVEL_FROM = 150 /* In a smaller graph, sweeps alone find nearly as good a separator. */
};

/*
 * A side stays empty if nothing was found. The vertices are best numbered breadth first. Adds to
 * `whole` the coarser levels that it lacks; `memory` owns them, and the result. A large graph is
 * searched by OpenMP tasks, and a `thorough` search runs more of them.
 */
VESTA_NODISCARD vesta_status find_separator(coarse_graph *whole, bool thorough, uint64_t seed,
                                            arena *memory, bisection *cut);
