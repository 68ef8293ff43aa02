/* OpenBLAS and METIS keep state for the whole process, which contexts must not disturb. */
#include "harness.h"
#include "problems/shapes.h"
#include "workloads/workloads.h"

#ifdef VESTA_HAVE_REFERENCE
#include "vesta/reference.h"
#endif

#include <pthread.h>
#include <signal.h>

enum {
    CALLERS = 4
};

typedef struct caller {
    workload_run run;
    const double *expected;
    int64_t factor_nonzeros;
    bool correct;
} caller;

static vesta_context_options on_cpu(int threads)
{
    vesta_context_options options = test_context_options();
    options.backend = VESTA_BACKEND_CPU;
    options.threads = threads;
    return options;
}

static void call_side_by_side(void *(*call)(void *), caller *callers)
{
    pthread_t threads[CALLERS];
    for (int i = 0; i < CALLERS; i++)
        CHECK(pthread_create(&threads[i], NULL, call, &callers[i]) == 0);
    for (int i = 0; i < CALLERS; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    for (int i = 0; i < CALLERS; i++)
        CHECK(callers[i].correct);
}

static void *solve_repeatedly(void *argument)
{
    caller *self = argument;
    self->correct = true;
    for (int round = 0; round < 3 && self->correct; round++) {
        self->correct =
            run_steps(&self->run, 0) == VESTA_OK &&
            same_bits(self->run.workload->result_count, self->run.results, self->expected);
        run_close(&self->run);
    }
    return NULL;
}

Test(threads, contexts_may_ask_the_blas_for_different_numbers_of_them)
{
    static const int threads[CALLERS] = {2, 7, 8, 3};
    const sample *matrix = dense_sample(1100, 64);
    caller callers[CALLERS];
    for (int i = 0; i < CALLERS; i++) {
        vesta_solver_options options =
            solver_options(VESTA_METHOD_DENSE_QR, VESTA_PRECISION_DOUBLE);
#ifdef VESTA_HAVE_REFERENCE
        options.reference = i == 0 ? vesta_reference_suitesparse() : NULL;
#endif
        const workload *work = add_solver_workload(NULL, matrix, FORM_DENSE_COLUMNS, options);
        workload_run alone = run_prepare(work, on_cpu(threads[i]));
        CHECK_OK(run_steps(&alone, 0));
        run_close(&alone);
        callers[i] =
            (caller){.run = run_prepare(work, on_cpu(threads[i])), .expected = alone.results};
    }
    call_side_by_side(solve_repeatedly, callers);
}

#ifdef VESTA_HAVE_REFERENCE
/* The first call stores the size of the factor, and later ones compare with it. */
static void *analyze(void *argument)
{
    caller *self = argument;
    workload_run *run = &self->run;
    DECLARE(vesta_solver_report, report);
    run->owns_context = true;
    self->correct = !vesta_context_create(&run->context_options, &run->context) &&
                    !input_create_matrix(&run->workload->input, run->context, &run->matrix) &&
                    !vesta_solver_analyze(run->matrix, &run->workload->options, &run->solver) &&
                    !vesta_solver_get_report(run->solver, &report);
    run_close(run);
    if (self->factor_nonzeros == 0)
        self->factor_nonzeros = report.factor_nonzeros;
    self->correct = self->correct && report.factor_nonzeros == self->factor_nonzeros;
    return NULL;
}

Test(threads, do_not_change_the_ordering_of_the_reference_or_a_signal_handler)
{
    /* With this much fill CHOLMOD tries METIS. */
    const graph_recipe loops = {"loops", GRAPH_LOOPS, 3000, .size = {3, 3}};
    vesta_solver_options options =
        solver_options(VESTA_METHOD_SPARSE_CHOLESKY, VESTA_PRECISION_DOUBLE);
    options.reference = vesta_reference_suitesparse();
    const workload *work = add_solver_workload(NULL, graph_sample(&loops), FORM_BLOCKS, options);
    caller alone = {.run = run_prepare(work, on_cpu(1))};
    CHECK(signal(SIGTERM, SIG_DFL) != SIG_ERR);
    analyze(&alone);
    CHECK(alone.correct);
    caller callers[CALLERS];
    for (int i = 0; i < CALLERS; i++)
        callers[i] = alone;
    call_side_by_side(analyze, callers);
    CHECK(signal(SIGTERM, SIG_DFL) == SIG_DFL);
}
#endif
