/* Chains of ever coarser graphs, which the two sides of a separator inherit. */
#pragma once

#include "symbolic/ordering/coarsen.h"

enum {
    COARSEST = 40 /* Few vertices, yet enough to tell a good cut from a bad one. */
};

static inline coarse_graph *hierarchy_last(coarse_graph *level)
{
    while (level->coarser)
        level = level->coarser;
    return level;
}

/* Coarsens the last level until it has at most `goal` vertices, or hardly shrinks. */
VESTA_NODISCARD vesta_status hierarchy_deepen(coarse_graph *top, int64_t weight, int32_t goal,
                                              uint64_t seed, arena *memory);

/*
 * Gives `part`, the subgraph of `whole` on `members`, the coarser levels of `whole`, without the
 * vertices that stand for no member. They may keep a few edges that `part` has no cause for, and
 * the levels end where those become many.
 */
VESTA_NODISCARD vesta_status hierarchy_inherit(const coarse_graph *whole, const int32_t *members,
                                               arena *memory, coarse_graph *part);
