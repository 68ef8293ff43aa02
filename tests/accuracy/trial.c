#include "trial.h"

#include "../support/served.h"
#include "accuracy.h"
#include "support/status.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

void dposv_(const char *triangle, const int *order, const int *count, double *a, const int *leading,
            double *b, const int *b_leading, int *info, size_t);
void dgels_(const char *transposed, const int *rows, const int *columns, const int *count,
            double *a, const int *leading, double *b, const int *b_leading, double *work,
            const int *work_count, int *info, size_t);

static const double double_roundoff = DBL_EPSILON / 2;
static const double single_roundoff = FLT_EPSILON; /* Twice FP32's, for a GPU's split products. */
static const double tf32_roundoff = 0x1p-11;
static const int64_t tf32_columns_per_multiprocessor = 32;
static const double iterative_tolerance = 1e-14;
static const int64_t most_iterations = 2000;

static const double forward_margin = 20;
static const double backward_margin = 100;
static const double least_squares_backward_bound = 1e-11;
static const double deficient_from =
    1e10; /* The condition number from which QR may drop columns. */

static bool is_dense(vesta_method method)
{
    return method == VESTA_METHOD_DENSE_CHOLESKY || method == VESTA_METHOD_DENSE_QR ||
           method == VESTA_METHOD_DENSE_SCHUR;
}

static vesta_status solve_by_lapack(trial *self, double *x)
{
    const problem *task = self->problem;
    const int rows = (int)task->a.rows;
    const int columns = (int)task->a.columns;
    self->report.method = task->a.symmetric ? VESTA_METHOD_DENSE_CHOLESKY : VESTA_METHOD_DENSE_QR;
    self->report.precision = VESTA_PRECISION_DOUBLE;
    const bool singular = !isnan(task->condition) && !task->exact;
    if (self->method != self->report.method || self->precision != VESTA_PRECISION_DOUBLE ||
        singular)
        return VESTA_UNSUPPORTED;
    const int one = 1;
    const int work_count = 64 * rows;
    const int64_t entries = task->a.rows * columns;
    double *a = allocate(entries + rows + work_count, sizeof *a);
    double *b = a + entries;
    memcpy(a, task->dense, entries * sizeof *a);
    memcpy(b, task->b.values, rows * sizeof *b);
    int info = 0;
    if (task->a.symmetric)
        dposv_("L", &rows, &one, a, &rows, b, &rows, &info, 1);
    else
        dgels_("N", &rows, &columns, &one, a, &rows, b, &rows, b + rows, &work_count, &info, 1);
    memcpy(x, b, columns * sizeof *x);
    free(a);
    return info == 0 ? VESTA_OK : VESTA_NOT_POSITIVE_DEFINITE;
}

/* A dense factorization gets a dense layout, so that those kernels are tried too. */
static bool takes_dense_layout(vesta_method method)
{
    return is_dense(method) && method != VESTA_METHOD_DENSE_SCHUR;
}

static vesta_status create_matrix(const trial *self, vesta_matrix **matrix)
{
    const problem *task = self->problem;
    vesta_context *context = self->contestant->context;
    const vesta_symmetry symmetry = task->a.symmetric ? VESTA_SYMMETRIC_LOWER : VESTA_GENERAL;
    if (takes_dense_layout(self->method)) {
        vesta_dense_layout layout;
        vesta_dense_layout_init(&layout, sizeof layout);
        layout.rows = task->given_rows;
        layout.columns = task->a.columns;
        layout.leading = task->a.rows;
        layout.symmetry = symmetry;
        VESTA_TRY(vesta_matrix_create_dense(context, &layout, matrix));
        return vesta_matrix_set_values(*matrix, task->dense, VESTA_MEMORY_HOST);
    }
    vesta_compressed_layout layout;
    vesta_compressed_layout_init(&layout, sizeof layout);
    layout.rows = task->given_rows;
    layout.columns = task->a.columns;
    layout.starts = task->a.row_starts;
    layout.start_bits = 64;
    layout.indices = task->a.column_indices;
    layout.symmetry = symmetry;
    VESTA_TRY(vesta_matrix_create_compressed(context, &layout, matrix));
    return vesta_matrix_set_values(*matrix, task->a.values, VESTA_MEMORY_HOST);
}

static bool is_usable(trial *self, vesta_status status)
{
    self->deficient |= status == VESTA_RANK_DEFICIENT;
    return status == VESTA_OK || status == VESTA_RANK_DEFICIENT;
}

static vesta_status solve_by_library(trial *self, double *x)
{
    vesta_solver_options options;
    vesta_solver_options_init(&options, sizeof options);
    options.method = self->method;
    options.precision = self->precision;
    options.reference = self->contestant->reference;
    vesta_damping damping;
    vesta_damping_init(&damping, sizeof damping);
    damping.beta = self->problem->beta;
    vesta_solve_options limits;
    vesta_solve_options_init(&limits, sizeof limits);
    limits.max_iterations = most_iterations;
    vesta_matrix *matrix = NULL;
    vesta_solver *solver = NULL;
    require(from_library(create_matrix(self, &matrix)));
    vesta_status status = vesta_solver_analyze(matrix, &options, &solver);
    if (must_serve(&options, self->problem->a.symmetric, takes_dense_layout(self->method)))
        require(from_library(status));
    if (status == VESTA_OK) {
        status = vesta_solver_factor(solver, &damping);
        if (is_usable(self, status))
            status = vesta_solver_solve(solver, self->problem->b.values, x, &limits);
        status = is_usable(self, status) ? VESTA_OK : status;
        require(from_library(vesta_solver_get_report(solver, &self->report)));
    }
    vesta_solver_destroy(solver);
    vesta_matrix_destroy(matrix);
    return self->report.fallback == VESTA_FALLBACK_UNAVAILABLE ? VESTA_UNSUPPORTED : status;
}

void trial_run(trial *self)
{
    const problem *task = self->problem;
    const int64_t columns = task->a.columns;
    vesta_solver_report_init(&self->report, sizeof self->report);
    self->backward_error = self->forward_error = self->forward_bound = NAN;
    self->digits = self->most_digits = NAN;
    double *x = allocate(columns, sizeof *x);
    self->status = !task->dense && (is_dense(self->method) || !self->contestant->context)
                       ? VESTA_UNSUPPORTED
                   : self->contestant->context ? solve_by_library(self, x)
                                               : solve_by_lapack(self, x);
    if (self->status == VESTA_OK) {
        accuracy measured;
        require(accuracy_measure(&task->a, &task->b, x, DBL_EPSILON, &measured));
        self->backward_error = task->a.symmetric || !task->scales ? measured.backward_error
                                                                  : problem_backward_error(task, x);
    }
    if (self->status == VESTA_OK && task->exact && !self->deficient)
        self->forward_error = problem_forward_error(task, x);
    if (task->certified && task->exact) {
        self->digits = self->status == VESTA_OK ? correct_digits(columns, x, task->certified) : NAN;
        self->most_digits = correct_digits(columns, task->exact, task->certified);
    }
    free(x);
}

static double roundoff_of(const trial *self)
{
    if (is_iterative(self->report.method))
        return iterative_tolerance;
    if (self->precision != VESTA_PRECISION_SINGLE)
        return double_roundoff;
    vesta_device_properties card;
    vesta_device_properties_init(&card, sizeof card);
    require(from_library(vesta_context_get_properties(self->contestant->context, &card)));
    const bool tf32 =
        card.backend == VESTA_BACKEND_CUDA && is_dense(self->report.method) &&
        self->report.reduced_columns > tf32_columns_per_multiprocessor * card.multiprocessors;
    return tf32 ? tf32_roundoff : single_roundoff;
}

/* What the roundoff is multiplied by in the solution. */
static double sensitivity(const problem *task, bool orthogonal)
{
    const double condition = task->condition;
    if (task->a.symmetric)
        return condition;
    return condition * ((orthogonal ? 1 : condition) + condition * task->misfit);
}

static bool is_numerical(vesta_status status)
{
    return status == VESTA_NOT_POSITIVE_DEFINITE || status == VESTA_NOT_CONVERGED;
}

static bool may_decline(const trial *self)
{
    const problem *task = self->problem;
    if (self->status != VESTA_OK && !is_numerical(self->status))
        return false;
    if (is_iterative(self->report.method) && self->status == VESTA_NOT_CONVERGED)
        return !(task->condition <= 100);
    if (isnan(task->condition))
        return self->precision == VESTA_PRECISION_SINGLE;
    if (!task->exact || (self->deficient && task->condition >= deficient_from))
        return true;
    return forward_margin * roundoff_of(self) * sensitivity(task, is_qr(self->report.method)) >= 1;
}

static const char *judge_backward_error(const trial *self, const trial *plain)
{
    const problem *task = self->problem;
    const double error = self->backward_error;
    const bool solvable = isnan(task->condition) || is_qr(self->report.method);
    const bool stable =
        task->a.symmetric || (is_qr(self->report.method) && task->exact && !self->deficient);
    if (stable && !(error <= backward_margin * roundoff_of(self)))
        return "the backward error is too large";
    if (!task->a.symmetric && !task->exact && solvable &&
        !(error <= least_squares_backward_bound / double_roundoff * roundoff_of(self)))
        return "the backward error is too large";
    const bool refined =
        self->precision == VESTA_PRECISION_MIXED || self->precision == VESTA_PRECISION_EXTRA;
    if (refined && plain->status == VESTA_OK && plain->report.method == self->report.method &&
        !(error <= fmax(10 * plain->backward_error, 1e-15)))
        return "the backward error is worse than in double precision";
    return NULL;
}

const char *trial_judge(trial *self, const trial *plain)
{
    const problem *task = self->problem;
    const bool extra = self->precision == VESTA_PRECISION_EXTRA;
    const bool must_certify = extra && (self->status == VESTA_OK || is_qr(self->report.method));
    if (task->certified && must_certify && !(self->digits >= self->most_digits - 0.5))
        return "too few digits are the certified ones";
    if ((self->status != VESTA_OK || self->deficient) && !may_decline(self))
        return "it gave up on a problem within its reach";
    if (self->status != VESTA_OK)
        return NULL;
    const double roundoff = roundoff_of(self);
    self->forward_bound =
        extra ? 2 * roundoff + forward_margin * roundoff * roundoff * sensitivity(task, true)
              : forward_margin * roundoff * sensitivity(task, is_qr(self->report.method));
    const bool measured = task->exact && !self->deficient;
    if (measured && self->forward_bound < 1 && !(self->forward_error <= self->forward_bound))
        return "the forward error is too large";
    return judge_backward_error(self, plain);
}
