/* Threads, long runs, budgets and a full device, for every workload. */
#include "harness.h"
#include "problems/shapes.h"
#include "workloads/workloads.h"

#include <malloc.h>
#include <pthread.h>
#include <string.h>

#ifdef VESTA_HAVE_CUDA
#include <cuda_runtime_api.h>
#endif

enum {
    THREADS = 8
};

static const double *results_of(const workload *work, vesta_context_options options)
{
    describe_case("%s", work->name);
    workload_run run = run_prepare(work, options);
    CHECK_OK(run_steps(&run, 0));
    run_close(&run);
    return run.results;
}

typedef struct worker {
    pthread_t thread;
    pthread_barrier_t *start;
    workload_run run;
    vesta_status status;
    const char *missing; /* The argument whose name the thread's own message must hold. */
    bool has_own_message;
} worker;

static void *work_alone(void *argument)
{
    worker *self = argument;
    pthread_barrier_wait(self->start);
    self->status = run_steps(&self->run, 0);
    vesta_context *context = self->missing[0] == 'c' ? NULL : self->run.context;
    const vesta_status misuse = vesta_context_get_memory_usage(context, NULL);
    pthread_barrier_wait(self->start);
    self->has_own_message = misuse != VESTA_OK && strstr(vesta_error_message(), self->missing);
    run_close(&self->run);
    return NULL;
}

static void check_in_threads(const workload *work, vesta_context_options options)
{
    const double *serial = results_of(work, options);
    pthread_barrier_t start;
    CHECK(pthread_barrier_init(&start, NULL, THREADS) == 0);
    worker *workers = SCRATCH(worker, THREADS);
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (worker){.start = &start,
                              .run = run_prepare(work, options),
                              .missing = i % 2 ? "context is NULL" : "usage is NULL"};
        CHECK(pthread_create(&workers[i].thread, NULL, work_alone, &workers[i]) == 0);
    }
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_join(workers[i].thread, NULL) == 0);
    for (int i = 0; i < THREADS; i++) {
        CHECK_THAT(workers[i].status == VESTA_OK, "%s", vesta_status_name(workers[i].status));
        CHECK(same_bits(work->result_count, workers[i].run.results, serial));
        CHECK(workers[i].has_own_message);
    }
    pthread_barrier_destroy(&start);
}

Test(threads, eight_with_their_own_contexts_give_the_bits_of_a_serial_run)
{
    vesta_context_options options = test_context_options();
    options.threads = 2;
    const bool emulated = current_target() == TARGET_EMULATOR;
    FOR_EACH_WORKLOAD (work, emulated ? add_other_workloads(add_solver_workloads(NULL, 1, 1), 1)
                                      : every_workload(64, current_target() == TARGET_CPU ? 3 : 1))
        check_in_threads(work, options);
}

/* In bytes. A sanitizer has a heap of its own, and defines this. */
__attribute__((weak)) size_t __sanitizer_get_current_allocated_bytes(void);

static int64_t heap_in_use(void)
{
    if (__sanitizer_get_current_allocated_bytes)
        return (int64_t)__sanitizer_get_current_allocated_bytes();
    const struct mallinfo2 heap = mallinfo2();
    return (int64_t)(heap.uordblks + heap.hblkhd);
}

/* A card takes milliseconds to make a context, so one serves a whole round of the workloads. */
static void run_round(workload_run *runs, int count)
{
    vesta_context *context = test_context();
    const vesta_memory_usage idle = memory_usage(context);
    for (int i = 0; i < count; i++) {
        runs[i].context = context;
        CHECK_OK(run_steps(&runs[i], 0));
        run_close(&runs[i]);
    }
    const vesta_memory_usage usage = memory_usage(context);
    CHECK(usage.device_bytes == idle.device_bytes && usage.pinned_bytes == idle.pinned_bytes);
    vesta_context_destroy(context);
}

Test(large, ten_thousand_cycles_do_not_grow_memory)
{
    const workload *list = add_solver_workloads(NULL, 1, 1);
    int count = 0;
    FOR_EACH_WORKLOAD (work, list)
        count++;
    workload_run *runs = SCRATCH(workload_run, count);
    for (int i = 0; i < count; i++, list = list->next)
        runs[i] = run_prepare(list, test_context_options());

    /* The emulator is slow, and the fault tests count its every block. */
    const int cycles = current_target() == TARGET_EMULATOR ? 20 : 10000;
    const int64_t cached_bytes = 128 << 10; /* Freed blocks that malloc still counts. */
    for (int cycle = 0; cycle < cycles / 20; cycle += count)
        run_round(runs, count);
    const int64_t warm = heap_in_use();
    for (int cycle = 0; cycle < cycles; cycle += count)
        run_round(runs, count);
    const int64_t growth = heap_in_use() - warm;
    CHECK_THAT(growth < cached_bytes, "the heap grew by %ld bytes", (long)growth);
}

/* Returns the peak, or 0 if the budget was too small. */
static int64_t peak_within(const workload *work, int64_t budget)
{
    describe_case("%s, within %ld bytes", work->name, (long)budget);
    workload_run run = run_prepare(work, test_context_options());
    run.context_options.memory_budget = budget;
    const vesta_status status = run_steps(&run, 0);
    if (status != VESTA_OK)
        CHECK_FAILS(status, VESTA_OUT_OF_DEVICE_MEMORY, "budget");
    const int64_t peak = run.context ? memory_usage(run.context).peak_device_bytes : 0;
    CHECK(budget == 0 || peak <= budget);
#ifdef VESTA_EMULATED
    CHECK(emulator_read_counters().live_device_bytes ==
          (run.context ? memory_usage(run.context).device_bytes : 0));
#endif
    run_close(&run);
    return status == VESTA_OK ? peak : 0;
}

Test(budget, is_never_exceeded_and_need_be_no_more_than_the_peak)
{
    FOR_EACH_WORKLOAD (work, every_workload(1, 1)) {
        const int64_t peak = peak_within(work, 0);
        CHECK(peak > 0 && peak_within(work, peak) > 0);
        peak_within(work, peak - 1);
        peak_within(work, random_integer(1, peak - 1));
    }
}

#ifdef VESTA_HAVE_CUDA
/* Takes the device's memory behind the library's back, and returns the blocks. */
static void **fill_device(int64_t memory_bytes)
{
    enum {
        MOST_BLOCKS = 1 << 16
    };
    void **blocks = SCRATCH(void *, MOST_BLOCKS + 1);
    int count = 0;
    for (int64_t bytes = memory_bytes; bytes >= 256; bytes /= 2)
        while (count < MOST_BLOCKS && cudaMalloc(&blocks[count], (size_t)bytes) == cudaSuccess)
            count++;
    blocks[count] = NULL;
    CHECK(count > 0 && cudaGetLastError() == cudaErrorMemoryAllocation);
    return blocks;
}

/* What a pool has to spare may be enough. */
static void check_on_full_device(const workload *work, vesta_context *context)
{
    describe_case("%s, on a full device", work->name);
    workload_run run = run_prepare(work, test_context_options());
    run.context = context;
    const vesta_status status = run_steps(&run, 0);
    if (status != VESTA_OK)
        CHECK_FAILS(status, VESTA_OUT_OF_DEVICE_MEMORY, "memory");
    run_close(&run);
}

static void factor_and_solve(const fixture *self, const sample *matrix)
{
    CHECK_OK(vesta_solver_factor(self->solver, NULL));
    CHECK_OK(vesta_solver_solve(self->solver, random_vector(matrix->rows),
                                SCRATCH(double, matrix->columns), NULL));
}

Test(large, a_full_device_gives_a_clean_status_and_is_usable_afterwards)
{
    if (current_target() == TARGET_CPU)
        cr_skip_test("it needs a CUDA device");
    take_whole_card();
#ifdef VESTA_EMULATED
    emulator_machine machine = emulator_get_machine();
    machine.memory_bytes = 160 << 20;
    emulator_set_machine(&machine);
#endif
    vesta_context *context = test_context();
    DECLARE(vesta_device_properties, properties);
    CHECK_OK(vesta_context_get_properties(context, &properties));
    const graph_recipe chain = {"chain", GRAPH_CHAIN, current_target() == TARGET_CARD ? 2000 : 20,
                                .size = {3, 3}};
    const oracle truth = oracle_make(graph_sample(&chain), NULL, NULL);
    const method_case dense = {VESTA_METHOD_DENSE_CHOLESKY, VESTA_PRECISION_DOUBLE};
    fixture large = fixture_open(context, truth.matrix, FORM_BLOCKS, method_options(&dense));
    const method_case sparse = {VESTA_METHOD_SPARSE_CHOLESKY, VESTA_PRECISION_DOUBLE};
    fixture warm = fixture_open(context, truth.matrix, FORM_BLOCKS, method_options(&sparse));
    factor_and_solve(&warm, truth.matrix);
    const double *vector = device_copy(context, 2, (const double[]){3, -4});
    double norm = 0;
    CHECK_OK(vesta_context_trim(context));
    const workload *list = every_workload(1, 1);

    void **blocks = fill_device(properties.memory_bytes);
    factor_and_solve(&warm, truth.matrix);
    CHECK_FAILS(vesta_vector_norm(context, 2, VESTA_NORM_ONE, vector, &norm),
                VESTA_OUT_OF_DEVICE_MEMORY, "loading a kernel");
    CHECK_FAILS(vesta_solver_factor(large.solver, NULL), VESTA_OUT_OF_DEVICE_MEMORY,
                "device memory", "bytes in all");
    FOR_EACH_WORKLOAD (work, list) {
        check_on_full_device(work, context);
        check_on_full_device(work, NULL);
    }
    CHECK(cudaGetLastError() == cudaSuccess);
    for (void **block = blocks; *block; block++)
        CHECK(cudaFree(*block) == cudaSuccess);

    describe_case("with the memory given back");
    CHECK_OK(vesta_vector_norm(context, 2, VESTA_NORM_ONE, vector, &norm));
    CHECK(norm == 7);
    CHECK_OK(vesta_solver_factor(large.solver, NULL));
    check_factor(&large, &truth);
    fixture_close(&large);
    fixture_close(&warm);
    FOR_EACH_WORKLOAD (work, list)
        results_of(work, test_context_options());
    finish_context(context);
}
#endif

#ifdef VESTA_EMULATED
Test(room, is_needed_by_a_dense_matrix_only_after_an_allocation)
{
    emulator_machine machine = emulator_get_machine();
    machine.memory_bytes = 160 << 20;
    emulator_set_machine(&machine);
    vesta_context *context = test_context();
    const sample *matrix = dense_sample(20, 5);
    const method_case dense = {VESTA_METHOD_DENSE_CHOLESKY, VESTA_PRECISION_DOUBLE};
    fixture warm = fixture_open(context, matrix, FORM_DENSE_COLUMNS, method_options(&dense));
    factor_and_solve(&warm, matrix);

    void *filler = NULL;
    CHECK(cudaMalloc(&filler, 64 << 20) == cudaSuccess);
    factor_and_solve(&warm, matrix);
    vesta_device_buffer *buffer = NULL;
    CHECK_OK(vesta_device_buffer_create(context, 8, &buffer));
    CHECK_FAILS(vesta_solver_factor(warm.solver, NULL), VESTA_OUT_OF_DEVICE_MEMORY, "128 MiB");
    CHECK(cudaFree(filler) == cudaSuccess);
    factor_and_solve(&warm, matrix);

    vesta_device_buffer_destroy(buffer);
    fixture_close(&warm);
    finish_context(context);
}
#endif
