/* What the vendor libraries share. Their calls queue host BLAS and LAPACK on a handle's stream. */
#pragma once

#include <cublas_v2.h>

#include "internal.h"

namespace emulator
{
struct VendorHandle {
    int device = current_device;
    cudaStream_t stream = nullptr;
};

template <typename Status>
struct Library {
    Status success, uninitialized, failed;

    template <typename Handle>
    Status create(Handle **handle) const
    {
        const Lock lock;
        if (admit() != cudaSuccess)
            return uninitialized;
        *handle = new Handle;
        ++counters.live_handles;
        return success;
    }

    template <typename Handle>
    Status destroy(Handle *handle) const
    {
        const Lock lock;
        if (!handle)
            return uninitialized;
        delete handle;
        --counters.live_handles;
        return success;
    }

    template <typename Body>
    Status call(const VendorHandle *handle, Body body) const
    {
        const Lock lock;
        if (!handle)
            return uninitialized;
        if (handle->device != current_device)
            fault("a handle of device %d is used on device %d", handle->device, current_device);
        return admit() == cudaSuccess ? body() : failed;
    }

    Status set_stream(VendorHandle *handle, cudaStream_t stream) const
    {
        return call(handle, [&] {
            handle->stream = stream;
            return success;
        });
    }

    Status queue(const VendorHandle *handle, Work work) const
    {
        ++counters.launches;
        enqueue(handle->stream, std::move(work));
        return success;
    }
};

/* A column-major matrix, in the host BLAS's integers. */
struct Shape {
    int rows, columns, leading;
    bool valid;
};

inline Shape check_matrix(const void *first, int64_t rows, int64_t columns, int64_t leading,
                          size_t entry_bytes = sizeof(double))
{
    if (max(max(rows, columns), leading) > INT32_MAX)
        fault("a matrix is too large for the host's BLAS");
    const bool valid = rows >= 0 && columns >= 0 && leading >= max(rows, 1);
    if (valid && rows > 0 && columns > 0)
        require_device_memory(first, ((columns - 1) * leading + rows) * entry_bytes, "a matrix");
    return {static_cast<int>(rows), static_cast<int>(columns), static_cast<int>(leading), valid};
}

inline const char *letter(cublasFillMode_t triangle)
{
    return triangle == CUBLAS_FILL_MODE_LOWER ? "L" : "U";
}

inline const char *letter(cublasOperation_t operation)
{
    return operation == CUBLAS_OP_N ? "N" : "T";
}
} // namespace emulator
