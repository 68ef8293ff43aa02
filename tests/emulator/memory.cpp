/* Device and pinned memory are heap blocks of the exact size, which AddressSanitizer can watch. */
#include <cstdlib>
#include <map>
#include <new>
#include <vector>

#include "internal.h"

using namespace emulator;

struct CUmemPoolHandle_st {
    int device;
};

namespace
{
/* Blocks come from operator new, so that a test which fails malloc reaches only the library. */
constexpr std::align_val_t alignment{256};

struct Allocation {
    size_t bytes;
    cudaMemoryType type;
    int device;
};

std::map<uintptr_t, Allocation> allocations;

/* Pageable memory comes back as cudaMemoryTypeUnregistered. */
Allocation look_up(const void *first, size_t bytes, const char *what)
{
    const Allocation pageable = {0, cudaMemoryTypeUnregistered, -1};
    const auto address = reinterpret_cast<uintptr_t>(first);
    const auto next = allocations.upper_bound(address);
    if (next == allocations.begin())
        return pageable;
    const auto &[start, allocation] = *std::prev(next);
    const size_t offset = address - start;
    if (offset >= allocation.bytes)
        return pageable;
    if (bytes > allocation.bytes - offset)
        fault("%s takes %zu bytes at offset %zu of a block of %zu", what, bytes, offset,
              allocation.bytes);
    return allocation;
}

void count_live(const Allocation &allocation, int64_t change)
{
    const bool pinned = allocation.type == cudaMemoryTypeHost;
    (pinned ? counters.live_pinned_allocations : counters.live_device_allocations) += change;
    (pinned ? counters.live_pinned_bytes : counters.live_device_bytes) +=
        change * static_cast<int64_t>(allocation.bytes);
}

cudaError_t allocate(void **block, const Allocation &allocation)
{
    const bool pinned = allocation.type == cudaMemoryTypeHost;
    const int64_t used = pinned ? counters.live_pinned_bytes : counters.live_device_bytes;
    *block = nullptr;
    if (allocation.bytes == 0)
        return cudaSuccess;
    if (fails_now(pinned ? EMULATOR_FAIL_PINNED_ALLOCATION : EMULATOR_FAIL_DEVICE_ALLOCATION))
        return cudaErrorMemoryAllocation;
    const int64_t capacity =
        pinned ? max(machine.memory_bytes, int64_t{1} << 32) : machine.memory_bytes;
    if (allocation.bytes <= static_cast<size_t>(max(capacity - used, 0)))
        *block = operator new(allocation.bytes, alignment, std::nothrow);
    if (!*block)
        return cudaErrorMemoryAllocation;
    memset(*block, poison, allocation.bytes);
    allocations[reinterpret_cast<uintptr_t>(*block)] = allocation;
    ++(pinned ? counters.pinned_allocations : counters.device_allocations);
    count_live(allocation, 1);
    return cudaSuccess;
}

/* The block is poisoned again when the stream gets here, to undo any write that came too early. */
cudaError_t allocate_on_stream(void **block, size_t bytes, int device, cudaStream_t stream)
{
    if (!machine.has_memory_pools)
        return cudaErrorNotSupported;
    const cudaError_t error = allocate(block, {bytes, cudaMemoryTypeDevice, device});
    if (*block)
        enqueue(stream, [first = *block, bytes] { memset(first, poison, bytes); });
    return error;
}

/* Takes a block off the books, and returns its size. */
size_t retire(void *block, cudaMemoryType type)
{
    const auto found = allocations.find(reinterpret_cast<uintptr_t>(block));
    if (found == allocations.end() || found->second.type != type)
        fault("%p is released, but is not a live block of that kind", block);
    const Allocation allocation = found->second;
    allocations.erase(found);
    count_live(allocation, -1);
    return allocation.bytes;
}

/* Late readers see NaN even without a sanitizer. The compiler would drop a memset before free. */
void discard(void *block, size_t bytes)
{
    memset(block, poison, bytes);
    __asm__ volatile("" : : "r"(block) : "memory");
    operator delete(block, alignment);
}

struct Copy {
    char *to;
    size_t to_pitch;
    const char *from;
    size_t from_pitch, bytes, lines;

    void operator()() const
    {
        for (size_t line = 0; line < lines; ++line)
            memcpy(to + line * to_pitch, from + line * from_pitch, bytes);
    }
};

/* The driver reads pageable memory before the call returns. */
void enqueue_staged(cudaStream_t stream, Copy copy)
{
    std::vector<char> staged(copy.bytes * copy.lines);
    Copy{staged.data(), copy.bytes, copy.from, copy.from_pitch, copy.bytes, copy.lines}();
    enqueue(stream, [copy, staged = std::move(staged)] {
        Copy{copy.to, copy.to_pitch, staged.data(), copy.bytes, copy.bytes, copy.lines}();
    });
}

cudaError_t start_copy(Copy copy, cudaMemcpyKind kind, cudaStream_t stream)
{
    if (copy.bytes == 0 || copy.lines == 0)
        return cudaSuccess;
    if (copy.bytes > min(copy.to_pitch, copy.from_pitch))
        return cudaErrorInvalidPitchValue;
    const size_t last = copy.lines - 1;
    const cudaMemoryType to = look_up(copy.to, last * copy.to_pitch + copy.bytes, "a copy").type;
    const cudaMemoryType from =
        look_up(copy.from, last * copy.from_pitch + copy.bytes, "a copy").type;
    const bool to_device = to == cudaMemoryTypeDevice, from_device = from == cudaMemoryTypeDevice;
    if (!copy.to || !copy.from ||
        (kind != cudaMemcpyDefault && kind != 2 * from_device + to_device))
        return cudaErrorInvalidValue;

    const auto total = static_cast<int64_t>(copy.bytes * copy.lines);
    if (to_device)
        (from_device ? counters.bytes_within_device : counters.bytes_to_device) += total;
    else if (from_device)
        counters.bytes_to_host += total;

    const bool staged = !machine.reaches_pageable_memory;
    if ((staged && to == cudaMemoryTypeUnregistered) || (!to_device && !from_device)) {
        ++counters.host_waits;
        finish(stream);
        copy();
    } else if (staged && from == cudaMemoryTypeUnregistered) {
        enqueue_staged(stream, copy);
    } else {
        enqueue(stream, copy);
    }
    return cudaSuccess;
}
} // namespace

void emulator::require_device_memory(const void *first, size_t bytes, const char *what)
{
    if (bytes > 0 && look_up(first, bytes, what).type == cudaMemoryTypeUnregistered)
        fault("%s is at %p, which the device cannot reach", what, first);
}

cudaError_t cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes)
{
    return runtime_call([&] {
        *total_bytes = machine.memory_bytes;
        *free_bytes = max(machine.memory_bytes - counters.live_device_bytes, 0);
        return cudaSuccess;
    });
}

cudaError_t cudaMalloc(void **block, size_t bytes)
{
    return runtime_call([&] {
        return allocate(block, {bytes, cudaMemoryTypeDevice, current_device});
    });
}

/* Drivers happen to wait here and in cudaFreeHost, but nothing promises it. */
cudaError_t cudaFree(void *block)
{
    const Lock lock;
    if (block)
        discard(block, retire(block, cudaMemoryTypeDevice));
    return cudaSuccess;
}

cudaError_t cudaHostAlloc(void **block, size_t bytes, unsigned /*flags*/)
{
    return runtime_call([&] {
        return allocate(block, {bytes, cudaMemoryTypeHost, current_device});
    });
}

cudaError_t cudaFreeHost(void *block)
{
    const Lock lock;
    if (block)
        discard(block, retire(block, cudaMemoryTypeHost));
    return cudaSuccess;
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t *pool, const cudaMemPoolProps *properties)
{
    return runtime_call([&] {
        if (!machine.has_memory_pools)
            return cudaErrorNotSupported;
        const cudaMemLocation location = properties->location;
        if (properties->allocType != cudaMemAllocationTypePinned ||
            location.type != cudaMemLocationTypeDevice || location.id < 0 ||
            location.id >= machine.device_count)
            return cudaErrorInvalidValue;
        *pool = new CUmemPoolHandle_st{location.id};
        ++counters.live_pools;
        return cudaSuccess;
    });
}

cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool)
{
    const Lock lock;
    if (!pool)
        return remember(cudaErrorInvalidValue);
    delete pool;
    --counters.live_pools;
    return cudaSuccess;
}

/* Pools here keep nothing back, so there is nothing to tune or to trim. */
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr /*attribute*/, void *value)
{
    return runtime_call([&] { return pool && value ? cudaSuccess : cudaErrorInvalidValue; });
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t /*bytes*/)
{
    return runtime_call([&] { return pool ? cudaSuccess : cudaErrorInvalidValue; });
}

cudaError_t cudaMallocAsync(void **block, size_t bytes, cudaStream_t stream)
{
    return runtime_call(
        [&] { return allocate_on_stream(block, bytes, device_of(stream), stream); });
}

cudaError_t cudaMallocFromPoolAsync(void **block, size_t bytes, cudaMemPool_t pool,
                                    cudaStream_t stream)
{
    return runtime_call([&] {
        return pool ? allocate_on_stream(block, bytes, pool->device, stream)
                    : cudaErrorInvalidValue;
    });
}

cudaError_t cudaFreeAsync(void *block, cudaStream_t stream)
{
    const Lock lock;
    if (block)
        enqueue(stream,
                [block, bytes = retire(block, cudaMemoryTypeDevice)] { discard(block, bytes); });
    return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes *attributes, const void *pointer)
{
    return runtime_call([&] {
        const Allocation allocation = look_up(pointer, 0, "a query");
        void *const address = const_cast<void *>(pointer);
        *attributes = {allocation.type, allocation.device,
                       allocation.type == cudaMemoryTypeUnregistered ? nullptr : address,
                       allocation.type == cudaMemoryTypeDevice ? nullptr : address};
        return cudaSuccess;
    });
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    return cudaMemcpy2DAsync(to, bytes, from, bytes, bytes, 1, kind, stream);
}

cudaError_t cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                              size_t bytes, size_t lines, cudaMemcpyKind kind, cudaStream_t stream)
{
    const Copy copy = {static_cast<char *>(to),
                       to_pitch,
                       static_cast<const char *>(from),
                       from_pitch,
                       bytes,
                       lines};
    return runtime_call([&] { return start_copy(copy, kind, stream); });
}

cudaError_t cudaMemsetAsync(void *to, int value, size_t bytes, cudaStream_t stream)
{
    return runtime_call([&] {
        require_device_memory(to, bytes, "a memset");
        if (bytes > 0)
            enqueue(stream, [=] { memset(to, value, bytes); });
        return cudaSuccess;
    });
}
