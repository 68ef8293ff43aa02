/* A solver's life, and its report. */
#include "solve/solver.h"

#include "base/clock.h"
#include "base/sizes.h"
#include "base/versioned.h"

#include <stdlib.h>
#include <string.h>

void vesta_solver_options_init(vesta_solver_options *options, size_t size)
{
    const vesta_solver_options defaults = {.rank_tolerance = -1};
    versioned_init(options, size, &defaults, sizeof defaults);
}

void vesta_solver_report_init(vesta_solver_report *report, size_t size)
{
    versioned_init(report, size, NULL, 0);
}

static vesta_status check_options(const vesta_solver_options *options)
{
    VESTA_REQUIRE(vesta_method_name(options->method), "%d is not a method", options->method);
    VESTA_REQUIRE(vesta_precision_name(options->precision), "%d is not a precision",
                  options->precision);
    VESTA_REQUIRE(vesta_ordering_name(options->ordering), "%d is not an ordering",
                  options->ordering);
    VESTA_REQUIRE(options->rank_tolerance < 1, "the rank_tolerance, %g, is not below 1",
                  options->rank_tolerance);
    VESTA_REQUIRE(options->reserved == 0, "the solver options' reserved field is not zero");
    VESTA_REQUIRE(!options->reference || strcmp(options->reference->version, vesta_version()) == 0,
                  "the reference library is version %s, but Vesta is %s",
                  options->reference->version, vesta_version());
    return VESTA_OK;
}

/* The peak is the analysis's own, or what it leaves behind plus the storage still to come. */
static vesta_status analyze(vesta_solver *self, const vesta_solver_options *options)
{
    vesta_matrix *matrix = self->method.matrix;
    backend *device = self->method.device;
    VESTA_TRY(check_options(options));
    if (options->reference && !context_shares_host_memory(matrix->context))
        return VESTA_FAIL(VESTA_UNSUPPORTED, "the reference needs a context on the CPU back end");
    const memory_ledger before = ledger_start_peak(&device->memory);
    const vesta_status status = choice_make(&self->choice, options, &self->refiner);
    const int64_t analysis_peak = ledger_end_peak(&device->memory, &before);
    VESTA_TRY(status);
    if (self->refiner.keeps_digits && method_is_cholesky(&self->method))
        VESTA_TRY(qr_fallback_create(matrix, options, &self->choice.host, &self->qr));

    int64_t to_come = 0;
    VESTA_TRY(refiner_count_storage(&self->refiner, &to_come));
    const int64_t in_use = device->memory.bytes + to_come;
    self->predicted_peak_bytes = larger(analysis_peak, in_use) - before.bytes;
    self->predicted_fallback_bytes =
        larger(analysis_peak, in_use + self->refiner.fallback_growth) - before.bytes;
    return device->runtime->synchronize(device);
}

vesta_status solver_init(vesta_solver *self, vesta_matrix *matrix,
                         const vesta_solver_options *options, solver_use use)
{
    self->method = method_blank(matrix, use);
    self->refiner = refiner_blank(&self->method);
    self->in_use = &self->refiner;
    RETURN_IN_CONTEXT(matrix->context, analyze(self, options));
}

vesta_status solver_create(vesta_matrix *matrix, const vesta_solver_options *options,
                           solver_use use, vesta_solver **solver)
{
    const double start = clock_seconds();
    vesta_solver *self = NULL;
    VESTA_TRY(OBJECT_NEW(self));
    const vesta_status status = solver_init(self, matrix, options, use);
    self->analyze_seconds = clock_seconds() - start;
    if (status == VESTA_OK)
        *solver = self;
    else
        vesta_solver_destroy(self);
    return status;
}

vesta_status vesta_solver_analyze(vesta_matrix *matrix, const vesta_solver_options *options,
                                  vesta_solver **solver)
{
    VESTA_REQUIRE_POINTER(solver);
    *solver = NULL;
    VESTA_REQUIRE_POINTER(matrix);
    VESTA_IMPORT(vesta_solver_options, settings, options);
    return solver_create(matrix, &settings, (solver_use){0}, solver);
}

void solver_release(vesta_solver *self)
{
    if (self->qr)
        qr_fallback_release(self->qr);
    refiner_release(&self->refiner);
    method_release(&self->method);
    choice_release(&self->choice);
}

void vesta_solver_destroy(vesta_solver *solver)
{
    if (!solver)
        return;
    vesta_context *context = solver->method.matrix->context;
    const context_scope scope = context_enter(context, __func__);
    solver_release(solver);
    context_leave(context, scope);
    free(solver);
}

vesta_solver_report solver_report(const vesta_solver *self)
{
    const refiner *used = self->in_use;
    const linear_method *method = used->method;
    const int64_t failed = method->failed_column;
    vesta_solver_report report = {.method = method->kind,
                                  .precision = refiner_precision(used),
                                  .ordering = method->ordering,
                                  .levels = method->levels,
                                  .eliminated_blocks = method->partition.eliminated_blocks,
                                  .reduced_columns = method->partition.kept_columns,
                                  .factor_nonzeros = method->factor_nonzeros,
                                  .factor_flops = method->factor_flops,
                                  .predicted_peak_bytes = self->predicted_peak_bytes,
                                  .predicted_fallback_bytes = self->predicted_fallback_bytes,
                                  .failed_column = failed,
                                  .failed_block =
                                      failed < 0 ? -1 : matrix_block_of(method->matrix, failed),
                                  .analyze_seconds = self->analyze_seconds,
                                  .factor_seconds = self->factor_seconds,
                                  .solve_seconds = self->solve_seconds,
                                  .rank = method->rank,
                                  .iterations = method->iterations,
                                  .relative_residual = method->relative_residual,
                                  .fallback = used->fallback,
                                  .refinement_steps = used->steps,
                                  .backward_error = used->backward_error};
    const char *reason = used == &self->refiner ? self->choice.reason
                                                : "the normal equations are too ill-conditioned";
    memcpy(report.method_reason, reason, strnlen(reason, sizeof report.method_reason - 1));
    return report;
}

vesta_status vesta_solver_get_report(const vesta_solver *solver, vesta_solver_report *report)
{
    VESTA_REQUIRE_POINTER(solver);
    VESTA_REQUIRE_POINTER(report);
    const vesta_solver_report current = solver_report(solver);
    return VESTA_EXPORT(vesta_solver_report, &current, report);
}
