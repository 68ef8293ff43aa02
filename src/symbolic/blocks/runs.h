/* Cutting columns and rows into runs that are alike. The rows of `entries` are sorted. */
#pragma once

#include "symbolic/blocks/search.h"

/* `order` has the given column at each place, for the search's constraints, or is NULL. */
VESTA_NODISCARD vesta_status runs_of_columns(const block_pattern *entries,
                                             const block_search *search, const int32_t *order,
                                             arena *memory, block_runs *columns);

/* For a general matrix: the rows of a run have entries in the same column blocks. */
VESTA_NODISCARD vesta_status runs_of_rows(const block_pattern *entries, block_runs columns,
                                          int threads, arena *memory, block_runs *rows);
