/* Finds a light set of vertices that cuts a graph into two sides of similar weight. */
#pragma once

#include "symbolic/ordering/separator_improvement.h"

/*
 * A side stays empty if nothing was found. `sweep`, which needs one spare entry, gets all vertices
 * in an order that keeps neighbors close. A large graph is searched by OpenMP tasks.
 */
VESTA_NODISCARD vesta_status find_separator(const graph *whole, uint64_t seed, arena *memory,
                                            bisection *cut, int32_t *sweep);
