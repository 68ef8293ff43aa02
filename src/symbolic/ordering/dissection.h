/* Nested dissection: a separator comes last, after its two sides, each ordered in the same way. */
#pragma once

#include "symbolic/graph/graph.h"

/*
 * Stores the vertex of each step in `order`. Inside a parallel region the team shares the work, and
 * the result is the same. A failure's message may have been set on another thread.
 */
VESTA_NODISCARD vesta_status dissection_order(const graph *whole, int32_t *order);
