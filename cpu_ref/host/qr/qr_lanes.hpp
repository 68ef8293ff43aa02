/* The arithmetic of qr_sweeps.cpp for a panel of vectors, which lie along the SIMD lanes. */
#pragma once

#include "host/common/cells.hpp"
#include "host/common/panels.h"
#include "qr.h"

namespace host
{

/* One row of a panel's workspace, as two AVX registers. */
struct lanes {
    vector_of<double, PANEL_LANES / 2>::type low = {}, high = {};

    HOST_INLINE void add(double factor, const lanes &other)
    {
        low += factor * other.low;
        high += factor * other.high;
    }
    HOST_INLINE lanes operator*(double factor) const
    {
        return {low * factor, high * factor};
    }
    HOST_INLINE void operator-=(const lanes &other)
    {
        add(-1, other);
    }
};

static_assert(sizeof(lanes) == PANEL_LANES * sizeof(double), "a row has no padding");

/* value = read(vector), for each vector. Lanes past the last are zero. */
template <typename Read>
HOST_INLINE void gather(lanes &value, vector_panel vectors, const Read &read)
{
    double entries[PANEL_LANES] = {};
    for (int64_t k = 0; k < vectors.count; k++)
        entries[k] = read(vectors.values + k * vectors.leading);
    std::memcpy(static_cast<void *>(&value), entries, sizeof value);
}

template <typename Read>
HOST_INLINE void gather(double &value, vector_panel vector, const Read &read)
{
    value = read(vector.values);
}

/* Calls write(vector, its entry) for each vector. */
template <typename Write>
HOST_INLINE void scatter(const lanes &value, vector_panel vectors, const Write &write)
{
    double entries[PANEL_LANES];
    std::memcpy(entries, &value, sizeof value);
    for (int64_t k = 0; k < vectors.count; k++)
        write(vectors.values + k * vectors.leading, entries[k]);
}

template <typename Write>
HOST_INLINE void scatter(double value, vector_panel vector, const Write &write)
{
    write(vector.values, value);
}

/* targets[i] += the sum over k of factor(i, k) terms[k], a few targets at a time in registers. */
template <typename Factor>
HOST_INLINE void add_lane_products(lanes *targets, int count, const lanes *terms, int depth,
                                   const Factor &factor)
{
    const auto add_some = [&](int first, auto some) {
        constexpr int rows = decltype(some)::value;
        lanes sums[rows];
        for (int k = 0; k < depth; k++) {
            HOST_UNROLL
            for (int i = 0; i < rows; i++)
                sums[i].add(factor(first + i, k), terms[k]);
        }
        HOST_UNROLL
        for (int i = 0; i < rows; i++)
            targets[first + i].add(1, sums[i]);
    };
    constexpr int together = 4; /* Eight chains of additions hide their latency. */
    int first = 0;
    for (; first + together <= count; first += together)
        add_some(first, fixed<together>{});
    for (; first < count; first++)
        add_some(first, fixed<1>{});
}

/* V, with T below it, for one strip of a chunk. */
template <typename T>
struct strip_reflectors {
    const T *v, *t;
    int64_t leading;
    int height;
    bool backward;
};

template <typename T>
HOST_INLINE void reflect_rows(strip_reflectors<T> with, int count, lanes *top, lanes *rows)
{
    const int64_t leading = with.leading;
    lanes sums[QR_STRIP];
    lanes changes[QR_STRIP];
    for (int i = 0; i < with.height; i++)
        for (int line = 1; line <= 2; line++) /* of the next strip */
            __builtin_prefetch(
                with.v + i * leading +
                (with.backward ? -line * QR_STRIP / 2 : QR_STRIP - 1 + line * QR_STRIP / 2));
    for (int k = 0; k < count; k++)
        sums[k] = top[k];
    add_lane_products(sums, count, rows, with.height,
                      [&](int i, int k) { return with.v[k * leading + i]; });
    add_lane_products(changes, count, sums, count, [&](int i, int k) {
        const int row = with.backward ? i : k;
        const int column = with.backward ? k : i;
        return row <= column ? -with.t[row * leading + column] : 0;
    });
    for (int k = 0; k < count; k++)
        top[k].add(1, changes[k]);
    add_lane_products(rows, with.height, changes, count,
                      [&](int i, int k) { return with.v[i * leading + k]; });
}

template <typename T>
HOST_INLINE lanes row_product(const T *row, index_range range, const int32_t *steps,
                              const lanes *unknowns)
{
    lanes sum;
    for (int j = range.first; j < range.end; j++)
        sum.add(row[j], unknowns[steps[j]]);
    return sum;
}

} // namespace host
