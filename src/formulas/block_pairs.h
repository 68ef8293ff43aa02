/* Copying the blocks of a covariance out of the inverse, and finishing them. */
#pragma once

#include "formulas/block_rank.h"

/* Copies every `lanes`th entry. */
SHARED_FORMULA void copy_entries(const block_copy *copy, int lane, int lanes, const double *from,
                                 double *to)
{
    for (int64_t i = 0, j = lane;; j += lanes) {
        for (; j >= copy->columns; j -= copy->columns)
            i++;
        if (i >= copy->rows)
            return;
        to[copy->to + i * copy->to_row_stride + j] =
            from[copy->from.offset + i * copy->from.row_stride + j * copy->from.column_stride];
    }
}

/* Makes a pair zero, NaN or exactly symmetric where it should be. Returns 0, or NaN on overflow. */
SHARED_FORMULA double finish_pair(const diagonal_blocks *blocks, block_pair pair, double *values)
{
    const int64_t rows = diagonal_block_size(blocks, pair.row_block);
    const int64_t area = rows * diagonal_block_size(blocks, pair.column_block);
    double *block = values + pair.offset;
    const bool constant =
        is_constant_block(blocks, pair.row_block) || is_constant_block(blocks, pair.column_block);
    if (constant ||
        blocks->undetermined[pair.row_block] + blocks->undetermined[pair.column_block] > 0) {
        for (int64_t k = 0; k < area; k++)
            block[k] = constant ? 0 : (double)NAN;
        return 0;
    }
    double zero_if_finite = 0;
    for (int64_t k = 0; k < area; k++)
        zero_if_finite += 0 * block[k];
    for (int64_t i = 0; pair.row_block == pair.column_block && i < rows; i++)
        for (int64_t j = 0; j < i; j++)
            block[i * rows + j] = block[j * rows + i] =
                block[i * rows + j] / 2 + block[j * rows + i] / 2;
    return zero_if_finite;
}
