/* A covariance's life and memory, and running its plan. */
#include "base/clock.h"
#include "base/sizes.h"
#include "base/versioned.h"
#include "solve/covariance_plan.h"
#include "solve/undetermined.h"

#include <stdlib.h>

/* A singular matrix that rounding lets through gives 1e15 or more, times the probe's luck. */
static const double singular_condition = 1e13;

/* What the host reads back at the end of a call. A factorization has only the first. */
typedef struct findings {
    double undetermined_blocks, condition, overflow;
} findings;

struct vesta_covariance {
    vesta_solver *solver;
    vesta_context *context;
    vesta_covariance_report report;

    /* From the analysis. */
    arena host, structure;
    covariance_plan plan;
    covariance_plan mirror;   /* The same, with the arrays that the device reads in its memory. */
    front_inverter *inverter; /* NULL if no front is wanted. */
    surveyor surveyor;
    double *undetermined; /* [blocks] in host memory; current only if the report counts some. */
    int64_t numeric_bytes,
        right_side_bytes; /* What `numeric` and the solver's vectors will hold. */

    /* From the first use. */
    arena numeric;
    bool reserved;
    double *inverse, *overflows, *one;
    double *values; /* On their way to the host; NULL where that shares the device's memory. */
    findings *findings;
};

void vesta_covariance_options_init(vesta_covariance_options *options, size_t size)
{
    const vesta_covariance_options defaults = {.pair_count = VESTA_ALL_MARGINALS};
    versioned_init(options, size, &defaults, sizeof defaults);
}

void vesta_covariance_report_init(vesta_covariance_report *report, size_t size)
{
    versioned_init(report, size, NULL, 0);
}

static vesta_status check_solver(const vesta_solver *solver)
{
    if (solver->family == &cholesky_family && solver->report.precision != VESTA_PRECISION_SINGLE)
        return VESTA_OK;
    return VESTA_FAIL(VESTA_UNSUPPORTED,
                      "a covariance needs a Cholesky or Schur factor in double precision, and the "
                      "solver has %s in %s precision",
                      vesta_method_name(solver->report.method),
                      vesta_precision_name(solver->report.precision));
}

static vesta_status reserve(vesta_covariance *self, arena *device)
{
    const covariance_plan *plan = &self->plan;
    VESTA_TRY(surveyor_reserve(&self->surveyor, device));
    VESTA_TRY(ARENA_ARRAY(device, self->inverse, plan->layout.entries));
    VESTA_TRY(ARENA_ARRAY(device, self->overflows, plan->pair_count));
    VESTA_TRY(ARENA_ARRAY(device, self->one, 1));
    VESTA_TRY(ARENA_ARRAY(device, self->findings, 1));
    if (!context_shares_host_memory(self->context))
        VESTA_TRY(ARENA_ARRAY(device, self->values, plan->value_count));
    const inverse_operations *inverse = self->solver->device->covariance->inverse;
    return self->inverter ? inverse->reserve(self->inverter, device) : VESTA_OK;
}

static int64_t right_sides(const vesta_covariance *self)
{
    return larger(self->plan.widest_batch, 1);
}

/* If device memory ran out, names a budget that would do: what is held, and what is to come. */
static vesta_status explain_shortage(const vesta_covariance *self, vesta_status status)
{
    if (status != VESTA_OUT_OF_DEVICE_MEMORY)
        return status;
    const vesta_solver *solver = self->solver;
    const factorization *factor = cholesky_parts_of(solver).factor;
    int64_t to_come = self->numeric_bytes - self->numeric.bytes +
                      larger(self->right_side_bytes - solver->vectors.bytes, 0);
    if (factor && factor->operations->solve_growth)
        to_come += factor->operations->solve_growth(factor, right_sides(self));
    return VESTA_FAIL(status, "the covariance needs %" PRId64 " bytes in all: %s",
                      solver->device->memory.bytes + to_come, vesta_error_message());
}

static vesta_status reserve_once(vesta_covariance *self)
{
    const vesta_status status = self->reserved ? VESTA_OK : reserve(self, &self->numeric);
    if (status != VESTA_OK) {
        arena_release(&self->numeric);
        return explain_shortage(self, status);
    }
    self->reserved = true;
    return VESTA_OK;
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
    backend *device = self->solver->device;
    covariance_plan *plan = &self->plan;
    VESTA_TRY(covariance_plan_create(self->solver, options, &self->host, plan));
    self->report.value_count = plan->value_count;
    self->report.solved_columns = plan->solved_columns;
    VESTA_TRY(surveyor_init(&self->surveyor, self->solver, &self->host, &self->structure));
    VESTA_TRY(ARENA_ARRAY(&self->host, self->undetermined, self->surveyor.survey.blocks));
    if (plan->layout.entries > 0)
        VESTA_TRY(device->covariance->inverse->create(device, &plan->fronts, &plan->layout,
                                                      &self->inverter));
    return mirror_plan(self);
}

static vesta_status analyze(vesta_covariance *self, const vesta_covariance_options *options)
{
    backend *device = self->solver->device;
    VESTA_TRY(solver_require_full_factor(self->solver));
    const memory_ledger before = ledger_start_peak(&device->memory);
    const vesta_status status = build(self, options);
    const int64_t analysis_peak = ledger_end_peak(&device->memory, &before);
    VESTA_TRY(status);
    arena to_come = {.ledger = &device->memory, .counts_only = true};
    VESTA_TRY(reserve(self, &to_come));
    self->numeric_bytes = to_come.bytes;
    VESTA_TRY(solver_count_vectors(self->solver, right_sides(self), &self->right_side_bytes));
    self->report.predicted_peak_bytes =
        larger(analysis_peak, device->memory.bytes + to_come.bytes) - before.bytes;
    return device->runtime->synchronize(device);
}

static vesta_status covariance_init(vesta_covariance *self, vesta_solver *solver,
                                    const vesta_covariance_options *options)
{
    self->solver = solver;
    self->context = solver->matrix->context;
    self->structure = self->numeric = device_arena(solver->device);
    RETURN_IN_CONTEXT(self->context, analyze(self, options));
}

vesta_status vesta_covariance_analyze(vesta_solver *solver, const vesta_covariance_options *options,
                                      vesta_covariance **covariance)
{
    VESTA_REQUIRE_POINTER(covariance);
    *covariance = NULL;
    VESTA_REQUIRE_POINTER(solver);
    VESTA_IMPORT(vesta_covariance_options, settings, options);
    VESTA_TRY(check_solver(solver));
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
    arena_release(&covariance->numeric);
    arena_release(&covariance->structure);
    arena_release(&covariance->host);
    context_leave(covariance->context, scope);
    free(covariance);
}

/* Waits, and brings the survey into the report. */
static vesta_status read_findings(vesta_covariance *self, findings *found)
{
    backend *device = self->solver->device;
    const block_survey *survey = &self->surveyor.survey;
    VESTA_TRY(device->vectors->reduce(device, REDUCE_SUM, survey->blocks, survey->undetermined,
                                      NULL, 1, &self->findings->undetermined_blocks));
    VESTA_TRY(device->runtime->fetch(device, found, self->findings, sizeof *found));
    if (found->undetermined_blocks > 0)
        VESTA_TRY(device->runtime->fetch(device, self->undetermined, survey->undetermined,
                                         bytes_of_doubles(survey->blocks)));
    self->report.undetermined_blocks = (int64_t)found->undetermined_blocks;
    return VESTA_OK;
}

static vesta_status tie_undetermined(void *data, const double **shift)
{
    vesta_covariance *self = data;
    VESTA_TRY(reserve_once(self));
    VESTA_TRY(surveyor_run(&self->surveyor, *shift));
    backend *device = self->solver->device;
    findings found;
    VESTA_TRY(device->runtime->zero(device, self->findings, sizeof found));
    VESTA_TRY(read_findings(self, &found));
    if (self->report.undetermined_blocks > 0)
        *shift = self->surveyor.survey.tied_shift;
    return VESTA_OK;
}

vesta_status vesta_covariance_factor(vesta_covariance *covariance, const vesta_damping *damping)
{
    VESTA_REQUIRE_POINTER(covariance);
    return solver_factor(covariance->solver, damping, (shift_filter){tie_undetermined, covariance});
}

/* See block_survey. */
static vesta_status estimate_condition(const vesta_covariance *self)
{
    vesta_solver *solver = self->solver;
    backend *device = solver->device;
    const int64_t columns = solver->matrix->columns;
    const vector_panel probe = {self->surveyor.survey.probe, columns, 1};
    const vector_panel given = {solver->given, columns, 1};
    const vector_panel ordered = {solver->ordered, solving_columns(solver), 1};
    VESTA_TRY(
        solver->to_solving
            ? device->vectors->gather(device, ordered.leading, solver->to_solving, probe, ordered)
            : backend_copy(device, ordered.values, probe.values, bytes_of_doubles(columns)));
    VESTA_TRY(solver->family->solve(solver, ordered));
    if (solver->from_solving)
        VESTA_TRY(device->vectors->gather(device, columns, solver->from_solving, ordered, given));
    return device->vectors->reduce(device, REDUCE_DOT, columns, probe.values, given.values, 1,
                                   &self->findings->condition);
}

static vesta_status read_inverse(const vesta_covariance *self, double *values)
{
    const vesta_solver *solver = self->solver;
    backend *device = solver->device;
    const covariance_operations *operations = device->covariance;
    const cholesky_parts parts = cholesky_parts_of(solver);
    const covariance_plan *plan = &self->mirror;
    if (self->inverter)
        VESTA_TRY(operations->inverse->invert(self->inverter, parts.factor, self->inverse));
    VESTA_TRY(
        operations->copy_blocks(device, plan->copy_count, plan->copies, self->inverse, values));
    if (plan->point_pair_count == 0)
        return VESTA_OK;
    const point_job job = {.points = device->schur->eliminated(parts.schur),
                           .widest_link = solver->partition.largest_kept,
                           .layout = plan->layout,
                           .inverse = self->inverse,
                           .count = plan->point_pair_count,
                           .pairs = plan->point_pairs,
                           .values = values};
    return operations->point_pairs(device, &job);
}

static vesta_status solve_batches(const vesta_covariance *self, double *values)
{
    vesta_solver *solver = self->solver;
    backend *device = solver->device;
    const covariance_plan *plan = &self->mirror;
    if (plan->batch_count == 0)
        return VESTA_OK;
    VESTA_TRY(device->vectors->fill(device, 1, 1, self->one));
    for (const solve_batch *batch = plan->batches; batch->columns > 0; batch++) {
        const vector_panel sides = {solver->ordered, solving_columns(solver), batch->columns};
        VESTA_TRY(device->vectors->fill(device, sides.leading * sides.count, 0, sides.values));
        VESTA_TRY(device->covariance->copy_blocks(device, batch[1].first_unit - batch->first_unit,
                                                  plan->units + batch->first_unit, self->one,
                                                  sides.values));
        VESTA_TRY(solver->family->solve(solver, sides));
        VESTA_TRY(device->covariance->copy_blocks(device, batch[1].first_copy - batch->first_copy,
                                                  plan->solved_copies + batch->first_copy,
                                                  sides.values, values));
    }
    return VESTA_OK;
}

static vesta_status judge_findings(const vesta_covariance *self, findings found)
{
    const vesta_covariance_report *report = &self->report;
    if (found.condition > singular_condition)
        return VESTA_FAIL(VESTA_NOT_POSITIVE_DEFINITE,
                          "the matrix is singular to working precision, with a condition of about "
                          "%.0e: do constant blocks fix the gauge?",
                          found.condition);
    if (isnan(found.overflow))
        return VESTA_FAIL(VESTA_NOT_FINITE, "the covariance overflows");
    for (int64_t k = 0; report->undetermined_blocks > 0 && k < self->plan.pair_count; k++) {
        const block_pair pair = self->plan.pairs[k];
        const int32_t block =
            self->undetermined[pair.row_block] > 0 ? pair.row_block : pair.column_block;
        if (self->undetermined[block] > 0)
            return VESTA_FAIL(VESTA_RANK_DEFICIENT,
                              "block %d, in pair %" PRId64 ", is undetermined: its columns are "
                              "dependent. The matrix has %" PRId64 " such",
                              block, k, report->undetermined_blocks);
    }
    return VESTA_OK;
}

static vesta_status compute(vesta_covariance *self, double *values, vesta_memory memory)
{
    const double start = clock_seconds();
    backend *device = self->solver->device;
    const covariance_plan *plan = &self->mirror;
    VESTA_TRY(reserve_once(self));
    VESTA_TRY(explain_shortage(self, solver_hold_vectors(self->solver, right_sides(self))));
    double *target = memory == VESTA_MEMORY_HOST && self->values ? self->values : values;
    VESTA_TRY(surveyor_run(&self->surveyor, self->solver->given_shift));
    VESTA_TRY(estimate_condition(self));
    VESTA_TRY(read_inverse(self, target));
    VESTA_TRY(explain_shortage(self, solve_batches(self, target)));
    VESTA_TRY(device->covariance->finish_pairs(device, &self->surveyor.survey, plan->pair_count,
                                               plan->pairs, target, self->overflows));
    VESTA_TRY(device->vectors->reduce(device, REDUCE_SUM, plan->pair_count, self->overflows, NULL,
                                      1, &self->findings->overflow));
    if (target != values)
        VESTA_TRY(backend_copy(device, values, target, bytes_of_doubles(plan->value_count)));
    findings found;
    VESTA_TRY(read_findings(self, &found));
    self->report.condition = found.condition;
    self->report.compute_seconds = clock_seconds() - start;
    return judge_findings(self, found);
}

vesta_status vesta_covariance_compute(vesta_covariance *covariance, double *values,
                                      vesta_memory memory)
{
    VESTA_REQUIRE_POINTER(covariance);
    VESTA_REQUIRE(values || covariance->plan.value_count == 0, "values is NULL");
    VESTA_TRY(check_memory(memory));
    VESTA_TRY(solver_check_factored(covariance->solver));
    VESTA_TRY(check_solver(covariance->solver));
    RETURN_IN_CONTEXT(covariance->context, compute(covariance, values, memory));
}

vesta_status vesta_covariance_undetermined_blocks(const vesta_covariance *covariance,
                                                  uint8_t *undetermined)
{
    VESTA_REQUIRE_POINTER(covariance);
    VESTA_REQUIRE_POINTER(undetermined);
    if (!covariance->reserved)
        return VESTA_FAIL(VESTA_INVALID_STATE, "no block has been examined: call "
                                               "vesta_covariance_factor or _compute first");
    const bool any = covariance->report.undetermined_blocks > 0;
    for (int64_t block = 0; block < covariance->surveyor.survey.blocks; block++)
        undetermined[block] = any && covariance->undetermined[block] > 0;
    return VESTA_OK;
}

vesta_status vesta_covariance_get_report(const vesta_covariance *covariance,
                                         vesta_covariance_report *report)
{
    VESTA_REQUIRE_POINTER(covariance);
    VESTA_REQUIRE_POINTER(report);
    return VESTA_EXPORT(vesta_covariance_report, &covariance->report, report);
}
