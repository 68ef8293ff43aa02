#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "accuracy.h"
#include "commands.h"
#include "formats/triplets.h"
#include "interrupt.h"
#include "job.h"
#include "support/arrays.h"

/* Up to these sizes, the CPU has finished before a GPU would have started. */
static const int64_t small_sparse_entries = 300000;
static const double small_dense_flops = 2e10;

/*
 * Where b is met to half the digits, both bounds on the backward error of least squares are near
 * the square root of the true one. So a solution is refused only this far above that.
 */
static const double backward_error_margin = 10;

/* QR's default tolerance keeps the rounding of A x below this share of b. */
static const double largest_excess = 1e-2;

typedef struct linear_system {
    job work;
    const char *reason; /* For a method that the tool chose, and not the library; else NULL. */
    market_matrix a;
    market_matrix b;
    double *x;
    vesta_matrix *matrix;
    vesta_solver *solver;
    int64_t rank; /* -1 unless QR has found it. */
    accuracy accuracy;
    double condition;
} linear_system;

static vesta_status make_ones(int64_t rows, market_matrix *b)
{
    *b = (market_matrix){.rows = rows, .columns = 1, .entries = rows};
    VESTA_TRY(ALLOCATE_ARRAY(b->values, rows));
    for (int64_t i = 0; i < rows; i++)
        b->values[i] = 1;
    return VESTA_OK;
}

static vesta_status read_system(linear_system *self)
{
    job *work = &self->work;
    const char *const *paths = work->asked->inputs;
    const market_matrix *a = &self->a;
    const double began = job_clock();
    VESTA_TRY(matrix_market_read(paths[0], &self->a));
    VESTA_TRY(paths[1] ? matrix_market_read_dense(paths[1], a->rows, &self->b)
                       : make_ones(a->rows, &self->b));
    work->seconds.read = job_clock() - began;
    job_progress(work, "%s: %" PRId64 " x %" PRId64 ", %" PRId64 " stored entries\n",
                 a->symmetric ? "symmetric system" : "least squares", a->rows, a->columns,
                 a->entries);
    return ALLOCATE_ARRAY(self->x, a->columns * self->b.columns);
}

static bool is_small(const market_matrix *a)
{
    return a->row_starts
               ? a->entries <= small_sparse_entries
               : (double)a->rows * (double)a->columns * (double)a->columns <= small_dense_flops;
}

static vesta_status create_matrix(vesta_context *context, const market_matrix *a,
                                  vesta_matrix **matrix)
{
    const vesta_symmetry symmetry = a->symmetric ? VESTA_SYMMETRIC_LOWER : VESTA_GENERAL;
    if (!a->row_starts) {
        vesta_dense_layout layout;
        vesta_dense_layout_init(&layout, sizeof layout);
        layout.rows = a->rows;
        layout.columns = a->columns;
        layout.order = VESTA_COLUMN_MAJOR;
        layout.symmetry = symmetry;
        return from_library(vesta_matrix_create_dense(context, &layout, matrix));
    }
    vesta_compressed_layout layout;
    vesta_compressed_layout_init(&layout, sizeof layout);
    layout.rows = a->rows;
    layout.columns = a->columns;
    layout.starts = a->row_starts;
    layout.start_bits = 64;
    layout.indices = a->column_indices;
    layout.symmetry = symmetry;
    return from_library(vesta_matrix_create_compressed(context, &layout, matrix));
}

static vesta_method qr_for(const market_matrix *a)
{
    return a->row_starts ? VESTA_METHOD_SPARSE_QR : VESTA_METHOD_DENSE_QR;
}

static vesta_status analyze(linear_system *self)
{
    job *work = &self->work;
    const vesta_method method = work->solver_options.method;
    if (method == VESTA_METHOD_DENSE_QR || method == VESTA_METHOD_SPARSE_QR)
        VESTA_TRY(market_matrix_make_general(&self->a));
    VESTA_TRY(create_matrix(work->context, &self->a, &self->matrix));
    VESTA_TRY(
        from_library(vesta_solver_analyze(self->matrix, &work->solver_options, &self->solver)));
    vesta_solver_report report;
    vesta_solver_report_init(&report, sizeof report);
    VESTA_TRY(from_library(vesta_solver_get_report(self->solver, &report)));
    job_note_method(work, report.method, report.precision,
                    self->reason ? self->reason : report.method_reason);
    if (report.factor_nonzeros > 0)
        job_progress(work, "%s: %" PRId64 " entries in the factor, %.3g flops\n",
                     vesta_method_name(report.method), report.factor_nonzeros, report.factor_flops);
    return VESTA_OK;
}

/* The library counts from 0, and the file from 1. */
static vesta_status warn_of_rank(const linear_system *self)
{
    int64_t first[8];
    const int64_t most = sizeof first / sizeof *first;
    int64_t count = 0;
    VESTA_TRY(from_library(vesta_solver_dependent_columns(self->solver, most, first, &count)));
    if (count == 0)
        return VESTA_OK;
    const bool wide = self->a.rows < self->a.columns && !self->work.solver_options.damped;
    (void)fprintf(stderr, "vesta: warning: the rank is %" PRId64 ", not %" PRId64 "; dependent %s:",
                  self->rank, self->rank + count, wide ? "rows" : "columns");
    for (int64_t i = 0; i < count && i < most; i++)
        (void)fprintf(stderr, " %" PRId64, first[i] + 1);
    (void)fprintf(stderr, "%s. This least-squares solution %s.\n", count > most ? " and more" : "",
                  wide ? "is the shortest" : "is zero there");
    return VESTA_OK;
}

/* For any call that may factor. */
static vesta_status explain(linear_system *self, vesta_status status)
{
    vesta_solver_report report;
    vesta_solver_report_init(&report, sizeof report);
    VESTA_TRY(from_library(vesta_solver_get_report(self->solver, &report)));
    self->rank = report.rank;
    if (status == VESTA_RANK_DEFICIENT)
        return VESTA_OK;
    if (from_library(status) != VESTA_NOT_POSITIVE_DEFINITE || report.failed_column < 0)
        return status;
    if (report.precision == VESTA_PRECISION_SINGLE)
        return VESTA_FAIL(
            status,
            "the matrix does not factor in single precision: Cholesky fails at column "
            "%" PRId64 "; try --precision mixed or double",
            report.failed_column + 1);
    if (self->a.symmetric)
        return VESTA_FAIL(status,
                          "the matrix is not positive definite: Cholesky fails at column %" PRId64,
                          report.failed_column + 1);
    return VESTA_FAIL(status,
                      "the normal equations are not positive definite: column %" PRId64
                      " depends on the others, or nearly so",
                      report.failed_column + 1);
}

static vesta_status factor(linear_system *self)
{
    VESTA_TRY(
        from_library(vesta_matrix_set_values(self->matrix, self->a.values, VESTA_MEMORY_HOST)));
    return explain(self, vesta_solver_factor(self->solver, NULL));
}

static vesta_status solve(linear_system *self)
{
    vesta_solve_options options;
    vesta_solve_options_init(&options, sizeof options);
    options.count = self->b.columns;
    const arguments *asked = self->work.asked;
    if (asked->tolerance >= 0)
        options.tolerance = asked->tolerance;
    if (asked->linear_iterations >= 0)
        options.max_iterations = asked->linear_iterations;
    const vesta_status status =
        explain(self, vesta_solver_solve(self->solver, self->b.values, self->x, &options));
    vesta_solver_report report;
    vesta_solver_report_init(&report, sizeof report);
    VESTA_TRY(from_library(vesta_solver_get_report(self->solver, &report)));
    self->work.linear_iterations = report.iterations;
    job_note_precision(&self->work, report.precision, report.fallback, report.refinement_steps);
    return status;
}

static vesta_status estimate_condition(linear_system *self)
{
    VESTA_TRY(explain(self, vesta_solver_condition(self->solver, &self->condition)));
    job_summary(&self->work, "condition number about %.2g\n", self->condition);
    return VESTA_OK;
}

static vesta_status timed(vesta_status (*phase)(linear_system *), linear_system *self,
                          double *seconds)
{
    const double began = job_clock();
    const vesta_status status = phase(self);
    *seconds += job_clock() - began;
    return status;
}

static vesta_status solve_by(linear_system *self, vesta_method method, const char *reason)
{
    vesta_solver_destroy(self->solver);
    vesta_matrix_destroy(self->matrix);
    self->solver = NULL;
    self->matrix = NULL;
    self->work.solver_options.method = method;
    self->reason = reason;
    VESTA_TRY(timed(analyze, self, &self->work.seconds.analyze));
    VESTA_TRY(timed(factor, self, &self->work.seconds.factor));
    const vesta_status status = timed(solve, self, &self->work.seconds.solve);
    return status == VESTA_OK && self->rank >= 0 ? warn_of_rank(self) : status;
}

static vesta_status solve_by_some_method(linear_system *self)
{
    const vesta_method asked = self->work.asked->method;
    if (asked == VESTA_METHOD_AUTO && !self->a.symmetric) {
        const vesta_status status = solve_by(self, qr_for(&self->a), "the matrix is not symmetric");
        /* A wide matrix has singular normal equations. */
        if (status != VESTA_OUT_OF_DEVICE_MEMORY || self->a.rows < self->a.columns)
            return status;
        (void)fprintf(stderr, "vesta: warning: %s; solving the normal equations instead\n",
                      error_message());
        return solve_by(self, asked, NULL);
    }
    /* Single precision cannot tell an ill-conditioned matrix from an indefinite or singular one. */
    const bool may_use_qr =
        asked == VESTA_METHOD_AUTO && self->work.solver_options.precision != VESTA_PRECISION_SINGLE;
    const vesta_status status = solve_by(self, asked, NULL);
    if (status != VESTA_NOT_POSITIVE_DEFINITE || !may_use_qr)
        return status;
    (void)fprintf(stderr, "vesta: warning: %s; solving by QR instead\n", error_message());
    return solve_by(self, qr_for(&self->a), "the matrix is not positive definite");
}

/* Where the shortest solution of a deficient wide matrix is out of reach, a basic one will do. */
static vesta_status solve_or_settle(linear_system *self)
{
    const vesta_status status = solve_by_some_method(self);
    const bool wide = self->a.rows < self->a.columns;
    if (status != VESTA_NOT_CONVERGED || !wide || self->rank < 0 || self->rank == self->a.rows)
        return status;
    self->work.solver_options.damped = 1;
    const int64_t row_rank = self->rank;
    VESTA_TRY(solve_by(self, self->work.method, self->reason));
    if (self->rank < row_rank)
        return VESTA_FAIL(
            VESTA_NOT_CONVERGED,
            "the rows differ too much in size for a least-squares solution; scale them");
    return VESTA_OK;
}

static double rounding_of(const job *work)
{
    return work->precision == VESTA_PRECISION_SINGLE ? FLT_EPSILON : DBL_EPSILON;
}

/* The relative error that the precision, or a tolerance that the method has used, asks for. */
static double asked_error(const linear_system *self)
{
    const job *work = &self->work;
    vesta_solve_options defaults;
    vesta_solve_options_init(&defaults, sizeof defaults);
    double tolerance = self->rank >= 0 ? work->asked->rank_tolerance : 0;
    if (work->linear_iterations > 0)
        tolerance = work->asked->tolerance >= 0 ? work->asked->tolerance : defaults.tolerance;
    return fmax(rounding_of(work), tolerance);
}

/* Whatever the library has said, a result is written only if the file's own entries bear it out. */
static vesta_status verify(linear_system *self)
{
    const job *work = &self->work;
    const accuracy *found = &self->accuracy;
    /* Cholesky has judged its own rounding, which moves r far more than it moves x. */
    const double rounding = self->a.symmetric ? DBL_EPSILON : rounding_of(work);
    VESTA_TRY(accuracy_measure(&self->a, &self->b, self->x, rounding, &self->accuracy));
    const double allowed = backward_error_margin * sqrt(asked_error(self));
    if (!(found->backward_error <= allowed))
        return VESTA_FAIL(
            VESTA_NOT_CONVERGED,
            "%s in %s precision leaves a backward error of %.2g, and more than %.2g is "
            "not a solution",
            vesta_method_name(work->method), vesta_precision_name(work->precision),
            found->backward_error, allowed);
    if (found->excess <= largest_excess)
        return VESTA_OK;
    const vesta_status status =
        VESTA_FAIL(VESTA_NOT_CONVERGED,
                   "the terms of A x are so large that the residual, %.3g, need not be the "
                   "least: the matrix is nearly singular, or its rows differ too much in size",
                   found->residual_norm);
    /* What extra precision has reached is exact, however large. */
    if (work->precision != VESTA_PRECISION_EXTRA)
        return status;
    (void)fprintf(stderr, "vesta: warning: %s\n", error_message());
    return VESTA_OK;
}

static vesta_status run(linear_system *self)
{
    job *work = &self->work;
    VESTA_TRY(job_check_output(work));
    VESTA_TRY(read_system(self));
    VESTA_TRY(job_start_backend(work, is_small(&self->a)));
    VESTA_TRY(solve_or_settle(self));
    VESTA_TRY(verify(self));
    job_summary(work, "backward error %.2e, residual norm %.10g, in %.3f s (%s, %s, %s)\n",
                self->accuracy.backward_error, self->accuracy.residual_norm,
                work->seconds.analyze + work->seconds.factor + work->seconds.solve, work->backend,
                vesta_method_name(work->method), vesta_precision_name(work->precision));
    if (work->asked->condition)
        VESTA_TRY(estimate_condition(self));
    if (!work->asked->output)
        return VESTA_OK;
    interrupt_guard_write(work->asked->output);
    VESTA_TRY(matrix_market_write(work->asked->output, self->a.columns, self->b.columns, self->x));
    return interrupt_requested()
               ? VESTA_FAIL(VESTA_CANCELLED, "interrupted; the result was written")
               : VESTA_OK;
}

static json_t *describe_result(const linear_system *self)
{
    json_t *json = json_object();
    report_set(json, "backward_error", json_real(self->accuracy.backward_error));
    report_set(json, "residual_norm", json_real(self->accuracy.residual_norm));
    if (self->rank >= 0)
        report_set(json, "rank", json_integer(self->rank));
    if (self->work.asked->condition)
        report_set(json, "condition", json_real(self->condition));
    return json;
}

vesta_status command_solve(const arguments *asked)
{
    linear_system self = {
        .work = job_begin(asked), .rank = -1, .accuracy = {NAN, NAN, NAN}, .condition = NAN};
    vesta_status status = run(&self);
    if (asked->json)
        status = job_print_json(&self.work, status, describe_result(&self));
    vesta_solver_destroy(self.solver);
    vesta_matrix_destroy(self.matrix);
    free(self.x);
    matrix_market_release(&self.a);
    matrix_market_release(&self.b);
    job_end(&self.work);
    return status;
}
