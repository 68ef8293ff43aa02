/* Choosing the column blocks to eliminate ahead of a factorization. */
#pragma once

#include "backend/schur.h"

typedef enum elimination {
    ELIMINATE_NOTHING,
    /* Only when the matrix is mostly small, independent blocks, as in bundle adjustment. */
    ELIMINATE_IF_PLENTY,
    /* Also when they are fewer, but hold most of the columns. */
    ELIMINATE_IF_MOST,
    ELIMINATE_ALWAYS
} elimination;

typedef struct partition_options {
    elimination elimination;
    const int32_t *groups;   /* [column blocks] or NULL. Only the lowest group is eliminated. */
    const uint8_t *constant; /* [column blocks] or NULL */
    int threads;
    const uint8_t *spared; /* [column blocks] or NULL. Non-zero keeps a block that would go. */
    /* [column blocks] or NULL. Where the caller gave columns and not these blocks: for messages. */
    const int32_t *first_columns;
} partition_options;

/* The pattern and the result are in host memory. */
VESTA_NODISCARD vesta_status partition_create(const block_pattern *pattern,
                                              const partition_options *options, arena *host,
                                              block_partition *partition);
