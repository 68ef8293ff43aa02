#include "models/bundle.h"

#include <inttypes.h>
#include <stdlib.h>

#include "models/model_base.h"
#include "support/arrays.h"

typedef struct bundle {
    model base;
    bundle_data data;
    /* In host memory, while the cameras have origins of their own. */
    double *origins; /* [3 cameras] */
    double *given;   /* The cameras as they were before. */
} bundle;

static vesta_status evaluate(void *user, const vesta_evaluation *evaluation)
{
    const bundle *self = user;
    if (self->base.on_device)
        return kernels_evaluate_bundle(model_launch_site(&self->base, evaluation->stream),
                                       &self->data, evaluation);
    const int64_t count = self->data.observations;
#pragma omp parallel num_threads(model_threads(&self->base, count))
    {
        /* Copies, so that no store makes the compiler read them again. */
        const bundle_data data = self->data;
        const vesta_evaluation at = *evaluation;
#pragma omp for schedule(static)
        for (int64_t i = 0; i < data.cameras; i++)
            bundle_prepare_camera(&data, at.parameters, i);
#pragma omp for schedule(static) nowait
        for (int64_t i = 0; i < count; i++) {
            if (at.jacobian)
                observation_evaluate(&data, &at, i, at.jacobian + POINT_CELL * i,
                                     at.jacobian + POINT_CELL * count + CAMERA_CELL * i);
            else
                observation_evaluate(&data, &at, i, NULL, NULL);
        }
    }
    return VESTA_OK;
}

/* Gives each camera its present centre, -R't, as its origin. */
static vesta_status localize(model *base)
{
    bundle *self = (bundle *)base;
    const int64_t count = self->data.cameras;
    VESTA_TRY(ALLOCATE_ZEROS(self->origins, 3 * count));
    VESTA_TRY(ALLOCATE_ARRAY(self->given, BAL_CAMERA_SIZE * count));
    for (int64_t i = 0; i < count; i++) {
        camera_frame frame;
        camera_prepare(base->parameters + BAL_CAMERA_SIZE * i, NULL, &frame);
        for (int k = 0; k < 9; k++)
            self->origins[3 * i + k % 3] -= frame.rotation[k] * frame.translation[k / 3];
    }
    const void *origins = NULL;
    VESTA_TRY(model_share(base, self->origins, 3 * count * (int64_t)sizeof(double), &origins));
    self->data.origins = origins;
    for (int64_t k = 0; k < BAL_CAMERA_SIZE * count; k++) {
        self->given[k] = base->parameters[k];
        if (k % BAL_CAMERA_SIZE / 3 == 1)
            base->parameters[k] = 0;
    }
    return VESTA_OK;
}

/*
 * A camera that has not moved gets its own bits back. The rounding here is no more than that of any
 * evaluation from the world's origin, so the cost stands.
 */
static bool globalize(model *base)
{
    bundle *self = (bundle *)base;
    self->data.origins = NULL;
    for (int64_t i = 0; i < self->data.cameras; i++) {
        double *camera = base->parameters + BAL_CAMERA_SIZE * i;
        const double *given = self->given + BAL_CAMERA_SIZE * i;
        camera_frame frame;
        camera_prepare(camera, self->origins + 3 * i, &frame);
        bool moved = false;
        for (int k = 0; k < 3; k++)
            moved |= camera[k] != given[k] || frame.translation[k] != 0;
        for (int64_t k = 0; k < 3; k++)
            camera[3 + k] = moved
                                ? frame.translation[k] - dot3(frame.rotation + 3 * k, frame.origin)
                                : given[3 + k];
    }
    return false;
}

static void release(model *base)
{
    bundle *self = (bundle *)base;
    free(self->origins);
    free(self->given);
}

static vesta_status create_jacobian(model *self, const bal_problem *problem)
{
    const int64_t count = problem->observations;
    const int64_t blocks = problem->cameras + problem->points;
    int32_t *sizes = allocate_array(blocks, sizeof *sizes);
    int32_t *columns = allocate_array(2 * count, sizeof *columns);
    int64_t *offsets = allocate_array(2 * count, sizeof *offsets);
    vesta_status status = VESTA_OUT_OF_HOST_MEMORY;
    if (sizes && columns && offsets) {
#pragma omp parallel num_threads(model_threads(self, count))
        {
#pragma omp for schedule(static) nowait
            for (int64_t block = 0; block < blocks; block++)
                sizes[block] = block < problem->cameras ? BAL_CAMERA_SIZE : BAL_POINT_SIZE;
#pragma omp for schedule(static) nowait
            for (int64_t i = 0; i < count; i++) {
                columns[2 * i] = (int32_t)problem->cameras + problem->point_of[i];
                columns[2 * i + 1] = problem->camera_of[i];
                offsets[2 * i] = POINT_CELL * i;
                offsets[2 * i + 1] = POINT_CELL * count + CAMERA_CELL * i;
            }
        }
        vesta_block_sparse_layout layout;
        vesta_block_sparse_layout_init(&layout, sizeof layout);
        layout.row_blocks = count;
        layout.column_blocks = blocks;
        layout.column_block_sizes = sizes;
        layout.cell_columns = columns;
        layout.cell_offsets = offsets;
        status = model_create_jacobian(self, layout, 2);
    }
    free(sizes);
    free(columns);
    free(offsets);
    return status;
}

static vesta_status bundle_init(bundle *self, vesta_context *context, bal_problem *problem,
                                robust_loss loss)
{
    model *base = &self->base;
    const int64_t count = problem->observations;
    base->release = release;
    base->localize = localize;
    base->globalize = globalize;
    VESTA_TRY(model_init(base, context, problem->parameters, bal_parameter_count(problem)));
    base->problem.evaluate = evaluate;
    base->problem.cost_terms = loss.kind == LOSS_NONE ? 0 : count;

    const void *camera_of = NULL;
    const void *point_of = NULL;
    const void *pixels = NULL;
    void *frames = NULL;
    const int64_t index_bytes = count * (int64_t)sizeof(int32_t);
    VESTA_TRY(model_share(base, problem->camera_of, index_bytes, &camera_of));
    VESTA_TRY(model_share(base, problem->point_of, index_bytes, &point_of));
    VESTA_TRY(model_share(base, problem->pixels, 2 * count * (int64_t)sizeof(double), &pixels));
    VESTA_TRY(model_allocate(base, problem->cameras * (int64_t)sizeof(camera_frame), &frames));
    self->data =
        (bundle_data){problem->cameras, count, camera_of, point_of, pixels, NULL, frames, loss};
    return create_jacobian(base, problem);
}

vesta_status bundle_create(vesta_context *context, bal_problem *problem, robust_loss loss,
                           model **result)
{
    *result = NULL;
    bundle *self = NULL;
    VESTA_TRY(ALLOCATE_ZEROS(self, 1));
    const vesta_status status = bundle_init(self, context, problem, loss);
    if (status == VESTA_OK)
        *result = &self->base;
    else
        model_destroy(&self->base);
    return status;
}

void bundle_explain_not_finite(const bal_problem *problem)
{
    const double *points = problem->parameters + BAL_CAMERA_SIZE * problem->cameras;
    for (int64_t i = 0; i < problem->observations; i++) {
        const int64_t camera = problem->camera_of[i];
        const int64_t point = problem->point_of[i];
        camera_frame frame;
        camera_prepare(problem->parameters + BAL_CAMERA_SIZE * camera, NULL, &frame);
        const projection seen = camera_project(&frame, points + BAL_POINT_SIZE * point);
        if (!isfinite(seen.square * seen.distortion * frame.focal)) {
            error_describe("%s: in observation %" PRId64 ", point %" PRId64 " %s camera %" PRId64,
                           error_message(), i + 1, point,
                           isfinite(seen.minus_inverse_depth) ? "has no finite pixel in"
                                                              : "lies at depth zero in",
                           camera);
            return;
        }
    }
}
