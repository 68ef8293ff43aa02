/*
 * Changing the basis of each small block of J, so that its columns become nearly orthogonal. With T
 * the block diagonal of the bases, the covariance of J is T Z T', where Z is that of J T.
 */
#pragma once

#include "base/sizes.h"
#include "formulas/block_rank.h"
#include "formulas/double_double.h"

/*
 * Writes one row of J T. A weak direction is what is left when the terms cancel, so they are summed
 * in twice the precision.
 */
SHARED_FORMULA void rebase_row(const basis_change *change, int64_t row)
{
    const block_pattern *pattern = &change->matrix.pattern;
    const int32_t row_block = interval_of(pattern->row_starts, pattern->row_blocks, row);
    for (int32_t cell = pattern->row_cells[row_block]; cell < pattern->row_cells[row_block + 1];
         cell++) {
        const int32_t block = pattern->cell_columns[cell];
        const int64_t size = block_size(pattern->column_starts, block);
        const int64_t offset =
            pattern->cell_offsets[cell] + (row - pattern->row_starts[row_block]) * size;
        const double *from = change->matrix.values + offset;
        const double *basis = basis_of(&change->blocks, block);
        for (int64_t j = 0; j < size; j++) {
            double_double sum = {basis ? 0 : from[j], 0};
            for (int64_t k = 0; basis && k < size; k++) {
                const double_double entry = {from[k], 0};
                sum = double_double_fma(basis[k * size + j], entry, sum);
            }
            change->values[offset + j] = sum.high + sum.low;
        }
    }
}

/* v = T v, for `count` vectors of one block. */
SHARED_FORMULA void apply_basis(const diagonal_blocks *blocks, int32_t block, double *v,
                                int64_t stride, int64_t count, int64_t leading)
{
    const int64_t size = diagonal_block_size(blocks, block);
    const double *basis = basis_of(blocks, block);
    for (int64_t vector = 0; basis && vector < count; vector++, v += leading) {
        double before[LARGEST_EXAMINED_BLOCK];
        for (int64_t k = 0; k < size; k++)
            before[k] = v[k * stride];
        for (int64_t i = 0; i < size; i++) {
            double sum = 0;
            for (int64_t k = 0; k < size; k++)
                sum += basis[i * size + k] * before[k];
            v[i * stride] = sum;
        }
    }
}

/* Takes a pair's block of Z to that of T Z T'. */
SHARED_FORMULA void restore_pair(const diagonal_blocks *blocks, block_pair pair, double *values)
{
    const int64_t rows = diagonal_block_size(blocks, pair.row_block);
    const int64_t columns = diagonal_block_size(blocks, pair.column_block);
    apply_basis(blocks, pair.row_block, values + pair.offset, columns, columns, 1);
    apply_basis(blocks, pair.column_block, values + pair.offset, 1, rows, columns);
}

/* How many times smaller a column's squared norm has become. A constant one counts for nothing. */
SHARED_FORMULA double shrinkage(const diagonal_blocks *before, const diagonal_blocks *after,
                                int64_t column)
{
    const bool constant = before->free_columns && before->free_columns[column] < 0;
    return constant ? 0 : before->diagonal[column] / after->diagonal[column];
}
