/* NIST's nonlinear regressions. Derivatives come from a complex step, so they are exact. */
#include "trial.h"

#include "support/status.h"

#include <complex.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_PARAMETERS = 9,
    MOST_OBSERVATIONS = 250,
    FIRST_DATA_LINE = 61,
    MOST_ITERATIONS = 10000,
    DEFAULT_RUN_ITERATIONS = 1000
};

/* A cost is the certified one to this share of it, or to the rounding of data with 13 digits. */
static const double cost_tolerance = 1e-6;
static const double least_cost = 1e-26;

static const double pi = 3.14159265358979323846;

typedef enum formula {
    SATURATION,
    CHWIRUT,
    EXPONENTIALS,
    GAUSS,
    DANIEL_WOOD,
    MISRA_B,
    MISRA_C,
    MISRA_D,
    RATIONAL,
    NELSON,
    MGH09,
    MGH10,
    MGH17,
    ROSZMAN,
    ENSO,
    RATKOWSKY,
    ECKERLE,
    BENNETT
} formula;

static const struct {
    const char *name;
    formula model;
} PROBLEMS[] = {{"Misra1a", SATURATION},
                {"Chwirut2", CHWIRUT},
                {"Chwirut1", CHWIRUT},
                {"Lanczos3", EXPONENTIALS},
                {"Gauss1", GAUSS},
                {"Gauss2", GAUSS},
                {"DanWood", DANIEL_WOOD},
                {"Misra1b", MISRA_B},
                {"Kirby2", RATIONAL},
                {"Hahn1", RATIONAL},
                {"Nelson", NELSON},
                {"MGH17", MGH17},
                {"Lanczos1", EXPONENTIALS},
                {"Lanczos2", EXPONENTIALS},
                {"Gauss3", GAUSS},
                {"Misra1c", MISRA_C},
                {"Misra1d", MISRA_D},
                {"Roszman1", ROSZMAN},
                {"ENSO", ENSO},
                {"MGH09", MGH09},
                {"Thurber", RATIONAL},
                {"BoxBOD", SATURATION},
                {"Rat42", RATKOWSKY},
                {"MGH10", MGH10},
                {"Eckerle4", ECKERLE},
                {"Rat43", RATKOWSKY},
                {"Bennett5", BENNETT}};

typedef struct regression {
    formula model;
    int parameters, observations;
    double scale; /* Multiplies the residuals. */
    double certified_cost;
    double starts[2][MOST_PARAMETERS], certified[MOST_PARAMETERS];
    double data[MOST_OBSERVATIONS][3]; /* The response, and one or two predictors. */
} regression;

static double complex bell(double complex offset, double complex width)
{
    return cexp(-(offset / width) * (offset / width));
}

static double complex cycle(double x, double complex period, const double complex *weights)
{
    return weights[0] * ccos(2 * pi * x / period) + weights[1] * csin(2 * pi * x / period);
}

static double complex rational(int degree, const double complex *b, double x)
{
    double complex above = 0;
    double complex below = 0;
    for (int k = degree; k >= 0; k--) {
        above = above * x + b[k];
        below = below * x + (k > 0 ? b[degree + k] : 1);
    }
    return above / below;
}

static double complex predict(const regression *self, const double complex *b, double x, double z)
{
    switch (self->model) {
    case SATURATION:
        return b[0] * (1 - cexp(-b[1] * x));
    case CHWIRUT:
        return cexp(-b[0] * x) / (b[1] + b[2] * x);
    case EXPONENTIALS:
        return b[0] * cexp(-b[1] * x) + b[2] * cexp(-b[3] * x) + b[4] * cexp(-b[5] * x);
    case GAUSS:
        return b[0] * cexp(-b[1] * x) + b[2] * bell(x - b[3], b[4]) + b[5] * bell(x - b[6], b[7]);
    case DANIEL_WOOD:
        return b[0] * cpow(x, b[1]);
    case MISRA_B:
        return b[0] * (1 - 1 / ((1 + b[1] * x / 2) * (1 + b[1] * x / 2)));
    case MISRA_C:
        return b[0] * (1 - 1 / csqrt(1 + 2 * b[1] * x));
    case MISRA_D:
        return b[0] * b[1] * x / (1 + b[1] * x);
    case RATIONAL:
        return rational(self->parameters / 2, b, x);
    case NELSON:
        return b[0] - b[1] * x * cexp(-b[2] * z);
    case MGH09:
        return b[0] * (x * x + x * b[1]) / (x * x + x * b[2] + b[3]);
    case MGH10:
        return b[0] * cexp(b[1] / (x + b[2]));
    case MGH17:
        return b[0] + b[1] * cexp(-x * b[3]) + b[2] * cexp(-x * b[4]);
    case ROSZMAN: /* Some copies of the file certify the next branch of the arctangent. */
        return b[0] - b[1] * x - catan(b[2] / (x - b[3])) / pi - floor(self->certified[0]);
    case ENSO:
        return b[0] + cycle(x, 12, b + 1) + cycle(x, b[3], b + 4) + cycle(x, b[6], b + 7);
    case RATKOWSKY:
        return b[0] / cpow(1 + cexp(b[1] - b[2] * x), self->parameters > 3 ? 1 / b[3] : 1);
    case ECKERLE:
        return b[0] / b[1] * bell(x - b[2], sqrt(2) * b[1]);
    default:
        return b[0] * cpow(b[1] + x, -1 / b[2]);
    }
}

static vesta_status evaluate(void *user, const vesta_evaluation *evaluation)
{
    static const double nudge = 1e-40;
    const regression *self = user;
    double complex b[MOST_PARAMETERS] = {0};
    for (int j = 0; j < self->parameters; j++)
        b[j] = evaluation->parameters[j];
    for (int i = 0; i < self->observations; i++) {
        const double *row = self->data[i];
        const double complex value = predict(self, b, row[1], row[2]);
        if (cimag(value) != 0) /* Outside the model's domain. */
            return VESTA_NOT_FINITE;
        evaluation->residuals[i] =
            self->scale * (creal(value) - (self->model == NELSON ? log(row[0]) : row[0]));
        for (int j = 0; evaluation->jacobian && j < self->parameters; j++) {
            b[j] += nudge * I;
            evaluation->jacobian[j * self->observations + i] =
                self->scale * (cimag(predict(self, b, row[1], row[2])) / nudge);
            b[j] = evaluation->parameters[j];
        }
    }
    return VESTA_OK;
}

static int read_numbers(const char *text, int most, double *numbers)
{
    for (int count = 0; count < most; count++) {
        char *end = NULL;
        numbers[count] = strtod(text, &end);
        if (end == text)
            return count;
        text = end;
    }
    return most;
}

/* Before the data, only a parameter's line has several numbers after an equals sign. */
static vesta_status read_regression(const char *path, regression *self)
{
    FILE *file = fopen(path, "r");
    if (!file)
        return VESTA_FAIL(VESTA_INVALID_ARGUMENT, "cannot open %s", path);
    char line[256];
    for (int number = 1; fgets(line, sizeof line, file); number++) {
        const char *sign = strchr(line, '=');
        double values[3];
        if (number >= FIRST_DATA_LINE && self->observations < MOST_OBSERVATIONS) {
            self->observations += read_numbers(line, 3, self->data[self->observations]) >= 2;
        } else if (strstr(line, "Residual Sum of Squares:")) {
            self->certified_cost = strtod(strchr(line, ':') + 1, NULL) / 2;
        } else if (sign && self->parameters < MOST_PARAMETERS &&
                   read_numbers(sign + 1, 3, values) == 3) {
            self->starts[0][self->parameters] = values[0];
            self->starts[1][self->parameters] = values[1];
            self->certified[self->parameters++] = values[2];
        }
    }
    (void)fclose(file);
    return self->parameters > 0 && self->observations > 0
               ? VESTA_OK
               : VESTA_FAIL(VESTA_INVALID_ARGUMENT, "%s is not one of NIST's files", path);
}

static vesta_minimize_summary fit(regression *self, const contestant *solver, vesta_method method,
                                  vesta_minimize_options options, double *point)
{
    vesta_dense_layout layout;
    vesta_dense_layout_init(&layout, sizeof layout);
    layout.rows = self->observations;
    layout.columns = self->parameters;
    vesta_problem task;
    vesta_problem_init(&task, sizeof task);
    require(from_library(vesta_matrix_create_dense(solver->context, &layout, &task.jacobian)));
    task.evaluate = evaluate;
    task.user = self;
    vesta_solver_options linear;
    vesta_solver_options_init(&linear, sizeof linear);
    linear.method = method;
    linear.reference = solver->reference;
    options.solver = &linear;
    vesta_minimize_summary summary;
    vesta_minimize_summary_init(&summary, sizeof summary);
    if (vesta_minimize(&task, &options, point, VESTA_MEMORY_HOST, &summary) != VESTA_OK)
        summary.final_cost = NAN;
    vesta_matrix_destroy(task.jacobian);
    return summary;
}

static bool load(int index, const char *folder, double scale, const char **name, regression *self)
{
    if (index >= (int)(sizeof PROBLEMS / sizeof *PROBLEMS))
        return false;
    char path[4096];
    *name = PROBLEMS[index].name;
    (void)snprintf(path, sizeof path, "%s/nist_nonlinear/%s.dat", folder, *name);
    *self = (regression){.model = PROBLEMS[index].model, .scale = scale};
    require(read_regression(path, self));
    return true;
}

bool nonlinear_trial(int index, const char *folder, const contestant *solver, vesta_method method,
                     const char **name, double digits[2])
{
    regression self;
    if (!load(index, folder, 1, name, &self))
        return false;
    vesta_minimize_options options;
    vesta_minimize_options_init(&options, sizeof options);
    options.max_iterations = MOST_ITERATIONS;
    options.function_tolerance = options.gradient_tolerance = 0;
    options.parameter_tolerance = 1e-14;
    for (int start = 0; start < 2; start++) {
        double *point = self.starts[start];
        digits[start] = isnan(fit(&self, solver, method, options, point).final_cost)
                            ? 0
                            : correct_digits(self.parameters, point, self.certified);
    }
    return true;
}

bool nonlinear_default_trial(int index, const char *folder, const contestant *solver, double scale,
                             const char **name, ending endings[2])
{
    regression self;
    if (!load(index, folder, scale, name, &self))
        return false;
    vesta_minimize_options options;
    vesta_minimize_options_init(&options, sizeof options);
    options.max_iterations = DEFAULT_RUN_ITERATIONS;
    for (int start = 0; start < 2; start++) {
        const vesta_minimize_summary summary =
            fit(&self, solver, VESTA_METHOD_AUTO, options, self.starts[start]);
        const double cost = summary.final_cost / (scale * scale);
        if (cost <= (1 + cost_tolerance) * self.certified_cost + least_cost)
            endings[start] = ENDING_CERTIFIED;
        else if (isnan(cost) || summary.stop_reason == VESTA_STOP_MAX_ITERATIONS)
            endings[start] = ENDING_UNFINISHED;
        else
            endings[start] = ENDING_FALSE;
    }
    return true;
}
