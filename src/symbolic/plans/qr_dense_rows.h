/* The few long rows of a general pattern, each of which would make a large part of R dense. */
#pragma once

#include "backend/matrices.h"

typedef struct dense_rows {
    const block_pattern *pattern;
    const uint8_t *constant; /* [column blocks] or NULL: blocks whose cells do not count */
    int32_t widest;          /* The most columns in a block. */
    int64_t least_length;    /* A row with this many entries is dense. */
    int32_t count, longest;  /* 0 if no row is dense */
    int64_t entries;         /* in all of them */
} dense_rows;

/* The pattern is in host memory. It and `constant` outlive the result. */
dense_rows dense_rows_find(const block_pattern *pattern, const uint8_t *constant);

/* The entries in each row of a row block if those are dense, else 0. */
int32_t dense_rows_length(const dense_rows *self, int32_t block);

/* Stores how many entries R has at least, in any order, if the dense rows stay whole. */
VESTA_NODISCARD vesta_status dense_rows_least_fill(const dense_rows *self, arena *scratch,
                                                   double *nonzeros);

/* The pattern with the dense rows empty, and without offsets. It shares the block sizes. */
VESTA_NODISCARD vesta_status dense_rows_leave_out(const dense_rows *self, arena *memory,
                                                  block_pattern *rest);
