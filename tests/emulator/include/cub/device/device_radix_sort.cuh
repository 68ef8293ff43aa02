/* The host twin of CUB's radix sort, for integer keys. */
#pragma once

#include <algorithm>
#include <cuda_runtime.h>

namespace cub
{
template <typename T>
struct DoubleBuffer {
    T *d_buffers[2] = {nullptr, nullptr};
    int selector = 0;

    DoubleBuffer() = default;
    DoubleBuffer(T *current, T *alternate) : d_buffers{current, alternate}
    {
    }
    T *Current() const
    {
        return d_buffers[selector];
    }
    T *Alternate() const
    {
        return d_buffers[selector ^ 1];
    }
};

class DeviceRadixSort
{
  public:
    /* Each pass changes buffers, so the result ends in either one. */
    template <typename Key, typename Value, typename Count>
    static cudaError_t SortPairs(void *workspace, size_t &workspace_bytes, DoubleBuffer<Key> &keys,
                                 DoubleBuffer<Value> &values, Count count, int begin_bit = 0,
                                 int end_bit = sizeof(Key) * 8, cudaStream_t stream = nullptr)
    {
        if (begin_bit < 0 || end_bit < begin_bit || end_bit > int(sizeof(Key) * 8))
            return cudaErrorInvalidValue;
        const size_t size = static_cast<size_t>(count);
        const cudaError_t error = emulator::launch_twin(
            workspace, workspace_bytes, 1024 + size / 8, stream, [=]() mutable {
                for (int bit = begin_bit; size > 0 && bit < end_bit; bit += digit_bits)
                    pass(keys, values, size, bit, std::min(digit_bits, end_bit - bit));
            });
        if (workspace && error == cudaSuccess && size > 0) {
            const int passes = (end_bit - begin_bit + digit_bits - 1) / digit_bits;
            keys.selector ^= passes & 1;
            values.selector ^= passes & 1;
        }
        return error;
    }

  private:
    static constexpr int digit_bits = 8;

    template <typename Key, typename Value>
    static void pass(DoubleBuffer<Key> &keys, DoubleBuffer<Value> &values, size_t count, int bit,
                     int bits)
    {
        using Bits = std::make_unsigned_t<Key>;
        const Bits sign = Bits(std::is_signed_v<Key>) << (sizeof(Key) * 8 - 1);
        const auto digit = [=](Key key) {
            return ((Bits(key) ^ sign) >> bit) & ((1U << bits) - 1);
        };
        size_t starts[(1 << digit_bits) + 1] = {};
        for (size_t i = 0; i < count; ++i)
            ++starts[digit(keys.Current()[i]) + 1];
        for (int i = 0; i < 1 << digit_bits; ++i)
            starts[i + 1] += starts[i];
        for (size_t i = 0; i < count; ++i) {
            const size_t place = starts[digit(keys.Current()[i])]++;
            keys.Alternate()[place] = keys.Current()[i];
            values.Alternate()[place] = values.Current()[i];
        }
        /* CUB leaves the other buffer undefined. */
        memset(static_cast<void *>(keys.Current()), 0xff, count * sizeof(Key));
        memset(static_cast<void *>(values.Current()), 0xff, count * sizeof(Value));
        keys.selector ^= 1;
        values.selector ^= 1;
    }
};
} // namespace cub
