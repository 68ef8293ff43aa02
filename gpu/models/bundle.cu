/* The kernels that run a bundle's passes. Every sum has one owner and a fixed order. */
#include "formulas/bundle/operations.hpp"
#include "gpu/common/reduce.cuh"
#include "gpu/matrix/lists.cuh"
#include "runner.cuh"

constexpr int PASS_THREADS = 128; /* Small blocks, since some passes take many registers. */

/*
 * A warp takes a share, with a lane for each observation. A scan within each point's run of lanes
 * leaves its totals in the last, and a point that goes on past the warp's lanes is carried over.
 */
template <typename Pass>
__global__ void __launch_bounds__(PASS_THREADS) by_point_kernel(const __grid_constant__ Pass pass)
{
    const point_order &order = pass.scene.by_point;
    const int lane = threadIdx.x % WARP;
    for (int64_t share = global_thread() / WARP; share < order.shares;
         share += grid_threads() / WARP) {
        const int64_t end = order.share_starts[share + 1];
        double carried[Pass::SUMS] = {};
        for (int64_t first = order.share_starts[share]; first < end; first += WARP) {
            const int64_t i = first + lane;
            const int32_t point = i < end ? order.points[i] : -1;
            const bool is_last = i + 1 >= end || order.points[i + 1] != point;
            double sums[Pass::SUMS] = {};
            if (i < end)
                pass.term(i, point, sums);
            const unsigned lasts = __ballot_sync(ALL_LANES, is_last);
            const int run = lane - (WARP - __clz(static_cast<int>(lasts & ((1U << lane) - 1))));
            for (int k = 0; k < Pass::SUMS; k++)
                sums[k] += lane == 0 ? carried[k] : 0;
            for (int distance = 1; !__all_sync(ALL_LANES, run < distance); distance *= 2)
                for (int k = 0; k < Pass::SUMS; k++) {
                    const double before = __shfl_up_sync(ALL_LANES, sums[k], distance);
                    sums[k] += run >= distance ? before : 0;
                }
            for (int k = 0; k < Pass::SUMS; k++)
                carried[k] = __shfl_sync(ALL_LANES, is_last ? 0 : sums[k], WARP - 1);
            if (is_last && i < end)
                pass.finish(point, sums);
        }
    }
}

/* A warp takes a segment. */
template <typename Pass>
__global__ void __launch_bounds__(PASS_THREADS) by_view_kernel(const __grid_constant__ Pass pass)
{
    using number = typename Pass::number;
    const view_order &order = pass.scene.by_view;
    const int lane = threadIdx.x % WARP;
    for (int64_t segment = global_thread() / WARP; segment < order.segments;
         segment += grid_threads() / WARP) {
        const auto view = pass.begin(order.segment_views[segment]);
        const int64_t end = order.segment_starts[segment + 1];
        number sums[Pass::SUMS] = {};
        for (int64_t j = int64_t{order.segment_starts[segment]} + lane; j < end; j += WARP)
            pass.add(view, j, sums);
        number *result = static_cast<number *>(pass.scene.segment_sums) + segment * Pass::SUMS;
        DEVICE_UNROLLED
        for (int k = 0; k < Pass::SUMS; k++) {
            const number total = warp_reduce(sums[k]);
            if (lane == 0)
                result[k] = total;
        }
    }
}

struct whole_block {
    static constexpr int SIZE = BLOCK_THREADS;
    int lane;

    template <int Count>
    __device__ void sum(double (&numbers)[Count]) const
    {
        __shared__ double warp_sums[SIZE / WARP][Count];
        __syncthreads(); /* An earlier call may still be reading the array. */
        DEVICE_UNROLLED
        for (int k = 0; k < Count; k++) {
            const double total = warp_reduce(numbers[k]);
            if (lane % WARP == 0)
                warp_sums[lane / WARP][k] = total;
        }
        __syncthreads();
        DEVICE_UNROLLED
        for (int k = 0; k < Count; k++) {
            numbers[k] = 0;
            for (const double(&partial)[Count] : warp_sums)
                numbers[k] += partial[k];
        }
    }
};

template <typename Pass>
__global__ void __launch_bounds__(BLOCK_THREADS)
    by_shared_lens_kernel(const __grid_constant__ Pass pass)
{
    for (int64_t lens = blockIdx.x; lens < pass.scene.lenses.blocks.count; lens += gridDim.x)
        pass.run(lens, whole_block{static_cast<int>(threadIdx.x)});
}

/* There are few lenses, so a warp to a block spreads them over more multiprocessors. */
template <typename Pass>
__global__ void __launch_bounds__(WARP) by_lens_kernel(const __grid_constant__ Pass pass)
{
    for (int64_t lens = global_thread(); lens < pass.scene.lenses.blocks.count;
         lens += grid_threads())
        pass.run(lens, lone_thread{});
}

struct cuda_bundle_runner : cuda_runner {
    static launch_shape for_warps(int64_t count)
    {
        return {divide_up(count, PASS_THREADS / WARP), PASS_THREADS};
    }

    template <typename Pass>
    static vesta_status by_point(backend *device, Pass pass)
    {
        return launch(device, for_warps(pass.scene.by_point.shares), by_point_kernel<Pass>, pass);
    }

    template <typename Pass>
    static vesta_status by_view(backend *device, Pass pass)
    {
        return launch(device, for_warps(pass.scene.by_view.segments), by_view_kernel<Pass>, pass);
    }

    template <template <typename> typename Pass, typename Family>
    static vesta_status by_lens(backend *device, Pass<Family> pass)
    {
        const int64_t lenses = pass.scene.lenses.blocks.count;
        if constexpr (Family::MAY_BE_SHARED) {
            if (pass.scene.by_lens.has_teams)
                return launch(device, {lenses}, by_shared_lens_kernel<Pass<Family>>, pass);
        }
        return launch(device, {divide_up(lenses, WARP), WARP}, by_lens_kernel<Pass<Family>>, pass);
    }

    static vesta_status sort(backend *device, int32_t count, const int32_t *keys, int32_t limit,
                             int32_t *order)
    {
        scratch_arena scratch(device);
        keyed_pairs list;
        VESTA_TRY(keyed_pairs_create(&scratch, count, &list));
        VESTA_TRY(for_each(device, count, [=] __device__(int64_t i) {
            list.keys[i] = static_cast<uint64_t>(keys[i]);
            list.pairs[i] = pair_of(static_cast<int32_t>(i), 0);
        }));
        VESTA_TRY(sort_by_key(device, static_cast<uint64_t>(limit), list));
        return for_each(device, count, [=] __device__(int64_t i) { order[i] = list.pairs[i].x; });
    }
};

const bundle_support cuda_bundles = bundle_support_of<cuda_bundle_runner>();
