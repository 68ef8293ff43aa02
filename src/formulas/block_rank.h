/*
 * Finding the rank of each diagonal block of H, by Cholesky with diagonal pivoting as in LAPACK's
 * pstrf. A block that is singular by itself, like a point that one camera sees, has no covariance.
 * The same pass estimates the block's condition, and can record a basis that makes its columns
 * orthogonal.
 */
#pragma once

#include "backend/covariance.h"
#include "base/formula.h"

enum {
    /* One thread examines a block, in time that grows with the cube of its size. */
    LARGEST_EXAMINED_BLOCK = 16
};

/* A column that keeps less of its squared norm may be dependent: rounding leaves about 1e-15. */
#define DEPENDENT_PIVOT 1e-12

SHARED_FORMULA int64_t diagonal_block_start(const diagonal_blocks *blocks, int64_t block)
{
    return blocks->starts ? blocks->starts[block] : block;
}

SHARED_FORMULA int64_t diagonal_block_size(const diagonal_blocks *blocks, int64_t block)
{
    return diagonal_block_start(blocks, block + 1) - diagonal_block_start(blocks, block);
}

SHARED_FORMULA bool is_constant_block(const diagonal_blocks *blocks, int64_t block)
{
    return blocks->free_columns && blocks->free_columns[diagonal_block_start(blocks, block)] < 0;
}

/* NULL for a block that is too large to have one. */
SHARED_FORMULA double *basis_of(const diagonal_blocks *blocks, int64_t block)
{
    return diagonal_block_size(blocks, block) <= LARGEST_EXAMINED_BLOCK
               ? blocks->bases + blocks->square_offsets[block]
               : NULL;
}

SHARED_FORMULA double *lower_entry(double *square, int size, int i, int j)
{
    return &square[i > j ? i * size + j : j * size + i];
}

/* As if at random, with variance 1. Mere signs would often cancel between two equal columns. */
SHARED_FORMULA double probe_weight(int64_t column)
{
    const uint64_t golden = 0x9e3779b97f4a7c15U;
    const uint64_t mixed = ((uint64_t)column + 1) * golden;
    return ((double)((mixed ^ mixed >> 32) * golden) * 0x1p-63 - 1) * sqrt(3.0);
}

/* Of the columns with a bit in `left`, the one that has kept most of its diagonal; or else -1. */
SHARED_FORMULA int best_pivot(const double *square, int size, const double *diagonal, unsigned left)
{
    int best = -1;
    double share = DEPENDENT_PIVOT;
    for (int j = 0; j < size; j++)
        if (left >> j & 1 && diagonal[j] > 0 && square[j * size + j] > share * diagonal[j]) {
            best = j;
            share = square[j * size + j] / diagonal[j];
        }
    return best;
}

/*
 * Runs Cholesky on the block at column `first`, adds the factor's columns to the probe, raises
 * the condition, and repeats each column operation on the basis, unless that is NULL. It pivots,
 * since a small pivot would magnify the rounding in later ones. Returns a bit for each column that
 * is left over. A block that is indefinite or not finite gives none, and is left to fail.
 */
SHARED_FORMULA unsigned dependent_columns(const diagonal_blocks *blocks, int64_t first, int size,
                                          double *square, double *basis, double *condition)
{
    const double *diagonal = blocks->diagonal + first;
    unsigned left = (1U << size) - 1;
    for (int best = best_pivot(square, size, diagonal, left); best >= 0;
         best = best_pivot(square, size, diagonal, left)) {
        const double pivot = square[best * size + best];
        const double weight = probe_weight(first + best) * sqrt(pivot);
        blocks->probe[first + best] += weight;
        *condition = fmax(*condition, diagonal[best] / pivot);
        left -= 1U << best;
        for (int i = 0; i < size; i++) {
            if (!(left >> i & 1))
                continue;
            const double multiple = *lower_entry(square, size, i, best) / pivot;
            blocks->probe[first + i] += multiple * weight;
            for (int k = 0; basis && k < size; k++)
                basis[k * size + i] -= multiple * basis[k * size + best];
            for (int j = 0; j <= i; j++)
                if (left >> j & 1)
                    square[i * size + j] -= multiple * *lower_entry(square, size, j, best);
        }
    }
    for (int j = 0; j < size; j++)
        if (left >> j & 1 && !(fabs(square[j * size + j]) - DEPENDENT_PIVOT * diagonal[j] <= 0)) {
            *condition = HUGE_VAL;
            return 0;
        }
    return left;
}

/*
 * Makes the block's basis the identity. Returns it, or NULL if it must stay so: in another basis
 * the damping would not be diagonal.
 */
SHARED_FORMULA double *start_basis(const diagonal_blocks *blocks, int64_t block)
{
    double *basis = blocks->writes_bases ? basis_of(blocks, block) : NULL;
    const int64_t size = diagonal_block_size(blocks, block);
    bool damped = false;
    for (int64_t i = 0; basis && i < size; i++) {
        damped |= blocks->tied_shift[diagonal_block_start(blocks, block) + i] != 0;
        for (int64_t j = 0; j < size; j++)
            basis[i * size + j] = i == j;
    }
    return damped ? NULL : basis;
}

/*
 * The damping that holds a dependent column fixed. If no row sees the direction, that only picks a
 * place along it, and tells other blocks nothing.
 */
SHARED_FORMULA double tie_for(double diagonal)
{
    return diagonal > 0 ? diagonal : 1;
}

/*
 * The square cannot tell a weak direction from one that no row sees. A count can, if the block has
 * no more rows than pivots, like a point that one camera sees. Any other stays in doubt.
 */
SHARED_FORMULA void factor_diagonal_block(const diagonal_blocks *blocks, int64_t block)
{
    const int64_t first = diagonal_block_start(blocks, block);
    const int64_t size = diagonal_block_size(blocks, block);
    const bool examined = size <= LARGEST_EXAMINED_BLOCK && !is_constant_block(blocks, block);
    double *square = blocks->squares + (blocks->starts ? blocks->square_offsets[block] : block);
    for (int64_t j = 0, column = first; j < size; j++, column++) {
        blocks->tied_shift[column] = blocks->shift ? blocks->shift[column] : 0;
        const double diagonal = square[j * size + j] += blocks->tied_shift[column];
        blocks->diagonal[column] = diagonal;
        blocks->probe[column] = examined ? 0 : probe_weight(column) * sqrt(fabs(diagonal));
    }
    double *basis = start_basis(blocks, block);
    double condition = 1;
    const unsigned dependent =
        examined ? dependent_columns(blocks, first, (int)size, square, basis, &condition) : 0;
    int64_t spare_rows = blocks->heights ? blocks->heights[block] - size : 1;
    for (int64_t j = 0, column = first; dependent && j < size; j++, column++) {
        spare_rows += (dependent >> j & 1) + (blocks->tied_shift[column] > 0);
        if (dependent >> j & 1)
            blocks->tied_shift[column] += tie_for(blocks->diagonal[column]);
    }
    const bool in_doubt = dependent && spare_rows > 0;
    blocks->conditions[block] = in_doubt ? HUGE_VAL : condition;
    blocks->undetermined[block] = in_doubt ? (double)NAN : dependent != 0;
}
