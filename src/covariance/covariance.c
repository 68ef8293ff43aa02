/* A covariance's life and memory. */
#include "covariance/covariance.h"

#include "base/clock.h"
#include "base/sizes.h"
#include "base/versioned.h"

#include <stdlib.h>

void vesta_covariance_options_init(vesta_covariance_options *options, size_t size)
{
    const vesta_covariance_options defaults = {.pair_count = VESTA_ALL_MARGINALS};
    versioned_init(options, size, &defaults, sizeof defaults);
}

void vesta_covariance_report_init(vesta_covariance_report *report, size_t size)
{
    versioned_init(report, size, NULL, 0);
}

vesta_status covariance_check_method(const linear_method *method)
{
    if (method_is_cholesky(method) && method->precision != VESTA_PRECISION_SINGLE)
        return VESTA_OK;
    return VESTA_FAIL(VESTA_UNSUPPORTED,
                      "a covariance needs a Cholesky or Schur factor in double precision, and the "
                      "solver has %s in %s precision",
                      vesta_method_name(method->kind), vesta_precision_name(method->precision));
}

static vesta_status reserve(vesta_covariance *self, arena *device)
{
    const covariance_plan *plan = &self->plan;
    VESTA_TRY(block_ranks_reserve(&self->ranks, device));
    VESTA_TRY(ARENA_ARRAY(device, self->inverse, plan->layout.entries + plan->staged_entries));
    VESTA_TRY(ARENA_ARRAY(device, self->overflows, plan->pair_count));
    VESTA_TRY(ARENA_ARRAY(device, self->one, 1));
    VESTA_TRY(factor_check_reserve(&self->check, device));
    if (!context_shares_host_memory(self->context))
        VESTA_TRY(ARENA_ARRAY(device, self->values, plan->value_count));
    const inverse_operations *inverse = self->method->device->covariance->inverse;
    return self->inverter ? inverse->reserve(self->inverter, device) : VESTA_OK;
}

static int64_t right_sides(const vesta_covariance *self)
{
    return larger(self->plan.widest_batch, 1);
}

vesta_status covariance_explain_shortage(const vesta_covariance *self, vesta_status status)
{
    if (status != VESTA_OUT_OF_DEVICE_MEMORY)
        return status;
    const linear_method *method = self->method;
    const factorization *factor = cholesky_parts_of(method).factor;
    int64_t to_come = self->numeric_bytes - self->numeric.bytes +
                      larger(self->right_side_bytes - method->vectors.bytes, 0);
    if (factor && factor->operations->solve_growth)
        to_come += factor->operations->solve_growth(factor, right_sides(self));
    return VESTA_FAIL(status, "the covariance needs %" PRId64 " bytes in all: %s",
                      method->device->memory.bytes + to_come, vesta_error_message());
}

vesta_status covariance_reserve(vesta_covariance *self)
{
    const vesta_status status = self->reserved ? VESTA_OK : reserve(self, &self->numeric);
    if (status != VESTA_OK) {
        arena_release(&self->numeric);
        return covariance_explain_shortage(self, status);
    }
    self->reserved = true;
    return VESTA_OK;
}

vesta_status covariance_hold_vectors(vesta_covariance *self)
{
    return covariance_explain_shortage(self, method_hold_vectors(self->method, right_sides(self)));
}

static vesta_status mirror_plan(vesta_covariance *self)
{
    vesta_context *context = self->context;
    arena *memory = &self->structure;
    covariance_plan *plan = &self->mirror;
    *plan = self->plan;
    const solve_batch end = plan->batches[plan->batch_count];
    VESTA_TRY(CONTEXT_MIRROR(context, memory, plan->pairs, plan->pair_count));
    VESTA_TRY(CONTEXT_MIRROR(context, memory, plan->copies, plan->copy_count));
    VESTA_TRY(CONTEXT_MIRROR(context, memory, plan->units, end.first_unit));
    VESTA_TRY(CONTEXT_MIRROR(context, memory, plan->solved_copies, end.first_copy));
    if (plan->point_pair_count == 0)
        return VESTA_OK;
    inverse_layout *layout = &plan->layout;
    VESTA_TRY(CONTEXT_MIRROR(context, memory, plan->point_pairs, plan->point_pair_count));
    VESTA_TRY(CONTEXT_MIRROR(context, memory, layout->fronts, plan->fronts.front_count));
    VESTA_TRY(CONTEXT_MIRROR(context, memory, layout->panels, plan->fronts.front_count));
    VESTA_TRY(CONTEXT_MIRROR(context, memory, layout->boundary_rows, plan->fronts.boundary_count));
    return CONTEXT_MIRROR(context, memory, layout->blocks, layout->block_count);
}

static vesta_status build(vesta_covariance *self, const vesta_covariance_options *options)
{
    backend *device = self->method->device;
    covariance_plan *plan = &self->plan;
    VESTA_TRY(covariance_plan_create(self->method, options, &self->host, plan));
    self->report.value_count = plan->value_count;
    self->report.solved_columns = plan->solved_columns;
    VESTA_TRY(block_ranks_init(&self->ranks, self->method, &self->host, &self->structure));
    VESTA_TRY(factor_check_init(&self->check, self->method, &self->host, &self->structure));
    if (plan->layout.entries > 0)
        VESTA_TRY(device->covariance->inverse->create(device, &plan->fronts, &plan->layout,
                                                      &self->inverter));
    return mirror_plan(self);
}

static vesta_status analyze(vesta_covariance *self, const vesta_covariance_options *options)
{
    backend *device = self->method->device;
    VESTA_TRY(refiner_require_double(&self->solver->refiner));
    const memory_ledger before = ledger_start_peak(&device->memory);
    const vesta_status status = build(self, options);
    const int64_t analysis_peak = ledger_end_peak(&device->memory, &before);
    VESTA_TRY(status);
    arena to_come = {.ledger = &device->memory, .counts_only = true};
    VESTA_TRY(reserve(self, &to_come));
    self->numeric_bytes = to_come.bytes;
    arena sides = {.ledger = &device->memory, .counts_only = true};
    VESTA_TRY(method_count_vectors(self->method, right_sides(self), &sides));
    self->right_side_bytes = sides.bytes;
    VESTA_TRY(rebased_init(&self->rebased, self->method, &self->ranks));
    const int64_t in_use = device->memory.bytes + to_come.bytes;
    self->report.predicted_peak_bytes = larger(analysis_peak, in_use) - before.bytes;
    self->report.predicted_fallback_bytes =
        larger(analysis_peak, in_use + self->rebased.bytes) - before.bytes;
    return device->runtime->synchronize(device);
}

static vesta_status covariance_init(vesta_covariance *self, vesta_solver *solver,
                                    const vesta_covariance_options *options)
{
    self->solver = solver;
    self->method = &solver->method;
    self->context = self->method->matrix->context;
    self->structure = self->numeric = device_arena(self->method->device);
    RETURN_IN_CONTEXT(self->context, analyze(self, options));
}

vesta_status vesta_covariance_analyze(vesta_solver *solver, const vesta_covariance_options *options,
                                      vesta_covariance **covariance)
{
    VESTA_REQUIRE_POINTER(covariance);
    *covariance = NULL;
    VESTA_REQUIRE_POINTER(solver);
    VESTA_IMPORT(vesta_covariance_options, settings, options);
    VESTA_TRY(solver_require_cholesky(solver));
    VESTA_TRY(covariance_check_method(&solver->method));
    const double start = clock_seconds();
    vesta_covariance *self = NULL;
    VESTA_TRY(OBJECT_NEW(self));
    const vesta_status status = covariance_init(self, solver, &settings);
    if (status != VESTA_OK) {
        vesta_covariance_destroy(self);
        return status;
    }
    self->report.analyze_seconds = clock_seconds() - start;
    *covariance = self;
    return VESTA_OK;
}

void vesta_covariance_destroy(vesta_covariance *covariance)
{
    if (!covariance)
        return;
    const context_scope scope = context_enter(covariance->context, __func__);
    covariance->context->device->covariance->inverse->destroy(covariance->inverter);
    arena_release(&covariance->rebased.memory);
    arena_release(&covariance->numeric);
    arena_release(&covariance->structure);
    arena_release(&covariance->host);
    context_leave(covariance->context, scope);
    free(covariance);
}

vesta_status vesta_covariance_undetermined_blocks(const vesta_covariance *covariance,
                                                  uint8_t *undetermined)
{
    VESTA_REQUIRE_POINTER(covariance);
    VESTA_REQUIRE_POINTER(undetermined);
    if (!covariance->reserved)
        return VESTA_FAIL(VESTA_INVALID_STATE, "no block has been examined: call "
                                               "vesta_covariance_factor or _compute first");
    for (int64_t block = 0; block < covariance->ranks.blocks.count; block++)
        undetermined[block] = is_undetermined(&covariance->ranks, block);
    return VESTA_OK;
}

vesta_status vesta_covariance_get_report(const vesta_covariance *covariance,
                                         vesta_covariance_report *report)
{
    VESTA_REQUIRE_POINTER(covariance);
    VESTA_REQUIRE_POINTER(report);
    vesta_covariance_report current = covariance->report;
    current.undetermined_blocks = covariance->ranks.undetermined_count;
    return VESTA_EXPORT(vesta_covariance_report, &current, report);
}
