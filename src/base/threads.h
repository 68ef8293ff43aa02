#pragma once

#include "base/sizes.h"

enum {
    PARALLEL_ITEMS = 1 << 16, /* Touching this many takes about as long as waking a team. */
    ITEMS_PER_CELL = 4
};

/*
 * The threads for a pass over `items` array entries. One or all: GCC's runtime ends the threads
 * that a smaller team leaves out, and has to start them again for the next full one.
 */
static inline int threads_for(int64_t items, int threads)
{
    return items < PARALLEL_ITEMS ? 1 : threads;
}

/* The same for a pass over a pattern's cells, each of which leads to several arrays. */
static inline int threads_for_cells(int64_t cells, int threads)
{
    return threads_for(ITEMS_PER_CELL * cells, threads);
}
