/* Runs the operations of backend/covariance.h. Each block of a result has one owner. */
#include "backend/covariance.h"

#include "base/fma.h"
#include "formulas/block_basis.h"
#include "formulas/block_pairs.h"
#include "formulas/point_pairs.h"
#include "host/runtime/host.h"

enum {
    BLOCK_ENTRIES = 32,   /* Of a typical block, to judge whether threads pay. */
    POINT_ENTRIES = 1024, /* Likewise, the entries of Z that a point reads. */
    POINTS_AT_ONCE = 64   /* Tracks differ widely in length, so threads take few at a time. */
};

static vesta_status copy_blocks(backend *self, int64_t count, const block_copy *copies,
                                const double *from, double *to)
{
#pragma omp parallel for num_threads(host_threads(self, BLOCK_ENTRIES *count))
    for (int64_t k = 0; k < count; k++)
        copy_entries(&copies[k], 0, 1, from, to);
    return VESTA_OK;
}

static void compute_point_pair(const point_job *job, point_pair pair)
{
    const block_pattern *coupling = &job->points.coupling;
    const point_block block = block_of_pair(job, pair);
    for (int32_t top = 0; top < block.rows; top += POINT_PATCH)
        for (int32_t left = 0; left < block.columns; left += POINT_PATCH) {
            point_patch patch = {.top = top, .left = left};
            const int32_t end = coupling->row_cells[pair.point + 1];
            for (int32_t cell = coupling->row_cells[pair.point]; cell < end; cell++)
                add_cell_terms(job, pair, block, cell, 0,
                               block_size(coupling->column_starts, coupling->cell_columns[cell]),
                               &patch);
            store_patch(&patch, block);
        }
    complete_point_pair(job, pair);
}

static vesta_status point_pairs(backend *self, const point_job *job)
{
#pragma omp parallel for schedule(dynamic, POINTS_AT_ONCE)                                         \
    num_threads(host_threads(self, POINT_ENTRIES * job->count))
    for (int64_t k = 0; k < job->count; k++)
        compute_point_pair(job, job->pairs[k]);
    return VESTA_OK;
}

static vesta_status factor_diagonal_blocks(backend *self, const diagonal_blocks *blocks)
{
#pragma omp parallel for num_threads(host_threads(self, BLOCK_ENTRIES * blocks->count))
    for (int64_t block = 0; block < blocks->count; block++)
        factor_diagonal_block(blocks, block);
    return VESTA_OK;
}

static vesta_status finish_pairs(backend *self, const diagonal_blocks *blocks, int64_t count,
                                 const block_pair *pairs, double *values, double *overflows)
{
#pragma omp parallel for num_threads(host_threads(self, BLOCK_ENTRIES *count))
    for (int64_t k = 0; k < count; k++)
        overflows[k] = finish_pair(blocks, pairs[k], values);
    return VESTA_OK;
}

WITH_FMA_IF_PRESENT
static void rebase_one_row(const basis_change *change, int64_t row)
{
    rebase_row(change, row);
}

static vesta_status rebase_rows(backend *self, const basis_change *change)
{
    const block_pattern *pattern = &change->matrix.pattern;
#pragma omp parallel for num_threads(host_threads(self, pattern->value_count))
    for (int64_t row = 0; row < pattern->rows; row++)
        rebase_one_row(change, row);
    return VESTA_OK;
}

static vesta_status restore_pairs(backend *self, const diagonal_blocks *blocks, int64_t count,
                                  const block_pair *pairs, double *values)
{
#pragma omp parallel for num_threads(host_threads(self, BLOCK_ENTRIES *count))
    for (int64_t k = 0; k < count; k++)
        restore_pair(blocks, pairs[k], values);
    return VESTA_OK;
}

static vesta_status shrinkages(backend *self, const diagonal_blocks *before,
                               const diagonal_blocks *after, int64_t columns, double *results)
{
#pragma omp parallel for num_threads(host_threads(self, columns))
    for (int64_t j = 0; j < columns; j++)
        results[j] = shrinkage(before, after, j);
    return VESTA_OK;
}

const covariance_operations host_covariance_operations = {&host_inverse_operations,
                                                          copy_blocks,
                                                          point_pairs,
                                                          factor_diagonal_blocks,
                                                          finish_pairs,
                                                          rebase_rows,
                                                          restore_pairs,
                                                          shrinkages};
