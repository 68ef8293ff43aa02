/* The default stop from bad starts, at singular roots, and with callbacks that are not exact. */
#include "fit.h"

#include <float.h>

Test(minimize, does_not_judge_a_cost_by_the_one_it_started_from)
{
    vesta_context *context = test_context();
    for (int power = 21; power <= 61; power += 20) {
        describe_case("data of size 1e-%d", power);
        check_near(converge(context, make_decay(pow(10, -power), 0, 1, 1)).x[1], 0.7, 1e-9);
    }
    fit growth = make_decay(2, 0, 1, -7);
    for (int i = 0; i < growth.rows; i++)
        growth.data[i] = 2 * exp(0.3 * i);
    growth.options.max_iterations = 1000;
    check_near(converge(context, growth).x[1], -0.3, 1e-9);
    finish_context(context);
}

/* The decay has the last rows. The first holds the sum of all other parameters at zero. */
static double padded_decay(const fit *self, int row, const double *x, double *derivatives)
{
    if (row > 0)
        return decay(self, row - 1, x, derivatives);
    double sum = 0;
    for (int j = 2; j < self->columns; j++) {
        derivatives[j] = self->weights[0];
        sum += self->weights[0] * x[j];
    }
    return sum;
}

/* With a negative rate the model fits the last point alone, and the cost is all but level. */
Test(minimize, crosses_a_plateau)
{
    vesta_context *context = test_context();
    static const struct {
        int columns;
        double rate, weight;
    } cases[] = {{2, -1, 0}, {3, 1, 1e11}, {MOST_COLUMNS, -0.8, 1}};
    for (int c = 0; c < LENGTH(cases); c++) {
        describe_case("%d columns", cases[c].columns);
        fit task = make_fit(padded_decay, MOST_ROWS, cases[c].columns);
        for (int i = 0; i < task.rows; i++)
            task.data[i] = 5 * exp(-0.3 * i);
        task.weights[0] = cases[c].weight;
        task.x[0] = task.x[2] = 1;
        task.x[1] = cases[c].rate;
        task.options.max_iterations = 300;
        check_near(converge(context, task).x[1], 0.3, 1e-9);
    }
    finish_context(context);
}

Test(minimize, starts_from_a_tiny_amplitude)
{
    vesta_context *context = test_context();
    static const double sizes[] = {1e-10, DBL_EPSILON, 1e-20, 1e-100};
    for (int i = 0; i < LENGTH(sizes); i++) {
        describe_case("a first size of %g", sizes[i]);
        const fit task = converge(context, make_decay(2, 0, sizes[i], 1));
        check_near(task.x[1], 0.7, 1e-9);
        CHECK(task.summary.iterations <= 20);
    }
    finish_context(context);
}

/* A position is measured twice along a direction at the angle `origin`, and not across it. */
static double along(const fit *self, int row, const double *x, double *derivatives)
{
    derivatives[0] = cos(self->origin);
    derivatives[1] = sin(self->origin);
    return derivatives[0] * x[0] + derivatives[1] * x[1] - self->data[row];
}

Test(minimize, leaves_a_coordinate_without_information_alone)
{
    vesta_context *context = test_context();
    const double angles[] = {acos(-1), 3.141593, 1e-12};
    for (int i = 0; i < 2 * LENGTH(angles); i++) {
        describe_case("variant %d", i);
        fit task = make_fit(along, 2, 2);
        task.origin = angles[i / 2];
        task.data[0] = 3;
        task.data[1] = 3 + i % 2;
        task.x[0] = task.x[1] = 1;
        task = converge(context, task);
        check_near(fabs(task.x[0]), 3 + 0.5 * (i % 2), 1e-5);
        check_near(task.x[1], 1, 2);
    }
    finish_context(context);
}

/* Powell's singular function, or with one column a power of x - data[0]. */
static double singular(const fit *self, int row, const double *x)
{
    if (self->columns == 1)
        return pow(x[0] - self->data[0], self->data[1]);
    const double rows[] = {x[0] + 10 * x[1], sqrt(5) * (x[2] - x[3]), pow(x[1] - 2 * x[2], 2),
                           sqrt(10) * pow(x[0] - x[3], 2)};
    return rows[row];
}

/* Only the product of the first, second and the exponential of the fourth parameter matters. */
static double redundant(const fit *self, int row, const double *x)
{
    return x[0] * x[1] * exp(x[3] - x[2] * row) - self->data[row];
}

/* Forward differences with the step `origin`. */
static double differentiate(double (*value)(const fit *, int, const double *), const fit *self,
                            int row, const double *x, double *derivatives)
{
    const double residual = value(self, row, x);
    for (int j = 0; j < self->columns; j++) {
        double moved[4] = {x[0], x[1], x[2], x[3]};
        moved[j] += self->origin;
        derivatives[j] = (value(self, row, moved) - residual) / self->origin;
    }
    return residual;
}

static double numeric_singular(const fit *self, int row, const double *x, double *derivatives)
{
    return differentiate(singular, self, row, x, derivatives);
}

static double numeric_redundant(const fit *self, int row, const double *x, double *derivatives)
{
    return differentiate(redundant, self, row, x, derivatives);
}

static double power(const fit *self, int row, const double *x, double *derivatives)
{
    derivatives[0] = self->data[1] * pow(x[0] - self->data[0], self->data[1] - 1);
    return singular(self, row, x);
}

Test(minimize, converges_to_a_singular_root)
{
    vesta_context *context = test_context();
    fit powell = make_fit(numeric_singular, 4, 4);
    powell.origin = 1.5e-8;
    powell.x[0] = 3;
    powell.x[1] = -1;
    powell.x[3] = 1;
    check_near(converge(context, powell).x[0], 0, 1e-7);
    for (int variant = 0; variant < 8; variant++) {
        describe_case("variant %d", variant);
        fit task = make_fit(variant / 4 ? numeric_singular : power, 1, 1);
        task.origin = 1.5e-8;
        task.data[0] = variant % 2;
        task.data[1] = variant % 4 < 2 ? 2 : 3;
        task.x[0] = 2;
        check_near(converge(context, task).x[0], task.data[0], 1e-7);
    }
    finish_context(context);
}

Test(minimize, confirms_a_free_gauge_with_an_inexact_jacobian)
{
    vesta_context *context = test_context();
    for (int round = 0; round < 6 * thoroughness(); round++) {
        describe_case("round %d", round);
        fit task = make_decay(2, 0.05, 1, 1);
        const double least = converge(context, task).summary.final_cost;
        task.formula = numeric_redundant;
        task.columns = 4;
        task.origin = round % 2 ? 1e-4 : 1e-6;
        task.x[2] = task.x[3] = 0.5;
        check_near(converge(context, task).summary.final_cost, least, 1e-5 * least);
    }
    finish_context(context);
}

static double noisy_decay(const fit *self, int row, const double *x, double *derivatives)
{
    return decay(self, row, x, derivatives) + random_real(-1e-6, 1e-6);
}

static double float_decay(const fit *self, int row, const double *x, double *derivatives)
{
    return (double)(float)(decay(self, row, x, derivatives) + self->data[row]) - self->data[row];
}

Test(minimize, stops_at_the_noise_of_the_callback)
{
    vesta_context *context = test_context();
    static row_formula *const formulas[] = {decay, noisy_decay, float_decay};
    for (int round = 0; round < 9 * thoroughness(); round++) {
        describe_case("round %d", round);
        fit task = make_decay(random_real(1, 3), 0, 1, 1);
        task.formula = formulas[round % 3];
        task = converge(context, converge(context, task));
        check_near(task.x[1], 0.7, 1e-5);
        CHECK(task.formula != decay || task.summary.iterations <= 5);
    }
    finish_context(context);
}

/* A point on a stiff unit circle is drawn to (2, 2). */
static double stiff_circle(const fit *self, int row, const double *x, double *derivatives)
{
    if (row < 2) {
        derivatives[row] = 1;
        return x[row] - 2;
    }
    derivatives[0] = 2 * self->weights[0] * x[0];
    derivatives[1] = 2 * self->weights[0] * x[1];
    return self->weights[0] * (x[0] * x[0] + x[1] * x[1] - 1);
}

Test(minimize, does_not_report_convergence_in_a_valley_that_is_too_narrow)
{
    vesta_context *context = test_context();
    for (int exponent = 10; exponent <= 14; exponent += 2) {
        describe_case("a weight of 1e%d", exponent);
        fit task = make_fit(stiff_circle, 3, 2);
        task.weights[0] = pow(10, exponent);
        task.x[0] = 1;
        CHECK(run(context, &task) == VESTA_NOT_CONVERGED ||
              task.summary.stop_reason == VESTA_STOP_MAX_ITERATIONS ||
              task.summary.final_cost < 1.68);
    }
    finish_context(context);
}

/* |x - 1| + 1, whose slope at the kink is given the sign weights[0]. */
static double kink(const fit *self, int row, const double *x, double *derivatives)
{
    (void)row;
    derivatives[0] = self->weights[0];
    return fabs(x[0] - 1) + 1;
}

Test(minimize, tells_a_start_at_a_kink_from_a_wrong_jacobian_under_set_tolerances)
{
    vesta_context *context = test_context();
    fit task = make_fit(kink, 1, 1);
    task.options.function_tolerance = 1e-6;
    task.options.gradient_tolerance = task.options.parameter_tolerance = 0;
    task.weights[0] = -1;
    task.x[0] = 1;
    CHECK(converge(context, task).x[0] == 1);
    task.x[0] = 2;
    CHECK_FAILS(run(context, &task), VESTA_NOT_CONVERGED, "usable step");
    finish_context(context);
}
