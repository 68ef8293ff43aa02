/* A grid of threads on a stream. */
#pragma once

#include "base/sizes.h"

#include <cuda_runtime.h>

constexpr int BLOCK_THREADS = 256; /* Fills a multiprocessor evenly on every supported card. */

__device__ inline int64_t global_thread()
{
    return static_cast<int64_t>(blockIdx.x) * blockDim.x + threadIdx.x;
}

__device__ inline int64_t grid_threads()
{
    return static_cast<int64_t>(gridDim.x) * blockDim.x;
}

struct launch_shape {
    int64_t blocks; /* Cut to the device's limit, so every kernel loops over its work. */
    int threads = BLOCK_THREADS;
    size_t shared_bytes = 0;
};

template <typename... Parameters, typename... Arguments>
cudaError_t launch_grid(cudaStream_t stream, int64_t max_blocks, launch_shape shape,
                        void (*kernel)(Parameters...), Arguments... arguments)
{
    cudaLaunchConfig_t config = {};
    config.gridDim = dim3(static_cast<unsigned>(smaller(shape.blocks, max_blocks)));
    config.blockDim = dim3(static_cast<unsigned>(shape.threads));
    config.dynamicSmemBytes = shape.shared_bytes;
    config.stream = stream;
    return cudaLaunchKernelEx(&config, kernel, arguments...);
}
