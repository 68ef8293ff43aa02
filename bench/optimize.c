/* Levenberg-Marquardt to a known cost, and one of its steps, on a pose graph or a bundle. */
#include "common/exact_step.h"
#include "common/record.h"

#include <stdlib.h>

static const char USAGE[] =
    "usage: bench_optimize [OPTION]... FILE\n"
    "Times an exact step on a BAL or .g2o file, and with --cost a whole solve too.\n"
    "  --cost C          the known least cost; a solve ends within 0.1% of it\n"
    "  --solvers A,B     times only whole solves, with each of these methods\n"
    "  --backend B, --method M, --precision P, --ordering O   as for the vesta tool\n";

typedef enum phase {
    TOTAL,
    MODEL, /* Uploading the data and making the Jacobian's structure. */
    ANALYZE,
    JACOBIAN,
    FACTOR,
    SOLVE,
    COST,
    PHASES
} phase;

static const char *const PHASE_NAMES[PHASES] = {"total",  "model", "analyze", "jacobian",
                                                "factor", "solve", "cost"};

/* In a comparison, a method is stopped once it has taken this many times as long as the first. */
static const double patience = 20;

static int32_t reached_target(void *target, const vesta_progress *progress)
{
    return progress->cost <= *(const double *)target;
}

/* From arrays in host memory to the solution in host memory. Only a comparison has a time limit. */
static vesta_minimize_summary solve_once(const settings *chosen, vesta_context *context,
                                         dataset *data, double max_seconds, series *times)
{
    double target = COST_MARGIN * chosen->known_cost;
    vesta_minimize_options options;
    vesta_minimize_options_init(&options, sizeof options);
    options.solver = &chosen->solver;
    options.max_seconds = max_seconds;
    options.progress = reached_target;
    options.progress_user = &target;
    vesta_minimize_summary summary;
    vesta_minimize_summary_init(&summary, sizeof summary);
    dataset_restart(data);
    require(vesta_context_synchronize(context));

    const double start = now_milliseconds();
    model *fitted = dataset_model(data, context);
    const double modelled = now_milliseconds();
    const vesta_status status = model_minimize(fitted, &options, &summary);
    series_add(&times[TOTAL], now_milliseconds() - start);
    const bool refused = status == VESTA_OUT_OF_DEVICE_MEMORY || status == VESTA_TOO_LARGE;
    if (status != VESTA_CANCELLED && !(refused && max_seconds > 0))
        require_tool(status);
    series_add(&times[MODEL], modelled - start);
    series_add(&times[ANALYZE], 1e3 * summary.analyze_seconds);
    series_add(&times[JACOBIAN], 1e3 * summary.jacobian_seconds);
    series_add(&times[FACTOR], 1e3 * summary.factor_seconds);
    series_add(&times[SOLVE], 1e3 * summary.solve_seconds);
    series_add(&times[COST], 1e3 * summary.cost_seconds);
    model_destroy(fitted);
    return summary;
}

/* Evaluates afresh at the parameters that came back, so as not to rely on the summary. */
static double checked_cost(const settings *chosen, vesta_context *context, dataset *data)
{
    model *fitted = dataset_model(data, context);
    const double *residuals = NULL;
    double cost = 0;
    require_tool(model_evaluate(fitted, &residuals, &cost));
    model_destroy(fitted);
    if (!(cost <= COST_MARGIN * chosen->known_cost))
        fail("%s: the solve ended at a cost of %.7g, not within 0.1%% of %.7g", chosen->inputs[0],
             cost, chosen->known_cost);
    return cost;
}

static void record_miss(const settings *chosen, vesta_context *context, vesta_stop_reason reason)
{
    record_begin(chosen, "whole", chosen->inputs[0], solver_label(context));
    record_text("asked", vesta_method_name(chosen->solver.method));
    record_text("missed", reason == VESTA_STOP_FAILURE       ? "too large"
                          : reason == VESTA_STOP_MAX_SECONDS ? "too slow"
                                                             : "stops short");
    record_end();
}

/* Returns the seconds of the first run. */
static double measure_whole_solve(const settings *chosen, vesta_context *context, dataset *data,
                                  double max_seconds)
{
    series times[PHASES] = {0};
    vesta_context_reset_peak_memory(context);
    vesta_minimize_summary summary = solve_once(chosen, context, data, max_seconds, times);
    const double first_seconds = summary.total_seconds;
    if (max_seconds > 0 && summary.stop_reason != VESTA_STOP_CANCELLED) {
        record_miss(chosen, context, summary.stop_reason);
        return first_seconds;
    }
    while (settings_want_more(chosen, &times[TOTAL]))
        summary = solve_once(chosen, context, data, 0, times);
    const int64_t peak = peak_device_bytes(context);
    const double cost = checked_cost(chosen, context, data);

    record_begin(chosen, "whole", chosen->inputs[0], solver_label(context));
    record_device(context);
    record_text("asked", vesta_method_name(chosen->solver.method));
    record_text("method", vesta_method_name(summary.method));
    record_text("reason", summary.method_reason);
    record_text("precision", vesta_precision_name(summary.precision));
    record_count("iterations", summary.iterations);
    record_count("linear_iterations", summary.linear_iterations);
    record_number("final_cost", cost);
    record_count("peak_device_bytes", peak);
    for (phase part = TOTAL; part < PHASES; part++)
        record_series(PHASE_NAMES[part], &times[part]);
    record_end();
    return first_seconds;
}

static void compare_methods(settings chosen, vesta_context *context, dataset *data)
{
    double max_seconds = 0;
    for (vesta_method method = VESTA_METHOD_AUTO; vesta_method_name(method); method++) {
        if (!settings_include(&chosen, vesta_method_name(method)))
            continue;
        chosen.solver.method = method;
        const double seconds = measure_whole_solve(&chosen, context, data, max_seconds);
        if (max_seconds == 0)
            max_seconds = patience * seconds;
    }
}

int main(int argument_count, char **arguments)
{
    const settings chosen = settings_parse(argument_count, arguments, USAGE);
    if (chosen.input_count != 1)
        fail("give one file");
    if (chosen.solvers && chosen.known_cost == 0)
        fail("--solvers needs --cost");
    dataset data = dataset_read(chosen.inputs[0]);
    vesta_context *context = settings_context(&chosen, chosen.backend);
    if (chosen.solvers) {
        compare_methods(chosen, context, &data);
    } else {
        /* First, so that its first run shows what loading kernels and filling the pool cost. */
        if (chosen.known_cost > 0)
            measure_whole_solve(&chosen, context, &data, 0);
        measure_exact_step(&chosen, context, chosen.inputs[0], &data, VESTA_MEMORY_DEVICE);
    }
    vesta_context_destroy(context);
    dataset_release(&data);
    return EXIT_SUCCESS;
}
