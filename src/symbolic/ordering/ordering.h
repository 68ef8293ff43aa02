/* Elimination orders that respect the caller's groups. */
#pragma once

#include "symbolic/graph/graph.h"
#include "vesta/solver.h"

/*
 * Stores the vertex of each step in `order`. `method` is not AUTO, and `groups` may be NULL.
 * Inside a parallel region, dissection shares its work with the team as tasks.
 */
VESTA_NODISCARD vesta_status order_graph(const graph *whole, const int32_t *groups,
                                         vesta_ordering method, int32_t *order);
