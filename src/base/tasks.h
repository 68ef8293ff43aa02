/* Loops that are shared out as OpenMP tasks, so that they can run inside other tasks. */
#pragma once

#include "base/sizes.h"

enum {
    SLICE_ITEMS = 1 << 14, /* Touching fewer takes less time than handing them to a thread. */
    MAX_SLICES = 32        /* Enough to keep a large team evenly busy. */
};

/* One of `count` nearly equal ranges of items, from `first` up to but without `end`. */
typedef struct slice {
    int index, count;
    int32_t first, end;
} slice;

/* How many slices of at least `least` items to make. It depends on no number of threads. */
static inline int slices_for(int64_t items, int64_t least)
{
    return (int)larger(smaller(items / least, MAX_SLICES), 1);
}

static inline slice slice_of(int32_t items, int count, int index)
{
    return (slice){index, count, (int32_t)((int64_t)items * index / count),
                   (int32_t)((int64_t)items * (index + 1) / count)};
}

/*
 * Calls `work` for each slice, and returns when all are done. In a parallel region, any thread that
 * is free may take a slice, and none is waited for that has taken none.
 */
static inline void for_each_slice(int32_t items, int count, void (*work)(void *data, slice part),
                                  void *data)
{
    if (count == 1) {
        work(data, slice_of(items, 1, 0));
        return;
    }
#pragma omp taskgroup
    {
        for (int index = 0; index < count - 1; index++) {
            /* Clang 14 crashes on a pointer to a function that a task captures unasked. */
#pragma omp task firstprivate(work)
            work(data, slice_of(items, count, index));
        }
        work(data, slice_of(items, count, count - 1));
    }
}
