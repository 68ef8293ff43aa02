/* `vesta solve`: which methods are tried, and whether the result deserves to be written. */
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/scramble.h"
#include "commands.h"
#include "interrupt.h"
#include "linear_system.h"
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

/* Columns that magnify a random right-hand side this much are themselves nearly dependent. */
static const double largest_growth = 1e8;

/* Extra precision cannot refine a solution where columns are nearer to dependent than this. */
static const double finest_rank_tolerance = 2 * DBL_EPSILON;

/* A cut through a square matrix's singular values that loses more of b has not solved the system.
 */
static const double largest_loss = 0.1;

static bool is_small(const market_matrix *a)
{
    return a->row_starts
               ? a->entries <= small_sparse_entries
               : (double)a->rows * (double)a->columns * (double)a->columns <= small_dense_flops;
}

static vesta_method qr_for(const market_matrix *a)
{
    return a->row_starts ? VESTA_METHOD_SPARSE_QR : VESTA_METHOD_DENSE_QR;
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

static vesta_status solve_by_some_method(linear_system *self)
{
    const vesta_method asked = self->work.asked->method;
    if (asked == VESTA_METHOD_AUTO && !self->a.symmetric) {
        const vesta_status status =
            linear_system_solve(self, qr_for(&self->a), "the matrix is not symmetric");
        /* A wide matrix has singular normal equations. */
        if (status != VESTA_OUT_OF_DEVICE_MEMORY || self->a.rows < self->a.columns)
            return status;
        (void)fprintf(stderr, "vesta: warning: %s; solving the normal equations instead\n",
                      error_message());
        return linear_system_solve(self, asked, NULL);
    }
    /* Single precision cannot tell an ill-conditioned matrix from an indefinite or singular one. */
    const bool may_use_qr =
        asked == VESTA_METHOD_AUTO && self->work.solver_options.precision != VESTA_PRECISION_SINGLE;
    const vesta_status status = linear_system_solve(self, asked, NULL);
    if (status != VESTA_NOT_POSITIVE_DEFINITE || !may_use_qr)
        return status;
    (void)fprintf(stderr, "vesta: warning: %s; solving by QR instead\n", error_message());
    return linear_system_solve(self, qr_for(&self->a), "the matrix is not positive definite");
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
    VESTA_TRY(linear_system_solve(self, self->work.method, self->reason));
    if (self->rank < row_rank)
        return VESTA_FAIL(
            VESTA_NOT_CONVERGED,
            "the rows differ too much in size for a least-squares solution; scale them");
    return VESTA_OK;
}

/* Whether the columns that QR has kept are far from dependent, as they are above a gap. */
static vesta_status is_cut_at_gap(const linear_system *self, bool *at_gap)
{
    const int64_t size = self->a.rows;
    market_matrix probe = {.rows = size, .columns = 1, .entries = size};
    VESTA_TRY(ALLOCATE_ARRAY(probe.values, 2 * size));
    double *x = probe.values + size;
    for (int64_t i = 0; i < size; i++)
        probe.values[i] = scramble_signed(i);
    accuracy found = {0};
    vesta_status status = from_library(vesta_solver_solve(self->solver, probe.values, x, NULL));
    if (status == VESTA_OK)
        status = accuracy_measure(&self->a, &probe, x, DBL_EPSILON, &found);
    free(probe.values);
    *at_gap = found.excess <= largest_growth * DBL_EPSILON;
    return status;
}

/* Cholesky's refinement reaches further than QR's, and so goes first. */
static vesta_status solve_in_extra_precision(linear_system *self)
{
    const char *reason = "the singular values have no gap, so it takes extra precision";
    self->work.solver_options.precision = VESTA_PRECISION_EXTRA;
    self->work.solver_options.rank_tolerance = finest_rank_tolerance;
    if (self->symmetric) {
        const vesta_status status = linear_system_solve(self, VESTA_METHOD_AUTO, reason);
        if (status != VESTA_NOT_POSITIVE_DEFINITE && status != VESTA_NOT_CONVERGED)
            return status;
    }
    return linear_system_solve(self, qr_for(&self->a), reason);
}

/*
 * The rank tolerance may cut off singular values of a regular matrix, such as a long beam's, and
 * with them most of its solution. Extra precision finds that exactly, if the matrix is regular.
 */
static vesta_status reconsider_rank(linear_system *self)
{
    job *work = &self->work;
    const vesta_solver_options first = work->solver_options;
    const char *reason = self->reason;
    const int64_t rank = self->rank;
    bool at_gap = true;
    if (rank >= 0 && rank < self->a.rows && self->a.rows == self->a.columns &&
        work->asked->method == VESTA_METHOD_AUTO && first.precision != VESTA_PRECISION_SINGLE &&
        first.rank_tolerance < 0)
        VESTA_TRY(is_cut_at_gap(self, &at_gap));
    if (at_gap)
        return VESTA_OK;
    const vesta_status status = solve_in_extra_precision(self);
    if (status == VESTA_OK && (self->rank < 0 || self->rank == self->a.rows))
        return VESTA_OK;
    if (status != VESTA_NOT_CONVERGED && status != VESTA_OUT_OF_DEVICE_MEMORY)
        VESTA_TRY(status);
    self->rank_in_doubt = self->rank > rank;
    work->solver_options = first;
    return linear_system_solve(self, first.method, reason);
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
    if (self->rank_in_doubt && found->loss > largest_loss)
        return VESTA_FAIL(VESTA_NOT_CONVERGED,
                          "the matrix is too ill-conditioned to solve: its singular values have no "
                          "gap, and cutting them at rank %" PRId64 " misses %.0f%% of b. "
                          "--rank-tolerance asks for such a cut",
                          self->rank, 100 * found->loss);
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
    VESTA_TRY(linear_system_read(self));
    VESTA_TRY(job_start_backend(work, is_small(&self->a)));
    VESTA_TRY(solve_or_settle(self));
    VESTA_TRY(reconsider_rank(self));
    VESTA_TRY(verify(self));
    if (self->rank >= 0)
        VESTA_TRY(warn_of_rank(self));
    job_summary(work, "backward error %.2e, residual norm %.10g, in %.3f s (%s, %s, %s)\n",
                self->accuracy.backward_error, self->accuracy.residual_norm,
                work->seconds.analyze + work->seconds.factor + work->seconds.solve, work->backend,
                vesta_method_name(work->method), vesta_precision_name(work->precision));
    if (work->asked->condition)
        VESTA_TRY(linear_system_estimate_condition(self));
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
        .work = job_begin(asked), .rank = -1, .accuracy = {NAN, NAN, NAN, NAN}, .condition = NAN};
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
