/* Batches on the CPU: a team is one thread. */
#include "formulas/batch/tasks.hpp"
#include "host/runtime/host.h"

#include <omp.h>

namespace
{
struct lone_thread {
    static constexpr int lane = 0, size = 1;

    static void sync()
    {
    }

    static lone_thread group()
    {
        return {};
    }

    template <typename Join>
    static double join(double value, Join /*how*/)
    {
        return value;
    }

    static double inverse_root(double value)
    {
        return 1 / sqrt(value);
    }
};

int64_t count_teams(const backend *self, const batch_plan *plan, int64_t systems)
{
    return systems > 1 ? host_threads(self, size_product(systems, plan->factor_entries)) : 1;
}

vesta_status run(backend *self, batch_task task, const batch_job *job)
{
    const int64_t systems = job->storage.systems;
#pragma omp parallel for schedule(guided) num_threads(count_teams(self, &job->plan, systems))
    for (int64_t index = 0; index < systems; index++)
        run_task(lone_thread{}, task, *job, system_of(*job, index, omp_get_thread_num()));
    return VESTA_OK;
}

/* One thread takes the fronts one after another, so no chain of them holds it up. */
constexpr front_costs costs = {
    0,     /* chain_front_seconds */
    0,     /* chain_pivot_seconds */
    3e-8,  /* front_seconds */
    2e-9,  /* entry_seconds */
    3e-10, /* flop_seconds */
};
} // namespace

const batch_operations host_batch_operations = {costs, count_teams, run};
