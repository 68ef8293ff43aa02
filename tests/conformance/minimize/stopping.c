/* The default stop is at a minimum, whatever the units, the origin and the stiffness. */
#include "fit.h"

enum {
    SPRINGS = 6
};

/* Powers of two change no rounding, so any difference would come from a rule that has a unit. */
Test(minimize, takes_the_same_steps_in_any_units)
{
    vesta_context *context = test_context();
    for (int round = 0; round < 8 * thoroughness(); round++) {
        describe_case("round %d", round);
        fit scaled = make_decay(2, round % 2 ? 0.05 : 0, random_real(0, 3), random_real(0.1, 2));
        const fit plain = converge(context, scaled);
        scaled.residual_power = (int)random_integer(-100, 100);
        scaled.powers[round / 2 % 2] = (int)random_integer(-100, 100);
        scaled = converge(context, scaled);
        CHECK(scaled.summary.iterations == plain.summary.iterations);
        CHECK(same_bits(2, scaled.x, plain.x));
    }
    for (int variant = 0; variant < 4; variant++) {
        const double size = 2e-9 * pow(1e-3, variant);
        describe_case("a size of %g", size);
        check_near(converge(context, make_decay(size, 0, size / 2, 1)).x[1], 0.7, 1e-9);
    }
    fit beyond = make_decay(1e-170, 0, 2e-170, 1);
    CHECK_FAILS(run(context, &beyond), VESTA_NOT_FINITE, "underflow");
    finish_context(context);
}

/* The first step would send the rate to where the exponential is zero, and has no derivative. */
Test(minimize, keeps_a_parameter_from_flying_out_of_sight)
{
    vesta_context *context = test_context();
    static const double first_sizes[] = {0, 1e-3, 1e-6};
    for (int i = 0; i < LENGTH(first_sizes); i++) {
        describe_case("a first size of %g", first_sizes[i]);
        check_near(converge(context, make_decay(2, 0, first_sizes[i], 0.1)).x[1], 0.7, 1e-9);
    }
    finish_context(context);
}

static double line(const fit *self, int row, const double *x, double *derivatives)
{
    derivatives[0] = 1;
    derivatives[1] = self->origin + row;
    return x[0] + x[1] * derivatives[1] - self->data[row];
}

static fit make_line(double origin, double noise)
{
    fit self = make_fit(line, MOST_ROWS, 2);
    self.origin = origin;
    for (int i = 0; i < self.rows; i++)
        self.data[i] = 3 + 0.5 * i + random_real(-noise, noise);
    return self;
}

static double centred_slope(const fit *self)
{
    double moment = 0;
    double spread = 0;
    for (int i = 0; i < self->rows; i++) {
        const double offset = i - (self->rows - 1) / 2.0;
        moment += offset * self->data[i];
        spread += offset * offset;
    }
    return moment / spread;
}

Test(minimize, fits_a_line_over_time_stamps)
{
    vesta_context *context = test_context();
    check_near(converge(context, make_line(1.7e9, 0)).x[1], 0.5, 1e-7);
    for (int round = 0; round < 10 * thoroughness(); round++) {
        fit task = make_line(floor(pow(10, random_real(5, 11))), round % 2 ? 0.1 : 0);
        describe_case("from %.0f", task.origin);
        task.solver.method = round % 5 ? VESTA_METHOD_AUTO : VESTA_METHOD_SPARSE_QR;
        check_near(converge(context, task).x[1], centred_slope(&task), 1e-5);
    }
    finish_context(context);
}

/* Springs in a row, from a wall at `origin`. Their lengths at rest are the data. */
static double spring(const fit *self, int row, const double *x, double *derivatives)
{
    derivatives[row] = self->weights[row];
    if (row > 0)
        derivatives[row - 1] = -self->weights[row];
    return self->weights[row] * (x[row] - (row > 0 ? x[row - 1] : self->origin) - self->data[row]);
}

/* Only the first is stretched, and one of the others is stiff. */
static fit make_springs(double origin, double weight)
{
    fit self = make_fit(spring, SPRINGS, SPRINGS);
    self.origin = origin;
    for (int i = 0; i < self.rows; i++) {
        self.weights[i] = 1;
        self.data[i] = (double)random_integer(1, 8);
        self.x[i] = (i > 0 ? self.x[i - 1] : origin + 4) + self.data[i];
    }
    self.weights[random_integer(1, self.rows - 1)] = weight;
    return self;
}

static void check_at_rest(fit self)
{
    double position = self.origin;
    for (int i = 0; i < self.rows; i++) {
        position += self.data[i];
        check_near(self.x[i], position, 1e-5);
    }
}

Test(minimize, moves_the_ends_of_a_stiff_spring_together)
{
    vesta_context *context = test_context();
    FOR_EACH_METHOD (method) {
        fit task = make_springs(random_integer(0, 1) ? 0 : 5e6, pow(10, random_real(5, 8)));
        describe_case("%s in %s", vesta_method_name(method->method),
                      vesta_precision_name(method->precision));
        task.solver = method_options(method);
        check_at_rest(converge(context, task));
    }
    finish_context(context);
}

/* A point on a stiff unit circle is drawn to (2, 0). */
static double pendulum(const fit *self, int row, const double *x, double *derivatives)
{
    if (row < 2) {
        derivatives[row] = 1;
        return x[row] - (row == 0 ? 2 : 0);
    }
    derivatives[0] = 2 * self->weights[0] * x[0];
    derivatives[1] = 2 * self->weights[0] * x[1];
    return self->weights[0] * (x[0] * x[0] + x[1] * x[1] - 1);
}

Test(minimize, follows_a_narrow_valley_that_curves)
{
    vesta_context *context = test_context();
    for (int power = 4; power <= 6; power += 2) {
        describe_case("a weight of 1e%d", power);
        fit task = make_fit(pendulum, 3, 2);
        task.weights[0] = pow(10, power);
        task.x[0] = 0.6;
        task.x[1] = 0.8;
        check_near(converge(context, task).summary.final_cost, 0.5, 1e-5);
    }
    finish_context(context);
}

Test(minimize, does_not_take_an_early_stop_of_conjugate_gradients_for_convergence)
{
    vesta_context *context = test_context();
    fit task = make_springs(0, 1e4);
    task.solver.method = VESTA_METHOD_CGNR;
    task.options.forcing_tolerance = 0.9;
    task.options.max_linear_iterations = 2;
    check_at_rest(converge(context, task));
    finish_context(context);
}

/* Freudenstein and Roth's function, whose J is singular at a minimum that is not zero. */
static double folded(const fit *self, int row, const double *x, double *derivatives)
{
    (void)self;
    const double y = x[1];
    derivatives[0] = 1;
    derivatives[1] = row == 0 ? (10 - 3 * y) * y - 2 : (3 * y + 2) * y - 14;
    return x[0] + (row == 0 ? ((5 - y) * y - 2) * y - 13 : ((y + 1) * y - 14) * y - 29);
}

/* Zero at the origin, where J is singular and nothing is ever rounded. */
static double vanishing(const fit *self, int row, const double *x, double *derivatives)
{
    (void)self;
    derivatives[0] = row == 0 ? 1 : 2 * (x[0] - x[1]);
    derivatives[1] = row == 0 ? 10 : 2 * (x[1] - x[0]);
    return row == 0 ? x[0] + 10 * x[1] : pow(x[0] - x[1], 2);
}

/* Its rounding is far coarser than the parameters' own, and only their sum is determined. */
static double coarse(const fit *self, int row, const double *x, double *derivatives)
{
    derivatives[0] = derivatives[1] = row + 1;
    return (double)(float)((x[0] + x[1]) * (row + 1)) - self->origin * (row + 1);
}

Test(minimize, confirms_a_minimum_where_the_model_promises_more)
{
    vesta_context *context = test_context();
    fit task = make_fit(folded, 2, 2);
    task.x[0] = 0.5;
    task.x[1] = -2;
    check_near(converge(context, task).summary.final_cost, 48.9842536792 / 2, 1e-5);
    task.formula = vanishing;
    check_near(converge(context, task).x[1], 0, 1e-9);

    task = make_fit(coarse, MOST_ROWS, 2);
    task.origin = 0.7;
    for (int restart = 0; restart < 2; restart++) {
        task = converge(context, task);
        check_near(task.x[0] + task.x[1], 0.7, 1e-7);
        check_near(task.x[0], 0.35, 1e-3);
    }
    finish_context(context);
}

static double mistaken_decay(const fit *self, int row, const double *x, double *derivatives)
{
    const double residual = decay(self, row, x, derivatives);
    derivatives[1] *= -1;
    return residual;
}

Test(minimize, does_not_call_a_dead_end_a_minimum)
{
    vesta_context *context = test_context();
    fit task = make_decay(2, 0, 0.5, 1);
    task.formula = mistaken_decay;
    CHECK_FAILS(run(context, &task), VESTA_NOT_CONVERGED, "no minimum is confirmed");
    CHECK(task.summary.stop_reason == VESTA_STOP_FAILURE);
    CHECK(task.summary.final_cost < task.summary.initial_cost);
    finish_context(context);
}

Test(minimize, applies_only_the_tolerances_that_are_set)
{
    vesta_context *context = test_context();
    const fit stiff = make_springs(0, 1e6);
    for (vesta_stop_reason reason = VESTA_STOP_FUNCTION_TOLERANCE;
         reason <= VESTA_STOP_PARAMETER_TOLERANCE; reason++) {
        describe_case("%s", vesta_stop_reason_name(reason));
        fit task = stiff;
        double *tolerance =
            reason == VESTA_STOP_FUNCTION_TOLERANCE   ? &task.options.function_tolerance
            : reason == VESTA_STOP_GRADIENT_TOLERANCE ? &task.options.gradient_tolerance
                                                      : &task.options.parameter_tolerance;
        *tolerance = 0;
        check_at_rest(converge(context, task));
        *tolerance = reason == VESTA_STOP_GRADIENT_TOLERANCE ? 5 : 0.1;
        task = converge(context, task);
        CHECK(task.summary.stop_reason == reason && task.summary.final_cost > 1);
    }

    /* A program may tighten the default by scaling it. */
    fit noisy = make_decay(2, 0.5, 1, 1);
    const fit usual = converge(context, noisy);
    noisy.options.function_tolerance /= 1e6;
    noisy = converge(context, noisy);
    CHECK(noisy.summary.iterations > usual.summary.iterations);
    check_near(usual.summary.final_cost, noisy.summary.final_cost, 1e-6 * noisy.summary.final_cost);
    finish_context(context);
}

/* A column of norm c at the start is damped as if its square were at least 1e-6 (1 + c)^2. */
Test(minimize, limits_the_damping_as_ceres_does_when_asked)
{
    vesta_context *context = test_context();
    for (int32_t scaling = -1; scaling <= 1; scaling++) {
        fit task = make_fit(spring, 1, 1);
        const double norm = task.weights[0] = 1e-4;
        task.data[0] = 1;
        task.options.jacobi_scaling = scaling;
        task.options.initial_radius = task.options.max_iterations = 1;
        CHECK_OK(run(context, &task));
        const double damping = scaling < 0 ? norm * norm : 1e-6 * pow(1 + scaling * norm, 2);
        check_near(task.x[0], norm * norm / (norm * norm + damping), 1e-14);
    }
    finish_context(context);
}
