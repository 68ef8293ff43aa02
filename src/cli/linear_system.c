#include "linear_system.h"

#include <inttypes.h>

#include "formats/matrix_forms.h"
#include "support/arrays.h"

static vesta_status make_ones(int64_t rows, market_matrix *b)
{
    *b = (market_matrix){.rows = rows, .columns = 1, .entries = rows};
    VESTA_TRY(ALLOCATE_ARRAY(b->values, rows));
    for (int64_t i = 0; i < rows; i++)
        b->values[i] = 1;
    return VESTA_OK;
}

vesta_status linear_system_read(linear_system *self)
{
    job *work = &self->work;
    const char *const *paths = work->asked->inputs;
    const market_matrix *a = &self->a;
    const double began = job_clock();
    VESTA_TRY(matrix_market_read(paths[0], &self->a));
    VESTA_TRY(paths[1] ? matrix_market_read_dense(paths[1], a->rows, &self->b)
                       : make_ones(a->rows, &self->b));
    self->symmetric = a->symmetric;
    work->seconds.read = job_clock() - began;
    job_progress(work, "%s: %" PRId64 " x %" PRId64 ", %" PRId64 " stored entries\n",
                 a->symmetric ? "symmetric system" : "least squares", a->rows, a->columns,
                 a->entries);
    return ALLOCATE_ARRAY(self->x, a->columns * self->b.columns);
}

static vesta_status create_matrix(vesta_context *context, const market_matrix *a,
                                  vesta_symmetry symmetry, vesta_matrix **matrix)
{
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

static vesta_status analyze(linear_system *self)
{
    job *work = &self->work;
    const vesta_method method = work->solver_options.method;
    const bool by_qr = method == VESTA_METHOD_DENSE_QR || method == VESTA_METHOD_SPARSE_QR;
    if (by_qr)
        VESTA_TRY(market_matrix_make_general(&self->a));
    VESTA_TRY(create_matrix(work->context, &self->a,
                            self->symmetric && !by_qr ? VESTA_SYMMETRIC_LOWER : VESTA_GENERAL,
                            &self->matrix));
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

vesta_status linear_system_estimate_condition(linear_system *self)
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

vesta_status linear_system_solve(linear_system *self, vesta_method method, const char *reason)
{
    vesta_solver_destroy(self->solver);
    vesta_matrix_destroy(self->matrix);
    self->solver = NULL;
    self->matrix = NULL;
    self->work.solver_options.method = method;
    self->reason = reason;
    VESTA_TRY(timed(analyze, self, &self->work.seconds.analyze));
    VESTA_TRY(timed(factor, self, &self->work.seconds.factor));
    return timed(solve, self, &self->work.seconds.solve);
}
