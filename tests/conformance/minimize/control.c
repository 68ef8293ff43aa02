/* How Levenberg-Marquardt stops, is cancelled and fails, on Rosenbrock's valley. */
#include "harness.h"

#include <math.h>

/* A third, constant residual makes the least cost 1/2, so that relative changes become small. */
typedef struct valley {
    vesta_problem problem;
    vesta_minimize_options options;
    vesta_minimize_summary summary;
    double x[3]; /* The last is unused. */
    int trials;
    int jacobians;
    int first_bad_trial; /* Counted from 1. */
    int bad_trials;
    vesta_status bad_status; /* VESTA_OK gives a NaN residual instead. */
    int bad_jacobian;
    bool wrong_sign;
    bool walled_in; /* Only the start is finite. */
    int cancel_at;
    int rejected;
    vesta_progress last;
} valley;

static double cost_at(const double *x)
{
    return (pow(10 * (x[1] - x[0] * x[0]), 2) + pow(1 - x[0], 2) + 1) / 2;
}

static vesta_status evaluate(void *user, const vesta_evaluation *request)
{
    valley *self = user;
    const double *x = request->parameters;
    request->residuals[0] = 10 * (x[1] - x[0] * x[0]);
    request->residuals[1] = 1 - x[0];
    request->residuals[2] = 1;
    if (request->jacobian) {
        /* The other three entries are never written, and must count as zero. */
        request->jacobian[0] = -20 * x[0];
        request->jacobian[1] = ++self->jacobians == self->bad_jacobian ? NAN : -1;
        request->jacobian[3] = 10;
        for (int i = 0; self->wrong_sign && i < 4; i++)
            request->jacobian[i] *= -1;
        return VESTA_OK;
    }
    if (self->walled_in && !same_bits(2, x, self->x))
        return VESTA_NOT_FINITE;
    const int since_first_bad = ++self->trials - self->first_bad_trial;
    if (since_first_bad < 0 || since_first_bad >= self->bad_trials)
        return VESTA_OK;
    if (self->bad_status == VESTA_OK)
        request->residuals[1] = NAN;
    return self->bad_status;
}

static int32_t watch(void *user, const vesta_progress *progress)
{
    valley *self = user;
    CHECK(progress->iteration == self->last.iteration + 1 && progress->radius > 0);
    if (progress->iteration > 0) {
        CHECK(progress->seconds >= self->last.seconds);
        CHECK(progress->accepted ? progress->cost <= self->last.cost
                                 : progress->cost == self->last.cost);
        self->rejected += !progress->accepted;
    }
    self->last = *progress;
    return progress->iteration == self->cancel_at;
}

static valley *create_valley(vesta_matrix *jacobian)
{
    valley *self = SCRATCH(valley, 1);
    *self = (valley){.x = {-1.2, 1}, .cancel_at = -1, .last.iteration = -1};
    vesta_problem_init(&self->problem, sizeof self->problem);
    self->problem.jacobian = jacobian;
    self->problem.evaluate = evaluate;
    self->problem.user = self;
    vesta_minimize_options_init(&self->options, sizeof self->options);
    self->options.progress = watch;
    self->options.progress_user = self;
    vesta_minimize_summary_init(&self->summary, sizeof self->summary);
    return self;
}

static vesta_matrix *create_jacobian(vesta_context *context, vesta_symmetry symmetry)
{
    DECLARE(vesta_dense_layout, layout);
    layout.rows = symmetry == VESTA_GENERAL ? 3 : 2;
    layout.columns = 2;
    layout.symmetry = symmetry;
    vesta_matrix *matrix = NULL;
    CHECK_OK(vesta_matrix_create_dense(context, &layout, &matrix));
    CHECK_OK(vesta_matrix_set_values(matrix, random_vector(6), VESTA_MEMORY_HOST));
    return matrix;
}

static vesta_status descend(valley *self)
{
    return vesta_minimize(&self->problem, &self->options, self->x, VESTA_MEMORY_HOST,
                          &self->summary);
}

static void check_stopped(const valley *self, vesta_stop_reason reason)
{
    CHECK_THAT(self->summary.stop_reason == reason, "stopped by %s, not %s",
               vesta_stop_reason_name(self->summary.stop_reason), vesta_stop_reason_name(reason));
    CHECK(fabs(self->summary.final_cost - cost_at(self->x)) < 1e-13);
    CHECK(self->summary.final_cost <= self->summary.initial_cost);
    CHECK(reason == VESTA_STOP_FAILURE || self->summary.iterations == self->last.iteration);
}

static void check_at_minimum(const valley *self)
{
    CHECK(fabs(self->x[0] - 1) < 1e-2 && fabs(self->x[1] - 1) < 1e-2);
}

Test(minimize, obeys_each_stopping_rule)
{
    vesta_context *context = test_context();
    vesta_matrix *jacobian = create_jacobian(context, VESTA_GENERAL);
    for (vesta_stop_reason reason = VESTA_STOP_FUNCTION_TOLERANCE; reason <= VESTA_STOP_CANCELLED;
         reason++) {
        describe_case("%s", vesta_stop_reason_name(reason));
        valley *run = create_valley(jacobian);
        run->options.jacobi_scaling = reason % 2;
        run->options.function_tolerance = reason == VESTA_STOP_FUNCTION_TOLERANCE ? 1e-6 : 0;
        run->options.gradient_tolerance = reason == VESTA_STOP_GRADIENT_TOLERANCE ? 1e-5 : 0;
        run->options.parameter_tolerance = reason == VESTA_STOP_PARAMETER_TOLERANCE ? 1e-5 : 0;
        run->options.max_iterations = reason == VESTA_STOP_MAX_ITERATIONS ? 7 : 100;
        run->options.max_seconds = reason == VESTA_STOP_MAX_SECONDS ? 1e-12 : 0;
        run->cancel_at = reason == VESTA_STOP_CANCELLED ? 7 : -1;
        CHECK(descend(run) == (reason == VESTA_STOP_CANCELLED ? VESTA_CANCELLED : VESTA_OK));
        check_stopped(run, reason);
        if (reason <= VESTA_STOP_PARAMETER_TOLERANCE)
            check_at_minimum(run);
        else if (reason != VESTA_STOP_MAX_SECONDS)
            CHECK(run->summary.iterations == 7 && run->summary.accepted_steps == 7 - run->rejected);
        CHECK(reason != VESTA_STOP_GRADIENT_TOLERANCE || run->last.gradient_norm <= 1e-5);
    }

    valley *idle = create_valley(jacobian);
    idle->options.max_iterations = 0;
    CHECK_OK(descend(idle));
    check_stopped(idle, VESTA_STOP_MAX_ITERATIONS);
    CHECK(idle->x[0] == -1.2 && idle->x[1] == 1);

    valley *defaults = create_valley(jacobian);
    CHECK_OK(vesta_minimize(&defaults->problem, NULL, defaults->x, VESTA_MEMORY_HOST, NULL));
    check_at_minimum(defaults);
    vesta_matrix_destroy(jacobian);
    finish_context(context);
}

static valley *with_bad_trials(vesta_matrix *jacobian, int first, int count, vesta_status status)
{
    valley *run = create_valley(jacobian);
    run->first_bad_trial = first;
    run->bad_trials = count;
    run->bad_status = status;
    return run;
}

static void check_bad_problems(vesta_context *context, vesta_matrix *jacobian)
{
    valley *run = create_valley(jacobian);
    CHECK_OK(descend(run));
    run->problem.evaluate = NULL;
    CHECK_FAILS(descend(run), VESTA_INVALID_ARGUMENT, "evaluate");
    CHECK(run->summary.stop_reason == VESTA_STOP_FAILURE && run->summary.iterations == 0);
    run = create_valley(jacobian);
    run->problem.parameter_count = 3;
    CHECK_FAILS(descend(run), VESTA_INVALID_ARGUMENT, "plus");
    run = create_valley(jacobian);
    run->options.initial_radius = 0;
    CHECK_FAILS(descend(run), VESTA_INVALID_ARGUMENT, "radius");
    run = create_valley(jacobian);
    run->options.function_tolerance = NAN;
    CHECK_FAILS(descend(run), VESTA_INVALID_ARGUMENT, "tolerance");
    run = create_valley(create_jacobian(context, VESTA_SYMMETRIC_LOWER));
    CHECK_FAILS(descend(run), VESTA_INVALID_ARGUMENT, "general");
    vesta_matrix_destroy(run->problem.jacobian);
}

Test(minimize, rejects_bad_points_and_keeps_the_best_on_failure)
{
    vesta_context *context = test_context();
    vesta_matrix *jacobian = create_jacobian(context, VESTA_GENERAL);
    static const vesta_status rejections[] = {VESTA_OK, VESTA_NOT_FINITE};
    for (int i = 0; i < LENGTH(rejections); i++) {
        valley *run = with_bad_trials(jacobian, 6, 3, rejections[i]);
        CHECK_OK(descend(run));
        check_at_minimum(run);
        CHECK(run->rejected >= 3);
    }

    valley *run = with_bad_trials(jacobian, 1, 1000, VESTA_NOT_FINITE);
    CHECK_FAILS(descend(run), VESTA_NOT_CONVERGED, "");
    check_stopped(run, VESTA_STOP_FAILURE);

    static const vesta_status failures[] = {VESTA_CALLBACK_FAILED, VESTA_NOT_POSITIVE_DEFINITE,
                                            VESTA_RANK_DEFICIENT, VESTA_NOT_CONVERGED};
    for (int i = 0; i < LENGTH(failures); i++) {
        run = with_bad_trials(jacobian, 10, 1, failures[i]);
        CHECK_FAILS(descend(run), failures[i], "callback");
        check_stopped(run, VESTA_STOP_FAILURE);
        CHECK(run->trials == 10 && run->summary.final_cost < run->summary.initial_cost);
    }

    run = create_valley(jacobian);
    run->bad_jacobian = 3;
    CHECK_FAILS(descend(run), VESTA_NOT_FINITE, "Jacobian");
    check_stopped(run, VESTA_STOP_FAILURE);

    run = create_valley(jacobian);
    run->x[0] = INFINITY;
    CHECK_FAILS(descend(run), VESTA_NOT_FINITE, "iteration 0");
    CHECK(run->x[0] == INFINITY && run->x[1] == 1);

    check_bad_problems(context, jacobian);
    vesta_matrix_destroy(jacobian);
    finish_context(context);
}

Test(minimize, tells_a_start_without_a_usable_step_from_a_minimum)
{
    vesta_context *context = test_context();
    vesta_matrix *jacobian = create_jacobian(context, VESTA_GENERAL);
    for (int walled_in = 0; walled_in < 2; walled_in++) {
        valley *run = create_valley(jacobian);
        run->walled_in = walled_in;
        run->wrong_sign = !walled_in;
        CHECK_FAILS(descend(run), VESTA_NOT_CONVERGED, "usable step");
        check_stopped(run, VESTA_STOP_FAILURE);
    }

    valley *restart = create_valley(jacobian);
    restart->x[0] = 1 + 1e-12;
    restart->options.function_tolerance = restart->options.gradient_tolerance = 0;
    restart->options.parameter_tolerance = 0;
    CHECK_OK(descend(restart));
    CHECK(restart->summary.accepted_steps == 0);
    vesta_matrix_destroy(jacobian);
    finish_context(context);
}

Test(minimize, does_not_take_a_tiny_initial_radius_for_convergence)
{
    vesta_context *context = test_context();
    vesta_matrix *jacobian = create_jacobian(context, VESTA_GENERAL);
    static const double radii[] = {1e-7, 1e-12, 1e-40};
    for (int i = 0; i < LENGTH(radii); i++) {
        describe_case("a radius of %g", radii[i]);
        valley *run = create_valley(jacobian);
        run->options.initial_radius = radii[i];
        CHECK_OK(descend(run));
        CHECK(run->summary.stop_reason != VESTA_STOP_MAX_ITERATIONS);
        check_at_minimum(run);

        run = create_valley(jacobian);
        run->options.initial_radius = radii[i];
        run->wrong_sign = true;
        CHECK_FAILS(descend(run), VESTA_NOT_CONVERGED, "usable step");

        run = create_valley(jacobian);
        run->options.initial_radius = radii[i];
        run->x[0] = 1 + 1e-9;
        CHECK_OK(descend(run));
        CHECK(run->summary.stop_reason != VESTA_STOP_MAX_ITERATIONS);
    }
    vesta_matrix_destroy(jacobian);
    finish_context(context);
}

static vesta_status add_step(void *user, const double *x, const double *step, double *moved,
                             void *stream)
{
    (void)user;
    (void)stream;
    for (int i = 0; i < 3; i++)
        moved[i] = x[i] + step[i];
    return VESTA_OK;
}

Test(minimize, is_not_stopped_by_a_large_constant)
{
    vesta_context *context = test_context();
    DECLARE(vesta_dense_layout, layout);
    layout.rows = layout.columns = 3;
    vesta_matrix *jacobian = NULL;
    CHECK_OK(vesta_matrix_create_dense(context, &layout, &jacobian));
    for (int with_plus = 0; with_plus < 2; with_plus++) {
        valley *run = create_valley(jacobian);
        run->x[2] = 1.7e9;
        run->problem.constant_blocks = (const uint8_t[]){0, 0, 1};
        run->problem.plus = with_plus ? add_step : NULL;
        CHECK_OK(descend(run));
        check_at_minimum(run);
    }
    vesta_matrix_destroy(jacobian);
    finish_context(context);
}
