/*
 * What the front kernels are written over. A vector unit is a struct with
 *
 *   tile_columns   the columns of a register tile,
 *   blas_from      the multiply-adds from which BLAS computes a product sooner,
 *   simd<T>        a vector and a mask of its first lanes, with masked load and store.
 *
 * The kernels are compiled once for each unit, with its instructions enabled. So that the linker
 * never shares such code between units, every function here is a template on the unit or is always
 * inlined, and none calls an inline function of the standard library.
 */
#pragma once

#include "front_kernels.h"
#include "host/common/specialize.hpp"

#include <cstring>

/* For a kernel with many instances: inlined into one caller, they would be slow to compile. */
#define HOST_LEAF __attribute__((noinline))

namespace host
{

template <typename Unit, typename T>
using simd = typename Unit::template simd<T>;

/* Stands in for a mask where all lanes are used. */
struct all_lanes {
};

template <typename Simd, typename T>
HOST_INLINE typename Simd::vector load(const T *from, typename Simd::mask used)
{
    return Simd::load(from, used);
}

template <typename Simd, typename T>
HOST_INLINE typename Simd::vector load(const T *from, all_lanes /*unused*/)
{
    typename Simd::vector value;
    if constexpr (sizeof value == Simd::lanes * sizeof(T))
        std::memcpy(&value, from, sizeof value);
    else
        value = Simd::load(from, Simd::first(Simd::lanes));
    return value;
}

template <typename Simd, typename T>
HOST_INLINE void store(T *to, typename Simd::vector value, typename Simd::mask used)
{
    Simd::store(to, value, used);
}

template <typename Simd, typename T>
HOST_INLINE void store(T *to, typename Simd::vector value, all_lanes /*unused*/)
{
    std::memcpy(to, &value, sizeof value);
}

/* Calls visit(row, lanes in use) for each vector of a range of rows. */
template <typename Simd, typename Visit>
HOST_INLINE void for_each_vector(int64_t first, int64_t end, const Visit &visit)
{
    for (; end - first >= Simd::lanes; first += Simd::lanes)
        visit(first, all_lanes{});
    if (first < end)
        visit(first, Simd::first(static_cast<int>(end - first)));
}

/* Calls visit(fixed<count>), for a count from 1 to Most. */
template <int Most, typename Visit>
HOST_INLINE void with_count(int64_t count, const Visit &visit)
{
    if (count >= Most)
        visit(fixed<Most>{});
    else if constexpr (Most > 1)
        with_count<Most - 1>(count, visit);
}

template <typename T>
HOST_INLINE T *entry(const tile_view &view, int64_t row, int64_t column)
{
    return static_cast<T *>(view.values) + (view.origin + row + column * view.leading);
}

} // namespace host
