#include "sparse_solver.h"

#include <stdio.h>
#include <stdlib.h>

static const char USAGE[] =
    "usage: bench_sparse [OPTION]... FILE...\n"
    "Times sparse Cholesky on .mtx files, and on J'J + I with the pattern of .g2o and BAL files.\n"
    "  --solvers A,B     of vesta-cuda, vesta-cpu, cholmod, cholmod-serial and cudss (all); of\n"
    "                    vesta-cuda-csr and vesta-cpu-csr, which get the blocks as CSR; and of "
    "the\n"
    "                    set-ups cudss-multiblock, cudss-general and cudss-deep\n"
    "  --reduced         the pattern of each BAL file's camera system instead\n"
    "  --condition K     ill-condition each .mtx file, with links K times as stiff as the rest\n"
    "  --ordering O, --precision P   for Vesta; the peers choose their own and use FP64\n";

static const sparse_solver *const SOLVERS[] = {
#ifdef HAVE_CUDSS
    &peer_cudss,    &peer_cudss_multiblock,  &peer_cudss_general, &peer_cudss_deep,
#endif
    &vesta_on_cuda, &vesta_on_cuda_from_csr,
#ifdef HAVE_CHOLMOD
    &peer_cholmod,  &peer_cholmod_serial,
#endif
    &vesta_on_cpu,  &vesta_on_cpu_from_csr,
};

enum {
    SOLVER_COUNT = sizeof SOLVERS / sizeof(const sparse_solver *),
    ANALYSIS_REPEATS = 3 /* Analysis is the slow part, and varies least. */
};

/* Loose enough for any sound solver, peers included. The record has the error itself. */
static const double DOUBLE_TOLERANCE = 1e-12;
static const double SINGLE_TOLERANCE = 1e-4;

static void time_call(series *times, void (*call)(void *), void *state)
{
    const double start = now_milliseconds();
    call(state);
    series_add(times, now_milliseconds() - start);
}

static void warm_up(const settings *chosen, const sparse_solver *solver, vesta_context *context)
{
    spd_system system = spd_system_for_warming();
    void *state = solver->open(chosen, context, &system);
    solver->analyze(state);
    solver->factor(state);
    solver->solve(state);
    solver->close(state);
    spd_system_release(&system);
}

/* Returns the state of the last analysis. */
static void *time_analysis(const settings *chosen, const sparse_solver *solver,
                           vesta_context *context, const spd_system *system, series *times)
{
    const int repeats = chosen->repeats < ANALYSIS_REPEATS ? chosen->repeats : ANALYSIS_REPEATS;
    for (;;) {
        void *state = solver->open(chosen, context, system);
        time_call(times, solver->analyze, state);
        if (!series_wants_more(times, repeats, chosen->seconds / 2))
            return state;
        solver->close(state);
    }
}

static bool measure(const settings *chosen, const sparse_solver *solver, vesta_context *context,
                    const char *path, const spd_system *system)
{
    series analysis = {0};
    series factor = {0};
    series solve = {0};
    void *state = time_analysis(chosen, solver, context, system, &analysis);
    while (settings_want_more(chosen, &factor)) {
        if (solver->renew)
            solver->renew(state);
        time_call(&factor, solver->factor, state);
        time_call(&solve, solver->solve, state);
    }
    double *x = solver->solution(state);
    const double error = spd_system_backward_error(system, x);
    free(x);
    const bool single = chosen->solver.precision == VESTA_PRECISION_SINGLE;
    const bool correct = error < (single ? SINGLE_TOLERANCE : DOUBLE_TOLERANCE);
    if (correct) {
        record_begin(chosen, "sparse", path, solver->name);
        record_count("reduced", chosen->reduced);
        record_count("order", system->order);
        record_series("analyze", &analysis);
        record_outcome(error, &factor, &solve);
        solver->describe(state);
        record_end();
    } else {
        (void)fprintf(stderr, "%s: %s has a backward error of %g\n", path, solver->name, error);
    }
    solver->close(state);
    require(vesta_context_trim(context));
    return correct;
}

static bool can_run(const settings *chosen, const sparse_solver *solver)
{
    int32_t devices = 0;
    if (!settings_include(chosen, solver->name))
        return false;
    if (solver->backend == VESTA_BACKEND_CPU || vesta_device_count(&devices) == VESTA_OK)
        return true;
    (void)fprintf(stderr, "skipped %s: %s\n", solver->name, vesta_error_message());
    return false;
}

int main(int argument_count, char **arguments)
{
    const settings chosen = settings_parse(argument_count, arguments, USAGE);
    vesta_context *contexts[SOLVER_COUNT] = {NULL};
    int running = 0;
    for (int i = 0; i < SOLVER_COUNT; i++)
        if (can_run(&chosen, SOLVERS[i])) {
            contexts[i] = settings_context(&chosen, SOLVERS[i]->backend);
            warm_up(&chosen, SOLVERS[i], contexts[i]);
            running++;
        }
    if (running == 0)
        fail("none of the chosen solvers can run");
    bool correct = true;
    for (int input = 0; input < chosen.input_count; input++) {
        spd_system system = spd_system_read(chosen.inputs[input], chosen.reduced);
        if (chosen.condition > 0)
            spd_system_stiffen(&system, chosen.condition);
        for (int i = 0; i < SOLVER_COUNT; i++)
            if (contexts[i] && (system.blocks || !SOLVERS[i]->needs_blocks))
                correct &= measure(&chosen, SOLVERS[i], contexts[i], chosen.inputs[input], &system);
        spd_system_release(&system);
    }
    for (int i = 0; i < SOLVER_COUNT; i++)
        vesta_context_destroy(contexts[i]);
    return correct ? EXIT_SUCCESS : EXIT_FAILURE;
}
