/* What the program around the planner can rely on: one answer, no side effects, clean failures. */
#include "checks.h"
#include "patterns.h"

#include "base/sizes.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* When positive, counts down to the allocation that fails. */
static atomic_long allocations_left;

/* Takes the place of the C library's function, through which every arena allocates. */
int posix_memalign(void **memptr, size_t alignment, size_t size)
{
    if (atomic_fetch_sub(&allocations_left, 1) == 1)
        return ENOMEM;
    *memptr = aligned_alloc(alignment, (size_t)round_up((int64_t)size, (int64_t)alignment));
    return *memptr ? 0 : ENOMEM;
}

Test(host_program, every_failed_allocation_is_a_clean_status)
{
    arena memory = {0};
    const block_pattern pattern =
        pattern_from(sketch_grid(20, 16, 1, 2, 1), VESTA_SYMMETRIC_LOWER, 0, &memory);
    int32_t groups[20 * 16 * 2] = {1, 1};
    const plan_options options = {VESTA_ORDERING_AUTO, groups, gpu_costs, 2};
    const front_plan expected = plan_for(&pattern, options, &memory);
    long failures = 0;
    for (bool failed = true; failed; failures += failed) {
        arena host = {0};
        front_plan plan;
        error_describe("nothing yet");
        allocations_left = failures + 1;
        const vesta_status status = front_plan_create(&pattern, &options, &host, &plan);
        failed = atomic_exchange(&allocations_left, 0) <= 0;
        cr_assert_eq(status, failed ? VESTA_OUT_OF_HOST_MEMORY : VESTA_OK);
        cr_assert(failed ? strstr(vesta_error_message(), "host memory") != NULL
                         : same_plan(&pattern, &plan, &expected));
        arena_release(&host);
    }
    cr_assert_gt(failures, 100);
    arena_release(&memory);
}

typedef struct job {
    const block_pattern *pattern;
    int threads;
    vesta_status status;
    arena memory;
    front_plan plan;
} job;

static void *run_job(void *argument)
{
    job *self = argument;
    const plan_options options = {.costs = gpu_costs, .threads = self->threads};
    self->status = front_plan_create(self->pattern, &options, &self->memory, &self->plan);
    return NULL;
}

static void check_concurrent_jobs(sketch source)
{
    arena memory = {0};
    const block_pattern pattern = pattern_from(source, VESTA_SYMMETRIC_UPPER, 1, &memory);
    const front_plan alone = plan_for(&pattern, (plan_options){.costs = gpu_costs}, &memory);
    check_structure(&pattern, &alone);
    job jobs[] = {{.threads = 1}, {.threads = 2}, {.threads = 3}, {.threads = 8}};
    pthread_t threads[COUNT_OF(jobs)];
    for (int i = 0; i < COUNT_OF(jobs); i++) {
        jobs[i].pattern = &pattern;
        cr_assert_eq(pthread_create(&threads[i], NULL, run_job, &jobs[i]), 0);
    }
    for (int i = 0; i < COUNT_OF(jobs); i++) {
        cr_assert_eq(pthread_join(threads[i], NULL), 0);
        cr_assert(jobs[i].status == VESTA_OK && same_plan(&pattern, &jobs[i].plan, &alone));
        arena_release(&jobs[i].memory);
    }
    arena_release(&memory);
}

Test(host_program, threads_do_not_change_the_plan)
{
    check_concurrent_jobs(sketch_grid(24, 22, 20, 2, 1));
    check_concurrent_jobs(sketch_triangles(210, true));
    for (uint64_t seed = 1; seed <= 4; seed++)
        check_concurrent_jobs(sketch_random(seed, 3000));
}

static void ignore_signal(int number)
{
    (void)number;
}

/* NOLINTBEGIN(cert-msc30-c, cert-msc32-c, cert-msc50-cpp, cert-msc51-cpp, concurrency-mt-unsafe) */
Test(host_program, rand_and_signal_handlers_are_left_alone)
{
    const int signals[] = {SIGABRT, SIGTERM, SIGINT};
    const struct sigaction ours = {.sa_handler = ignore_signal, .sa_flags = SA_RESTART};
    struct sigaction original[COUNT_OF(signals)];
    for (int i = 0; i < COUNT_OF(signals); i++)
        cr_assert_eq(sigaction(signals[i], &ours, &original[i]), 0);
    srand(7);
    const int expected = rand();
    srand(7);

    arena memory = {0};
    const block_pattern pattern =
        pattern_from(sketch_grid(40, 40, 1, 1, 3), VESTA_SYMMETRIC_LOWER, 0, &memory);
    plan_for(&pattern, (plan_options){.costs = gpu_costs, .threads = 2}, &memory);
    arena_release(&memory);

    cr_assert_eq(rand(), expected);
    for (int i = 0; i < COUNT_OF(signals); i++) {
        struct sigaction found;
        cr_assert_eq(sigaction(signals[i], &original[i], &found), 0);
        cr_assert(found.sa_handler == ignore_signal && (found.sa_flags & SA_RESTART));
    }
}
/* NOLINTEND(cert-msc30-c, cert-msc32-c, cert-msc50-cpp, cert-msc51-cpp, concurrency-mt-unsafe) */
