/* A model's life cycle, and the names of its choices. */
#include "base/versioned.h"
#include "models/jacobian.h"

#include <stdlib.h>

void vesta_model_report_init(vesta_model_report *report, size_t size)
{
    versioned_init(report, size, NULL, 0);
}

const char *vesta_manifold_name(vesta_manifold manifold)
{
    static const char *const names[] = {"euclidean",   "quaternion", "se2",   "se3",
                                        "camera-pose", "bal-camera", "sphere"};
    return NAME_IN(names, manifold);
}

const char *vesta_loss_name(vesta_loss loss)
{
    static const char *const names[] = {"none", "huber", "cauchy", "soft-l1", "tukey", "arctan"};
    return NAME_IN(names, loss);
}

const char *vesta_start_name(vesta_start start)
{
    static const char *const names[] = {"auto", "given", "chordal"};
    return NAME_IN(names, start);
}

vesta_status vesta_model_create(vesta_context *context, vesta_model **model)
{
    VESTA_REQUIRE_POINTER(model);
    *model = NULL;
    VESTA_REQUIRE_POINTER(context);
    VESTA_TRY(OBJECT_NEW(*model));
    (*model)->context = context;
    (*model)->memory = (*model)->value_memory = device_arena(context->device);
    (*model)->last_start = VESTA_START_GIVEN;
    return VESTA_OK;
}

void vesta_model_destroy(vesta_model *model)
{
    if (!model)
        return;
    const context_scope scope = context_enter(model->context, __func__);
    model_forget_structure(model);
    for (int32_t g = 0; g < model->residual_groups; g++) {
        arena_release(&model->residuals[g].index_memory);
        arena_release(&model->residuals[g].measurement_memory);
        arena_release(&model->residuals[g].weight_memory);
    }
    arena_release(&model->value_memory);
    arena_release(&model->memory);
    context_leave(model->context, scope);
    arena_release(&model->host);
    free(model);
}

vesta_status vesta_model_set_start(vesta_model *model, vesta_start start)
{
    REQUIRE_IDLE_MODEL(model);
    VESTA_REQUIRE(vesta_start_name(start), "%d is not a vesta_start", start);
    model->start = start;
    return VESTA_OK;
}

vesta_status vesta_model_get_report(const vesta_model *model, vesta_model_report *report)
{
    VESTA_REQUIRE_POINTER(model);
    VESTA_REQUIRE_POINTER(report);
    vesta_model_report ours = {.rows = model->rows,
                               .columns = model->columns,
                               .analyses = model->analyses,
                               .start = model->last_start};
    for (int32_t g = 0; g < model->residual_groups; g++)
        ours.indefinite_weights += model->residuals[g].indefinite_weights;
    return VESTA_EXPORT(vesta_model_report, &ours, report);
}
