/* Separators by the multilevel method. */
#pragma once

#include "symbolic/ordering/hierarchy.h"
#include "symbolic/ordering/separator_improvement.h"

/*
 * Adds to `whole` the coarser levels that it lacks. `memory` owns them, and the result. A
 * `thorough` search compares its candidates in `whole` itself, and not at a coarse level.
 */
VESTA_NODISCARD vesta_status multilevel_cut(coarse_graph *whole, int64_t weight, bool thorough,
                                            uint64_t seed, const move_workspace *moves,
                                            arena *memory, bisection *cut);
