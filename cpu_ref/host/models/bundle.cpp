/* Runs a bundle's passes. A share or a segment has one thread, so no sum depends on their number.
 */
#include "base/sort.h"
#include "formulas/bundle/operations.hpp"
#include "host/common/specialize.hpp"
#include "runner.hpp"

struct host_bundle_runner : host_runner {
    /* Enough shares or segments that handing them out costs nothing. */
    static constexpr int BATCH = 32;
    /* Observations that take as long as a read from memory. */
    static constexpr int LOOK_AHEAD = 12;

    static int threads_of(backend *self, const bundle &scene)
    {
        const int64_t entries_in_an_observation = 16;
        return host_threads(self, entries_in_an_observation * scene.observations);
    }

    template <typename Pass>
    static void sum_share(const Pass &pass, int32_t share)
    {
        const point_order &order = pass.scene.by_point;
        const int32_t end = order.share_starts[share + 1];
        for (int32_t i = order.share_starts[share]; i < end;) {
            const int32_t point = order.points[i];
            double sums[Pass::SUMS] = {}, term[Pass::SUMS];
            for (; i < end && order.points[i] == point; i++) {
                pass.term(i, point, term);
                for (int k = 0; k < Pass::SUMS; k++)
                    sums[k] += term[k];
            }
            pass.finish(point, sums);
        }
    }

    template <typename Pass>
    static vesta_status by_point(backend *self, Pass pass)
    {
        const int32_t shares = pass.scene.by_point.shares;
#pragma omp parallel for schedule(dynamic, BATCH) firstprivate(pass)                               \
    num_threads(threads_of(self, pass.scene))
        for (int32_t share = 0; share < shares; share++)
            host::run_general([&] { sum_share(pass, share); });
        return VESTA_OK;
    }

    template <typename Pass>
    static void sum_segment(const Pass &pass, int64_t segment)
    {
        using number = typename Pass::number;
        const view_order &order = pass.scene.by_view;
        const auto view = pass.begin(order.segment_views[segment]);
        number sums[Pass::SUMS] = {};
        for (int64_t j = order.segment_starts[segment]; j < order.segment_starts[segment + 1];
             j++) {
            pass.foresee(smaller(j + LOOK_AHEAD, pass.scene.observations - 1));
            pass.add(view, j, sums);
        }
        std::copy_n(sums, Pass::SUMS,
                    static_cast<number *>(pass.scene.segment_sums) + segment * Pass::SUMS);
    }

    template <typename Pass>
    static vesta_status by_view(backend *self, Pass pass)
    {
        const int64_t segments = pass.scene.by_view.segments;
#pragma omp parallel for schedule(dynamic, BATCH) firstprivate(pass)                               \
    num_threads(threads_of(self, pass.scene))
        for (int64_t segment = 0; segment < segments; segment++)
            host::run_general([&] { sum_segment(pass, segment); });
        return VESTA_OK;
    }

    template <typename Pass>
    static vesta_status by_lens(backend *self, Pass pass)
    {
        const int64_t lenses = pass.scene.lenses.blocks.count, entries_in_a_lens = 64;
#pragma omp parallel for num_threads(host_threads(self, entries_in_a_lens *lenses))
        for (int64_t lens = 0; lens < lenses; lens++)
            pass.run(lens, lone_thread{});
        return VESTA_OK;
    }

    static vesta_status sort(backend * /*self*/, int32_t count, const int32_t *keys, int32_t limit,
                             int32_t *order)
    {
        arena scratch = {};
        int32_t *starts = nullptr;
        VESTA_TRY(ARENA_ARRAY(&scratch, starts, int64_t{limit} + 1));
        sort_by_counting(count, keys, limit, starts, order);
        arena_release(&scratch);
        return VESTA_OK;
    }
};

const bundle_support host_bundle_support = bundle_support_of<host_bundle_runner>();
