/* The front kernels that add the input, and the children's update matrices, into a front. */
#pragma once

#include "formulas/scaling.h"
#include "front_simd.hpp"

namespace host
{

/* Columns that are added together, to share the search for consecutive rows. */
constexpr int sum_columns = 8;

template <typename Simd, int Width, typename T>
HOST_LEAF void add_columns(const tile_sum &sum, int32_t first)
{
    const int32_t *map = sum.map;
    const int64_t end = sum.rows.end;
    const T *from = static_cast<const T *>(sum.update.values);
    T *to = static_cast<T *>(sum.target.values);
    int64_t sources[Width];
    int64_t targets[Width];
    HOST_UNROLL
    for (int j = 0; j < Width; j++) {
        sources[j] = sum.update.origin + (first + j) * sum.update.leading;
        targets[j] = sum.target.origin + map[first + j] * sum.target.leading;
    }
    const auto add_run = [&](int64_t row, auto used) {
        const int64_t place = map[row];
        typename Simd::vector sums[Width];
        HOST_UNROLL
        for (int j = 0; j < Width; j++)
            sums[j] = load<Simd>(to + (targets[j] + place), used) +
                      load<Simd>(from + (sources[j] + row), used);
        HOST_UNROLL
        for (int j = 0; j < Width; j++)
            store<Simd>(to + (targets[j] + place), sums[j], used);
    };

    int64_t row = larger(sum.rows.first, first);
    for (; row < smaller(end, first + Width); row++)
        for (int64_t j = 0; j <= row - first; j++)
            to[targets[j] + map[row]] += from[sources[j] + row];
    while (row < end) {
        int length = static_cast<int>(smaller(Simd::lanes, end - row));
        if (map[row + length - 1] - map[row] != length - 1)
            for (length = 1; map[row + length] == map[row] + length;)
                length++;
        if (length == Simd::lanes) {
            add_run(row, all_lanes{});
        } else if (length > 1) {
            add_run(row, Simd::first(length));
        } else {
            HOST_UNROLL
            for (int j = 0; j < Width; j++)
                to[targets[j] + map[row]] += from[sources[j] + row];
        }
        row += length;
    }
}

template <typename Unit, typename T>
void add_update(const tile_sum *sum)
{
    const tile_sum copy = *sum;
    for (int64_t first = copy.columns.first; first < copy.columns.end; first += sum_columns)
        with_count<sum_columns>(copy.columns.end - first, [&](auto width) {
            add_columns<simd<Unit, T>, decltype(width)::value, T>(copy,
                                                                  static_cast<int32_t>(first));
        });
}

template <typename Unit, typename T>
void add_cells(const sparse_input *input, const front_cell *cells, index_range range, void *factor)
{
    const block_pattern &pattern = *input->pattern;
    const bool lower = pattern.symmetry == VESTA_SYMMETRIC_LOWER;
    const auto add_all = [&](auto shared) {
        for (int32_t k = range.first; k < range.end; k++) {
            if (pattern.cells - k > 2 * prefetch_distance) {
                const int32_t later = cells[k + 2 * prefetch_distance].cell;
                __builtin_prefetch(pattern.cell_offsets + later);
                __builtin_prefetch(pattern.cell_columns + later);
                __builtin_prefetch(input->plan->cell_targets + later);
                prefetch(input->values + pattern.cell_offsets[cells[k + prefetch_distance].cell],
                         larger(shared * shared, 1));
            }
            const int32_t row = cells[k].row_block;
            const int32_t column = pattern.cell_columns[cells[k].cell];
            const auto height = block_size(shared, pattern.row_starts, row);
            const auto width = block_size(shared, pattern.row_starts, column);
            const cell_target target = input->plan->cell_targets[cells[k].cell];
            const double *from = input->values + pattern.cell_offsets[cells[k].cell];
            T *to = static_cast<T *>(factor) + target.offset;
            const auto add = [&](int64_t i, int64_t j) {
                double value = from[i * width + j];
                if constexpr (sizeof(T) < sizeof value)
                    value = scaled_entry(value, input->scales, pattern.row_starts[row] + i,
                                         pattern.row_starts[column] + j);
                to[i * target.row_stride + j * target.column_stride] += static_cast<T>(value);
            };
            for (int64_t i = 0; i < height; i++) {
                if (row != column)
                    for (int64_t j = 0; j < width; j++)
                        add(i, j);
                else
                    for (int64_t j = lower ? 0 : i; j < (lower ? i + 1 : width); j++)
                        add(i, j);
            }
        }
    };
    const auto add_listed = [&](auto listed) { add_all(size_as(listed, ANY_SIZE)); };
    if (!listed_sizes<KEPT_SIZE>::visit_match(add_listed, pattern.row_size))
        add_all(ANY_SIZE);
}

template <typename Unit, typename T>
void add_shift(const sparse_input *input, const front *self, void *factor)
{
    T *panel = static_cast<T *>(factor) + self->panel;
    const int32_t *columns = input->plan->order + self->first_pivot;
    for (int64_t j = 0; j < self->pivots; j++)
        panel[j * self->leading + j] += static_cast<T>(
            scaled_entry(input->shift[columns[j]], input->scales, columns[j], columns[j]));
}

} // namespace host
