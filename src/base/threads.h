#ifndef VESTA_BASE_THREADS_H
#define VESTA_BASE_THREADS_H

#include "base/sizes.h"

enum {
    ITEMS_PER_THREAD = 1 << 16 /* Less work than this does not repay waking a thread. */
};

/* How many of `threads` to use for a pass over `items` array entries. */
static inline int threads_for(int64_t items, int threads)
{
    return (int)larger(1, smaller(threads, items / ITEMS_PER_THREAD));
}

#endif
