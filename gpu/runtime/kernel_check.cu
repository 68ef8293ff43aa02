/* Finding out whether this build has code for the device, by loading an empty kernel. */
#include "free_memory.h"

__global__ static void probe_kernel()
{
}

vesta_status check_kernels_load(backend *self)
{
    /* These calls start CUDA on the device, and a full one is not a missing one. */
    const vesta_status memory = require_memory_for_kernel(self, nullptr);
    if (memory != VESTA_OK)
        return memory == VESTA_OUT_OF_DEVICE_MEMORY ? memory : VESTA_NO_DEVICE;
    cudaFuncAttributes attributes;
    const cudaError_t error = cudaFuncGetAttributes(&attributes, probe_kernel);
    if (error == cudaSuccess || error == cudaErrorMemoryAllocation)
        return cuda_check(error, "cudaFuncGetAttributes");
    (void)cudaGetLastError();
    const vesta_device_properties *card = &self->properties;
    return VESTA_FAIL(
        VESTA_NO_DEVICE, "this build cannot use the %s (sm_%d%d): cudaFuncGetAttributes failed: %s",
        card->name, card->compute_major, card->compute_minor, cudaGetErrorString(error));
}
