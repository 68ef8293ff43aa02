/* What the parts of the emulator share. Everything here needs a live Lock. */
#pragma once

#include <cuda_runtime.h>

#include "emulator.h"

namespace emulator
{
/* Every byte of memory that holds nothing defined: NaN as a float, and -1 as an index. */
constexpr int poison = 0xff;

constexpr int max_block_threads = 1024;
constexpr int max_grid_height = 65535;
constexpr int default_shared_bytes = 48 * 1024;

extern emulator_machine machine;
extern emulator_counters counters;
extern thread_local int current_device;

/* Held throughout each call, and so while kernels run. */
struct Lock {
    Lock();
    ~Lock();
    Lock(const Lock &) = delete;
    Lock &operator=(const Lock &) = delete;
};

[[noreturn]] __attribute__((format(printf, 1, 2))) void fault(const char *format, ...);

/* Counts one event of this kind, and says whether it is the one to fail. */
bool fails_now(emulator_failure kind);

/* Counts a call, and says whether it goes ahead. */
cudaError_t admit();

/* Keeps an error for cudaGetLastError. */
cudaError_t remember(cudaError_t error);

template <typename Body>
cudaError_t runtime_call(Body body)
{
    const Lock lock;
    const cudaError_t error = admit();
    return remember(error == cudaSuccess ? body() : error);
}

int device_of(cudaStream_t stream);
void enqueue(cudaStream_t stream, Work work);
void finish(cudaStream_t stream);

/* Faults unless all these bytes lie in one allocation that the device can reach. */
void require_device_memory(const void *first, size_t bytes, const char *what);

/* The order in which a block's threads get their turns. */
struct ThreadOrder {
    bool warps_reversed, lanes_reversed;
};

/* Runs block `blockIdx` of the grid to its end. */
void run_block(const Work &thread, ThreadOrder order);
} // namespace emulator
