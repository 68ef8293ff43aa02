/* Residual groups: adding them, and replacing their measurements. */
#include "base/versioned.h"
#include "models/input.h"
#include "models/jacobian.h"
#include "models/weights.h"

void vesta_residual_kind_init(vesta_residual_kind *kind, size_t size)
{
    versioned_init(kind, size, NULL, 0);
}

void vesta_residual_group_init(vesta_residual_group *group, size_t size)
{
    const vesta_residual_group defaults = {.loss_scale = 1};
    versioned_init(group, size, &defaults, sizeof defaults);
}

static vesta_status check_kind_count(const residual_group *group, const char *what, int32_t count,
                                     int32_t most)
{
    if (count >= 1 && count <= most)
        return VESTA_OK;
    return VESTA_FAIL(count < 1 ? VESTA_INVALID_ARGUMENT : VESTA_TOO_LARGE,
                      "%s: a kind has from 1 to %d %s, not %d", group->label, most, what, count);
}

static vesta_status check_kind(const residual_group *group)
{
    const vesta_residual_kind *kind = &group->kind;
    const int64_t number = sizeof(double);
    VESTA_TRY(check_kind_count(group, "rows", kind->rows, VESTA_MAX_BLOCK_SIZE));
    VESTA_TRY(check_kind_count(group, "arguments", kind->argument_count, VESTA_MAX_ARGUMENTS));
    VESTA_REQUIRE(kind->measurement_numbers >= 0 &&
                      kind->measurement_numbers * number <= kind->measurement_bytes &&
                      (kind->measurement_numbers == 0 || kind->measurement_bytes % number == 0),
                  "%s: the kind's %d measurement_numbers do not suit its %d measurement_bytes",
                  group->label, kind->measurement_numbers, kind->measurement_bytes);
    VESTA_REQUIRE(kind->evaluate_on_host, "%s: the kind has no evaluate_on_host", group->label);
    VESTA_REQUIRE(kind->reserved == 0, "%s: the kind's reserved field is not zero", group->label);
    return VESTA_OK;
}

static vesta_status check_argument(const vesta_model *self, const vesta_residual_group *given,
                                   const residual_group *group, int a)
{
    if (check_parameter_group(self, given->parameter_groups[a]) != VESTA_OK)
        return VESTA_FAIL(VESTA_INVALID_ARGUMENT, "%s: for argument %d, %s", group->label, a,
                          vesta_error_message());
    const parameter_group *source = &self->parameters[given->parameter_groups[a]];
    const vesta_manifold manifold = group->kind.argument_manifolds[a];
    VESTA_REQUIRE(source->blocks.size == group->kind.argument_sizes[a],
                  "%s: argument %d takes blocks of size %d, but %s has size %d", group->label, a,
                  group->kind.argument_sizes[a], source->label, source->blocks.size);
    VESTA_REQUIRE(manifold == VESTA_MANIFOLD_ANY || manifold == source->blocks.manifold,
                  "%s: argument %d takes the manifold \"%s\", but %s has \"%s\"", group->label, a,
                  vesta_manifold_name(manifold) ? vesta_manifold_name(manifold) : "unknown",
                  source->label, vesta_manifold_name(source->blocks.manifold));
    VESTA_REQUIRE(given->indices[a] || source->blocks.count == 1 ||
                      source->blocks.count == given->count || given->count == 0,
                  "%s: the indices of argument %d are NULL, but %s has neither one block nor one "
                  "for each residual",
                  group->label, a, source->label);
    return VESTA_OK;
}

/* The search for a bad index of argument a, or for its clash with an earlier argument b. */
static int search_of(int a, int b)
{
    return a * (a + 1) / 2 + b;
}

static vesta_status queue_indices(const vesta_model *self, const vesta_residual_group *given,
                                  residual_group *group, searches *checks)
{
    backend *device = self->context->device;
    const int64_t count = group->count;
    for (int a = 0; a < group->kind.argument_count; a++) {
        const int64_t blocks = argument_group(self, group, a)->blocks.count;
        VESTA_TRY(ARENA_ARRAY(&group->index_memory, group->indices[a], count));
        if (given->indices[a]) {
            VESTA_TRY(context_write(self->context, group->indices[a], given->indices[a],
                                    given->memory, count * (int64_t)sizeof(int32_t)));
            VESTA_TRY(device->models->find_out_of_range(device, count, group->indices[a], blocks,
                                                        &checks->queued[search_of(a, a)]));
        } else {
            VESTA_TRY(device->models->enumerate(device, count, blocks > 1, group->indices[a]));
        }
        for (int b = 0; b < a; b++)
            if (group->parameter_groups[b] == group->parameter_groups[a])
                VESTA_TRY(device->models->find_equal(device, count, group->indices[a],
                                                     group->indices[b],
                                                     &checks->queued[search_of(a, b)]));
    }
    return VESTA_OK;
}

static vesta_status refuse_index(const vesta_model *self, const residual_group *group, int a, int b,
                                 int32_t residual)
{
    backend *device = self->context->device;
    const parameter_group *source = argument_group(self, group, a);
    int32_t index = 0;
    VESTA_TRY(device->runtime->fetch(device, &index, group->indices[a] + residual, sizeof index));
    if (a == b)
        return VESTA_FAIL(VESTA_INVALID_ARGUMENT,
                          "%s: residual %d has the index %d for argument %d, but %s has %" PRId64
                          " blocks",
                          group->label, residual, index, a, source->label, source->blocks.count);
    return VESTA_FAIL(VESTA_INVALID_ARGUMENT,
                      "%s: residual %d names block %d of %s twice, as arguments %d and %d",
                      group->label, residual, index, source->label, b, a);
}

static vesta_status set_measurements(vesta_context *context, residual_group *group,
                                     const void *measurements, vesta_memory memory)
{
    const entry_array entries = {group->count, group->kind.measurement_bytes,
                                 group->kind.measurement_numbers, measurements};
    arena storage = device_arena(context->device);
    void *copy = NULL;
    const vesta_status status = input_entries(context, &storage, entries, memory, group->label,
                                              "measurement", (void *)&copy);
    arena_release(status == VESTA_OK ? &group->measurement_memory : &storage);
    VESTA_TRY(status);
    group->measurement_memory = storage;
    group->measurements = copy;
    return VESTA_OK;
}

/* The measurements are staged while the indices travel. */
static vesta_status import_arrays(const vesta_model *self, const vesta_residual_group *given,
                                  residual_group *group)
{
    searches checks;
    vesta_status status = searches_begin(&checks, self->context);
    if (status == VESTA_OK)
        status = queue_indices(self, given, group, &checks);
    if (status == VESTA_OK)
        status = set_measurements(self->context, group, given->measurements, given->memory);
    VESTA_TRY(searches_finish(&checks, status));
    for (int a = 0; a < group->kind.argument_count; a++)
        for (int b = a; b >= 0; b--)
            if (checks.found[search_of(a, b)] != NOT_FOUND)
                return refuse_index(self, group, a, b, checks.found[search_of(a, b)]);
    return VESTA_OK;
}

static vesta_status import_group(const vesta_model *self, const vesta_residual_group *given,
                                 residual_group *group)
{
    input_label(group->label, "residual", self->residual_groups, given->name);
    VESTA_REQUIRE(given->kind, "%s: the kind is NULL, as it is for an unknown camera model",
                  group->label);
    VESTA_IMPORT(vesta_residual_kind, kind, given->kind);
    if (!given->name)
        input_label(group->label, "residual", self->residual_groups, kind.name);
    group->kind = kind;
    group->kind.name = NULL; /* It is the caller's. */
    VESTA_TRY(check_kind(group));
    VESTA_TRY(check_memory(given->memory));
    VESTA_REQUIRE(given->reserved == 0, "%s: the reserved field is not zero", group->label);
    VESTA_REQUIRE(given->count >= 0, "%s: the count is negative", group->label);
    if (size_product(given->count, kind.rows) > MAX_INDEX - self->rows)
        return VESTA_FAIL(VESTA_TOO_LARGE, "%s: a model has at most %d rows", group->label,
                          MAX_INDEX);
    for (int a = 0; a < kind.argument_count; a++) {
        VESTA_TRY(check_argument(self, given, group, a));
        group->parameter_groups[a] = given->parameter_groups[a];
    }
    VESTA_TRY(weights_set_loss(group, given->loss, given->loss_scale));
    VESTA_TRY(import_arrays(self, given, group));
    return weights_set(self->context, group, given->weighting, given->weights, given->memory);
}

static vesta_status add_group(vesta_model *self, const vesta_residual_group *given, int32_t *id)
{
    residual_group group = {.count = given->count,
                            .first_residual = self->residual_count,
                            .first_row = self->rows,
                            .index_memory = device_arena(self->context->device)};
    VESTA_TRY(input_grow(&self->host, self->residual_groups, &self->residual_room, sizeof group,
                         (void *)&self->residuals));
    const vesta_status status = import_group(self, given, &group);
    if (status != VESTA_OK) {
        arena_release(&group.index_memory);
        arena_release(&group.measurement_memory);
        return status;
    }
    model_forget_structure(self);
    self->residual_count += group.count;
    self->rows += group.count * group.kind.rows;
    if (id)
        *id = self->residual_groups;
    self->residuals[self->residual_groups++] = group;
    return VESTA_OK;
}

vesta_status vesta_model_add_residuals(vesta_model *model, const vesta_residual_group *group,
                                       int32_t *id)
{
    REQUIRE_IDLE_MODEL(model);
    VESTA_REQUIRE_POINTER(group);
    VESTA_IMPORT(vesta_residual_group, given, group);
    RETURN_IN_CONTEXT(model->context, add_group(model, &given, id));
}

vesta_status vesta_model_set_measurements(vesta_model *model, int32_t id, const void *measurements,
                                          vesta_memory memory)
{
    REQUIRE_IDLE_MODEL(model);
    VESTA_TRY(check_residual_group(model, id));
    RETURN_IN_CONTEXT(model->context, set_measurements(model->context, &model->residuals[id],
                                                       measurements, memory));
}
