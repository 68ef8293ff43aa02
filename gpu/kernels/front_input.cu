/* The multifrontal factorization's index maps, its input and its pivots. */
#include "kernels/fronts.h"
#include "kernels/launch.cuh"

vesta_status fronts_invert_maps(backend *self, const front_forest *forest,
                                const int32_t *parent_rows)
{
    const tile_schedule schedule = forest->schedule;
    int32_t *maps = forest->maps;
    VESTA_TRY(for_each(self, schedule.map_entries, [=] __device__(int64_t i) { maps[i] = -1; }));
    return for_each(self, int64_t{schedule.child_count} * WARP, [=] __device__(int64_t thread) {
        const front_child child = schedule.children[thread / WARP];
        for (int i = static_cast<int>(thread % WARP); i < child.size; i += WARP)
            maps[child.map + parent_rows[child.boundary + i]] = i;
    });
}

/* Each entry has a place of its own in the factor. */
template <typename T>
static vesta_status scatter(backend *self, front_input input, const double *values, T *factor)
{
    const block_pattern pattern = input.pattern;
    if (!input.cell_rows)
        return for_each(self, pattern.cells, [=] __device__(int64_t cell) {
            factor[input.targets[cell].offset] = static_cast<T>(values[pattern.cell_offsets[cell]]);
        });
    constexpr int64_t WIDEST = 32;
    const int64_t mean = smaller(divide_up(pattern.rows, pattern.row_blocks), WIDEST);
    const int lanes = static_cast<int>(mean * mean);
    return for_each(self, int64_t{pattern.cells} * lanes, [=] __device__(int64_t thread) {
        const auto [cell, lane] = split_thread(thread, lanes);
        const int32_t row = input.cell_rows[cell];
        const int32_t column = pattern.cell_columns[cell];
        const int width = size_of(pattern.row_starts, column);
        const int64_t area = static_cast<int64_t>(size_of(pattern.row_starts, row)) * width;
        const cell_target target = input.targets[cell];
        for (int64_t entry = lane; entry < area; entry += lanes) {
            const auto [i, j] = split_thread(entry, width);
            if (row != column || (pattern.symmetry == VESTA_SYMMETRIC_LOWER ? i >= j : i <= j))
                factor[target.offset + i * target.row_stride + int64_t{j} * target.column_stride] =
                    static_cast<T>(values[pattern.cell_offsets[cell] + entry]);
        }
    });
}

vesta_status fronts_load(backend *self, const front_forest *forest, const front_input *input,
                         const double *values)
{
    const int64_t entry_bytes = forest->single ? sizeof(float) : sizeof(double);
    VESTA_TRY(self->runtime->zero(self, forest->factor, forest->factor_entries * entry_bytes));
    return forest->single ? scatter(self, *input, values, static_cast<float *>(forest->factor))
                          : scatter(self, *input, values, static_cast<double *>(forest->factor));
}

vesta_status fronts_log_pivots(backend *self, const front_forest *forest, double *logarithms)
{
    const front_forest all = *forest;
    return for_each(self, int64_t{all.schedule.front_count} * WARP, [=] __device__(int64_t thread) {
        const tiled_front &node = all.schedule.fronts[thread / WARP];
        for (int64_t j = thread % WARP; j < node.pivots; j += WARP) {
            const int64_t entry = node.panel + j * (node.leading + 1);
            logarithms[node.first_pivot + j] =
                -log(all.single ? static_cast<const float *>(all.factor)[entry]
                                : static_cast<const double *>(all.factor)[entry]);
        }
    });
}
