/* Bounds on parameters: the end is a minimum within them, and no evaluation lies outside. */
#include "fit.h"
#include "problems/survey.h"

enum {
    LINEAR_COLUMNS = 8
};

/* The columns are powers of one variable, so that holding one moves all the others far. */
static double polynomial(const fit *self, int row, const double *x, double *derivatives)
{
    double residual = -self->data[row];
    for (int j = 0; j < self->columns; j++) {
        derivatives[j] = pow((row + 1.0) / self->rows, j);
        residual += derivatives[j] * x[j];
    }
    return residual;
}

/* No parameter can gain this share of the cost by itself. Returns how many are at a bound. */
static int check_minimum(const fit *self, double share)
{
    double slopes[MOST_COLUMNS] = {0}, norms[MOST_COLUMNS] = {0};
    for (int i = 0; i < self->rows; i++) {
        double derivatives[MOST_COLUMNS] = {0};
        const double residual = self->formula(self, i, self->x, derivatives);
        for (int j = 0; j < self->columns; j++) {
            slopes[j] += derivatives[j] * residual;
            norms[j] += derivatives[j] * derivatives[j];
        }
    }
    int held = 0;
    for (int j = 0; j < self->columns; j++) {
        const bool is_held = self->x[j] == (slopes[j] > 0 ? self->lower : self->upper)[j];
        CHECK_THAT(is_held || slopes[j] * slopes[j] <= share * norms[j] * self->summary.final_cost,
                   "parameter %d is %.17g, with a slope of %g", j, self->x[j], slopes[j]);
        held += is_held;
    }
    return held;
}

static fit make_polynomial(void)
{
    fit self = make_fit(polynomial, MOST_ROWS, LINEAR_COLUMNS);
    for (int i = 0; i < self.rows; i++)
        self.data[i] = sin(0.3 * i) + random_real(-0.1, 0.1);
    self.lower = scratch_filled(LINEAR_COLUMNS, -7.1);
    self.upper = scratch_filled(LINEAR_COLUMNS, 3.3);
    return self;
}

static void check_reaches(vesta_context *context, fit task, const method_case *method, double cost)
{
    describe_case("%s in precision %d", vesta_method_name(method->method), method->precision);
    task.solver = method_options(method);
    task.residual_power = 30; /* The damping that holds a column is then past a float's range. */
    check_near(ldexp(converge(context, task).summary.final_cost / cost, -60), 1, 1e-5);
}

Test(bounds, every_method_and_strategy_finds_the_minimum_of_a_linear_problem)
{
    vesta_context *context = test_context();
    fit task = make_polynomial();
    const fit best = converge(context, task);
    const int held = check_minimum(&best, 1e-12);
    CHECK(held >= 2 && held < LINEAR_COLUMNS && best.summary.iterations <= 10);
    CHECK(best.summary.gradient_length < 1e-6);
    FOR_EACH_METHOD (method)
        check_reaches(context, task, method, best.summary.final_cost);
    FOR_EACH_QR (method)
        check_reaches(context, task, method, best.summary.final_cost);
    FOR_EACH_STRATEGY (strategy) {
        describe_case("%s", vesta_strategy_name(strategy));
        task.options.strategy = strategy;
        task.options.initial_radius = 1;
        const fit ended = converge(context, task);
        CHECK(check_minimum(&ended, 1e-10) == held);
    }
    finish_context(context);
}

/* On the bound y = 1.5 the slope vanishes at the root of 200 x^3 - 299 x - 1. */
Test(bounds, an_active_bound_does_not_stall_the_other_parameters_in_any_units)
{
    vesta_context *context = test_context();
    FOR_EACH_STRATEGY (strategy)
        for (int power = -100; power <= 100; power += 100) {
            describe_case("%s, at 2^%d", vesta_strategy_name(strategy), power);
            fit task = make_rosenbrock(strategy);
            task.x[0] = task.x[1] = 2;
            task.powers[1] = power;
            task.lower = (const double[]){-INFINITY, ldexp(1.5, power)};
            task = converge(context, task);
            check_near(task.x[0], 1.2243707487, 1e-7);
            CHECK(task.x[1] == 1.5 && task.summary.iterations <= 12);
        }
    finish_context(context);
}

Test(bounds, move_the_start_inside_and_may_be_equal_or_infinite)
{
    vesta_context *context = test_context();
    fit task = make_rosenbrock(VESTA_STRATEGY_LEVENBERG_MARQUARDT);
    const fit unbounded = converge(context, task);
    task.lower = (const double[]){-INFINITY, -INFINITY};
    CHECK(same_bits(2, converge(context, task).x, unbounded.x));

    task.lower = (const double[]){0.5, -INFINITY};
    task.upper = (const double[]){0.5, 0.75};
    const fit ended = converge(context, task);
    CHECK(ended.x[0] == 0.5);
    check_near(ended.x[1], 0.25, 1e-9);

    task.options.max_iterations = 0;
    CHECK_OK(run(context, &task));
    CHECK(task.x[0] == 0.5 && task.x[1] == 0.75 && task.summary.initial_cost == 12.625);
    CHECK(task.summary.gradient_norm == 50);

    task.upper = (const double[]){0.25, 1};
    CHECK_FAILS(run(context, &task), VESTA_INVALID_ARGUMENT, "bounds of parameter 0");
    task.upper = (const double[]){1, NAN};
    CHECK_FAILS(run(context, &task), VESTA_INVALID_ARGUMENT, "bounds of parameter 1");
    finish_context(context);
}

static double root(const fit *self, int row, const double *x, double *derivatives)
{
    derivatives[0] = 0.5 / sqrt(x[0]);
    return sqrt(x[0]) - self->data[row];
}

Test(bounds, steps_keep_off_a_bound_where_a_derivative_is_infinite_or_a_column_vanishes)
{
    vesta_context *context = test_context();
    fit task = make_fit(root, 1, 1);
    task.lower = (const double[]){0, -INFINITY};
    task.x[0] = 100;
    task.data[0] = 0.5;
    check_near(converge(context, task).x[0], 0.25, 1e-12);
    task.data[0] = -1;
    check_near(converge(context, task).summary.final_cost, 0.5, 1e-5);

    fit rates = make_decay(1, 0, 5, -0.3);
    rates.lower = task.lower;
    check_near(converge(context, rates).x[1], 0.7, 1e-9);
    finish_context(context);
}

/* With the amplitude too high, the best rate is infinite. */
Test(bounds, a_minimum_that_they_push_to_infinity_is_confirmed)
{
    vesta_context *context = test_context();
    fit task = make_decay(1, 0, 3, 0.5);
    for (int i = 0; i < task.rows; i++)
        task.data[i] = -1;
    task.lower = (const double[]){2, -INFINITY};
    task.options.max_iterations = 300;
    check_near(converge(context, task).summary.final_cost, 9, 1e-5);
    finish_context(context);
}

Test(bounds, need_their_columns_on_a_manifold_and_leave_constants_alone)
{
    vesta_context *context = test_context();
    const int last = SURVEY_PARAMETERS - 1;
    for (vesta_memory memory = VESTA_MEMORY_HOST; memory <= VESTA_MEMORY_DEVICE; memory++) {
        survey *task = survey_create(context, memory);
        double *x = scratch_copy(SURVEY_PARAMETERS, task->start);
        double *upper = scratch_filled(SURVEY_PARAMETERS, INFINITY);
        int32_t columns[SURVEY_PARAMETERS] = {0};
        upper[0] = x[0] - 1;
        upper[last] = task->truth[last] - 0.5;
        task->problem.upper_bounds = upper;
        CHECK_FAILS(vesta_minimize(&task->problem, NULL, x, VESTA_MEMORY_HOST, NULL),
                    VESTA_INVALID_ARGUMENT, "parameter_columns");
        task->problem.parameter_columns = columns;
        CHECK_FAILS(vesta_minimize(&task->problem, NULL, x, VESTA_MEMORY_HOST, NULL),
                    VESTA_INVALID_ARGUMENT, "repeated");
        columns[last] = last - SURVEY_POSES;
        CHECK_OK(vesta_minimize(&task->problem, NULL, x, VESTA_MEMORY_HOST, NULL));
        CHECK(x[0] == task->start[0] && x[last] == upper[last]);
        const double cost = survey_cost(task, x);
        for (int i = 4 * SURVEY_POSES; i < last; i++)
            for (int sign = -1; sign <= 1; sign += 2) {
                double *moved = scratch_copy(SURVEY_PARAMETERS, x);
                moved[i] += sign * 1e-3;
                CHECK(survey_cost(task, moved) > cost);
            }
        vesta_matrix_destroy(task->problem.jacobian);
    }
    finish_context(context);
}
