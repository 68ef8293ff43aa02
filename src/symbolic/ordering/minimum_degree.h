/* Approximate minimum degree, by SuiteSparse's CAMD. */
#pragma once

#include "symbolic/graph/graph.h"

/*
 * Stores the vertex of each step in `order`. Lower stages come first; `stages` is NULL, or gives
 * each vertex a number below the number of vertices.
 */
VESTA_NODISCARD vesta_status minimum_degree_order(const graph *self, const int32_t *stages,
                                                  int32_t *order);
