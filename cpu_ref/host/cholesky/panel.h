/*
 * Factoring a dense panel in square tiles. Each tile has one owner at a time and BLAS runs on one
 * thread, so the result does not depend on how many threads help.
 */
#pragma once

#include "front_kernels.h"

enum {
    /* Multiples of every register tile. Small ones give a middling front enough tasks to share. */
    SMALL_TILE = 96,
    LARGE_TILE = 240,
    LARGE_TILE_FROM = 2048 /* rows */
};

static inline int32_t tile_size(const front *self)
{
    return self->rows < LARGE_TILE_FROM ? SMALL_TILE : LARGE_TILE;
}

/* The `index`th run of `size` in a range. */
static inline index_range tile_range(index_range whole, int32_t size, int64_t index)
{
    const int64_t first = whole.first + index * size;
    return (index_range){(int32_t)first, (int32_t)smaller(whole.end, first + size)};
}

typedef void task_function(void *work, int64_t task);

/*
 * Runs tasks that take about `flops` in all. With more than one of `threads`, idle threads of the
 * enclosing team may help, taking the tasks in ascending order.
 */
void run_tasks(int threads, int64_t flops, int64_t count, task_function *run, void *work);

/* Turns an assembled panel into its columns of L. Returns its first bad pivot, or -1. */
int32_t factor_panel(const front_kernels *kernels, const front *self, void *factor, int threads);
