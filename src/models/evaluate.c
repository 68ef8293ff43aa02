#include "models/evaluate.h"

#include "base/threads.h"
#include "models/input.h"

enum {
    HOST_BATCH = 256,     /* Residuals in one call of a kind: few enough to share out evenly. */
    RESIDUAL_ENTRIES = 32 /* A residual takes as long as touching about this many array entries. */
};

static vesta_residual_batch batch_of(const vesta_model *self, const residual_group *group,
                                     const double *values, double *residuals)
{
    const backend *device = self->context->device;
    vesta_residual_batch batch = {.struct_size = sizeof batch,
                                  .count = group->count,
                                  .measurements = group->measurements,
                                  .stream = device->memory.stream,
                                  .rows = group->kind.rows,
                                  .argument_count = group->kind.argument_count,
                                  .variant = group->kind.variant,
                                  .max_grid_blocks = device->properties.max_grid_blocks};
    batch.residuals = residuals;
    for (int a = 0; a < batch.argument_count; a++) {
        const parameter_group *source = argument_group(self, group, a);
        batch.arguments[a] = (vesta_argument){.values = values + source->first_value,
                                              .indices = group->indices[a],
                                              .size = source->blocks.size,
                                              .step_size = source->blocks.step_size,
                                              .manifold = source->blocks.manifold};
    }
    return batch;
}

static int64_t cell_values(const vesta_residual_batch *batch, int a)
{
    return (int64_t)batch->rows * batch->arguments[a].step_size;
}

static void run_on_host(const vesta_residual_kind *kind, const vesta_residual_batch *batch,
                        int threads)
{
#pragma omp parallel for num_threads(threads_for(RESIDUAL_ENTRIES * batch->count, threads))
    for (int64_t first = 0; first < batch->count; first += HOST_BATCH) {
        vesta_residual_batch part = *batch;
        part.count = smaller(HOST_BATCH, batch->count - first);
        part.measurements = (const char *)batch->measurements + first * kind->measurement_bytes;
        part.residuals += first * batch->rows;
        for (int a = 0; a < batch->argument_count; a++) {
            part.arguments[a].indices += first;
            if (part.arguments[a].jacobian)
                part.arguments[a].jacobian += first * cell_values(batch, a);
        }
        kind->evaluate_on_host(&part);
    }
}

/* For a kind with no device code, on a context whose memory is not the host's. */
static vesta_status run_through_host(const vesta_model *self, const residual_group *group,
                                     const vesta_residual_batch *batch, arena *host)
{
    vesta_context *context = self->context;
    const int64_t count = batch->count;
    vesta_residual_batch copy = *batch;
    VESTA_TRY(context_mirror(context, host, count * group->kind.measurement_bytes, 1,
                             (void *)&copy.measurements));
    VESTA_TRY(ARENA_ARRAY(host, copy.residuals, count * batch->rows));
    for (int a = 0; a < batch->argument_count; a++) {
        vesta_argument *argument = &copy.arguments[a];
        const int64_t blocks = argument_group(self, group, a)->blocks.count;
        VESTA_TRY(CONTEXT_MIRROR(context, host, argument->values, blocks * argument->size));
        VESTA_TRY(CONTEXT_MIRROR(context, host, argument->indices, count));
        if (argument->jacobian)
            VESTA_TRY(ARENA_ARRAY(host, argument->jacobian, count * cell_values(batch, a)));
    }
    run_on_host(&group->kind, &copy, context_threads(context));
    for (int a = 0; a < batch->argument_count; a++)
        if (copy.arguments[a].jacobian)
            VESTA_TRY(context_write(context, batch->arguments[a].jacobian,
                                    copy.arguments[a].jacobian, VESTA_MEMORY_HOST,
                                    bytes_of_doubles(count * cell_values(batch, a))));
    return context_write(context, batch->residuals, copy.residuals, VESTA_MEMORY_HOST,
                         bytes_of_doubles(count * batch->rows));
}

static vesta_status run_kind(const vesta_model *self, const residual_group *group,
                             const vesta_residual_batch *batch)
{
    backend *device = self->context->device;
    if (batch->count == 0)
        return VESTA_OK;
    if (context_shares_host_memory(self->context)) {
        run_on_host(&group->kind, batch, context_threads(self->context));
        return VESTA_OK;
    }
    if (group->kind.evaluate_on_device)
        return device->models->launch_kind(device, &group->kind, batch);
    arena host = {0};
    const vesta_status status = run_through_host(self, group, batch, &host);
    arena_release(&host);
    return status;
}

static vesta_status weigh(const vesta_model *self, const residual_group *group,
                          const vesta_residual_batch *batch, double *costs)
{
    weighing work = {.weights = group->weights,
                     .count = batch->count,
                     .rows = batch->rows,
                     .argument_count = batch->argument_count,
                     .residuals = batch->residuals};
    work.costs = costs;
    for (int a = 0; a < batch->argument_count; a++) {
        work.arguments[a].blocks = argument_group(self, group, a)->blocks;
        work.arguments[a].indices = group->indices[a];
        work.arguments[a].jacobian = batch->arguments[a].jacobian;
    }
    return self->context->device->models->weigh(self->context->device, &work);
}

vesta_status model_evaluate(const vesta_model *self, const vesta_evaluation *at)
{
    double *cells = at->jacobian;
    for (int32_t g = 0; g < self->residual_groups; g++) {
        const residual_group *group = &self->residuals[g];
        vesta_residual_batch batch =
            batch_of(self, group, at->parameters, at->residuals + group->first_row);
        for (int a = 0; cells && a < batch.argument_count; a++) {
            if (argument_group(self, group, a)->is_constant)
                continue;
            batch.arguments[a].jacobian = cells;
            cells += batch.count * cell_values(&batch, a);
        }
        VESTA_TRY(run_kind(self, group, &batch));
        VESTA_TRY(weigh(self, group, &batch, at->costs ? at->costs + group->first_residual : NULL));
    }
    return VESTA_OK;
}

bool model_has_loss(const vesta_model *self)
{
    bool any = false;
    for (int32_t g = 0; g < self->residual_groups; g++)
        any |= self->residuals[g].weights.loss.kind != VESTA_LOSS_NONE;
    return any;
}

/* Evaluates the cost of each residual at the model's values. */
static vesta_status find_costs(const vesta_model *self, arena *memory, double **costs)
{
    vesta_evaluation at = {.parameters = self->values};
    VESTA_TRY(ARENA_ARRAY(memory, at.residuals, self->rows));
    VESTA_TRY(ARENA_ARRAY(memory, at.costs, self->residual_count));
    *costs = at.costs;
    return model_evaluate(self, &at);
}

static vesta_status name_not_finite(const vesta_model *self, const double *costs)
{
    backend *device = self->context->device;
    const entry_array entries = {self->residual_count, sizeof *costs, 1, costs};
    searches checks;
    vesta_status status = searches_begin(&checks, self->context);
    if (status == VESTA_OK)
        status = device->models->find_not_finite(device, entries, checks.queued);
    VESTA_TRY(searches_finish(&checks, status));
    for (int32_t g = 0; g < self->residual_groups; g++) {
        const int64_t index = checks.found[0] - self->residuals[g].first_residual;
        if (index < self->residuals[g].count)
            return VESTA_FAIL(VESTA_NOT_FINITE, "%s: residual %" PRId64 " is not finite",
                              self->residuals[g].label, index);
    }
    return VESTA_OK;
}

static vesta_status sum_costs(const vesta_model *self, double *cost)
{
    arena memory = device_arena(self->context->device);
    double *costs = NULL;
    vesta_status status = find_costs(self, &memory, &costs);
    if (status == VESTA_OK)
        status =
            context_reduce(self->context, REDUCE_SUM, self->residual_count, costs, NULL, 1, cost);
    if (status == VESTA_OK && !isfinite(*cost))
        status = name_not_finite(self, costs);
    arena_release(&memory);
    return status;
}

vesta_status model_check_finite(const vesta_model *self)
{
    double cost = 0;
    return sum_costs(self, &cost);
}

static vesta_status add_dropped_cost(const vesta_model *self, const residual_group *group,
                                     const double *values, const double *trial, arena *memory,
                                     double *cost)
{
    backend *device = self->context->device;
    double *residuals = NULL, *costs = NULL, sum = 0;
    VESTA_TRY(ARENA_ARRAY(memory, residuals, group->count * group->kind.rows));
    VESTA_TRY(ARENA_ARRAY(memory, costs, group->count));
    const vesta_residual_batch before = batch_of(self, group, values, residuals);
    const vesta_residual_batch after = batch_of(self, group, trial, residuals);
    VESTA_TRY(run_kind(self, group, &before));
    VESTA_TRY(weigh(self, group, &before, costs));
    VESTA_TRY(run_kind(self, group, &after));
    VESTA_TRY(device->models->keep_without_image(device, group->count, group->kind.rows, residuals,
                                                 costs));
    VESTA_TRY(context_reduce(self->context, REDUCE_SUM, group->count, costs, NULL, 1, &sum));
    *cost += sum;
    return VESTA_OK;
}

int64_t model_dropped_cost_bytes(const vesta_model *self)
{
    int64_t most = 0;
    for (int32_t g = 0; g < self->residual_groups; g++) {
        const residual_group *group = &self->residuals[g];
        if (may_lack_images(group))
            most = larger(most, group->count * (group->kind.rows + 1));
    }
    return bytes_of_doubles(most);
}

vesta_status model_dropped_cost(const vesta_model *self, const double *values, const double *trial,
                                double *cost)
{
    vesta_status status = VESTA_OK;
    *cost = 0;
    for (int32_t g = 0; g < self->residual_groups && status == VESTA_OK; g++) {
        arena memory = device_arena(self->context->device);
        if (may_lack_images(&self->residuals[g]))
            status = add_dropped_cost(self, &self->residuals[g], values, trial, &memory, cost);
        arena_release(&memory);
    }
    return status;
}

vesta_status vesta_model_get_cost(vesta_model *model, double *cost)
{
    REQUIRE_IDLE_MODEL(model);
    VESTA_REQUIRE_POINTER(cost);
    RETURN_IN_CONTEXT(model->context, sum_costs(model, cost));
}

static vesta_status get_residuals(const vesta_model *self, const residual_group *group,
                                  double *residuals, vesta_memory memory)
{
    const int64_t rows = group->count * group->kind.rows;
    arena scratch = device_arena(self->context->device);
    vesta_residual_batch batch = batch_of(self, group, self->values, NULL);
    vesta_status status = ARENA_ARRAY(&scratch, batch.residuals, rows);
    if (status == VESTA_OK)
        status = run_kind(self, group, &batch);
    if (status == VESTA_OK)
        status =
            context_read(self->context, residuals, memory, batch.residuals, bytes_of_doubles(rows));
    arena_release(&scratch);
    return status;
}

vesta_status vesta_model_get_residuals(vesta_model *model, int32_t id, double *residuals,
                                       vesta_memory memory)
{
    REQUIRE_IDLE_MODEL(model);
    VESTA_TRY(check_residual_group(model, id));
    VESTA_TRY(check_memory(memory));
    if (model->residuals[id].count > 0)
        VESTA_REQUIRE_POINTER(residuals);
    RETURN_IN_CONTEXT(model->context,
                      get_residuals(model, &model->residuals[id], residuals, memory));
}
