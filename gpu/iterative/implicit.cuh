/* What the implicit Schur complement's kernels share. `Size` is a part's block size, or ANY_SIZE.
 */
#pragma once

#include "formulas/triangles.h"
#include "gpu/common/reduce.cuh"
#include "gpu/matrix/cells.cuh"
#include "implicit.h"

#include <algorithm>

/* The matrix, seen through one part. */
struct part_view : part_plan {
    block_pattern pattern;
    const double *values;
    const column_cell *cells;
    const int32_t *starts, *positions;
    const int64_t *inverse_offsets;
    double *inverses, *partials;

    part_view(const implicit_schur *self, part which)
        : part_plan(self->plan.parts[which]), pattern(self->matrix->pattern),
          values(self->matrix->values), cells(self->plan.cells),
          starts(self->plan.partition.starts), positions(self->plan.partition.positions),
          inverse_offsets(self->plan.inverse_offsets), inverses(self->plan.inverses),
          partials(self->plan.partials)
    {
    }

    template <int Size>
    __device__ int size_at(int32_t position) const
    {
        return Size > 0 ? Size : block_size(starts, position);
    }

    /* Where a block starts in a vector of the part. */
    template <int Size>
    __device__ int32_t start_at(int32_t position) const
    {
        return Size > 0 ? (position - extent.first_position) * Size
                        : starts[position] - extent.first_column;
    }

    template <int Size>
    __device__ double *inverse_at(int32_t position) const
    {
        return inverses + (Size > 0 && extent.first_position == 0 ? position * triangle_row(Size)
                                                                  : inverse_offsets[position]);
    }

    /* The partial sums of a split block's segments, each of `entries` numbers. */
    __device__ double *partials_at(int32_t position, int64_t place, int64_t entries) const
    {
        return partials + first_partials[position - extent.first_position] + place * entries;
    }

    /* Entry (i, j) of one of a symmetric matrix's `cells`, in the block that starts at `start`. */
    __device__ double symmetric_entry(column_cell cell, int32_t start, int size, int i, int j) const
    {
        return __ldg(values + cell.offset +
                     (cell.first_row == start ? in_stored_triangle(pattern.symmetry, size, i, j)
                      : cell.rows < 0         ? static_cast<int64_t>(j) * -cell.rows + i
                                              : static_cast<int64_t>(i) * size + j));
    }
};

/* A team, which is a warp or a block, owns each entry of each split block. */
template <int Team, typename Result>
__global__ void join_kernel(const __grid_constant__ part_view view, split_blocks splits, int teams,
                            Result result)
{
    const int lane = static_cast<int>(threadIdx.x % Team);
    for (int64_t team = global_thread() / Team; team < splits.count * teams;
         team += grid_threads() / Team) {
        const auto [index, first] = split_thread(team, teams);
        const split_block split = splits.blocks[index];
        const int64_t entries = result.entries(view.size_at<0>(split.position));
        const double *partials = view.partials_at(split.position, 0, entries);
        for (int64_t entry = first; entry < entries; entry += teams) {
            double sum = 0;
#pragma unroll(Team == WARP ? 4 : 16)
            for (int64_t place = lane; place < split.segments; place += Team)
                sum += partials[place * entries + entry];
            sum = Team == WARP ? warp_reduce(sum) : block_reduce(sum);
            if (lane == 0)
                result.store(view, split.position, entry, sum);
        }
    }
}

/* Hands the total of each entry to the result. */
template <typename Result>
vesta_status join_segments(backend *device, const part_view &view, Result result)
{
    constexpr int WIDEST = 16; /* A long column is seldom of the mean width. */
    const auto warps = static_cast<int>(result.entries(view.lanes));
    const auto blocks = static_cast<int>(result.entries(std::min(view.extent.largest, WIDEST)));
    VESTA_TRY(launch(device, for_threads(view.short_splits.count * warps * WARP),
                     join_kernel<WARP, Result>, view, view.short_splits, warps, result));
    return launch(device, {view.long_splits.count * blocks}, join_kernel<BLOCK_THREADS, Result>,
                  view, view.long_splits, blocks, result);
}
