/*
 * Blocks of the inverse that involve an eliminated block, or point. In the notation of schur.h,
 * with Z the inverse of S, two points p and q and a kept block c,
 *
 *     (p, q) = inverse(L_p') (I if p = q  +  G_p Z G_q') inverse(L_q),
 *     (p, c) = inverse(L_p') (-G_p Z_c).
 *
 * The middle factor is summed in small square patches. For p = q it takes one triangle of Z twice,
 * so the block is averaged with its transpose at the end.
 */
#pragma once

#include "backend/covariance.h"
#include "formulas/fronts.h"

enum {
    POINT_PATCH = 3 /* The usual size of a point, so that one pass over Z serves it. */
};

/* A pair's block among the values, with the point as its rows. */
typedef struct point_block {
    double *values;
    int32_t rows, columns;
    int64_t row_stride, column_stride;
} point_block;

typedef struct point_patch {
    int32_t top, left;
    double sums[POINT_PATCH][POINT_PATCH];
} point_patch;

SHARED_FORMULA point_block block_of_pair(const point_job *job, point_pair pair)
{
    const block_pattern *coupling = &job->points.coupling;
    const int32_t *starts = coupling->row_starts;
    const int32_t rows = block_size(starts, pair.point);
    const int32_t columns =
        pair.other < coupling->row_blocks
            ? block_size(starts, pair.other)
            : block_size(coupling->column_starts, pair.other - coupling->row_blocks);
    const point_block block = {job->values + pair.offset, rows, columns,
                               pair.transposed ? 1 : columns, pair.transposed ? rows : 1};
    return block;
}

/* A patch that sticks out of its block repeats the last row or column, and so needs no branches. */
SHARED_FORMULA int64_t within(int32_t index, int32_t count)
{
    return index < count ? index : count - 1;
}

/* Adds the product of a column of G_p, whose entries are `stride` apart, and a row. */
SHARED_FORMULA void add_outer_product(const double *column, int32_t stride, int32_t rows,
                                      const double *row, point_patch *patch)
{
    for (int i = 0; i < POINT_PATCH; i++)
        for (int j = 0; j < POINT_PATCH; j++)
            patch->sums[i][j] += column[within(patch->top + i, rows) * stride] * row[j];
}

/* Adds the terms that have the columns from `first` up to `end` of one cell of G_p. */
SHARED_FORMULA void add_cell_terms(const point_job *job, point_pair pair, point_block block,
                                   int32_t cell, int32_t first, int32_t end, point_patch *patch)
{
    const block_pattern *coupling = &job->points.coupling;
    const int32_t kept = coupling->cell_columns[cell];
    const int32_t width = block_size(coupling->column_starts, kept);
    const double *own = job->points.coupling_values + coupling->cell_offsets[cell];
    if (pair.other >= coupling->row_blocks) {
        const cell_target z = inverse_locate(&job->layout, kept, pair.other - coupling->row_blocks);
        for (int64_t r = first; r < end; r++) {
            double row[POINT_PATCH];
            for (int j = 0; j < POINT_PATCH; j++)
                row[j] = -job->inverse[z.offset + r * z.row_stride +
                                       within(patch->left + j, block.columns) * z.column_stride];
            add_outer_product(own + r, width, block.rows, row, patch);
        }
        return;
    }
    const bool halved = pair.other == pair.point;
    const int32_t last = halved ? cell : coupling->row_cells[pair.other + 1] - 1;
    for (int32_t other = coupling->row_cells[pair.other]; other <= last; other++) {
        const cell_target z = inverse_locate(&job->layout, kept, coupling->cell_columns[other]);
        const int32_t depth = block_size(coupling->column_starts, coupling->cell_columns[other]);
        const double *theirs = job->points.coupling_values + coupling->cell_offsets[other];
        const double weight = halved && other != cell ? 2 : 1;
        for (int64_t r = first; r < end; r++) {
            const double *entries = job->inverse + z.offset + r * z.row_stride;
            double row[POINT_PATCH] = {0};
            for (int64_t s = 0; s < depth; s++)
                for (int j = 0; j < POINT_PATCH; j++)
                    row[j] += weight * entries[s * z.column_stride] *
                              theirs[within(patch->left + j, block.columns) * depth + s];
            add_outer_product(own + r, width, block.rows, row, patch);
        }
    }
}

SHARED_FORMULA void store_patch(const point_patch *patch, point_block block)
{
    for (int i = 0; i < POINT_PATCH; i++)
        for (int j = 0; j < POINT_PATCH; j++)
            if (patch->top + i < block.rows && patch->left + j < block.columns)
                block.values[(patch->top + i) * block.row_stride +
                             (patch->left + j) * block.column_stride] = patch->sums[i][j];
}

/* v = inverse(L_p') v */
SHARED_FORMULA void substitute_point(const eliminated_factor *points, int32_t point, int64_t size,
                                     double *v, int64_t stride)
{
    const double *factor = points->factors + points->factor_offsets[point];
    for (int64_t i = size - 1; i >= 0; i--) {
        double sum = v[i * stride];
        for (int64_t k = i + 1; k < size; k++)
            sum -= factor[k * size + i] * v[k * stride];
        const double pivot = factor[i * size + i];
        v[i * stride] = points->reciprocal_pivots ? sum * pivot : sum / pivot;
    }
}

/* Turns the stored patches into the pair's block. */
SHARED_FORMULA void complete_point_pair(const point_job *job, point_pair pair)
{
    const point_block block = block_of_pair(job, pair);
    for (int32_t i = 0; pair.other == pair.point && i < block.rows; i++)
        block.values[i * (block.row_stride + block.column_stride)] += 1;
    for (int32_t j = 0; j < block.columns; j++)
        substitute_point(&job->points, pair.point, block.rows,
                         block.values + j * block.column_stride, block.row_stride);
    for (int32_t i = 0; pair.other < job->points.coupling.row_blocks && i < block.rows; i++)
        substitute_point(&job->points, pair.other, block.columns,
                         block.values + i * block.row_stride, block.column_stride);
    for (int64_t i = 0; pair.other == pair.point && i < block.rows; i++)
        for (int64_t j = 0; j < i; j++) {
            double *below = block.values + i * block.rows + j;
            double *above = block.values + j * block.rows + i;
            *below = *above = *below / 2 + *above / 2;
        }
}
