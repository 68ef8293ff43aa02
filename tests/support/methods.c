#include "methods.h"

#include "harness.h"

#include <math.h>

static const method_case METHODS[] = {
    {VESTA_METHOD_ITERATIVE_SCHUR, VESTA_PRECISION_DOUBLE},
    {VESTA_METHOD_SPARSE_CHOLESKY, VESTA_PRECISION_DOUBLE},
    {VESTA_METHOD_SPARSE_CHOLESKY, VESTA_PRECISION_SINGLE},
    {VESTA_METHOD_SPARSE_SCHUR, VESTA_PRECISION_DOUBLE},
    {VESTA_METHOD_SPARSE_SCHUR, VESTA_PRECISION_SINGLE},
    {VESTA_METHOD_DENSE_CHOLESKY, VESTA_PRECISION_DOUBLE},
    {VESTA_METHOD_DENSE_CHOLESKY, VESTA_PRECISION_SINGLE},
    {VESTA_METHOD_DENSE_SCHUR, VESTA_PRECISION_DOUBLE},
    {VESTA_METHOD_AUTO, VESTA_PRECISION_AUTO},
};

static const method_case QR_METHODS[] = {
    {VESTA_METHOD_DENSE_QR, VESTA_PRECISION_DOUBLE},
    {VESTA_METHOD_SPARSE_QR, VESTA_PRECISION_DOUBLE},
    {VESTA_METHOD_SPARSE_QR, VESTA_PRECISION_SINGLE},
    {VESTA_METHOD_AUTO, VESTA_PRECISION_AUTO},
};

/* Each is about 45 times the precision's epsilon. */
static const double DOUBLE_BACKWARD_ERROR = 1e-14;
static const double SINGLE_BACKWARD_ERROR = 5e-6;

/* A GPU uses TF32 for a dense FP32 factor of more than one panel. This is its epsilon. */
static const double TF32_BACKWARD_ERROR = 1e-3;
static const int64_t NARROWEST_PANEL = 256;

/* Iteration stops at 1e-14 in another norm. */
static const double ITERATIVE_BACKWARD_ERROR = 1e-13;

/* The samples are well conditioned: a solution loses at most this factor more. */
static const double CONDITION = 1e3;

/* Iterating is slow on the emulator, so there only the suite `iterative` does. */
const method_case *method_cases(void)
{
    return METHODS + (current_target() == TARGET_EMULATOR);
}

const method_case *qr_cases(void)
{
    return QR_METHODS;
}

bool is_sparse(const method_case *method)
{
    return method->method == VESTA_METHOD_SPARSE_CHOLESKY ||
           method->method == VESTA_METHOD_SPARSE_QR || method->method == VESTA_METHOD_SPARSE_SCHUR;
}

bool takes_dense_layouts(const method_case *method)
{
    return !is_schur(method) && !is_sparse(method);
}

bool is_schur(const method_case *method)
{
    return method->method == VESTA_METHOD_DENSE_SCHUR ||
           method->method == VESTA_METHOD_SPARSE_SCHUR ||
           method->method == VESTA_METHOD_ITERATIVE_SCHUR;
}

vesta_solver_options solver_options(vesta_method method, vesta_precision precision)
{
    DECLARE(vesta_solver_options, options);
    options.method = method;
    options.precision = precision;
    return options;
}

vesta_solver_options method_options(const method_case *method)
{
    return solver_options(method->method, method->precision);
}

const method_case *every_method(void)
{
    int methods = 0;
    int precisions = 0;
    while (vesta_method_name(methods))
        methods++;
    while (vesta_precision_name(precisions))
        precisions++;
    method_case *all = SCRATCH(method_case, (int64_t)methods * precisions + 1);
    method_case *next = all + 1; /* The first is AUTO in both. */
    for (vesta_method method = 1; method < methods; method++)
        for (vesta_precision precision = 1; precision < precisions; precision++)
            *next++ = (method_case){method, precision};
    next->method = -1;
    return all;
}

void describe_fixture(const sample *matrix, matrix_form form, vesta_solver_options options)
{
    static const char *const symmetries[] = {"general", "lower", "upper"};
    describe_case("%s, %ld x %ld, %s, as %s; %s, %s, %s ordering%s%s", matrix->name,
                  (long)matrix->rows, (long)matrix->columns, symmetries[matrix->symmetry],
                  form_name(form), vesta_method_name(options.method),
                  vesta_precision_name(options.precision), vesta_ordering_name(options.ordering),
                  options.elimination_groups ? ", groups" : "",
                  options.constant_blocks ? ", constants" : "");
}

fixture fixture_open(vesta_context *context, const sample *matrix, matrix_form form,
                     vesta_solver_options options)
{
    describe_fixture(matrix, form, options);
    fixture self = {matrix, options, sample_matrix(context, matrix, form), NULL};
    CHECK_OK(vesta_solver_analyze(self.matrix, &options, &self.solver));

    const vesta_solver_report report = fixture_report(&self);
    CHECK(report.method != VESTA_METHOD_AUTO && report.precision != VESTA_PRECISION_AUTO);
    CHECK(report.ordering != VESTA_ORDERING_AUTO || options.reference);
    CHECK(options.method == VESTA_METHOD_AUTO || report.method == options.method);
    CHECK(options.precision == VESTA_PRECISION_AUTO || report.precision == options.precision);
    CHECK(report.failed_column == -1 && report.failed_block == -1);
    return self;
}

void fixture_close(fixture *self)
{
    vesta_solver_destroy(self->solver);
    vesta_matrix_destroy(self->matrix);
    *self = (fixture){0};
}

vesta_solver_report fixture_report(const fixture *self)
{
    DECLARE(vesta_solver_report, report);
    CHECK_OK(vesta_solver_get_report(self->solver, &report));
    return report;
}

double *fixture_solve(const fixture *self, const double *b)
{
    double *x = scratch_filled(self->sample->columns, NAN);
    CHECK_OK(vesta_solver_solve(self->solver, b, x, NULL));
    return x;
}

bool may_use_tf32(const method_case *method, int64_t columns)
{
    return method->precision == VESTA_PRECISION_SINGLE && !is_sparse(method) &&
           current_target() != TARGET_CPU && columns > NARROWEST_PANEL;
}

static double backward_tolerance(const fixture *self)
{
    const method_case method = {self->options.method, self->options.precision};
    if (may_use_tf32(&method, self->sample->columns))
        return TF32_BACKWARD_ERROR;
    if (is_iterative(fixture_report(self).method))
        return ITERATIVE_BACKWARD_ERROR;
    return self->options.precision == VESTA_PRECISION_SINGLE ? SINGLE_BACKWARD_ERROR
                                                             : DOUBLE_BACKWARD_ERROR;
}

double fixture_tolerance(const fixture *self)
{
    return CONDITION * backward_tolerance(self);
}

void check_solution(const fixture *self, const oracle *truth, const double *b,
                    vesta_right_side side, const double *x)
{
    const int64_t columns = self->sample->columns;
    for (int64_t i = 0; i < columns; i++)
        CHECK_THAT(!truth->constant[i] || x[i] == 0, "constant column %ld moved", (long)i);
    const double backward = oracle_backward_error(truth, b, side, x);
    CHECK_THAT(backward < backward_tolerance(self), "the backward error is %g", backward);
    if (!truth->factor)
        return;
    const double forward = relative_difference(columns, x, oracle_solve(truth, b, side));
    CHECK_THAT(forward < fixture_tolerance(self), "the solution is off by %g", forward);
}

void check_factor(const fixture *self, const oracle *truth)
{
    const double *b = random_vector(self->sample->rows);
    check_solution(self, truth, b, VESTA_RIGHT_SIDE_RESIDUAL, fixture_solve(self, b));

    if (is_iterative(fixture_report(self).method))
        return;
    double logarithm = NAN;
    CHECK_OK(vesta_solver_log_determinant(self->solver, &logarithm));
    CHECK(isfinite(logarithm));
    CHECK_THAT(!truth->factor || fabs(logarithm - truth->log_determinant) <=
                                     fixture_tolerance(self) * (1 + fabs(logarithm) / CONDITION),
               "the log-determinant is %.17g, not %.17g", logarithm, truth->log_determinant);
}

void check_method(vesta_context *context, const oracle *truth, const vesta_damping *damping,
                  matrix_form form, vesta_solver_options options)
{
    fixture opened = fixture_open(context, truth->matrix, form, options);
    CHECK_OK(vesta_solver_factor(opened.solver, damping));
    check_factor(&opened, truth);
    fixture_close(&opened);
}

vesta_damping random_damping(int64_t columns)
{
    double *vector = random_vector(columns);
    for (int64_t i = 0; i < columns; i++)
        vector[i] += copysign(0.5, vector[i]);
    DECLARE(vesta_damping, damping);
    damping.vector = vector;
    return damping;
}
