/* Turns a tree of fronts into the arrays of a plan. */
#pragma once

#include "symbolic/graph/supervariables.h"
#include "symbolic/trees/amalgamation.h"

typedef struct layout_input {
    const block_pattern *pattern;
    const compressed_graph *compressed;
    const supernode_tree *supernodes;
    const front_tree *fronts;
    int threads;
} layout_input;

/* Sets the plan's arrays, which `host` owns, and their sizes. */
VESTA_NODISCARD vesta_status lay_out_plan(const layout_input *input, arena *host, front_plan *plan);
