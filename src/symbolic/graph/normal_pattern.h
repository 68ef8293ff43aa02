/* The pattern of J'J, whose Cholesky factor has the pattern of the R of J. */
#pragma once

#include "backend/matrices.h"

/* Whether a row block lists the same column blocks, in the same order, as the one before it. */
bool repeats_previous_row(const block_pattern *pattern, int32_t block);

/*
 * The cells below the diagonal, without offsets and all in host memory. Blocks marked in
 * `constant`, which may be NULL, have none. The result shares the block sizes of `general`.
 */
VESTA_NODISCARD vesta_status normal_pattern_create(const block_pattern *general,
                                                   const uint8_t *constant, arena *memory,
                                                   block_pattern *normal);
