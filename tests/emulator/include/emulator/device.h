/*
 * The language of kernels, for the host. One block runs at a time, and one of its threads: so
 * shared arrays are plain statics, and atomics and fences are plain code.
 */
#pragma once

#include <math.h>
#include <stdint.h>
#include <string.h>
#include <type_traits>

#define __host__
#define __device__
#define __global__
#define __shared__ static
#define __grid_constant__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __forceinline__ inline
/* Empty, because the standard library writes __attribute__((__noinline__)). */
#define __noinline__

struct uint3 {
    unsigned x, y, z;
};

struct dim3 {
    unsigned x, y, z;
    constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z)
    {
    }
};

namespace emulator
{
template <typename T>
struct alignas(2 * sizeof(T)) Pair {
    T x, y;
};

template <typename T>
struct alignas(4 * sizeof(T)) Quadruple {
    T x, y, z, w;
};
} // namespace emulator

using int2 = emulator::Pair<int>;
using float2 = emulator::Pair<float>;
using double2 = emulator::Pair<double>;
using int4 = emulator::Quadruple<int>;
using float4 = emulator::Quadruple<float>;

inline float4 make_float4(float x, float y, float z, float w)
{
    return {x, y, z, w};
}

extern uint3 threadIdx, blockIdx;
extern dim3 blockDim, gridDim;
constexpr int warpSize = 32;

namespace emulator
{
constexpr size_t max_exchange_bytes = 128;

struct Exchanged {
    const void *values; /* One for each of the 32 lanes. */
    unsigned lanes;     /* Those that took part. */
    int lane;           /* The caller's. */
};

Exchanged exchange(unsigned mask, const void *value, size_t bytes);

/* Waits for the block, and counts its threads' predicates. `line` tells barriers apart. */
struct Votes {
    int yes, no;
};
Votes barrier(bool predicate, int line);

/* Lets the block's other threads run. */
void sleep();

/* `source` maps the caller's place in its group of `width` lanes to the place that it reads. */
template <typename T, typename Source>
T shuffle(unsigned mask, T value, int width, Source source)
{
    const Exchanged all = exchange(mask, &value, sizeof value);
    const int place = all.lane & (width - 1), from = source(place);
    if (from < 0 || from >= width)
        return value;
    return static_cast<const T *>(all.values)[all.lane - place + from];
}

template <typename T, typename Update>
T atomic(T *address, Update update)
{
    static_assert(std::is_integral_v<T>, "floating-point atomics do not repeat bit for bit");
    const T old = *address;
    *address = static_cast<T>(update(old));
    return old;
}

/* Keeps an argument out of template deduction, so that it converts as it does for an overload. */
template <typename T>
using Same = std::common_type_t<T>;
} // namespace emulator

/* The running block's dynamic shared memory: exactly the launch's size, and NaN at first. */
void *emulator_dynamic_shared(void);

/*
 * For the twins of warp-wide instructions: each lane in `mask` gives a value and gets those of all
 * 32, which last until its next warp collective. An absent lane's value is NaN.
 */
template <typename T>
const T *emulator_warp_gather(const T &value, unsigned mask = 0xffffffffU)
{
    static_assert(sizeof(T) <= emulator::max_exchange_bytes && std::is_trivially_copyable_v<T>);
    return static_cast<const T *>(emulator::exchange(mask, &value, sizeof value).values);
}

inline void __syncthreads(int line = __builtin_LINE())
{
    emulator::barrier(false, line);
}

inline int __syncthreads_or(int predicate, int line = __builtin_LINE())
{
    return emulator::barrier(predicate != 0, line).yes > 0;
}

inline int __syncthreads_and(int predicate, int line = __builtin_LINE())
{
    return emulator::barrier(predicate != 0, line).no == 0;
}

inline void __syncwarp(unsigned mask = 0xffffffffU)
{
    emulator::exchange(mask, nullptr, 0);
}

template <typename T>
T __shfl_sync(unsigned mask, T value, int lane, int width = warpSize)
{
    return emulator::shuffle(mask, value, width, [=](int) { return lane & (width - 1); });
}

template <typename T>
T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = warpSize)
{
    return emulator::shuffle(mask, value, width, [=](int place) { return place + int(delta); });
}

template <typename T>
T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = warpSize)
{
    return emulator::shuffle(mask, value, width, [=](int place) { return place - int(delta); });
}

/* Unlike the others, this one may reach into an earlier group. */
template <typename T>
T __shfl_xor_sync(unsigned mask, T value, int flip, int width = warpSize)
{
    return emulator::shuffle(mask, value, warpSize, [=](int lane) {
        return (lane ^ flip) > (lane | (width - 1)) ? lane : lane ^ flip;
    });
}

inline unsigned __ballot_sync(unsigned mask, int predicate)
{
    const unsigned char vote = predicate != 0;
    const emulator::Exchanged all = emulator::exchange(mask, &vote, sizeof vote);
    unsigned ballot = 0;
    for (int lane = 0; lane < warpSize; ++lane)
        ballot |= (static_cast<const unsigned char *>(all.values)[lane] & 1U) << lane;
    return ballot & all.lanes;
}

inline int __all_sync(unsigned mask, int predicate)
{
    return __ballot_sync(mask, !predicate) == 0;
}

inline void __threadfence()
{
}

inline unsigned __float_as_uint(float value)
{
    return __builtin_bit_cast(unsigned, value);
}

inline float __uint_as_float(unsigned bits)
{
    return __builtin_bit_cast(float, bits);
}

inline long long __double_as_longlong(double value)
{
    return __builtin_bit_cast(long long, value);
}

inline void __nanosleep(unsigned)
{
    emulator::sleep();
}

template <typename T>
T atomicAdd(T *address, emulator::Same<T> value)
{
    using Wrapping = std::make_unsigned_t<T>;
    return emulator::atomic(address, [=](T old) { return Wrapping(old) + Wrapping(value); });
}

template <typename T>
T atomicMin(T *address, emulator::Same<T> value)
{
    return emulator::atomic(address, [=](T old) { return value < old ? value : old; });
}

template <typename T>
T atomicMax(T *address, emulator::Same<T> value)
{
    return emulator::atomic(address, [=](T old) { return value > old ? value : old; });
}

inline unsigned atomicInc(unsigned *address, unsigned last)
{
    return emulator::atomic(address, [=](unsigned old) { return old >= last ? 0 : old + 1; });
}

template <typename T>
T __ldg(const T *address)
{
    return *address;
}

template <typename T>
T __ldcg(const T *address)
{
    return *address;
}

template <typename T>
void __stcg(T *address, T value)
{
    *address = value;
}

inline int __clz(int bits)
{
    return bits == 0 ? 32 : __builtin_clz(static_cast<unsigned>(bits));
}

inline int __popc(unsigned bits)
{
    return __builtin_popcount(bits);
}

inline int __ffs(int bits)
{
    return __builtin_ffs(bits);
}

template <typename A, typename B, typename T = std::common_type_t<A, B>>
T min(A a, B b)
{
    if constexpr (std::is_floating_point_v<T>)
        return fmin(T(a), T(b));
    else
        return T(a) < T(b) ? T(a) : T(b);
}

template <typename A, typename B, typename T = std::common_type_t<A, B>>
T max(A a, B b)
{
    if constexpr (std::is_floating_point_v<T>)
        return fmax(T(a), T(b));
    else
        return T(a) > T(b) ? T(a) : T(b);
}

inline double rsqrt(double x)
{
    return 1 / sqrt(x);
}

inline float rsqrtf(float x)
{
    return 1 / sqrtf(x);
}

inline float rsqrt(float x)
{
    return rsqrtf(x);
}
