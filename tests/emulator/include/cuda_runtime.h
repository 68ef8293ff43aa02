/* Stands in for the CUDA runtime's C++ header. As nvcc does, the build gives it to every .cu file.
 */
#pragma once

#include "cuda_runtime_api.h"

#ifdef __cplusplus
#include <functional>
#include <utility>

#include "emulator/device.h"

#define VESTA_DEVICE_KINDS /* Kinds of residual get their kernels, as they do from nvcc. */

struct cudaLaunchConfig_t {
    dim3 gridDim, blockDim;
    size_t dynamicSmemBytes;
    cudaStream_t stream;
    struct cudaLaunchAttribute *attrs;
    unsigned numAttrs;
};

namespace emulator
{
using Work = std::function<void()>;

/* Queues a grid in which every thread calls `thread`. */
cudaError_t launch(const cudaLaunchConfig_t &config, const void *kernel, Work thread);

/* Queues the host twin of a CUB algorithm, which takes `needed` bytes of workspace. */
cudaError_t launch_twin(void *workspace, size_t &workspace_bytes, size_t needed,
                        cudaStream_t stream, Work twin);
} // namespace emulator

template <typename... Parameters, typename... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t *config, void (*kernel)(Parameters...),
                               Arguments &&...arguments)
{
    static_assert((sizeof(Parameters) + ... + 0) <= 4096, "CUDA 12.0 passes at most 4 KiB");
    /* Arguments are converted and copied at the launch, not when the grid runs. */
    return [&](Parameters... copies) {
        return emulator::launch(*config, reinterpret_cast<const void *>(kernel),
                                [=] { kernel(copies...); });
    }(std::forward<Arguments>(arguments)...);
}

template <typename... Parameters>
cudaError_t cudaFuncSetAttribute(void (*kernel)(Parameters...), cudaFuncAttribute attribute,
                                 int value)
{
    return cudaFuncSetAttribute(reinterpret_cast<const void *>(kernel), attribute, value);
}

template <typename... Parameters>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *attributes, void (*kernel)(Parameters...))
{
    return cudaFuncGetAttributes(attributes, reinterpret_cast<const void *>(kernel));
}

#endif
