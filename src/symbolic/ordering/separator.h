/* Finds a light set of vertices that cuts a graph into two sides of similar weight. */
#pragma once

#include "symbolic/ordering/hierarchy.h"
#include "symbolic/ordering/separator_improvement.h"

enum {
    MULTILEVEL_FROM = 150 /* In a smaller graph, sweeps alone find nearly as good a separator. */
};

typedef struct search_options {
    uint64_t seed;
    bool thorough;       /* In a large graph, compare more candidates. */
    bool may_fall_apart; /* Look for components before spending anything on coarsening. */
} search_options;

/*
 * A side stays empty if nothing was found. The vertices are best numbered breadth first. Adds to
 * `whole` the coarser levels that it lacks; `memory` owns them, and the result. A large graph is
 * searched by OpenMP tasks.
 */
VESTA_NODISCARD vesta_status find_separator(coarse_graph *whole, search_options options,
                                            arena *memory, bisection *cut);
