/* Plain twins of gpu/ptx/instructions.cuh. */
#pragma once

#include <cuda_runtime.h>
#include <stdlib.h>
#include <vector>

inline void *dynamic_shared()
{
    return emulator_dynamic_shared();
}

/* Blocks run one at a time, so this reports a wait for a later ticket as a hang. */
inline int acquire_at_least(const int *counter, int least)
{
    while (*static_cast<const volatile int *>(counter) < least)
        __nanosleep(0);
    return *counter;
}

inline void release_add(int *counter, int amount)
{
    *counter += amount;
}

inline double receive(const double *number, long long absent)
{
    while (__double_as_longlong(*static_cast<const volatile double *>(number)) == absent)
        __nanosleep(0);
    return *number;
}

inline void send(double *number, double value)
{
    *number = value;
}

namespace emulator
{
/* A copy spoils its target at once and lands only when waited for, so a wrong wait shows. */
struct PendingCopies {
    struct Copy {
        void *to;
        const void *from;
        size_t bytes;
        int64_t group;
    };
    std::vector<Copy> copies;
    int64_t committed = 0;
};

inline PendingCopies &pending_copies()
{
    static PendingCopies of_thread[1024];
    return of_thread[threadIdx.x];
}

inline void start_copy(void *shared, const void *global, size_t bytes, bool present)
{
    if ((reinterpret_cast<uintptr_t>(shared) | reinterpret_cast<uintptr_t>(global)) % bytes)
        abort();
    PendingCopies &pending = pending_copies();
    memset(shared, 0xff, bytes);
    pending.copies.push_back({shared, present ? global : nullptr, bytes, pending.committed});
}
} // namespace emulator

inline void copy_start(void *shared, const void *global, bool present)
{
    emulator::start_copy(shared, global, 16, present);
}

template <typename T>
void copy_start_number(T *shared, const T *global, bool present)
{
    emulator::start_copy(shared, global, sizeof(T), present);
}

inline void copy_commit()
{
    emulator::pending_copies().committed++;
}

template <int Pending>
void copy_wait()
{
    emulator::PendingCopies &pending = emulator::pending_copies();
    auto copy = pending.copies.begin();
    for (; copy != pending.copies.end() && copy->group < pending.committed - Pending; ++copy)
        if (copy->from)
            memcpy(copy->to, copy->from, copy->bytes);
        else
            memset(copy->to, 0, copy->bytes);
    pending.copies.erase(pending.copies.begin(), copy);
}

constexpr bool HAS_TENSOR_CORES = true;

inline void warp_multiply_add(double (&c)[4], double a_top, double a_bottom, double b)
{
    struct Operands {
        double a[2], b;
    };
    const Operands *lanes = emulator_warp_gather(Operands{{a_top, a_bottom}, b});
    const unsigned g = threadIdx.x % 32 / 4;
    const unsigned t = threadIdx.x % 4;
    for (unsigned i = 0; i < 4; i++)
        for (unsigned k = 0; k < 4; k++)
            c[i] += lanes[4 * g + k].a[i / 2] * lanes[4 * (2 * t + i % 2) + k].b;
}

namespace emulator
{
inline unsigned to_half(float value)
{
    const unsigned sign = std::signbit(value) ? 0x8000 : 0;
    const float size = std::fabs(value);
    if (!(size < 65520))
        return sign | (std::isnan(value) ? 0x7fff : 0x7c00);
    const int exponent = size < 0x1p-14F ? -14 : std::ilogb(size);
    const auto digits = static_cast<unsigned>(std::lrint(std::ldexp(size, 10 - exponent)));
    return sign | ((static_cast<unsigned>(exponent + 14) << 10) + digits);
}

inline float from_half(unsigned bits)
{
    const unsigned exponent = bits >> 10 & 31;
    const unsigned digits = bits & 1023;
    const float size =
        exponent == 0
            ? static_cast<float>(digits) * 0x1p-24F
            : __uint_as_float((exponent == 31 ? 255 : exponent + 112) << 23 | digits << 13);
    return bits & 0x8000 ? -size : size;
}
} // namespace emulator

inline unsigned pack_halves(float first, float second)
{
    return emulator::to_half(first) | emulator::to_half(second) << 16;
}

inline void warp_multiply_add(float (&c)[4], const unsigned (&a)[4], const unsigned (&b)[2])
{
    struct Operands {
        unsigned a[4], b[2];
    };
    const Operands *lanes = emulator_warp_gather(Operands{{a[0], a[1], a[2], a[3]}, {b[0], b[1]}});
    const unsigned g = threadIdx.x % 32 / 4;
    const unsigned t = threadIdx.x % 4;
    for (unsigned k = 0; k < 16; k++) {
        const unsigned holder = k / 2 % 4;
        const unsigned shift = k % 2 * 16;
        float rows[2];
        float columns[2];
        for (unsigned i = 0; i < 2; i++) {
            rows[i] = emulator::from_half(lanes[4 * g + holder].a[k / 8 * 2 + i] >> shift);
            columns[i] = emulator::from_half(lanes[4 * (2 * t + i) + holder].b[k / 8] >> shift);
        }
        for (unsigned i = 0; i < 4; i++)
            c[i] += rows[i / 2] * columns[i % 2];
    }
}
