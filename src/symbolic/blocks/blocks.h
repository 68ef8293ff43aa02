/* Finding the blocks of a matrix that was given entry by entry, as CSR or CSC. */
#pragma once

#include "symbolic/blocks/search.h"

/* The same matrix in blocks, with its columns reordered, and its rows too if it is symmetric. */
typedef struct found_blocks {
    block_pattern pattern; /* Its cells are sorted and packed. It has none if blocks do not pay. */
    int32_t *sources; /* [values] Where each lies among the given ones, or -1 for an added zero. */
    int32_t *order;   /* [columns] The given column at each place; NULL if none has moved. */
} found_blocks;

/* The arenas that own the parts of a found_blocks. They may be one. */
typedef struct found_memory {
    arena *pattern, *sources, *order;
} found_memory;

/*
 * `entries` has 1 x 1 blocks, and at most MAX_INDEX values. All is in host memory, and the result
 * does not depend on the threads.
 */
VESTA_NODISCARD vesta_status blocks_find(const block_pattern *entries, const block_search *search,
                                         found_memory memory, found_blocks *found);
