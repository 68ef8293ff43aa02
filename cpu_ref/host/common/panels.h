/*
 * Sharing many vectors among threads. A thread takes a panel of them through a whole solve, in a
 * workspace of its own where the vectors' entries of each row lie together. So no thread waits for
 * another, not even at the top of a tree.
 */
#pragma once

#include "base/workspace.h"
#include "host/runtime/host.h"

BEGIN_C_LINKAGE

enum {
    PANEL_LANES = 8 /* Widths are multiples of the widest SIMD vector. Fewer vectors go singly. */
};

typedef struct panel_work {
    int64_t count;  /* of the vectors */
    int64_t rows;   /* of a workspace */
    int64_t widest; /* A multiple of PANEL_LANES. */
    /* Solves the vectors from `first` on, of which there may be fewer than `width`. */
    void (*solve)(const void *data, int64_t first, int64_t width, double *workspace);
    const void *data;
} panel_work;

/* Where memory is short it takes narrower panels, and then fewer threads. */
vesta_status host_solve_panels(const panel_work *work, int threads, growing_workspace *memory);

/* The least memory for that. */
static inline int64_t narrowest_panel_bytes(int64_t rows)
{
    return bytes_of_doubles(size_product(rows, PANEL_LANES));
}

END_C_LINKAGE
