/* The doglegs, non-monotonic steps, the trust region's limits, and following Ceres. */
#include "fit.h"
#include "problems/survey.h"

enum {
    MOST_STEPS = 101
};

typedef struct history {
    int steps;
    vesta_progress step[MOST_STEPS];
} history;

static int32_t record(void *user, const vesta_progress *progress)
{
    history *self = user;
    self->step[self->steps = progress->iteration] = *progress;
    return 0;
}

static history *watch(vesta_minimize_options *options)
{
    options->progress = record;
    return options->progress_user = SCRATCH(history, 1);
}

static void follow_ceres(vesta_minimize_options *options)
{
    options->follow_ceres = options->jacobi_scaling = 1;
    options->function_tolerance = 1e-6;
    options->gradient_tolerance = 1e-10;
    options->parameter_tolerance = 1e-8;
}

/* The counts and the costs are those of Ceres 2.1 with DENSE_QR. */
Test(strategies, take_the_steps_of_ceres)
{
    vesta_context *context = test_context();
    static const int counts[][2] = {{35, 21}, {29, 24}, {32, 0}};
    FOR_EACH_STRATEGY (strategy)
        for (int climbs = 0; climbs < 2 && counts[strategy][climbs] > 0; climbs++) {
            describe_case("%s, non-monotonic %d", vesta_strategy_name(strategy), climbs);
            fit task = make_rosenbrock(strategy);
            follow_ceres(&task.options);
            task.options.nonmonotonic_steps = 5 * climbs;
            task = converge(context, task);
            CHECK(task.summary.iterations == counts[strategy][climbs]);
            CHECK(task.summary.final_cost < 1e-17);
        }

    static const struct {
        int iterations;
        double cost;
    } searches[] = {{26, 0.0237911184995}, {36, 0.0234039861818}, {26, 0.0237548510902}};
    for (vesta_interpolation kind = 0; kind < LENGTH(searches); kind++) {
        describe_case("interpolation %d", kind);
        fit task = make_decay(2, 0, 0.1, 3);
        for (int i = 0; i < task.rows; i++)
            task.data[i] += 0.01 * cos(3 * i);
        task.lower = (const double[]){0, -1};
        task.upper = (const double[]){1.8, INFINITY};
        follow_ceres(&task.options);
        task.options.line_search.interpolation = kind;
        task = converge(context, task);
        CHECK(task.summary.iterations == searches[kind].iterations);
        CHECK(task.summary.line_search_steps > 0);
        check_near(task.summary.final_cost, searches[kind].cost, 1e-10);
    }
    finish_context(context);
}

Test(strategies, doglegs_converge_with_every_method_and_constant_blocks)
{
    vesta_context *context = test_context();
    const survey *task = survey_create(context, VESTA_MEMORY_HOST);
    int turn = 0;
    FOR_EACH_METHOD (method) {
        const vesta_solver_options solver = method_options(method);
        DECLARE(vesta_minimize_options, options);
        options.solver = &solver;
        options.strategy = VESTA_STRATEGY_DOGLEG + turn++ % 2;
        options.initial_radius = 1;
        describe_case("%s", vesta_method_name(method->method));
        double *x = scratch_copy(SURVEY_PARAMETERS, task->start);
        CHECK_OK(vesta_minimize(&task->problem, &options, x, VESTA_MEMORY_HOST, NULL));
        CHECK(relative_difference(SURVEY_PARAMETERS, x, task->truth) < 1e-7);
        CHECK(same_bits(4, x, task->start));
    }
    vesta_matrix_destroy(task->problem.jacobian);
    finish_context(context);
}

Test(strategies, nonmonotonic_steps_climb_but_return_the_best_point)
{
    vesta_context *context = test_context();
    fit task = make_rosenbrock(VESTA_STRATEGY_LEVENBERG_MARQUARDT);
    task.options.nonmonotonic_steps = 5;
    const history *seen = watch(&task.options);
    check_near(converge(context, task).x[0], 1, 1e-9);
    int climb = 1;
    while (climb < seen->steps && seen->step[climb].cost <= seen->step[climb - 1].cost)
        climb++;
    CHECK(climb < seen->steps && seen->step[climb].accepted);
    const vesta_progress best = seen->step[climb - 1];

    fit before = task;
    before.options.max_iterations = climb - 1;
    task.options.max_iterations = climb;
    CHECK_OK(run(context, &before));
    CHECK_OK(run(context, &task));
    CHECK(same_bits(2, task.x, before.x) && task.summary.final_cost == best.cost);
    CHECK(task.summary.gradient_length == best.gradient_length);
    finish_context(context);
}

Test(strategies, keep_to_the_limits_on_the_radius_and_the_quality)
{
    vesta_context *context = test_context();
    FOR_EACH_STRATEGY (strategy) {
        describe_case("%s", vesta_strategy_name(strategy));
        fit task = make_rosenbrock(strategy);
        const history *seen = watch(&task.options);
        task.options.initial_radius = task.options.max_radius = 2;
        task.options.min_step_quality = 0.9;
        task.options.max_iterations = 15;
        CHECK_OK(run(context, &task));
        for (int i = 1; i <= seen->steps; i++)
            CHECK(seen->step[i].radius <= 2 &&
                  seen->step[i].accepted == (seen->step[i].step_quality > 0.9));

        task = make_rosenbrock(strategy);
        task.options.min_radius = 6000;
        CHECK_OK(run(context, &task));
        CHECK(task.summary.stop_reason == VESTA_STOP_MIN_RADIUS && task.summary.iterations == 1);
    }
    finish_context(context);
}

static double line(const fit *self, int row, const double *x, double *derivatives)
{
    derivatives[0] = 2;
    return 2 * x[0] - self->data[row];
}

Test(strategies, limit_the_diagonal_and_the_invalid_steps)
{
    vesta_context *context = test_context();
    fit task = make_fit(line, 1, 1);
    task.data[0] = 5;
    task.options.jacobi_scaling = 0;
    task.options.initial_radius = task.options.max_iterations = 1;
    for (int diagonal = 1; diagonal <= 6; diagonal += 5) {
        fit limited = task;
        limited.options.min_diagonal = limited.options.max_diagonal = diagonal;
        CHECK_OK(run(context, &limited));
        check_near(limited.x[0], 10.0 / (4 + diagonal), 1e-14);
    }

    /* Nothing damps the empty second column. */
    task.columns = task.rows = 2;
    task.solver.method = VESTA_METHOD_DENSE_CHOLESKY;
    task.options.min_diagonal = 0;
    task.options.max_iterations = 100;
    task.options.max_invalid_steps = 3;
    const history *seen = watch(&task.options);
    CHECK_FAILS(run(context, &task), VESTA_NOT_CONVERGED, "max_invalid_steps");
    CHECK(task.summary.iterations == 3 && !seen->step[2].valid && isnan(seen->step[2].trial_cost));

    task.options.follow_ceres = 1;
    CHECK_FAILS(run(context, &task), VESTA_INVALID_ARGUMENT, "follow_ceres");
    task.options.strategy = 3;
    CHECK_FAILS(run(context, &task), VESTA_INVALID_ARGUMENT, "strategy");
    finish_context(context);
}

static vesta_minimize_summary take_steps(const survey *task, const vesta_minimize_options *options)
{
    DECLARE(vesta_minimize_summary, summary);
    double *x = scratch_copy(SURVEY_PARAMETERS, task->start);
    CHECK_OK(vesta_minimize(&task->problem, options, x, VESTA_MEMORY_HOST, &summary));
    return summary;
}

Test(strategies, a_loose_forcing_tolerance_leaves_the_least_iterations)
{
    vesta_context *context = test_context();
    const survey *task = survey_create(context, VESTA_MEMORY_HOST);
    const vesta_solver_options solver = solver_options(VESTA_METHOD_CGNR, VESTA_PRECISION_DOUBLE);
    DECLARE(vesta_minimize_options, options);
    options.solver = &solver;
    options.max_iterations = 1;
    options.forcing_tolerance = 2;
    CHECK(take_steps(task, &options).linear_iterations == 1);
    options.forcing_tolerance = 1;
    CHECK(take_steps(task, &options).linear_iterations == 2);
    options.min_linear_iterations = 5;
    CHECK(take_steps(task, &options).linear_iterations == 5);
    vesta_matrix_destroy(task->problem.jacobian);
    finish_context(context);
}

static vesta_status halve_step(void *user, const double *parameters, const double *step,
                               double *result, void *stream)
{
    (void)user, (void)stream;
    for (int j = 0; j < 2; j++)
        result[j] = parameters[j] + step[j] / 2;
    return VESTA_OK;
}

/* At the start the gradient is -(107.8, 44). */
Test(strategies, a_gradient_tolerance_on_a_manifold_measures_through_plus)
{
    vesta_context *context = test_context();
    fit task = make_rosenbrock(VESTA_STRATEGY_LEVENBERG_MARQUARDT);
    task.options.max_iterations = 0;
    task.options.gradient_tolerance = 60;
    CHECK_OK(run(context, &task));
    CHECK(task.summary.stop_reason == VESTA_STOP_MAX_ITERATIONS);
    check_near(task.summary.gradient_length, hypot(107.8, 44), 1e-12);
    task.plus = halve_step;
    CHECK(converge(context, task).summary.stop_reason == VESTA_STOP_GRADIENT_TOLERANCE);
    check_near(converge(context, task).summary.gradient_norm, 107.8 / 2, 1e-12);
    finish_context(context);
}
