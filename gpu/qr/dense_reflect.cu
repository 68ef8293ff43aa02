/*
 * Applies Householder reflectors to a vector x, a group at a time. In the order of application, a
 * group takes x to x - sum c_j v_j, with c_j = tau_j (v_j' x - sum over i < j of v_j' v_i c_i).
 * Its sums are listed by j: first v_j' v_i for each i < j, and then v_j' x.
 */
#include "dense_steps.h"
#include "formulas/triangles.h"
#include "gpu/common/reduce.cuh"

constexpr int GROUP = REFLECT_GROUP, SUMS = REFLECT_SUMS;
constexpr int WARPS = BLOCK_THREADS / WARP;

struct reflecting {
    dense_matrix reflectors;
    const double *taus;
    bool transposed;
    double *vector;
    double *block_sums; /* Each block's part of a group's sums, for two groups in turn. */

    /* The reflector that is applied at a step, or -1 before the first and after the last. */
    __device__ int64_t column_at(int64_t step) const
    {
        const int64_t count = reflectors.columns;
        return step < 0 || step >= count ? -1 : transposed ? step : count - 1 - step;
    }
    __device__ double entry(int64_t i, int64_t step) const
    {
        const int64_t k = column_at(step);
        return k >= 0 && i > k ? __ldg(&reflectors.values[k * reflectors.leading + i])
               : i == k        ? 1
                               : 0;
    }
    __device__ double *sums_of(int64_t first_step, unsigned block) const
    {
        return block_sums + (first_step / GROUP % 2 * REFLECT_BLOCKS + block) * SUMS;
    }
};

struct group_memory {
    double parts[WARPS][SUMS];
    double sums[SUMS];
    double coefficients[GROUP];
};

/* Leaves the totals of the first `count` parts in `sums`, each for the thread of its index. */
__device__ static void join_parts(group_memory &shared, int count)
{
    __syncthreads();
    if (threadIdx.x >= SUMS)
        return;
    double sum = 0;
    for (int part = 0; part < count; part++)
        sum += shared.parts[part][threadIdx.x];
    shared.sums[threadIdx.x] = sum;
}

/* Every block works out the same coefficients, from the sums that the last launch left. */
__device__ static void find_coefficients(const reflecting &job, int64_t first, group_memory &shared)
{
    constexpr int TEAMS = BLOCK_THREADS / SUMS;
    static_assert(TEAMS <= WARPS, "each team has a part");
    const auto [team, which] = split_thread(threadIdx.x, SUMS);
    if (team < TEAMS) {
        double sum = 0;
#pragma unroll 8
        for (auto block = static_cast<unsigned>(team); block < gridDim.x; block += TEAMS)
            sum += job.sums_of(first, block)[which];
        shared.parts[team][which] = sum;
    }
    if (threadIdx.x < GROUP) {
        const int64_t k = job.column_at(first + threadIdx.x);
        shared.coefficients[threadIdx.x] = k >= 0 ? job.taus[k] : 0;
    }
    join_parts(shared, TEAMS);
    __syncthreads();
    if (threadIdx.x == 0) {
#pragma unroll
        for (int j = 0; j < GROUP; j++) {
            const double *sums = shared.sums + triangle_row(j);
            double dot = sums[j];
#pragma unroll
            for (int i = 0; i < j; i++)
                dot -= sums[i] * shared.coefficients[i];
            shared.coefficients[j] *= dot;
        }
    }
    __syncthreads();
}

/* A thread owns its rows. Applies the group before step `first`, and takes the next one's sums. */
__global__ static void reflect_vector_kernel(reflecting job, int64_t first)
{
    __shared__ group_memory shared;
    if (first > 0)
        find_coefficients(job, first - GROUP, shared);
    double sums[SUMS] = {};
    for (int64_t row = global_thread(); row < job.reflectors.rows; row += grid_threads()) {
        double applied[GROUP], next[GROUP];
#pragma unroll
        for (int j = 0; j < GROUP; j++) {
            applied[j] = job.entry(row, first - GROUP + j);
            next[j] = job.entry(row, first + j);
        }
        double x = job.vector[row];
#pragma unroll
        for (int j = 0; j < GROUP; j++)
            x -= first > 0 ? shared.coefficients[j] * applied[j] : 0;
        job.vector[row] = x;
#pragma unroll
        for (int j = 0; j < GROUP; j++)
#pragma unroll
            for (int i = 0; i <= j; i++)
                sums[triangle_row(j) + i] += next[j] * (i < j ? next[i] : x);
    }
    if (first >= job.reflectors.columns)
        return;
    const auto [warp, lane] = split_thread(threadIdx.x, WARP);
    if (global_thread() - lane < job.reflectors.rows) {
#pragma unroll
        for (double &sum : sums)
            sum = warp_reduce(sum);
    }
#pragma unroll
    for (int which = 0; which < SUMS; which++)
        if (lane == 0)
            shared.parts[warp][which] = sums[which];
    join_parts(shared, WARPS);
    if (threadIdx.x < SUMS)
        job.sums_of(first, blockIdx.x)[threadIdx.x] = shared.sums[threadIdx.x];
}

vesta_status dense_reflect(backend *self, dense_matrix reflectors, const double *taus,
                           bool transposed, double *vector, double *scratch)
{
    const reflecting job = {reflectors, taus, transposed, vector, scratch};
    const launch_shape shape = {smaller(divide_up(reflectors.rows, BLOCK_THREADS), REFLECT_BLOCKS)};
    for (int64_t first = 0; first < reflectors.columns + GROUP; first += GROUP)
        VESTA_TRY(launch(self, shape, reflect_vector_kernel, job, first));
    return VESTA_OK;
}
