/* The front kernels that solve with a panel. They compute in FP64 whatever the panel holds. */
#pragma once

#include "front_simd.hpp"

namespace host
{

/* Columns that are applied together, and stay in cache from one vector to the next. */
constexpr int sweep_columns = 8;

/* `l` and `v` start at the columns' diagonal, and have `rows` rows from there. */
template <typename Simd, int Width, typename T>
HOST_LEAF void forward_columns(const T *l, int64_t leading, int64_t rows, double *v)
{
    double x[Width];
    HOST_UNROLL
    for (int j = 0; j < Width; j++) {
        x[j] = v[j];
        HOST_UNROLL
        for (int k = 0; k < j; k++)
            x[j] -= l[j + k * leading] * x[k];
        x[j] *= 1.0 / l[j + j * leading];
        v[j] = x[j];
    }
    for_each_vector<Simd>(Width, rows, [&](int64_t row, auto used) {
        auto sum = load<Simd>(v + row, used);
        HOST_UNROLL
        for (int j = 0; j < Width; j++)
            sum -= load<Simd>(l + row + j * leading, used) * x[j];
        store<Simd>(v + row, sum, used);
    });
}

template <typename Simd, int Width, typename T>
HOST_LEAF void backward_columns(const T *l, int64_t leading, int64_t rows, double *v)
{
    typename Simd::vector sums[Width] = {};
    for_each_vector<Simd>(Width, rows, [&](int64_t row, auto used) {
        const auto known = load<Simd>(v + row, used);
        HOST_UNROLL
        for (int j = 0; j < Width; j++)
            sums[j] += load<Simd>(l + row + j * leading, used) * known;
    });
    double x[Width];
    HOST_UNROLL
    for (int j = Width - 1; j >= 0; j--) {
        x[j] = v[j] - Simd::sum(sums[j]);
        HOST_UNROLL
        for (int k = Width - 1; k > j; k--)
            x[j] -= l[k + j * leading] * x[k];
        x[j] *= 1.0 / l[j + j * leading];
        v[j] = x[j];
    }
}

template <typename Unit, typename T, bool Backward>
void sweep(const front *self, const void *factor, vector_panel vectors)
{
    const int64_t groups = divide_up(self->pivots, sweep_columns);
    for (int64_t group = 0; group < groups; group++) {
        const int64_t first = (Backward ? groups - 1 - group : group) * sweep_columns;
        const T *l = static_cast<const T *>(factor) + self->panel + first * self->leading + first;
        with_count<sweep_columns>(self->pivots - first, [&](auto width) {
            constexpr int Width = decltype(width)::value;
            for (int64_t vector = 0; vector < vectors.count; vector++) {
                double *v = vectors.values + vector * vectors.leading + first;
                if constexpr (Backward)
                    backward_columns<simd<Unit, double>, Width>(l, self->leading,
                                                                self->rows - first, v);
                else
                    forward_columns<simd<Unit, double>, Width>(l, self->leading, self->rows - first,
                                                               v);
            }
        });
    }
}

template <typename Unit, typename T>
void log_pivots(const front *self, const void *factor, double *logarithms)
{
    const T *panel = static_cast<const T *>(factor) + self->panel;
    for (int64_t j = 0; j < self->pivots; j++)
        logarithms[self->first_pivot + j] = __builtin_log(panel[j * self->leading + j]);
}

} // namespace host
