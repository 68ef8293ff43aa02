/* Small dense fits, given row by row, that the tests of stopping can rescale at will. */
#pragma once

#include "harness.h"
#include "methods.h"

#include <math.h>

enum {
    MOST_ROWS = 20,
    MOST_COLUMNS = 64
};

typedef struct fit fit;

/* Returns one residual, and sets those of its derivatives that are not zero. */
typedef double row_formula(const fit *self, int row, const double *x, double *derivatives);

/* The library sees the residuals times 2^residual_power, and each parameter times 2^powers. */
struct fit {
    row_formula *formula;
    int rows, columns;
    double x[MOST_COLUMNS];
    double origin, data[MOST_ROWS], weights[MOST_ROWS];
    const double *lower, *upper; /* As the library sees them. */
    __typeof__((vesta_problem){0}.plus) plus;
    int residual_power, powers[MOST_COLUMNS];
    vesta_solver_options solver;
    vesta_minimize_options options;
    vesta_minimize_summary summary;
};

static inline vesta_status evaluate(void *user, const vesta_evaluation *request)
{
    const fit *self = user;
    double x[MOST_COLUMNS] = {0};
    for (int j = 0; j < self->columns; j++) {
        CHECK(!self->lower || request->parameters[j] >= self->lower[j]);
        CHECK(!self->upper || request->parameters[j] <= self->upper[j]);
        x[j] = ldexp(request->parameters[j], -self->powers[j]);
    }
    for (int i = 0; i < self->rows; i++) {
        double derivatives[MOST_COLUMNS] = {0};
        request->residuals[i] = ldexp(self->formula(self, i, x, derivatives), self->residual_power);
        for (int j = 0; request->jacobian && j < self->columns; j++)
            request->jacobian[j * self->rows + i] =
                ldexp(derivatives[j], self->residual_power - self->powers[j]);
    }
    return VESTA_OK;
}

static inline fit make_fit(row_formula *formula, int rows, int columns)
{
    fit self = {.formula = formula, .rows = rows, .columns = columns};
    self.solver = solver_options(VESTA_METHOD_AUTO, VESTA_PRECISION_AUTO);
    vesta_minimize_options_init(&self.options, sizeof self.options);
    vesta_minimize_summary_init(&self.summary, sizeof self.summary);
    return self;
}

/* The Jacobian is one row block with a cell for each column, which every method takes. */
static inline vesta_status run(vesta_context *context, fit *self)
{
    sample *pattern = sample_begin("fit", self->columns, self->columns);
    for (int j = 0; j < self->columns; j++)
        sample_add_column(pattern, 1);
    sample_add_row(pattern, self->rows);
    for (int j = 0; j < self->columns; j++)
        sample_add_cell(pattern, j);
    sample_finish(pattern, false);
    const vesta_block_sparse_layout layout = sample_layout(pattern);
    DECLARE(vesta_problem, problem);
    problem.evaluate = evaluate;
    problem.user = self;
    problem.plus = self->plus;
    problem.lower_bounds = self->lower;
    problem.upper_bounds = self->upper;
    CHECK_OK(vesta_matrix_create_block_sparse(context, &layout, &problem.jacobian));
    self->options.solver = &self->solver;
    for (int j = 0; j < self->columns; j++)
        self->x[j] = ldexp(self->x[j], self->powers[j]);
    const vesta_status status =
        vesta_minimize(&problem, &self->options, self->x, VESTA_MEMORY_HOST, &self->summary);
    for (int j = 0; j < self->columns; j++)
        self->x[j] = ldexp(self->x[j], -self->powers[j]);
    vesta_matrix_destroy(problem.jacobian);
    return status;
}

static inline fit converge(vesta_context *context, fit self)
{
    CHECK_OK(run(context, &self));
    CHECK_THAT(self.summary.stop_reason <= VESTA_STOP_PARAMETER_TOLERANCE, "stopped by %s",
               vesta_stop_reason_name(self.summary.stop_reason));
    return self;
}

static inline void check_near(double value, double right, double tolerance)
{
    CHECK_THAT(fabs(value - right) <= tolerance, "%.12g is not %.12g", value, right);
}

static inline double decay(const fit *self, int row, const double *x, double *derivatives)
{
    derivatives[0] = exp(-x[1] * row);
    derivatives[1] = -row * x[0] * derivatives[0];
    return x[0] * derivatives[0] - self->data[row];
}

static inline fit make_decay(double size, double noise, double first_size, double first_rate)
{
    fit self = make_fit(decay, 10, 2);
    for (int i = 0; i < self.rows; i++)
        self.data[i] = size * (exp(-0.7 * i) + random_real(-noise, noise));
    self.x[0] = first_size;
    self.x[1] = first_rate;
    return self;
}

static inline double rosenbrock(const fit *self, int row, const double *x, double *derivatives)
{
    (void)self;
    derivatives[0] = row == 0 ? -20 * x[0] : -1;
    derivatives[1] = row == 0 ? 10 : 0;
    return row == 0 ? 10 * (x[1] - x[0] * x[0]) : 1 - x[0];
}

static inline fit make_rosenbrock(vesta_strategy strategy)
{
    fit self = make_fit(rosenbrock, 2, 2);
    self.x[0] = -1.2;
    self.x[1] = 1;
    self.options.strategy = strategy;
    return self;
}

#define FOR_EACH_STRATEGY(name) for (vesta_strategy name = 0; vesta_strategy_name(name); (name)++)
