/* Setting bounds on the values of a parameter group. */
#include "base/sizes.h"
#include "models/input.h"
#include "nonlinear/steps/box.h"

#include <math.h>

/* Whether entry k of a step is simply added to value k, and nothing else changes that value. */
static bool is_added(vesta_manifold manifold, int k)
{
    return manifold == VESTA_MANIFOLD_EUCLIDEAN || (manifold == VESTA_MANIFOLD_SE2 && k < 2) ||
           (manifold == VESTA_MANIFOLD_BAL_CAMERA && k >= 6);
}

static vesta_status check_bounds(const parameter_group *group, parameter_bounds given)
{
    const int32_t size = group->blocks.size;
    const int64_t count = group->blocks.count * size, empty = bounds_find_empty(given, count);
    VESTA_REQUIRE(empty < 0, "%s: no number lies within the bounds of value %d of block %" PRId64,
                  group->label, (int)(empty % size), empty / size);
    for (int64_t i = 0; i < count; i++)
        VESTA_REQUIRE(
            !bounds_restrict(given, i) || is_added(group->blocks.manifold, (int)(i % size)),
            "%s: value %d of block %" PRId64 " can have no bound on the manifold \"%s\"",
            group->label, (int)(i % size), i / size, vesta_manifold_name(group->blocks.manifold));
    return VESTA_OK;
}

/* Constants ignore their bounds. */
static vesta_status store_bounds(vesta_model *self, parameter_group *group, parameter_bounds given)
{
    const int32_t size = group->blocks.size;
    const int64_t count = group->blocks.count * size;
    if (!group->lower) {
        VESTA_TRY(ARENA_ARRAY(&self->host, group->lower, 2 * count));
        group->upper = group->lower + count;
    }
    group->is_bounded = false;
    for (int64_t i = 0; i < count; i++) {
        const bool applies =
            bounds_restrict(given, i) && !(held_on_host(group, i / size) >> (i % size) & 1);
        group->lower[i] = applies && given.lower ? given.lower[i] : -HUGE_VAL;
        group->upper[i] = applies && given.upper ? given.upper[i] : HUGE_VAL;
        group->is_bounded |= applies;
    }
    return VESTA_OK;
}

static vesta_status import_bounds(vesta_model *self, parameter_group *group, parameter_bounds given,
                                  vesta_memory memory, arena *scratch)
{
    const int64_t bytes = bytes_of_doubles(group->blocks.count * group->blocks.size);
    if (!has_bounds(given) || bytes == 0) {
        group->is_bounded = false;
        return VESTA_OK;
    }
    VESTA_TRY(input_on_host(self->context, scratch, memory, bytes, (void *)&given.lower));
    VESTA_TRY(input_on_host(self->context, scratch, memory, bytes, (void *)&given.upper));
    VESTA_TRY(check_bounds(group, given));
    return store_bounds(self, group, given);
}

static vesta_status set_bounds(vesta_model *self, int32_t id, parameter_bounds given,
                               vesta_memory memory)
{
    arena scratch = {0};
    const vesta_status status = import_bounds(self, &self->parameters[id], given, memory, &scratch);
    arena_release(&scratch);
    return status;
}

vesta_status vesta_model_set_bounds(vesta_model *model, int32_t id, const double *lower,
                                    const double *upper, vesta_memory memory)
{
    REQUIRE_IDLE_MODEL(model);
    VESTA_TRY(check_parameter_group(model, id));
    VESTA_TRY(check_memory(memory));
    const parameter_bounds given = {lower, upper, NULL};
    RETURN_IN_CONTEXT(model->context, set_bounds(model, id, given, memory));
}
