/* front_kernels.subtract_product: by BLAS, or in registers where its packing would not pay. */
#pragma once

#include "front_simd.hpp"
#include "host/runtime/blas.h"

namespace host
{

constexpr int tile_vectors = 3;

/* The rows of a register tile, over this many columns, stay in the first-level cache. */
constexpr int32_t depth_step = 96;

/* c -= a b' on Vectors x Columns registers. Only the last vector can be partly used. */
template <typename Simd, int Vectors, int Columns, typename T, typename Used>
HOST_LEAF void subtract_in_registers(const T *a, const T *b, int64_t leading, int64_t depth, T *c,
                                     int64_t c_leading, bool overwrites, Used last)
{
    constexpr int64_t lanes = Simd::lanes;
    typename Simd::vector sums[Columns][Vectors] = {};
    for (int64_t k = 0; k < depth; k++, a += leading, b += leading) {
        typename Simd::vector rows[Vectors];
        HOST_UNROLL
        for (int v = 0; v < Vectors; v++)
            rows[v] = v + 1 < Vectors ? load<Simd>(a + v * lanes, all_lanes{})
                                      : load<Simd>(a + v * lanes, last);
        HOST_UNROLL
        for (int j = 0; j < Columns; j++) {
            HOST_UNROLL
            for (int v = 0; v < Vectors; v++)
                sums[j][v] -= rows[v] * b[j];
        }
    }
    HOST_UNROLL
    for (int j = 0; j < Columns; j++) {
        HOST_UNROLL
        for (int v = 0; v < Vectors; v++) {
            T *to = c + j * c_leading + v * lanes;
            if (v + 1 < Vectors)
                store<Simd>(to, overwrites ? sums[j][v] : sums[j][v] + load<Simd>(to, all_lanes{}),
                            all_lanes{});
            else
                store<Simd>(to, overwrites ? sums[j][v] : sums[j][v] + load<Simd>(to, last), last);
        }
    }
}

/* One register tile of a product, from its first row and column, with at most `rows` rows. */
template <typename Unit, typename T>
HOST_INLINE void subtract_register_tile(const tile_product &product, int64_t row, int64_t rows,
                                        int64_t column)
{
    using Simd = simd<Unit, T>;
    const T *a = entry<T>(product.panel, row, product.depth.first);
    const T *b = entry<T>(product.panel, column, product.depth.first);
    T *c = entry<T>(product.target, row, column);
    const int64_t depth = product.depth.end - product.depth.first;
    const int64_t columns = product.columns.end - column;
    if (rows == tile_vectors * Simd::lanes && columns >= Unit::tile_columns)
        return subtract_in_registers<Simd, tile_vectors, Unit::tile_columns>(
            a, b, product.panel.leading, depth, c, product.target.leading, product.overwrites,
            all_lanes{});
    const auto last = Simd::first(static_cast<int>((rows - 1) % Simd::lanes + 1));
    with_count<tile_vectors>((rows - 1) / Simd::lanes + 1, [&](auto vectors) {
        with_count<Unit::tile_columns>(columns, [&](auto width) {
            subtract_in_registers<Simd, decltype(vectors)::value, decltype(width)::value>(
                a, b, product.panel.leading, depth, c, product.target.leading, product.overwrites,
                last);
        });
    });
}

template <typename Unit, typename T>
void subtract_without_blas(tile_product product)
{
    constexpr int64_t lanes = simd<Unit, T>::lanes;
    const int32_t depth_end = product.depth.end;
    do {
        product.depth.end =
            static_cast<int32_t>(smaller(depth_end, int64_t{product.depth.first} + depth_step));
        for (int64_t row = product.rows.first; row < product.rows.end;
             row += tile_vectors * lanes) {
            const int64_t end = smaller(product.rows.end, row + tile_vectors * lanes);
            for (int64_t column = product.columns.first; column < smaller(product.columns.end, end);
                 column += Unit::tile_columns) {
                const int64_t first = row + larger(column - row, 0) / lanes * lanes;
                subtract_register_tile<Unit, T>(product, first, end - first, column);
            }
        }
        product.depth.first = product.depth.end;
        product.overwrites = false;
    } while (product.depth.first < depth_end);
}

template <typename Unit, typename T, typename Syrk, typename Gemm>
void subtract_with_blas(const tile_product &product, Syrk syrk, Gemm gemm)
{
    const int columns = product.columns.end - product.columns.first;
    const int depth = product.depth.end - product.depth.first;
    const int leading = static_cast<int>(product.panel.leading);
    const int target_leading = static_cast<int>(product.target.leading);
    const T alpha = -1;
    const T beta = product.overwrites ? 0 : 1;
    const T *b = entry<T>(product.panel, product.columns.first, product.depth.first);
    int row = product.rows.first;
    if (row == product.columns.first) {
        syrk("L", "N", &columns, &depth, &alpha, b, &leading, &beta,
             entry<T>(product.target, row, row), &target_leading, 1, 1);
        row += columns;
    }
    const int rows = product.rows.end - row;
    if (rows > 0)
        gemm("N", "T", &rows, &columns, &depth, &alpha,
             entry<T>(product.panel, row, product.depth.first), &leading, b, &leading, &beta,
             entry<T>(product.target, row, product.columns.first), &target_leading, 1, 1);
}

template <typename Unit, typename T>
void subtract_product(const tile_product *product)
{
    const int64_t work = int64_t{product->rows.end - product->rows.first} *
                         (product->columns.end - product->columns.first) *
                         (product->depth.end - product->depth.first);
    if (work < Unit::blas_from)
        subtract_without_blas<Unit, T>(*product);
    else if constexpr (std::is_same_v<T, double>)
        subtract_with_blas<Unit, T>(*product, dsyrk_, dgemm_);
    else
        subtract_with_blas<Unit, T>(*product, ssyrk_, sgemm_);
}

} // namespace host
