/* Making and destroying a batch, its values and its memory. */
#include "batch/batch.h"

#include "base/versioned.h"
#include "batch/plan.h"
#include "formulas/batch/workspace.h"

#include <stdlib.h>

void vesta_batch_options_init(vesta_batch_options *options, size_t size)
{
    versioned_init(options, size, NULL, 0);
}

void vesta_batch_report_init(vesta_batch_report *report, size_t size)
{
    versioned_init(report, size, NULL, 0);
}

/* Takes what each system keeps from an arena, which may only be counting. */
static vesta_status reserve_systems(vesta_batch *self, int64_t systems, arena *memory)
{
    batch_storage *storage = &self->storage;
    const int64_t columns = size_product(systems, self->plan.columns);
    const int64_t entries = size_product(systems, self->plan.factor_entries);
    VESTA_TRY(ARENA_ARRAY(memory, storage->factors, entries));
    VESTA_TRY(ARENA_ARRAY(memory, storage->diagonals, columns));
    VESTA_TRY(ARENA_ARRAY(memory, storage->shifts, columns));
    VESTA_TRY(ARENA_ARRAY(memory, storage->factored, systems));
    VESTA_TRY(ARENA_ARRAY(memory, storage->solved, systems));
    return ARENA_ARRAY(memory, self->coefficients, 2 * systems);
}

vesta_status batch_reserve(vesta_batch *self)
{
    const backend *device = self->context->device;
    const int64_t systems = self->storage.systems;
    if (systems <= self->capacity)
        return VESTA_OK;
    arena_release(&self->storage_memory);
    arena_release(&self->host_memory);
    self->capacity = 0;
    const int64_t teams = device->batches->teams(device, &self->plan, systems);
    VESTA_TRY(reserve_systems(self, systems, &self->storage_memory));
    VESTA_TRY(ARENA_ARRAY(&self->storage_memory, self->storage.workspaces,
                          teams * workspace_entries(&self->plan)));
    VESTA_TRY(ARENA_ARRAY(&self->host_memory, self->outcomes, systems));
    self->capacity = systems;
    return VESTA_OK;
}

static vesta_status analyze(vesta_batch *self, const vesta_matrix *pattern, vesta_ordering ordering)
{
    VESTA_TRY(batch_plan_create(pattern, ordering, &self->plan_memory, &self->plan, &self->report));
    const int64_t many = 1024; /* So that no array is rounded up. */
    arena counter = {.ledger = &self->context->device->memory, .counts_only = true};
    VESTA_TRY(reserve_systems(self, many, &counter));
    self->report.system_bytes = counter.bytes / many;
    return VESTA_OK;
}

static vesta_status create(const vesta_matrix *pattern, vesta_ordering ordering,
                           vesta_batch **batch)
{
    vesta_batch *self = NULL;
    VESTA_TRY(OBJECT_NEW(self));
    self->context = pattern->context;
    self->plan_memory = self->storage_memory = self->own_values.memory = self->vectors.memory =
        device_arena(pattern->context->device);
    vesta_batch_report_init(&self->report, sizeof self->report);
    const vesta_status status = analyze(self, pattern, ordering);
    if (status == VESTA_OK)
        *batch = self;
    else
        vesta_batch_destroy(self);
    return status;
}

vesta_status vesta_batch_analyze(const vesta_matrix *pattern, const vesta_batch_options *options,
                                 vesta_batch **batch)
{
    VESTA_REQUIRE_POINTER(batch);
    *batch = NULL;
    VESTA_REQUIRE_POINTER(pattern);
    VESTA_IMPORT(vesta_batch_options, chosen, options);
    VESTA_REQUIRE(vesta_ordering_name(chosen.ordering), "%d is not an ordering", chosen.ordering);
    VESTA_REQUIRE(chosen.reserved == 0, "the batch options' reserved field is not zero");
    RETURN_IN_CONTEXT(pattern->context, create(pattern, chosen.ordering, batch));
}

void vesta_batch_destroy(vesta_batch *batch)
{
    if (!batch)
        return;
    context_release(batch->context, &batch->vectors.memory);
    context_release(batch->context, &batch->own_values.memory);
    context_release(batch->context, &batch->storage_memory);
    context_release(batch->context, &batch->plan_memory);
    arena_release(&batch->host_memory);
    free(batch);
}

static vesta_status check_values(const vesta_batch *self, int64_t systems, const double *values)
{
    VESTA_REQUIRE(systems >= 0, "the number of systems, %" PRId64 ", is negative", systems);
    if (systems > MAX_INDEX)
        return VESTA_FAIL(VESTA_TOO_LARGE, "%" PRId64 " systems are more than %d", systems,
                          MAX_INDEX);
    VESTA_REQUIRE(values || systems == 0 || self->plan.value_count == 0, "values is NULL");
    return VESTA_OK;
}

static void use_values(vesta_batch *self, int64_t systems, const double *values)
{
    self->storage.systems = systems;
    self->storage.values = values;
    self->has_values = true;
    self->factored = false;
}

static vesta_status set_values(vesta_batch *self, int64_t systems, const double *values,
                               vesta_memory memory)
{
    const int64_t count = systems * self->plan.value_count;
    self->has_values = self->factored = false;
    VESTA_TRY(workspace_hold_all(&self->own_values, bytes_of_doubles(count)));
    VESTA_TRY(context_write(self->context, self->own_values.values, values, memory,
                            bytes_of_doubles(count)));
    use_values(self, systems, self->own_values.values);
    return VESTA_OK;
}

vesta_status vesta_batch_set_values(vesta_batch *batch, int64_t systems, const double *values,
                                    vesta_memory memory)
{
    VESTA_REQUIRE_POINTER(batch);
    VESTA_TRY(check_values(batch, systems, values));
    VESTA_TRY(check_memory(memory));
    RETURN_IN_CONTEXT(batch->context, set_values(batch, systems, values, memory));
}

vesta_status vesta_batch_wrap_values(vesta_batch *batch, int64_t systems, const double *values)
{
    VESTA_REQUIRE_POINTER(batch);
    VESTA_TRY(check_values(batch, systems, values));
    use_values(batch, systems, values);
    return VESTA_OK;
}

vesta_status batch_require_values(const vesta_batch *self)
{
    if (self->has_values)
        return VESTA_OK;
    return VESTA_FAIL(VESTA_INVALID_STATE,
                      "the batch has no values: call vesta_batch_set_values first");
}

vesta_status batch_require_factors(const vesta_batch *self)
{
    if (self->factored)
        return VESTA_OK;
    return VESTA_FAIL(VESTA_INVALID_STATE,
                      "the batch's values have no factors: call vesta_batch_factor first");
}

vesta_status vesta_batch_get_report(const vesta_batch *batch, vesta_batch_report *report)
{
    VESTA_REQUIRE_POINTER(batch);
    VESTA_REQUIRE_POINTER(report);
    return VESTA_EXPORT(vesta_batch_report, &batch->report, report);
}
