/* Breadth-first searches: for components, and for separators among their frontiers. */
#pragma once

#include "symbolic/ordering/separator_improvement.h"

enum {
    MAX_SWEEPS = 3
};

/* The best frontiers of a few searches, each of which starts where the last one ended. */
typedef struct sweeps {
    int count;
    bisection cuts[MAX_SWEEPS]; /* The best first. */
} sweeps;

/*
 * Makes `count` sweeps over a graph of the given weight. If it falls apart, the only cut divides
 * its components between the sides, and has no separator.
 */
VESTA_NODISCARD vesta_status sweep_graph(const graph *whole, int64_t weight, int32_t start,
                                         int count, arena *memory, sweeps *result);

/* Improves the sweeps that may beat `cut`, which can be all zeros, and points it at the best. */
void take_best_sweep(const move_workspace *moves, const graph *whole, sweeps *swept,
                     bisection *cut);

/* Lists all vertices breadth first, and counts the components. `order` needs a spare entry. */
VESTA_NODISCARD vesta_status breadth_first_order(const graph *whole, arena *scratch, int32_t *order,
                                                 int32_t *components);
