/* The cells that hold a matrix's entries, once its rows and columns are cut into blocks. */
#pragma once

#include "symbolic/blocks/search.h"

typedef struct block_grid {
    const block_pattern *entries; /* With sorted rows. */
    block_runs rows, columns;
    int threads;
} block_grid;

typedef struct cell_counts {
    int64_t cells, values;
    int64_t entries;     /* The values without the unused half of each diagonal cell. */
    int32_t *row_cells;  /* [row blocks + 1] the first cell of each */
    int64_t *row_values; /* [row blocks + 1] and its first value */
} cell_counts;

VESTA_NODISCARD vesta_status cells_count(const block_grid *grid, arena *memory,
                                         cell_counts *counts);

/* Builds the pattern, and fills `sources`, [values], as found_blocks describes it. */
VESTA_NODISCARD vesta_status cells_list(const block_grid *grid, const cell_counts *counts,
                                        arena *memory, block_pattern *pattern, int32_t *sources);
