/* What the implicit Schur complement's kernels share. `Size` is a part's block size, or ANY_SIZE.
 */
#pragma once

#include "formulas/triangles.h"
#include "gpu/common/reduce.cuh"
#include "gpu/matrix/cells.cuh"
#include "implicit.h"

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

/* One warp owns each entry of each split block, and hands its total to the result. */
template <typename Result>
__global__ void join_kernel(const __grid_constant__ part_view view, int warps, Result result)
{
    const int lane = static_cast<int>(threadIdx.x % WARP);
    for (int64_t warp = global_thread() / WARP; warp < view.split_count * warps;
         warp += grid_threads() / WARP) {
        const auto [index, first] = split_thread(warp, warps);
        const split_block split = view.splits[index];
        const int64_t entries = result.entries(view.size_at<0>(split.position));
        const double *partials = view.partials_at(split.position, 0, entries);
        for (int64_t entry = first; entry < entries; entry += warps) {
            double sum = 0;
#pragma unroll 4
            for (int64_t place = lane; place < split.segments; place += WARP)
                sum += partials[place * entries + entry];
            sum = warp_reduce(sum);
            if (lane == 0)
                result.store(view, split.position, entry, sum);
        }
    }
}

template <typename Result>
vesta_status join_segments(backend *device, const part_view &view, Result result)
{
    const int64_t warps = result.entries(view.lanes);
    return launch(device, for_threads(view.split_count * warps * WARP), join_kernel<Result>, view,
                  static_cast<int>(warps), result);
}
