/* Turning a caller's layout into a validated block_pattern in host memory. */
#pragma once

#include "backend/matrices.h"

VESTA_NODISCARD vesta_status pattern_from_blocks(const vesta_block_sparse_layout *layout,
                                                 int threads, arena *host, block_pattern *pattern);
VESTA_NODISCARD vesta_status pattern_from_compressed(const vesta_compressed_layout *layout,
                                                     int threads, arena *host,
                                                     block_pattern *pattern);

/* Over the same values: each row of a cell becomes a cell of one column. `from` must outlive it. */
VESTA_NODISCARD vesta_status pattern_transpose(const block_pattern *from, arena *host,
                                               block_pattern *to);

/* The caller's names for the parts of its layout, for messages. */
typedef struct layout_words {
    const char *starts, *row, *column, *cell;
} layout_words;

/* A caller's array of 32- or 64-bit integers. */
typedef struct index_array {
    const void *data;
    int32_t bits;
} index_array;

/* Checks and copies `row_cells` and `cell_columns`, given the pattern's block counts. */
VESTA_NODISCARD vesta_status pattern_import_cells(index_array starts, index_array columns,
                                                  layout_words words, int threads, arena *host,
                                                  block_pattern *pattern);

/* Removes the cells that lie outside a symmetric pattern's triangle. */
void pattern_keep_triangle(block_pattern *pattern, int threads);

VESTA_NODISCARD vesta_status check_count(int64_t count, const char *things);
VESTA_NODISCARD vesta_status check_value_count(int64_t count);
VESTA_NODISCARD vesta_status check_order(vesta_order order);
VESTA_NODISCARD vesta_status check_symmetry(vesta_symmetry symmetry, int64_t rows, int64_t columns);

static inline bool in_triangle(vesta_symmetry symmetry, int64_t row, int64_t column)
{
    return symmetry == VESTA_GENERAL ||
           (symmetry == VESTA_SYMMETRIC_LOWER ? row >= column : row <= column);
}
