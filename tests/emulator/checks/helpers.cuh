/* What the emulator's own tests share. */
#pragma once

#include <criterion/criterion.h>
#include <criterion/redirect.h>

#include "emulator.h"

#define CHECK_CUDA(call) cr_assert((call) == cudaSuccess)

template <typename T>
struct DeviceArray {
    T *data = nullptr;

    explicit DeviceArray(size_t count)
    {
        CHECK_CUDA(cudaMalloc(reinterpret_cast<void **>(&data), count * sizeof(T)));
    }
    ~DeviceArray()
    {
        cudaDeviceSynchronize();
        cudaFree(data);
    }
    DeviceArray(const DeviceArray &) = delete;
    DeviceArray &operator=(const DeviceArray &) = delete;
};

template <typename Body>
__global__ void call_body(Body body)
{
    body();
}

template <typename Body>
cudaError_t start(dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream, Body body)
{
    const cudaLaunchConfig_t config = {grid, block, shared_bytes, stream, nullptr, 0};
    return cudaLaunchKernelEx(&config, call_body<Body>, body);
}

/* Runs one block to its end. */
template <typename Body>
void run(unsigned threads, Body body, size_t shared_bytes = 0)
{
    CHECK_CUDA(start(1, threads, shared_bytes, nullptr, body));
    CHECK_CUDA(cudaDeviceSynchronize());
}

/* Counts the schedules under which `trial` comes out wrong. */
template <typename Trial>
int schedules_that_catch(Trial trial)
{
    int count = 0;
    for (int schedule = 0; schedule < EMULATOR_SCHEDULE_COUNT; ++schedule) {
        emulator_set_schedule(static_cast<emulator_schedule>(schedule));
        count += !trial();
    }
    return count;
}
