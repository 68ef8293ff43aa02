/* The size of G and S, and the work to form them, estimated without building either. */
#pragma once

#include "backend/schur.h"

enum {
    /* Up to here a dense factorization costs less than planning one, so S counts as full. */
    ALWAYS_DENSE_COLUMNS = 512
};

/* Two blocks that several rows join are counted for each of them. */
typedef struct pattern_statistics {
    double coupling_entries; /* of G */
    double terms;            /* the products of two cells that add up to the lower triangle of S */
    double flops;            /* in those products */
    double width;            /* the entries in a typical row of S, from a sample of the rows */
    /* Any two rows overlap, as in a random graph. S then has no small separator, and fills in. */
    bool is_expander;
    /* [column blocks] Marks each eliminated block that alone fills much of S. NULL for none. */
    uint8_t *hubs;
} pattern_statistics;

/* All in host memory. Takes two passes over the pattern, and does not depend on `threads`. */
VESTA_NODISCARD vesta_status pattern_statistics_estimate(const block_pattern *pattern,
                                                         const block_partition *partition,
                                                         int threads, arena *host,
                                                         pattern_statistics *result);
