/*
 * Compiling one kernel for several block sizes and for the processor's vector unit.
 *
 * A kernel is a generic lambda. Each size that it takes is either a fixed<N>, which converts to an
 * int and lets the compiler unroll, or a plain int.
 */
#pragma once

#include "formulas/specialization.hpp"

#include <cstdint>

#define HOST_INLINE __attribute__((always_inline)) inline

/* With a check on every access, unrolled and flattened kernels would take minutes to compile. */
#ifdef __SANITIZE_ADDRESS__
#define HOST_UNROLL
#define HOST_FLATTEN
#else
#define HOST_UNROLL _Pragma("GCC unroll 9")
#define HOST_FLATTEN __attribute__((flatten, noinline))
#endif

#ifdef __x86_64__
#define HOST_VECTORIZED __attribute__((target("avx2,fma"))) HOST_FLATTEN
#else
#define HOST_VECTORIZED HOST_FLATTEN
#endif

namespace host
{

inline bool can_run_vectorized()
{
#ifdef __x86_64__
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#else
    return true;
#endif
}

template <typename Size>
constexpr bool is_fixed = !std::is_integral_v<Size>;

/* What a kernel is given for a listed size. */
template <int N>
HOST_INLINE auto size_as(fixed<N> listed, int size)
{
    if constexpr (N == ANY_SIZE)
        return size;
    else
        return listed;
}

template <typename Kernel, typename... Sizes>
HOST_VECTORIZED void run_vectorized(const Kernel &kernel, Sizes... sizes)
{
    kernel(sizes...);
}

/* Runs the kernel as compiled for any sizes. */
template <typename Kernel, typename... Sizes>
void run_general(const Kernel &kernel, Sizes... sizes)
{
    if (can_run_vectorized())
        run_vectorized(kernel, sizes...);
    else
        kernel(sizes...);
}

/* Runs the kernel only if it was compiled for these sizes, in these roles. */
template <size_lines Lines, size_role... Roles, typename Kernel, typename... Sizes>
bool run_if_listed(const Kernel &kernel, Sizes... sizes)
{
    const auto run = [&](auto... listed) { run_vectorized(kernel, size_as(listed, sizes)...); };
    return can_run_vectorized() &&
           listed_sizes<Roles...>::template visit_match<Lines>(run, sizes...);
}

template <size_lines Lines, size_role... Roles, typename Kernel, typename... Sizes>
void run_specialized(const Kernel &kernel, Sizes... sizes)
{
    if (!run_if_listed<Lines, Roles...>(kernel, sizes...))
        run_general(kernel, sizes...);
}

/* Blocks of a fixed size need no look-up. */
template <typename Size>
HOST_INLINE int64_t block_start(Size shared, const int32_t *starts, int32_t block)
{
    if constexpr (is_fixed<Size>)
        return int64_t{block} * shared;
    else
        return starts[block];
}

template <typename Size>
HOST_INLINE Size block_size(Size shared, const int32_t *starts, int32_t block)
{
    if constexpr (is_fixed<Size>)
        return shared;
    else
        return starts[block + 1] - starts[block];
}

/* Calls visit(size), with a fixed size if it is one of MIXED_SIZES and the kernel `Unrolls`. */
template <bool Unrolls, unsigned Index = 0, typename Size, typename Visit>
HOST_INLINE void with_mixed_size(Size size, const Visit &visit)
{
    if constexpr (!Unrolls || is_fixed<Size> || Index == std::extent_v<decltype(MIXED_SIZES)>)
        visit(size);
    else if (size == MIXED_SIZES[Index])
        visit(fixed<MIXED_SIZES[Index]>{});
    else
        with_mixed_size<Unrolls, Index + 1>(size, visit);
}

/* Cuts a width into pieces of fixed sizes, and calls visit(first, size) for each. */
template <typename Size, typename Visit>
HOST_INLINE void for_each_piece(Size width, const Visit &visit)
{
    if constexpr (is_fixed<Size>) {
        visit(0, width);
    } else {
        int first = 0;
        /* Intrinsics often have 4, 5, 8 or 12 numbers, which fill whole vectors. */
        for (; (width % 4 == 0 || width == 5) && width - first >= 4; first += 4)
            visit(first, fixed<4>{});
        for (; width - first >= 6; first += 6)
            visit(first, fixed<6>{});
        if (width - first >= 3) {
            visit(first, fixed<3>{});
            first += 3;
        }
        for (; first < width; first++)
            visit(first, fixed<1>{});
    }
}

/* Starts loading numbers that a walk through scattered cells will soon reach. */
HOST_INLINE void prefetch(const double *values, int64_t count)
{
    constexpr int64_t cache_line = 8;
    for (int64_t i = 0; i < count; i += cache_line)
        __builtin_prefetch(values + i);
    __builtin_prefetch(values + count - 1);
}

/* How many cells ahead: enough to cover a miss to memory. */
constexpr int32_t prefetch_distance = 8;

} // namespace host
