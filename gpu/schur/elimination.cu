/*
 * Block Cholesky elimination of the independent blocks, in the notation of backend/schur.h. Three
 * kernels sum the blocks of H_ee, factor each into L, and compute each cell of G by forward
 * substitution. `Size` is the eliminated blocks' common size and `Height` that of the row blocks
 * with an eliminated cell, or ANY_SIZE.
 */
#include "elimination.h"

#include "formulas/damping.h"
#include "gpu/matrix/cells.cuh"

#include <initializer_list>

constexpr int MOST_LANES = 16; /* For one block. More would idle on the smaller blocks of a mix. */

struct matrix_view {
    block_pattern pattern;
    column_index index;
    const double *__restrict__ values;
};

/* Entry (i, j) of a diagonal block of J'J or of A. */
template <int Height>
__device__ static double diagonal_entry(const matrix_view &matrix, int32_t block, int size, int i,
                                        int j)
{
    if (matrix.pattern.symmetry != VESTA_GENERAL) {
        const int64_t offset = diagonal_cell(matrix.pattern, block);
        return offset < 0
                   ? 0
                   : matrix
                         .values[offset + in_stored_triangle(matrix.pattern.symmetry, size, i, j)];
    }
    double sum = 0;
    const int32_t end = matrix.index.column_cells[block + 1];
#pragma unroll 4
    for (int32_t k = matrix.index.column_cells[block]; k < end; k++) {
        const column_cell cell = matrix.index.cells[k];
        const double *row = matrix.values + cell.offset;
#pragma unroll
        for (int r = 0; r < (Height > 0 ? Height : cell.rows); r++, row += size)
            sum += row[i] * row[j];
    }
    return sum;
}

/* One thread owns each entry of the lower triangle of each block of H_ee. */
template <int Height>
__global__ static void sum_blocks_kernel(matrix_view matrix, elimination_plan plan, int lanes,
                                         diagonal_shift shift)
{
    const int64_t threads = static_cast<int64_t>(plan.partition.eliminated_blocks) * lanes;
    for (int64_t thread = global_thread(); thread < threads; thread += grid_threads()) {
        const auto [position, lane] = split_thread(thread, lanes);
        const int32_t block = plan.partition.blocks[position];
        const int size = block_size(plan.partition.starts, position);
        double *factor = plan.factors + plan.factor_offsets[position];
        for (int i = 0, j = lane;; j += lanes) {
            while (j > i)
                j -= ++i;
            if (i >= size)
                break;
            double entry = diagonal_entry<Height>(matrix, block, size, i, j);
            if (i == j && shift.values)
                entry = add_shift(&shift, matrix.pattern.column_starts[block] + i, entry);
            factor[static_cast<int64_t>(i) * size + j] = entry;
        }
    }
}

/* Solves in place with the leading `count` rows of a block of L. */
template <int Size>
__device__ static void substitute_forward(const double *factor, int64_t size, int count, double *v,
                                          int64_t stride)
{
#pragma unroll
    for (int i = 0; i < (Size > 0 ? Size : count); i++) {
        double sum = v[i * stride];
        for (int k = 0; k < i; k++)
            sum -= factor[i * size + k] * v[k * stride];
        v[i * stride] = sum / factor[i * size + i];
    }
}

/* One thread owns each block. */
__global__ static void factor_blocks_kernel(elimination_plan plan)
{
    const block_partition &partition = plan.partition;
    for (int64_t block = global_thread(); block < partition.eliminated_blocks;
         block += grid_threads()) {
        const int64_t size = block_size(partition.starts, block);
        double *factor = plan.factors + plan.factor_offsets[block];
        for (int i = 0; i < size; i++) {
            double *row = factor + i * size;
            substitute_forward<0>(factor, size, i, row, 1);
            double pivot = row[i];
            for (int k = 0; k < i; k++)
                pivot -= row[k] * row[k];
            if (!is_good_pivot(pivot))
                atomicMin(plan.failed, static_cast<unsigned>(partition.starts[block] + i));
            row[i] = sqrt(pivot);
        }
    }
}

/* Adds column j of one term to w, a column of a cell of H_ef that is size x width. */
template <int Size, int Height>
__device__ static void add_term(const matrix_view &matrix, coupling_term term, int size,
                                int64_t width, int j, double *w, int64_t stride)
{
    const double *kept = matrix.values + term.kept;
    if (matrix.pattern.symmetry != VESTA_GENERAL) {
#pragma unroll
        for (int i = 0; i < (Size > 0 ? Size : size); i++)
            w[i * stride] +=
                term.rows ? kept[static_cast<int64_t>(j) * size + i] : kept[i * width + j];
        return;
    }
    const double *eliminated = matrix.values + term.eliminated;
#pragma unroll
    for (int r = 0; r < (Height > 0 ? Height : term.rows); r++, eliminated += size) {
        const double entry = kept[r * width + j];
#pragma unroll
        for (int i = 0; i < (Size > 0 ? Size : size); i++)
            w[i * stride] += eliminated[i] * entry;
    }
}

/* One thread owns each column of each cell of G: in registers if its size is fixed, else in place.
 */
template <int Size, int Height>
__global__ static void coupling_kernel(matrix_view matrix, elimination_plan plan,
                                       const int32_t *cell_rows, coupling_batch batch, int lanes)
{
    const block_pattern &coupling = plan.coupling.pattern;
    const int64_t threads = static_cast<int64_t>(batch.count) * lanes;
    for (int64_t thread = global_thread(); thread < threads; thread += grid_threads()) {
        const auto [item, lane] = split_thread(thread, lanes);
        const int64_t cell = batch.cells ? batch.cells[item] : item;
        const int64_t first = plan.first_terms[cell];
        const int64_t end = plan.first_terms[cell + 1];
        const int32_t row = cell_rows[cell];
        const int size = Size > 0 ? Size : block_size(coupling.row_starts, row);
        const int64_t width = coupling.column_size > 0
                                  ? coupling.column_size
                                  : block_size(coupling.column_starts, coupling.cell_columns[cell]);
        const double *factor =
            plan.factors + (Size > 0 ? int64_t{Size} * Size * row : plan.factor_offsets[row]);
        for (int j = lane; j < width && (batch.cells || end - first == 1); j += lanes) {
            double *column = plan.coupling.values + coupling.cell_offsets[cell] + j;
            double held[HELD_LENGTH<Size>];
            double *w = Size > 0 ? held : column;
            const int64_t stride = Size > 0 ? 1 : width;
            for (int i = 0; i < size; i++)
                w[i * stride] = 0;
            for (int64_t k = first; k < end; k++)
                add_term<Size, Height>(matrix, plan.terms[k], size, width, j, w, stride);
            substitute_forward<Size>(factor, size, size, w, stride);
            for (int i = 0; i < Size; i++)
                column[i * width] = held[i];
        }
    }
}

vesta_status eliminate(backend *self, const block_matrix *matrix, const elimination_plan *plan,
                       diagonal_shift shift)
{
    const matrix_view view = {matrix->pattern, *matrix->index, matrix->values};
    const block_partition &partition = plan->partition;
    const int64_t largest = partition.largest_eliminated;
    const int64_t entries = smaller(largest * (largest + 1) / 2, MOST_LANES);
    const auto sum_blocks = listed_sizes<ROW_SIZE>::choose(
        [](auto height) { return sum_blocks_kernel<height.value>; }, plan->term_rows);
    CUDA_TRY(cudaMemsetAsync, plan->failed, 0xff, sizeof *plan->failed, cuda_of(self)->main);
    VESTA_TRY(launch(self, for_threads(partition.eliminated_blocks * entries), sum_blocks, view,
                     *plan, static_cast<int>(entries), shift));
    VESTA_TRY(launch(self, for_threads(partition.eliminated_blocks), factor_blocks_kernel, *plan));
    /* A listed size is held in registers even if the rows differ in height. */
    auto kernel = listed_sizes<ELIMINATED_SIZE>::choose(
        [](auto size) { return coupling_kernel<size.value, ANY_SIZE>; }, partition.eliminated_size);
    listed_sizes<ELIMINATED_SIZE, ROW_SIZE>::visit_match(
        [&](auto size, auto height) { kernel = coupling_kernel<size.value, height.value>; },
        partition.eliminated_size, plan->term_rows);
    if (plan->stacks.members)
        VESTA_TRY(self->runtime->zero(self, plan->coupling.values,
                                      bytes_of_doubles(plan->coupling.pattern.value_count)));
    for (const coupling_batch &batch : {plan->single_terms, plan->several_terms}) {
        const int64_t lanes = smaller(batch.widest, MOST_LANES);
        VESTA_TRY(launch(self, for_threads(batch.count * lanes), kernel, view, *plan,
                         plan->coupling.index->cell_rows, batch, static_cast<int>(lanes)));
    }
    return VESTA_OK;
}

vesta_status elimination_solve(backend *self, const elimination_plan *plan, bool transposed,
                               vector_panel vectors)
{
    const int32_t *starts = plan->partition.starts;
    const int64_t *offsets = plan->factor_offsets;
    const double *factors = plan->factors;
    const int32_t blocks = plan->partition.eliminated_blocks;
    return for_each(self, blocks * vectors.count, [=] __device__(int64_t thread) {
        const auto [vector, block] = split_thread(thread, blocks);
        const int size = block_size(starts, block);
        const double *factor = factors + offsets[block];
        double *v = vectors.values + vector * vectors.leading + starts[block];
        if (!transposed) {
            substitute_forward<0>(factor, size, size, v, 1);
            return;
        }
        for (int64_t i = size - 1; i >= 0; i--) {
            double sum = v[i];
            for (int64_t k = i + 1; k < size; k++)
                sum -= factor[k * size + i] * v[k];
            v[i] = sum / factor[i * size + i];
        }
    });
}

vesta_status elimination_log_pivots(backend *self, const elimination_plan *plan, double *logarithms)
{
    const elimination_plan blocks = *plan;
    return for_each(self, plan->partition.eliminated_blocks, [=] __device__(int64_t block) {
        const int64_t size = block_size(blocks.partition.starts, block);
        for (int64_t i = 0; i < size; i++)
            logarithms[blocks.partition.starts[block] + i] =
                log(blocks.factors[blocks.factor_offsets[block] + i * (size + 1)]);
    });
}
