#pragma once

#include "base/sizes.h"

enum {
    PARALLEL_ITEMS = 1 << 16 /* Touching this many takes about as long as waking a team. */
};

/*
 * The threads for a pass over `items` array entries. One or all: GCC's runtime ends the threads
 * that a smaller team leaves out, and has to start them again for the next full one.
 */
static inline int threads_for(int64_t items, int threads)
{
    return items < PARALLEL_ITEMS ? 1 : threads;
}
