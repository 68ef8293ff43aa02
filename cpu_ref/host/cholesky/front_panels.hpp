/*
 * front_kernels.sweep_rows: substitution for many vectors, as products in registers. The vectors
 * lie along the lanes, so a row may be anywhere, and L is read a number at a time, in either
 * direction and either precision. No vector's result depends on the others or on their number.
 */
#pragma once

#include "front_product.hpp"

namespace host
{

/* Known rows that are applied together. They stay in the first-level cache. */
constexpr int32_t known_step = 48;

/* targets[i] -= the sum over k of factors[i][k * stride] known[k]. A target may be repeated. */
template <typename Unit, typename T>
struct row_product {
    static constexpr int rows = Unit::tile_columns;
    double *targets[rows];
    const T *factors[rows];
    const double *known[known_step];
    int64_t stride, depth;
};

template <int Vectors, typename Unit, typename T>
HOST_LEAF void subtract_rows(const row_product<Unit, T> &product, int64_t first_lane)
{
    using Simd = simd<Unit, double>;
    constexpr int rows = Unit::tile_columns;
    typename Simd::vector sums[rows][Vectors];
    const auto for_sums = [&](const auto &visit) {
        HOST_UNROLL
        for (int i = 0; i < rows; i++) {
            HOST_UNROLL
            for (int v = 0; v < Vectors; v++)
                visit(sums[i][v], product.targets[i] + first_lane + v * Simd::lanes);
        }
    };
    for_sums([](auto &sum, const double *at) { sum = load<Simd>(at, all_lanes{}); });
    for (int64_t k = 0; k < product.depth; k++) {
        typename Simd::vector known[Vectors];
        HOST_UNROLL
        for (int v = 0; v < Vectors; v++)
            known[v] = load<Simd>(product.known[k] + first_lane + v * Simd::lanes, all_lanes{});
        HOST_UNROLL
        for (int i = 0; i < rows; i++) {
            const double factor = product.factors[i][k * product.stride];
            HOST_UNROLL
            for (int v = 0; v < Vectors; v++)
                sums[i][v] -= known[v] * factor;
        }
    }
    for_sums([](const auto &sum, double *at) { store<Simd>(at, sum, all_lanes{}); });
}

template <typename Unit, typename T>
struct row_sweep {
    using Simd = simd<Unit, double>;
    static constexpr int tile_rows = Unit::tile_columns;
    const front &node;
    const T *const panel;
    const step_rows work;
    const bool backward;

    double *row(int64_t i) const
    {
        const int64_t step = i < node.pivots ? node.first_pivot + i
                                             : work.boundary_rows[node.boundary + i - node.pivots];
        return work.values + step * work.width;
    }

    /* The entry of L by which a known row enters a target. */
    const T *factor(int64_t target, int64_t known) const
    {
        return panel + (backward ? target * node.leading + known : known * node.leading + target);
    }

    /* At most known_step rows are known. */
    void subtract(index_range targets, index_range known) const
    {
        row_product<Unit, T> product;
        product.stride = backward ? 1 : node.leading;
        product.depth = known.end - known.first;
        for (int64_t k = 0; k < product.depth; k++)
            product.known[k] = row(known.first + k);
        for (int64_t top = targets.first; product.depth > 0 && top < targets.end;
             top += tile_rows) {
            for (int i = 0; i < tile_rows; i++) {
                const int64_t target = top + i < targets.end ? top + i : top;
                product.targets[i] = row(target);
                product.factors[i] = factor(target, known.first);
            }
            for (int64_t lane = 0; lane < work.width; lane += tile_vectors * Simd::lanes)
                with_count<tile_vectors>((work.width - lane) / Simd::lanes, [&](auto vectors) {
                    subtract_rows<decltype(vectors)::value>(product, lane);
                });
        }
    }

    /* Substitutes among a few pivots, from which all other rows have been subtracted. */
    void solve_corner(index_range pivots) const
    {
        const int64_t direction = backward ? -1 : 1;
        const int64_t first = backward ? pivots.end - 1 : pivots.first;
        double *const values = work.values + node.first_pivot * work.width;
        for (int64_t i = first; i >= pivots.first && i < pivots.end; i += direction) {
            const double inverse = 1.0 / *factor(i, i);
            for (int64_t lane = 0; lane < work.width; lane += Simd::lanes) {
                auto sum = load<Simd>(values + i * work.width + lane, all_lanes{});
                for (int64_t k = first; k != i; k += direction)
                    sum -= load<Simd>(values + k * work.width + lane, all_lanes{}) *
                           double{*factor(i, k)};
                store<Simd>(values + i * work.width + lane, sum * inverse, all_lanes{});
            }
        }
    }

    /* Cuts a range into parts, and visits them in the sweep's direction. */
    template <typename Visit>
    void for_parts(index_range range, int32_t size, const Visit &visit) const
    {
        for (int32_t done = 0, left = range.end - range.first; left > 0;) {
            const int32_t count = left < size ? left : size;
            const int32_t first = backward ? range.end - done - count : range.first + done;
            visit(index_range{first, first + count});
            done += count;
            left -= count;
        }
    }

    void run() const
    {
        if (backward)
            for_parts({node.pivots, node.rows}, known_step, [&](index_range known) {
                subtract({0, node.pivots}, known);
            });
        for_parts({0, node.pivots}, known_step, [&](index_range known) {
            for_parts(known, tile_rows, [&](index_range corner) {
                subtract(corner, backward ? index_range{corner.end, known.end}
                                          : index_range{known.first, corner.first});
                solve_corner(corner);
            });
            subtract(backward ? index_range{0, known.first} : index_range{known.end, node.rows},
                     known);
        });
    }
};

template <typename Unit, typename T>
void sweep_rows(const front *self, const void *factor, bool backward, step_rows work)
{
    row_sweep<Unit, T>{*self, static_cast<const T *>(factor) + self->panel, work, backward}.run();
}

} // namespace host
