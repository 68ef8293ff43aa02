/*
 * The dense steps that cuSOLVER lacks, chiefly Householder QR with column pivoting. That is the
 * unblocked algorithm of LAPACK's geqp3, with the column norms computed afresh at each step.
 */
#include "dense_steps.h"

#include "formulas/dense.h"
#include "formulas/reflector.hpp"
#include "gpu/common/reduce.cuh"

/* A thread takes a few neighbors in a row, which are one sector of a row-major source. */
vesta_status dense_write_scaled(backend *self, dense_scaling scaling)
{
    constexpr int NEIGHBORS = 4;
    const auto rows = static_cast<int>(scaling.to.rows);
    return for_each(self, rows * divide_up(scaling.to.columns, NEIGHBORS),
                    [=] __device__(int64_t thread) {
                        const auto [group, row] = split_thread(thread, rows);
#pragma unroll
                        for (int j = 0; j < NEIGHBORS; j++)
                            if (group * NEIGHBORS + j < scaling.to.columns)
                                dense_scale_entry(&scaling, row, group * NEIGHBORS + j);
                    });
}

vesta_status dense_scatter(backend *self, const block_matrix *from, dense_matrix to)
{
    const block_matrix source = *from;
    return for_each(self, source.pattern.row_blocks, [=] __device__(int64_t block) {
        dense_scatter_block(&source, static_cast<int32_t>(block), &to);
    });
}

/* A block owns a warp's width of entries, and each of its warps some of the slabs. */
__global__ static void add_slabs_kernel(const double *slabs, int64_t count, double b,
                                        dense_matrix result)
{
    constexpr int WARPS = BLOCK_THREADS / WARP;
    __shared__ double sums[WARPS][WARP];
    const auto [warp, lane] = split_thread(threadIdx.x, WARP);
    const int64_t entries = result.rows * result.columns;
    for (int64_t first = int64_t{blockIdx.x} * WARP; first < entries;
         first += int64_t{gridDim.x} * WARP) {
        const int64_t entry = first + lane;
        double sum = 0;
#pragma unroll 8
        for (int64_t slab = entry < entries ? warp : count; slab < count; slab += WARPS)
            sum += slabs[slab * entries + entry];
        sums[warp][lane] = sum;
        __syncthreads();
        if (warp == 0 && entry < entries) {
            for (int other = 1; other < WARPS; other++)
                sum += sums[other][lane];
            const auto [column, row] = split_thread(entry, static_cast<int>(result.rows));
            accumulate(1, sum, b, dense_entry(&result, row, column));
        }
        __syncthreads();
    }
}

vesta_status dense_add_slabs(backend *self, const double *slabs, int64_t count, double b,
                             dense_matrix result)
{
    return launch(self, {divide_up(result.rows * result.columns, WARP)}, add_slabs_kernel, slabs,
                  count, b, result);
}

struct pivoting {
    double *values;
    int64_t leading;
    int size;
    double *taus, *squares; /* of each column from the next step's row down */
    int32_t *order;
};

template <typename T>
__device__ static void swap_entries(T &a, T &b)
{
    const T held = a;
    a = b;
    b = held;
}

/* One block: brings the longest remaining column to place k, and turns it into a reflector. */
__global__ static void choose_pivot_kernel(pivoting job, int k)
{
    __shared__ double longest;
    __shared__ int chosen;
    __shared__ reflector<double> made;
    const int thread = static_cast<int>(threadIdx.x);
    double most = 0;
    for (int j = k + thread; j < job.size; j += BLOCK_THREADS)
        most = keep_larger{}(most, job.squares[j]);
    most = block_reduce(most, keep_larger{});
    if (thread == 0) {
        longest = most;
        chosen = job.size - 1;
    }
    __syncthreads();
    for (int j = k + thread; j < job.size; j += BLOCK_THREADS)
        if (!(job.squares[j] < longest))
            atomicMin(&chosen, j);
    __syncthreads();

    double *column = job.values + k * job.leading;
    double below = 0;
    for (int i = thread; i < job.size; i += BLOCK_THREADS) {
        swap_entries(column[i], job.values[chosen * job.leading + i]);
        below += i > k ? column[i] * column[i] : 0;
    }
    below = block_reduce(below);
    if (thread == 0) {
        swap_entries(job.order[k], job.order[chosen]);
        made = make_reflector(column[k], below, 0);
        column[k] = made.pivot;
        job.taus[k] = made.tau;
    }
    __syncthreads();
    for (int i = k + 1 + thread; i < job.size; i += BLOCK_THREADS)
        column[i] *= made.scale;
}

/* A warp owns each column after k: applies reflector k, unless k is -1, and measures the rest. */
__global__ static void reflect_columns_kernel(pivoting job, int k)
{
    const int lane = static_cast<int>(threadIdx.x) % WARP;
    const double *v = job.values + max(k, 0) * job.leading;
    for (int64_t j = k + 1 + global_thread() / WARP; j < job.size; j += grid_threads() / WARP) {
        double *column = job.values + j * job.leading;
        double change = 0;
        if (k >= 0) {
            double dot = lane == 0 ? column[k] : 0;
#pragma unroll 4
            for (int i = k + 1 + lane; i < job.size; i += WARP)
                dot += v[i] * column[i];
            change = job.taus[k] * __shfl_sync(ALL_LANES, warp_reduce(dot), 0);
        }
        double squares = 0;
#pragma unroll 4
        for (int i = k + 1 + lane; i < job.size; i += WARP) {
            if (k >= 0)
                column[i] -= change * v[i];
            squares += column[i] * column[i];
        }
        squares = warp_reduce(squares);
        if (lane != 0)
            continue;
        job.squares[j] = squares;
        if (k >= 0)
            column[k] -= change;
        else
            job.order[j] = static_cast<int32_t>(j);
    }
}

vesta_status dense_pivoted_householder(backend *self, dense_matrix square, double *taus,
                                       int32_t *order, double *squares)
{
    const pivoting job = {square.values, square.leading, static_cast<int>(square.rows),
                          taus,          squares,        order};
    for (int k = 0; k < job.size; k++) {
        VESTA_TRY(launch(self, for_threads(int64_t{job.size - k} * WARP), reflect_columns_kernel,
                         job, k - 1));
        VESTA_TRY(launch(self, {1}, choose_pivot_kernel, job, k));
    }
    return VESTA_OK;
}
