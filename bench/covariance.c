/* All marginal covariances of a pose graph or a bundle adjustment, against one factorization. */
#include "common/dataset.h"
#include "common/record.h"

#include <math.h>
#include <stdlib.h>

static const char USAGE[] = "bench_covariance [OPTION]... FILE\n"
                            "Times all marginal covariances of a g2o or BAL file's problem.\n";

enum {
    CHECKED_BLOCKS = 12 /* Evenly spread, with the first and the last. */
};

/* A BAL problem has no constant block, so damping takes away its free gauge. */
static const double BUNDLE_DAMPING = 1e-4;

/* Inverting and solving round differently, by about the condition number times 1e-16. */
static const double TOLERANCE = 1e-6;

/* The largest error in a block's first column, against a solve, in standard deviations. */
static double block_error(vesta_solver *solver, const dataset *data, int64_t block,
                          const double *marginal)
{
    const int64_t first = data->column_starts[block];
    const int64_t size = data->column_starts[block + 1] - first;
    double *x = allocate(data->column_starts[data->column_blocks], sizeof *x);
    x[first] = 1;
    vesta_solve_options options;
    vesta_solve_options_init(&options, sizeof options);
    options.right_side = VESTA_RIGHT_SIDE_NORMAL;
    require(vesta_solver_solve(solver, x, x, &options));
    double largest = 0;
    for (int64_t i = 0; i < size; i++) {
        const double difference = fabs(marginal[i] - x[first + i]);
        const double error =
            difference == 0 ? 0 : difference / sqrt(x[first] * marginal[i * size + i]);
        if (!(error <= TOLERANCE))
            fail("the covariance of block %ld is off by %g", (long)block, error);
        largest = fmax(largest, error);
    }
    free(x);
    return largest;
}

static double checked_error(vesta_solver *solver, const dataset *data, const double *values)
{
    double largest = 0;
    for (int64_t block = 0, checked = 0; block < data->column_blocks; block++) {
        if (block * (CHECKED_BLOCKS - 1) >= checked * (data->column_blocks - 1)) {
            largest = fmax(largest, block_error(solver, data, block, values));
            checked++;
        }
        const int64_t size = data->column_starts[block + 1] - data->column_starts[block];
        values += size * size;
    }
    return largest;
}

static vesta_covariance_report covariance_report_of(const vesta_covariance *covariance)
{
    vesta_covariance_report report;
    vesta_covariance_report_init(&report, sizeof report);
    require(vesta_covariance_get_report(covariance, &report));
    return report;
}

static void measure(const settings *chosen, vesta_context *context, const dataset *data,
                    vesta_solver *solver)
{
    vesta_covariance *covariance = NULL;
    require(vesta_covariance_analyze(solver, NULL, &covariance));
    const int64_t count = covariance_report_of(covariance).value_count;
    vesta_device_buffer *result = device_array(context, count * (int64_t)sizeof(double), NULL);
    vesta_damping damping;
    vesta_damping_init(&damping, sizeof damping);
    damping.alpha = damping.beta = data->is_graph ? 0 : BUNDLE_DAMPING;
    series factor = {0};
    series compute = {0};
    while (settings_want_more(chosen, &compute)) {
        const double start = now_milliseconds();
        require(vesta_covariance_factor(covariance, &damping));
        const double factored = now_milliseconds();
        require(vesta_covariance_compute(covariance, vesta_device_buffer_data(result),
                                         VESTA_MEMORY_DEVICE));
        series_add(&compute, now_milliseconds() - factored);
        series_add(&factor, factored - start);
    }
    double *values = download(context, count, vesta_device_buffer_data(result));
    const double error = checked_error(solver, data, values);
    const vesta_solver_report solver_report = report_of(solver);

    record_begin(chosen, "covariance", chosen->inputs[0], solver_label(context));
    record_device(context);
    record_report(&solver_report, NULL);
    record_count("blocks", data->column_blocks);
    record_number("error", error);
    record_number("condition", covariance_report_of(covariance).condition);
    record_count("peak_device_bytes", covariance_report_of(covariance).predicted_peak_bytes);
    record_number("analyze_ms", 1e3 * covariance_report_of(covariance).analyze_seconds);
    record_series("factor", &factor);
    record_series("covariance", &compute);
    record_end();
    free(values);
    vesta_device_buffer_destroy(result);
    vesta_covariance_destroy(covariance);
}

int main(int argument_count, char **arguments)
{
    const settings chosen = settings_parse(argument_count, arguments, USAGE);
    if (chosen.input_count != 1)
        fail("give one file");
    dataset data = dataset_read(chosen.inputs[0]);
    vesta_context *context = settings_context(&chosen, chosen.backend);
    vesta_model *model = dataset_model(&data, context);
    vesta_matrix *jacobian = NULL;
    require(vesta_model_linearize(model, &jacobian, NULL));
    vesta_solver_options options = chosen.solver;
    options.precision = VESTA_PRECISION_DOUBLE;
    options.damped = !data.is_graph;
    options.constant_blocks = data.constant_blocks;
    vesta_solver *solver = NULL;
    require(vesta_solver_analyze(jacobian, &options, &solver));
    measure(&chosen, context, &data, solver);
    vesta_solver_destroy(solver);
    vesta_model_destroy(model);
    vesta_context_destroy(context);
    dataset_release(&data);
    return EXIT_SUCCESS;
}
