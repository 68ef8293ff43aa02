#pragma once

#include "symbolic/blocks/search.h"

/*
 * Stores an order of the columns in which those with the same rows follow the first of them, or
 * NULL if few columns that are alone in `runs` would gain a neighbor by it.
 */
VESTA_NODISCARD vesta_status interleaved_order(const block_pattern *entries,
                                               const block_search *search, block_runs runs,
                                               arena *memory, int32_t **order);
