/* The host twin of CUB's scan. */
#pragma once

#include <cuda_runtime.h>

namespace cub
{
struct DeviceScan {
    /* Sums in the type of the input, as CUB does: too narrow a type overflows here too. */
    template <typename In, typename Out, typename Count>
    static cudaError_t ExclusiveSum(void *workspace, size_t &workspace_bytes, In *in, Out *out,
                                    Count count, cudaStream_t stream = nullptr)
    {
        const size_t needed = 1024 + static_cast<size_t>(count) / 128;
        return emulator::launch_twin(workspace, workspace_bytes, needed, stream, [=] {
            std::remove_const_t<In> sum = 0, term = 0;
            for (Count i = 0; i < count; ++i) {
                sum += term;
                term = in[i];
                out[i] = sum;
            }
        });
    }

    template <typename T, typename Count, typename = std::enable_if_t<std::is_integral_v<Count>>>
    static cudaError_t ExclusiveSum(void *workspace, size_t &workspace_bytes, T *data, Count count,
                                    cudaStream_t stream = nullptr)
    {
        return ExclusiveSum(workspace, workspace_bytes, data, data, count, stream);
    }
};
} // namespace cub
