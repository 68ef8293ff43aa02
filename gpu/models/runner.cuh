/* Runs the passes that the back ends share, with a thread for each item. */
#pragma once

#include "formulas/models/passes.hpp"
#include "gpu/common/launch.cuh"

extern const bundle_support cuda_bundles;

struct cuda_runner;

template <typename Pass>
__global__ void pass_kernel(int64_t count, const __grid_constant__ Pass pass)
{
    for (int64_t i = global_thread(); i < count; i += grid_threads())
        apply<cuda_runner>(pass, i);
}

struct cuda_runner {
    static constexpr int LANES = 4; /* A run of four doubles is a whole sector of memory. */

    template <typename Pass>
    static vesta_status run(backend *device, int64_t count, Pass pass)
    {
        return launch(device, for_threads(count), pass_kernel<Pass>, count, pass);
    }

    static __device__ void lower(int32_t *first, int64_t index)
    {
        if (index < *first) /* It only falls, so a stale value costs no more than the atomic. */
            atomicMin(first, static_cast<int32_t>(index));
    }

    static __device__ void raise(unsigned long long *most, unsigned long long term)
    {
        atomicMax(most, term);
    }
};
