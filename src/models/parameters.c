/* Parameter groups: adding them, and setting and getting their values. */
#include "base/versioned.h"
#include "formulas/models/manifolds.h"
#include "models/input.h"
#include "models/jacobian.h"

void vesta_parameter_group_init(vesta_parameter_group *group, size_t size)
{
    versioned_init(group, size, NULL, 0);
}

static vesta_status describe_blocks(const vesta_parameter_group *given, parameter_group *group)
{
    /* The values in a block, or 0 for any number, and how many fewer a step has. */
    static const struct {
        int32_t size, constraints;
    } shapes[] = {[VESTA_MANIFOLD_EUCLIDEAN] = {0, 0},   [VESTA_MANIFOLD_QUATERNION] = {4, 1},
                  [VESTA_MANIFOLD_SE2] = {3, 0},         [VESTA_MANIFOLD_SE3] = {7, 1},
                  [VESTA_MANIFOLD_CAMERA_POSE] = {7, 1}, [VESTA_MANIFOLD_BAL_CAMERA] = {9, 0},
                  [VESTA_MANIFOLD_SPHERE] = {0, 1}};
    const char *manifold = vesta_manifold_name(given->manifold);
    VESTA_REQUIRE(manifold, "%s: %d is not a manifold", group->label, given->manifold);
    const int32_t fixed_size = shapes[given->manifold].size;
    const int32_t constraints = shapes[given->manifold].constraints;
    const int32_t size = given->size == 0 ? fixed_size : given->size;
    VESTA_REQUIRE(fixed_size == 0 || size == fixed_size,
                  "%s: a block on the manifold \"%s\" has the size %d, not %d", group->label,
                  manifold, fixed_size, size);
    if (size <= constraints || size > VESTA_MAX_BLOCK_SIZE)
        return VESTA_FAIL(size <= constraints ? VESTA_INVALID_ARGUMENT : VESTA_TOO_LARGE,
                          "%s: the size must be from %d to %d, not %d", group->label,
                          constraints + 1, VESTA_MAX_BLOCK_SIZE, size);
    VESTA_REQUIRE(given->count >= 0, "%s: the count is negative", group->label);
    group->blocks = (block_set){
        given->count, size, size - constraints, given->manifold, given->shared_constant_coordinates,
        NULL};
    VESTA_REQUIRE((group->blocks.held_by_all & ~all_coordinates(&group->blocks)) == 0,
                  "%s: shared_constant_coordinates has a bit past the %d entries of a step",
                  group->label, group->blocks.step_size);
    if (size_product(given->count, size) > MAX_INDEX - group->first_value)
        return VESTA_FAIL(VESTA_TOO_LARGE, "%s: a model has at most %d values", group->label,
                          MAX_INDEX);
    return VESTA_OK;
}

/* Joins the three ways of holding a coordinate. A mask that all blocks share needs no array. */
static vesta_status hold_constants(vesta_model *self, vesta_parameter_group given,
                                   parameter_group *group, arena *scratch)
{
    block_set *blocks = &group->blocks;
    const uint32_t all = all_coordinates(blocks);
    if (blocks->count == 0 || (!given.constant_blocks && !given.constant_coordinates))
        return VESTA_OK;
    VESTA_TRY(input_on_host(self->context, scratch, given.memory, blocks->count,
                            (void *)&given.constant_blocks));
    VESTA_TRY(input_on_host(self->context, scratch, given.memory,
                            blocks->count * (int64_t)sizeof(uint32_t),
                            (void *)&given.constant_coordinates));
    uint32_t *held = NULL;
    uint32_t by_all = all, by_any = 0;
    VESTA_TRY(ARENA_ARRAY(&self->host, held, blocks->count));
    for (int64_t i = 0; i < blocks->count; i++) {
        held[i] = blocks->held_by_all |
                  (given.constant_coordinates ? given.constant_coordinates[i] : 0) |
                  (given.constant_blocks && given.constant_blocks[i] ? all : 0);
        VESTA_REQUIRE((held[i] & ~all) == 0,
                      "%s: the constant_coordinates of block %" PRId64
                      " have a bit past the %d entries of a step",
                      group->label, i, blocks->step_size);
        by_all &= held[i];
        by_any |= held[i];
    }
    blocks->held_by_all = by_all;
    if (by_any == by_all)
        return VESTA_OK;
    group->host_held = blocks->held = held;
    return CONTEXT_MIRROR(self->context, &self->memory, blocks->held, blocks->count);
}

enum {
    NOT_FINITE_BLOCK,
    EMPTY_BLOCK
};

static vesta_status queue_values(searches *checks, const block_set *blocks, const double *values,
                                 vesta_memory memory, double *copy)
{
    backend *device = checks->context->device;
    const int32_t bytes = blocks->size * (int32_t)sizeof(double);
    VESTA_TRY(context_write(checks->context, copy, values, memory, blocks->count * bytes));
    VESTA_TRY(device->models->find_not_finite(
        device, (entry_array){blocks->count, bytes, blocks->size, copy},
        &checks->queued[NOT_FINITE_BLOCK]));
    if (blocks->manifold != VESTA_MANIFOLD_SPHERE && quaternion_offset(blocks->manifold) < 0)
        return VESTA_OK;
    return device->models->normalize(device, *blocks, copy, &checks->queued[EMPTY_BLOCK]);
}

/* Copies a group's values to the device, and checks and normalizes them there. */
static vesta_status import_values(vesta_context *context, const parameter_group *group,
                                  const double *values, vesta_memory memory, double *copy)
{
    VESTA_TRY(check_memory(memory));
    VESTA_REQUIRE(values || group->blocks.count == 0, "%s: the values are NULL", group->label);
    searches checks;
    vesta_status status = searches_begin(&checks, context);
    if (status == VESTA_OK)
        status = queue_values(&checks, &group->blocks, values, memory, copy);
    VESTA_TRY(searches_finish(&checks, status));
    if (checks.found[NOT_FINITE_BLOCK] != NOT_FOUND)
        return VESTA_FAIL(VESTA_NOT_FINITE, "%s: block %d has a value that is not finite",
                          group->label, checks.found[NOT_FINITE_BLOCK]);
    VESTA_REQUIRE(checks.found[EMPTY_BLOCK] == NOT_FOUND,
                  "%s: block %d has a %s of no usable length", group->label,
                  checks.found[EMPTY_BLOCK],
                  group->blocks.manifold == VESTA_MANIFOLD_SPHERE ? "vector" : "quaternion");
    return VESTA_OK;
}

/* All values lie in one array, so this makes a longer one. */
static vesta_status append_values(vesta_model *self, const vesta_parameter_group *given,
                                  const parameter_group *group)
{
    const int64_t count = self->value_count + group->blocks.count * group->blocks.size;
    arena memory = device_arena(self->context->device);
    double *values = NULL;
    vesta_status status = ARENA_ARRAY(&memory, values, count);
    if (status == VESTA_OK)
        status = backend_copy(self->context->device, values, self->values,
                              bytes_of_doubles(self->value_count));
    if (status == VESTA_OK)
        status = import_values(self->context, group, given->values, given->memory,
                               values + self->value_count);
    arena_release(status == VESTA_OK ? &self->value_memory : &memory);
    VESTA_TRY(status);
    self->value_memory = memory;
    self->values = values;
    self->value_count = count;
    return VESTA_OK;
}

static vesta_status add_group(vesta_model *self, const vesta_parameter_group *given, int32_t *id)
{
    parameter_group group = {.first_block = self->blocks,
                             .first_value = self->value_count,
                             .first_column = self->columns};
    input_label(group.label, "parameter", self->parameter_groups, given->name);
    VESTA_TRY(check_memory(given->memory));
    VESTA_TRY(describe_blocks(given, &group));
    VESTA_TRY(input_grow(&self->host, self->parameter_groups, &self->parameter_room, sizeof group,
                         (void *)&self->parameters));
    const arena host = self->host, memory = self->memory;
    arena scratch = {0};
    vesta_status status = hold_constants(self, *given, &group, &scratch);
    arena_release(&scratch);
    if (status == VESTA_OK)
        status = append_values(self, given, &group);
    if (status != VESTA_OK) {
        arena_rewind(&self->memory, memory);
        arena_rewind(&self->host, host);
        return status;
    }
    model_forget_structure(self);
    group.is_constant = group.blocks.held_by_all == all_coordinates(&group.blocks);
    self->blocks += group.blocks.count;
    self->columns += group.blocks.count * group.blocks.step_size;
    if (id)
        *id = self->parameter_groups;
    self->parameters[self->parameter_groups++] = group;
    return VESTA_OK;
}

vesta_status vesta_model_add_parameters(vesta_model *model, const vesta_parameter_group *group,
                                        int32_t *id)
{
    REQUIRE_IDLE_MODEL(model);
    VESTA_REQUIRE_POINTER(group);
    VESTA_IMPORT(vesta_parameter_group, given, group);
    RETURN_IN_CONTEXT(model->context, add_group(model, &given, id));
}

static int64_t value_bytes(const parameter_group *group)
{
    return bytes_of_doubles(group->blocks.count * group->blocks.size);
}

static vesta_status set_values(vesta_model *self, parameter_group *group, const double *values,
                               vesta_memory memory)
{
    backend *device = self->context->device;
    arena scratch = device_arena(device);
    double *copy = NULL;
    vesta_status status = ARENA_ARRAY(&scratch, copy, group->blocks.count * group->blocks.size);
    if (status == VESTA_OK)
        status = import_values(self->context, group, values, memory, copy);
    if (status == VESTA_OK)
        status = backend_copy(device, self->values + group->first_value, copy, value_bytes(group));
    group->is_solved &= status != VESTA_OK;
    arena_release(&scratch);
    return status;
}

vesta_status vesta_model_set_values(vesta_model *model, int32_t id, const double *values,
                                    vesta_memory memory)
{
    REQUIRE_IDLE_MODEL(model);
    VESTA_TRY(check_parameter_group(model, id));
    RETURN_IN_CONTEXT(model->context, set_values(model, &model->parameters[id], values, memory));
}

vesta_status vesta_model_get_values(vesta_model *model, int32_t id, double *values,
                                    vesta_memory memory)
{
    REQUIRE_IDLE_MODEL(model);
    VESTA_TRY(check_parameter_group(model, id));
    VESTA_TRY(check_memory(memory));
    const parameter_group *group = &model->parameters[id];
    if (group->blocks.count > 0)
        VESTA_REQUIRE_POINTER(values);
    RETURN_IN_CONTEXT(model->context,
                      context_read(model->context, values, memory,
                                   model->values + group->first_value, value_bytes(group)));
}
