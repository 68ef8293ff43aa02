/* Reductions across a warp and a block, always in the same order. */
#pragma once

#include "launch.cuh"

struct add {
    template <typename T>
    __device__ T operator()(T a, T b) const
    {
        return a + b;
    }
};

/* Unlike fmax, keeps a NaN. */
struct keep_larger {
    __device__ double operator()(double a, double b) const
    {
        return a > b || isnan(a) ? a : b;
    }
};

/* The result is in lane 0. */
template <typename T, typename Join = add>
__device__ inline T warp_reduce(T value, Join join = {})
{
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        value = join(value, __shfl_down_sync(ALL_LANES, value, distance));
    return value;
}

/* For a block of BLOCK_THREADS. The result is in thread 0. */
template <typename Join = add>
__device__ inline double block_reduce(double value, Join join = {})
{
    __shared__ double warp_results[BLOCK_THREADS / WARP];
    value = warp_reduce(value, join);
    __syncthreads(); /* An earlier call may still be reading the array. */
    if (threadIdx.x % WARP == 0)
        warp_results[threadIdx.x / WARP] = value;
    __syncthreads();
    if (threadIdx.x == 0)
        for (int warp = 1; warp < BLOCK_THREADS / WARP; warp++)
            value = join(value, warp_results[warp]);
    return value;
}
