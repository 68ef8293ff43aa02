/* front_kernels.factor_columns: left-looking, a register tile's columns at a time. */
#pragma once

#include "front_product.hpp"

namespace host
{

/* Factors a diagonal square. Returns its first bad pivot, or -1. */
template <typename Unit, int Width, typename T>
HOST_LEAF int factor_corner(T *corner, int64_t leading)
{
    T l[Width][Width];
    HOST_UNROLL
    for (int j = 0; j < Width; j++) {
        HOST_UNROLL
        for (int i = j; i < Width; i++)
            l[j][i] = corner[i + j * leading];
    }
    int bad = -1;
    HOST_UNROLL
    for (int j = 0; j < Width; j++) {
        if (!(l[j][j] > 0 && __builtin_isfinite(l[j][j])) && bad < 0)
            bad = j;
        const T root = sizeof(T) == sizeof(float) ? __builtin_sqrtf(static_cast<float>(l[j][j]))
                                                  : static_cast<T>(__builtin_sqrt(l[j][j]));
        const T reciprocal = 1 / root;
        corner[j + j * leading] = root;
        HOST_UNROLL
        for (int i = j + 1; i < Width; i++) {
            l[j][i] *= reciprocal;
            corner[i + j * leading] = l[j][i];
            HOST_UNROLL
            for (int k = j + 1; k <= i; k++)
                l[k][i] -= l[j][i] * l[j][k];
        }
    }
    return bad;
}

/* rows = rows inverse(corner') */
template <typename Simd, int Width, typename T>
HOST_LEAF void solve_rows(const T *corner, T *rows, int64_t count, int64_t leading)
{
    T reciprocals[Width];
    HOST_UNROLL
    for (int j = 0; j < Width; j++)
        reciprocals[j] = 1 / corner[j + j * leading];
    for_each_vector<Simd>(0, count, [&](int64_t row, auto used) {
        typename Simd::vector x[Width];
        HOST_UNROLL
        for (int j = 0; j < Width; j++)
            x[j] = load<Simd>(rows + row + j * leading, used);
        HOST_UNROLL
        for (int j = 0; j < Width; j++) {
            HOST_UNROLL
            for (int k = 0; k < j; k++)
                x[j] -= x[k] * corner[j + k * leading];
            x[j] *= reciprocals[j];
        }
        HOST_UNROLL
        for (int j = 0; j < Width; j++)
            store<Simd>(rows + row + j * leading, x[j], used);
    });
}

template <typename Unit, typename T>
int32_t factor_columns(tile_view panel, index_range rows, index_range columns)
{
    const bool has_diagonal = rows.first == columns.first;
    int32_t failed = -1;
    for (int32_t first = columns.first, end = 0; first < columns.end; first = end) {
        end = static_cast<int32_t>(smaller(columns.end, int64_t{first} + Unit::tile_columns));
        const index_range active = {has_diagonal ? first : rows.first, rows.end};
        if (first > columns.first)
            subtract_without_blas<Unit, T>(
                {panel, panel, active, {first, end}, {columns.first, first}, false});
        with_count<Unit::tile_columns>(end - first, [&](auto width) {
            T *corner = entry<T>(panel, first, first);
            const int bad = has_diagonal
                                ? factor_corner<Unit, decltype(width)::value>(corner, panel.leading)
                                : -1;
            if (bad >= 0 && failed < 0)
                failed = first + bad;
            const int32_t below = has_diagonal ? end : rows.first;
            solve_rows<simd<Unit, T>, decltype(width)::value>(corner, entry<T>(panel, below, first),
                                                              rows.end - below, panel.leading);
        });
    }
    return failed;
}

} // namespace host
