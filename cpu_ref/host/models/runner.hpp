/* Runs the passes that the back ends share, on the context's threads. */
#pragma once

#include "formulas/models/passes.hpp"
#include "host/runtime/host.h"

#include <functional>

extern const bundle_support host_bundle_support;

struct host_runner {
    static constexpr int LANES = 1;

    template <typename Pass>
    static vesta_status run(backend *self, int64_t count, Pass pass)
    {
        const int64_t entries_in_an_item = 8;
#pragma omp parallel for firstprivate(pass)                                                        \
    num_threads(host_threads(self, entries_in_an_item *count))
        for (int64_t i = 0; i < count; i++)
            apply<host_runner>(pass, i);
        return VESTA_OK;
    }

    template <typename T, typename Better>
    static void improve(T *best, T candidate, Better is_better)
    {
        T seen = __atomic_load_n(best, __ATOMIC_RELAXED);
        while (is_better(candidate, seen) &&
               !__atomic_compare_exchange_n(best, &seen, candidate, true, __ATOMIC_RELAXED,
                                            __ATOMIC_RELAXED))
            continue;
    }

    static void lower(int32_t *first, int64_t index)
    {
        improve(first, static_cast<int32_t>(index), std::less<>());
    }

    static void raise(unsigned long long *most, unsigned long long term)
    {
        improve(most, term, std::greater<>());
    }
};
