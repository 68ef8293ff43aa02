/* A solver's life and memory. */
#include "solve/solver.h"

#include "base/clock.h"
#include "base/sizes.h"
#include "base/versioned.h"
#include "solve/qr_fallback.h"
#include "solve/refine/refinement.h"

#include <stdlib.h>

void vesta_solver_options_init(vesta_solver_options *options, size_t size)
{
    const vesta_solver_options defaults = {.rank_tolerance = -1};
    versioned_init(options, size, &defaults, sizeof defaults);
}

void vesta_solver_report_init(vesta_solver_report *report, size_t size)
{
    versioned_init(report, size, NULL, 0);
}

const char *vesta_method_name(vesta_method method)
{
    static const char *const names[] = {
        "auto",        "dense-cholesky", "sparse-cholesky", "dense-qr", "sparse-qr",
        "dense-schur", "sparse-schur",   "iterative-schur", "cgnr",     "cg"};
    return NAME_IN(names, method);
}

const char *vesta_precision_name(vesta_precision precision)
{
    static const char *const names[] = {"auto", "double", "single", "mixed", "extra"};
    return NAME_IN(names, precision);
}

const char *vesta_fallback_name(vesta_fallback fallback)
{
    static const char *const names[] = {"none",       "unavailable", "breakdown",
                                        "stagnation", "many-solves", "factor-needed"};
    return NAME_IN(names, fallback);
}

const char *vesta_ordering_name(vesta_ordering ordering)
{
    static const char *const names[] = {"auto", "nested-dissection", "minimum-degree", "natural"};
    return NAME_IN(names, ordering);
}

vesta_status solver_reserve(vesta_solver *self, arena *device, arena *factor_memory)
{
    VESTA_TRY(ARENA_ARRAY(device, self->shift, self->matrix->columns));
    if (self->matrix->symmetry == VESTA_GENERAL && !self->use.on_device &&
        !context_shares_host_memory(self->matrix->context))
        VESTA_TRY(ARENA_ARRAY(device, self->residual, self->matrix->rows));
    if (self->refinement)
        VESTA_TRY(refinement_reserve(self->refinement, device));
    return self->family->reserve(self, factor_memory);
}

static vesta_status reserve_vectors(vesta_solver *self, int64_t count, arena *device)
{
    VESTA_TRY(ARENA_ARRAY(device, self->given, size_product(self->matrix->columns, count)));
    self->ordered = self->given;
    if (!self->to_solving)
        return VESTA_OK;
    return ARENA_ARRAY(device, self->ordered, size_product(solving_columns(self), count));
}

vesta_status solver_count_vectors(const vesta_solver *self, int64_t count, int64_t *bytes)
{
    arena counter = {.ledger = &self->device->memory, .counts_only = true};
    vesta_solver copy = *self; /* Counting clears the addresses, which may be in use. */
    VESTA_TRY(reserve_vectors(&copy, count, &counter));
    *bytes = counter.bytes;
    return VESTA_OK;
}

vesta_status solver_hold_vectors(vesta_solver *self, int64_t count)
{
    if (count <= self->capacity)
        return VESTA_OK;
    arena_release(&self->vectors);
    self->capacity = 0;
    VESTA_TRY(reserve_vectors(self, count, &self->vectors));
    self->capacity = count;
    return VESTA_OK;
}

vesta_status solver_count_storage(vesta_solver *self, int64_t *bytes)
{
    arena counter = {.ledger = &self->device->memory, .counts_only = true};
    VESTA_TRY(solver_reserve(self, &counter, &counter));
    VESTA_TRY(reserve_vectors(self, 1, &counter));
    *bytes = counter.bytes;
    return VESTA_OK;
}

/* The peak is the analysis's own, or what it leaves behind plus the storage still to come. */
static vesta_status analyze_and_predict(vesta_solver *self, const vesta_solver_options *options)
{
    memory_ledger *ledger = &self->device->memory;
    const memory_ledger before = ledger_start_peak(ledger);
    const vesta_status status = solver_analyze(self, options);
    const int64_t analysis_peak = ledger_end_peak(ledger, &before);
    VESTA_TRY(status);

    int64_t to_come = 0;
    VESTA_TRY(solver_count_storage(self, &to_come));
    const int64_t in_use = ledger->bytes + to_come;
    const int64_t growth = self->refinement ? self->refinement->fallback_growth : 0;
    self->report.predicted_peak_bytes = larger(analysis_peak, in_use) - before.bytes;
    self->report.predicted_fallback_bytes = larger(analysis_peak, in_use + growth) - before.bytes;
    return self->device->runtime->synchronize(self->device);
}

static vesta_solver blank_solver(vesta_matrix *matrix, solver_use use, arena choice)
{
    backend *device = matrix->context->device;
    return (vesta_solver){
        .matrix = matrix,
        .use = use,
        .choice = choice,
        .device = device,
        .report = {.failed_column = -1, .failed_block = -1, .rank = -1, .backward_error = NAN},
        .structure = device_arena(device),
        .numeric = device_arena(device),
        .factor_memory = device_arena(device),
        .vectors = device_arena(device)};
}

void solver_forget_method(vesta_solver *self)
{
    if (self->state)
        self->family->destroy(self);
    arena_release(&self->vectors);
    arena_release(&self->factor_memory);
    arena_release(&self->numeric);
    arena_release(&self->structure);
    arena_release(&self->host);
    *self = blank_solver(self->matrix, self->use, self->choice);
}

static vesta_status solver_init(vesta_solver *self, const vesta_solver_options *options)
{
    RETURN_IN_CONTEXT(self->matrix->context, analyze_and_predict(self, options));
}

vesta_status solver_create(vesta_matrix *matrix, const vesta_solver_options *options,
                           solver_use use, vesta_solver **solver)
{
    const double start = clock_seconds();
    vesta_solver *self = NULL;
    VESTA_TRY(OBJECT_NEW(self));
    *self = blank_solver(matrix, use, (arena){0});
    const vesta_status status = solver_init(self, options);
    self->report.analyze_seconds = clock_seconds() - start;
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

void vesta_solver_destroy(vesta_solver *solver)
{
    if (!solver)
        return;
    const context_scope scope = context_enter(solver->matrix->context, __func__);
    qr_fallback_destroy(solver);
    solver_forget_method(solver);
    arena_release(&solver->choice);
    context_leave(solver->matrix->context, scope);
    free(solver);
}

vesta_status vesta_solver_get_report(const vesta_solver *solver, vesta_solver_report *report)
{
    VESTA_REQUIRE_POINTER(solver);
    VESTA_REQUIRE_POINTER(report);
    return VESTA_EXPORT(vesta_solver_report, &SOLVER_IN_USE(solver)->report, report);
}
