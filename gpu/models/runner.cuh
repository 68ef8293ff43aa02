/* Runs the passes that the back ends share, with a thread for each item. */
#pragma once

#include "formulas/models/passes.hpp"
#include "gpu/common/launch.cuh"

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

    static __host__ __device__ void lower([[maybe_unused]] int32_t *first,
                                          [[maybe_unused]] int64_t index)
    {
#if defined(__CUDA_ARCH__) || !defined(__CUDACC__)
        atomicMin(first, static_cast<int32_t>(index));
#endif
    }
};
