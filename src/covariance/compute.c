/*
 * Factoring for a covariance and computing it. The values come from the first of three factors that
 * is accurate enough: the solver's own, the solver's of the rebased matrix, and one in
 * double-double arithmetic. A breakdown in FP64 is never taken for a free gauge.
 */
#include "base/clock.h"
#include "base/sizes.h"
#include "covariance/covariance.h"
#include "covariance/double_double_inverse.h"
#include "covariance/free_gauge.h"

static vesta_status read_inverse(const vesta_covariance *self, double *values)
{
    const linear_method *method = self->method;
    backend *device = method->device;
    const covariance_operations *operations = device->covariance;
    const cholesky_parts parts = cholesky_parts_of(method);
    const covariance_plan *plan = &self->mirror;
    if (self->inverter)
        VESTA_TRY(operations->inverse->invert(self->inverter, parts.factor, self->inverse));
    if (plan->point_pair_count > 0) {
        const point_job job = {.points = device->schur->eliminated(parts.schur),
                               .largest_kept = method->partition.largest_kept,
                               .layout = plan->layout,
                               .inverse = self->inverse,
                               .count = plan->point_pair_count,
                               .pairs = plan->point_pairs,
                               .values = plan->staged_entries > 0 ? self->inverse : values};
        VESTA_TRY(operations->point_pairs(device, &job));
    }
    return operations->copy_blocks(device, plan->copy_count, plan->copies, self->inverse, values);
}

static vesta_status solve_batches(const vesta_covariance *self, double *values)
{
    linear_method *method = self->method;
    backend *device = method->device;
    const covariance_plan *plan = &self->mirror;
    if (plan->batch_count == 0)
        return VESTA_OK;
    VESTA_TRY(device->vectors->fill(device, 1, 1, self->one));
    for (const solve_batch *batch = plan->batches; batch->columns > 0; batch++) {
        const vector_panel sides = {method->ordered, solving_columns(method), batch->columns};
        VESTA_TRY(device->vectors->fill(device, sides.leading * sides.count, 0, sides.values));
        VESTA_TRY(device->covariance->copy_blocks(device, batch[1].first_unit - batch->first_unit,
                                                  plan->units + batch->first_unit, self->one,
                                                  sides.values));
        VESTA_TRY(method->family->solve(method, sides));
        VESTA_TRY(device->covariance->copy_blocks(device, batch[1].first_copy - batch->first_copy,
                                                  plan->solved_copies + batch->first_copy,
                                                  sides.values, values));
    }
    return VESTA_OK;
}

/* Here and below `values` is in device memory, or NULL only to learn whether there are any. */
static vesta_status read_factor(const vesta_covariance *self, double *values)
{
    if (!values)
        return VESTA_OK;
    VESTA_TRY(read_inverse(self, values));
    return covariance_explain_shortage(self, solve_batches(self, values));
}

static vesta_status read_rebased_factor(vesta_covariance *self, double *values, bool *accurate)
{
    backend *device = self->method->device;
    VESTA_TRY(rebased_begin(&self->rebased, &self->check, &self->report.condition, accurate));
    if (!*accurate || !values)
        return VESTA_OK;
    VESTA_TRY(read_factor(self, values));
    return device->covariance->restore_pairs(device, &self->rebased.ranks.blocks,
                                             self->mirror.pair_count, self->mirror.pairs, values);
}

/* Puts the solver's factor to other uses, and then makes it again, with the same bits. */
static vesta_status try_other_factors(vesta_covariance *self, double *values, bool *accurate)
{
    linear_method *method = self->method;
    const bool was_factored = self->solver->refiner.factored;
    /* If this fails part-way, the call can still be made again. */
    self->solver->has_covariance |= was_factored;
    self->solver->refiner.factored = false;
    vesta_status status = read_rebased_factor(self, values, accurate);
    rebased_end(&self->rebased);
    if (status == VESTA_OK && !*accurate)
        status = look_for_free_gauge(&self->check, &self->ranks, &self->report.condition);
    if (!was_factored)
        return status;
    int64_t failed = -1;
    VESTA_TRY(method->family->factor(method, method->shift, &failed));
    self->solver->refiner.factored = failed < 0;
    return status;
}

static vesta_status find_values(vesta_covariance *self, double *values)
{
    vesta_covariance_report *report = &self->report;
    bool accurate = false;
    report->source = VESTA_COVARIANCE_FROM_FACTOR;
    if (self->solver->refiner.factored)
        VESTA_TRY(factor_check_run(&self->check, &self->ranks, &report->condition, &accurate));
    if (accurate)
        return read_factor(self, values);

    report->source = VESTA_COVARIANCE_FROM_REBASED;
    VESTA_TRY(try_other_factors(self, values, &accurate));
    if (accurate)
        return VESTA_OK;

    report->source = VESTA_COVARIANCE_FROM_DOUBLE_DOUBLE;
    return covariance_compute_in_double_double(self->method, &self->ranks, &self->plan, values,
                                               &report->condition);
}

static vesta_status find_undetermined(vesta_covariance *self)
{
    VESTA_TRY(covariance_reserve(self));
    VESTA_TRY(block_ranks_find(&self->ranks, self->method->given_shift));
    return block_ranks_settle_doubts(&self->ranks, self->method);
}

static vesta_status tie_undetermined(void *data, const double **shift)
{
    vesta_covariance *self = data;
    VESTA_TRY(find_undetermined(self));
    *shift = block_ranks_shift(&self->ranks);
    return VESTA_OK;
}

/* A breakdown in FP64 may only mean that the normal equations need more digits. */
static vesta_status judge_breakdown(vesta_covariance *self)
{
    VESTA_TRY(find_values(self, NULL));
    self->solver->has_covariance = true;
    return VESTA_OK;
}

vesta_status vesta_covariance_factor(vesta_covariance *covariance, const vesta_damping *damping)
{
    VESTA_REQUIRE_POINTER(covariance);
    const vesta_status status =
        solver_factor(covariance->solver, damping, (shift_filter){tie_undetermined, covariance});
    if (status != VESTA_NOT_POSITIVE_DEFINITE)
        return status;
    RETURN_IN_CONTEXT(covariance->context, judge_breakdown(covariance));
}

static vesta_status check_determined(const vesta_covariance *self)
{
    const block_ranks *ranks = &self->ranks;
    for (int64_t k = 0; ranks->undetermined_count > 0 && k < self->plan.pair_count; k++) {
        const block_pair pair = self->plan.pairs[k];
        const int32_t block =
            is_undetermined(ranks, pair.row_block) ? pair.row_block : pair.column_block;
        if (is_undetermined(ranks, block))
            return VESTA_FAIL(VESTA_RANK_DEFICIENT,
                              "block %d, in pair %" PRId64 ", is undetermined: its columns are "
                              "dependent. The matrix has %" PRId64 " such",
                              block, k, ranks->undetermined_count);
    }
    return VESTA_OK;
}

static vesta_status compute(vesta_covariance *self, double *values, vesta_memory memory)
{
    const double start = clock_seconds();
    backend *device = self->method->device;
    const covariance_plan *plan = &self->mirror;
    VESTA_TRY(find_undetermined(self));
    VESTA_TRY(covariance_hold_vectors(self));
    double *target = memory == VESTA_MEMORY_HOST && self->values ? self->values : values;
    const vesta_status status = find_values(self, target);
    if (status == VESTA_NOT_POSITIVE_DEFINITE)
        VESTA_TRY(device->vectors->fill(device, plan->value_count, NAN, target));
    else
        VESTA_TRY(status);
    VESTA_TRY(device->covariance->finish_pairs(device, &self->ranks.blocks, plan->pair_count,
                                               plan->pairs, target, self->overflows));
    if (target != values)
        VESTA_TRY(backend_copy(device, values, target, bytes_of_doubles(plan->value_count)));
    double overflow = 0;
    VESTA_TRY(context_reduce(self->context, REDUCE_SUM, plan->pair_count, self->overflows, NULL, 1,
                             &overflow));
    self->report.compute_seconds = clock_seconds() - start;
    VESTA_TRY(status);
    return isnan(overflow) ? VESTA_FAIL(VESTA_NOT_FINITE, "the covariance overflows")
                           : check_determined(self);
}

vesta_status vesta_covariance_compute(vesta_covariance *covariance, double *values,
                                      vesta_memory memory)
{
    VESTA_REQUIRE_POINTER(covariance);
    VESTA_REQUIRE(values || covariance->plan.value_count == 0, "values is NULL");
    VESTA_TRY(check_memory(memory));
    const refiner *own = &covariance->solver->refiner;
    if (!covariance->solver->has_covariance ||
        own->revision != covariance->method->matrix->revision)
        VESTA_TRY(refiner_require_factor(own));
    RETURN_IN_CONTEXT(covariance->context, compute(covariance, values, memory));
}
