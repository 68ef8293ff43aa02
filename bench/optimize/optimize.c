/* Whole solves of pose graphs and bundles, through the model API. */
#include "common/exact_step.h"
#include "common/record.h"
#include "functor_camera.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char USAGE[] =
    "usage: bench_optimize [OPTION]... FILE[=COST]...\n"
    "Times the solve of each BAL or .g2o file, from arrays in host memory to parameters in host\n"
    "memory. It is stopped within 0.1% of the known COST, and without one runs to its own end.\n"
    "  --converge        runs to its own end with a COST too\n"
    "  --solvers A,B     compares these methods, auto among them\n"
    "  --functor         has the BAL camera as a user's functor\n"
    "  --huber S         has a Huber loss of this scale\n"
    "  --utm             moves a bundle by (5e5, 5e6, 100)\n"
    "  --step            also times one exact step\n"
    "  --brief           prints a line for people, and with --trace one for each step too\n"
    "  --memory-limit GiB, and as for the vesta tool --iterations N, --forcing F, --backend B,\n"
    "  --method M, --precision P and --ordering O\n";

typedef enum phase {
    TOTAL,
    MODEL, /* Adding the groups, which uploads and checks them. */
    ANALYZE,
    JACOBIAN,
    FACTOR,
    SOLVE,
    COST,
    RESULT, /* Copying the parameters back. */
    PHASES
} phase;

static const char *const PHASE_NAMES[PHASES] = {"total",  "model", "analyze", "jacobian",
                                                "factor", "solve", "cost",    "result"};

/* In a comparison, a method is stopped once it has taken this many times as long as the first. */
static const double patience = 8;

/* And this much more, for loading its kernels. */
static const double loading_seconds = 0.1;

static const double UTM_ORIGIN[3] = {5e5, 5e6, 100};

/* The runs of one method on one file. */
typedef struct trial {
    const settings *chosen;
    vesta_context *context;
    const char *path;
    dataset *data;
    double known_cost;  /* 0 if not given. */
    double max_seconds; /* 0 for no limit. */
    series times[PHASES];
    vesta_minimize_summary summary;
    const char *missed; /* Why there is no result to time; NULL if there is one. */
    double cost;
    int64_t peak_bytes;
} trial;

static bool has_target(const trial *self)
{
    return self->known_cost > 0 && !self->chosen->converge;
}

static int32_t on_progress(void *user, const vesta_progress *progress)
{
    const trial *self = user;
    if (self->chosen->trace && self->times[TOTAL].count == 0)
        (void)fprintf(stderr, "%4d  cost %.7e  quality %5.2f  radius %.1e  CG %3ld  %.2f ms\n",
                      progress->iteration, progress->cost, progress->step_quality, progress->radius,
                      (long)progress->linear_iterations, 1e3 * progress->seconds);
    return has_target(self) && progress->cost <= COST_MARGIN * self->known_cost;
}

static const char *miss_of(const trial *self, vesta_status status)
{
    if (status == VESTA_OUT_OF_DEVICE_MEMORY || status == VESTA_TOO_LARGE)
        return "too large";
    if (status == VESTA_CANCELLED)
        return NULL;
    if (status != VESTA_NOT_CONVERGED)
        require(status);
    if (self->summary.stop_reason == VESTA_STOP_MAX_SECONDS)
        return "too slow";
    return has_target(self) ? "stops short" : NULL;
}

static void solve_once(trial *self)
{
    vesta_minimize_options options = self->chosen->minimize;
    options.solver = &self->chosen->solver;
    options.max_seconds = self->times[TOTAL].count == 0 ? self->max_seconds : 0;
    options.progress = on_progress;
    options.progress_user = self;
    vesta_minimize_summary *summary = &self->summary;
    vesta_minimize_summary_init(summary, sizeof *summary);

    const double start = wait_and_read_clock(self->context);
    vesta_model *model = dataset_model(self->data, self->context);
    const double modelled = now_milliseconds();
    self->missed = miss_of(self, vesta_model_solve(model, &options, summary));
    const double solved = now_milliseconds();
    dataset_take_solution(self->data, model);
    const double end = now_milliseconds();
    vesta_model_destroy(model);

    series_add(&self->times[TOTAL], end - start);
    series_add(&self->times[MODEL], modelled - start);
    series_add(&self->times[ANALYZE], 1e3 * summary->analyze_seconds);
    series_add(&self->times[JACOBIAN], 1e3 * summary->jacobian_seconds);
    series_add(&self->times[FACTOR], 1e3 * summary->factor_seconds);
    series_add(&self->times[SOLVE], 1e3 * summary->solve_seconds);
    series_add(&self->times[COST], 1e3 * summary->cost_seconds);
    series_add(&self->times[RESULT], end - solved);
}

static void print_trial(const trial *self)
{
    const char *slash = strrchr(self->path, '/');
    const char *name = slash ? slash + 1 : self->path;
    const vesta_minimize_summary *summary = &self->summary;
    printf("%-20.*s %s%-15s %7.2f ms %5.0f MB %3d steps %4ld CG |", (int)strcspn(name, "."), name,
           self->chosen->solver.method == VESTA_METHOD_AUTO ? "*" : " ",
           vesta_method_name(summary->method), series_median(&self->times[TOTAL]),
           1e-6 * (double)self->peak_bytes, summary->iterations, (long)summary->linear_iterations);
    for (phase part = MODEL; part < PHASES; part++)
        printf(" %.3s %.1f", PHASE_NAMES[part], series_median(&self->times[part]));
    printf(" | cost %.7g", self->cost);
    if (self->known_cost > 0)
        printf(" (%.5f)", self->cost / self->known_cost);
    if (self->missed || !has_target(self))
        printf(" %s", self->missed ? self->missed : vesta_stop_reason_name(summary->stop_reason));
    putchar('\n');
    (void)fflush(stdout);
}

static void record_trial(const trial *self)
{
    const vesta_minimize_summary *summary = &self->summary;
    record_begin(self->chosen, self->chosen->functor ? "functor" : "whole", self->path,
                 solver_label(self->context));
    record_device(self->context);
    record_text("asked", vesta_method_name(self->chosen->solver.method));
    record_text("method", vesta_method_name(summary->method));
    record_text("reason", summary->method_reason);
    record_text("precision", vesta_precision_name(summary->precision));
    record_text("stop_reason", vesta_stop_reason_name(summary->stop_reason));
    record_count("iterations", summary->iterations);
    record_count("linear_iterations", summary->linear_iterations);
    record_count("residuals", self->data->row_blocks);
    record_number("final_cost", self->cost);
    record_count("peak_device_bytes", self->peak_bytes);
    if (self->missed)
        record_text("missed", self->missed);
    for (phase part = TOTAL; part < PHASES && !self->missed; part++)
        record_series(PHASE_NAMES[part], &self->times[part]);
    record_end();
}

static void measure(trial *self)
{
    vesta_context_reset_peak_memory(self->context);
    do
        solve_once(self);
    while (!self->missed && settings_want_more(self->chosen, &self->times[TOTAL]));
    self->peak_bytes = peak_device_bytes(self->context);
    self->cost = dataset_solution_cost(self->data, self->context);
    if (!self->missed && has_target(self) && !(self->cost <= COST_MARGIN * self->known_cost))
        fail("%s: the parameters have a cost of %.7g, not the reported %.7g", self->path,
             self->cost, self->summary.final_cost);
    (self->chosen->brief ? print_trial : record_trial)(self);
}

/* Returns whether the first method, or the only one, had a result. */
static bool measure_methods(settings chosen, vesta_context *context, int input, dataset *data)
{
    const vesta_method only = chosen.solver.method;
    if (!chosen.has_precision)
        chosen.solver.precision = VESTA_PRECISION_AUTO;
    double max_seconds = 0;
    bool has_result = true;
    for (vesta_method method = VESTA_METHOD_AUTO; vesta_method_name(method); method++) {
        if (chosen.solvers ? !settings_include(&chosen, vesta_method_name(method)) : method != only)
            continue;
        chosen.solver.method = method;
        trial runs = {.chosen = &chosen,
                      .context = context,
                      .path = chosen.inputs[input],
                      .data = data,
                      .known_cost = chosen.known_costs[input],
                      .max_seconds = max_seconds};
        measure(&runs);
        if (max_seconds == 0) {
            has_result = !runs.missed;
            const double seconds = series_first(&runs.times[TOTAL]) / 1e3;
            max_seconds = has_target(&runs) ? patience * seconds + loading_seconds : INFINITY;
        }
    }
    return has_result;
}

int main(int argument_count, char **arguments)
{
    const settings chosen = settings_parse(argument_count, arguments, USAGE);
    dataset *all = dataset_read_all(chosen.input_count, chosen.inputs);
    vesta_context *context = settings_context(&chosen, chosen.backend);
    bool has_results = true;
    for (int input = 0; input < chosen.input_count; input++) {
        dataset *data = &all[input];
        data->huber_scale = chosen.huber_scale;
        if (data->is_graph && (chosen.functor || chosen.utm))
            fail("--functor and --utm are for BAL files");
        if (chosen.functor)
            data->camera = functor_camera();
        if (chosen.utm)
            dataset_shift(data, UTM_ORIGIN);
        has_results &= measure_methods(chosen, context, input, data);
        if (chosen.step)
            measure_exact_step(&chosen, context, chosen.inputs[input], data, VESTA_MEMORY_DEVICE);
        dataset_release(data);
    }
    free(all);
    vesta_context_destroy(context);
    return has_results ? EXIT_SUCCESS : EXIT_FAILURE;
}
