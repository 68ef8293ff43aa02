#include "models/bundle.h"

#include <inttypes.h>
#include <stdlib.h>

#include "models/model_base.h"
#include "support/arrays.h"

typedef struct bundle {
    model base;
    bundle_data data;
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
            camera_prepare(at.parameters + BAL_CAMERA_SIZE * i, &data.frames[i]);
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
    RETURN_ON_FAILURE(model_init(base, context, problem->parameters, bal_parameter_count(problem)));
    base->problem.evaluate = evaluate;
    base->problem.cost_terms = loss.kind == LOSS_NONE ? 0 : count;

    const void *camera_of = NULL;
    const void *point_of = NULL;
    const void *pixels = NULL;
    void *frames = NULL;
    const int64_t index_bytes = count * (int64_t)sizeof(int32_t);
    RETURN_ON_FAILURE(model_share(base, problem->camera_of, index_bytes, &camera_of));
    RETURN_ON_FAILURE(model_share(base, problem->point_of, index_bytes, &point_of));
    RETURN_ON_FAILURE(
        model_share(base, problem->pixels, 2 * count * (int64_t)sizeof(double), &pixels));
    RETURN_ON_FAILURE(
        model_allocate(base, problem->cameras * (int64_t)sizeof(camera_frame), &frames));
    self->data = (bundle_data){problem->cameras, count, camera_of, point_of, pixels, frames, loss};
    return create_jacobian(base, problem);
}

vesta_status bundle_create(vesta_context *context, bal_problem *problem, robust_loss loss,
                           model **result)
{
    *result = NULL;
    bundle *self = NULL;
    RETURN_ON_FAILURE(ALLOCATE_ZEROS(self, 1));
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
        camera_prepare(problem->parameters + BAL_CAMERA_SIZE * camera, &frame);
        const projection seen = camera_project(&frame, points + BAL_POINT_SIZE * point);
        if (!isfinite(seen.square * seen.distortion * frame.focal)) {
            failure_describe("%s: in observation %" PRId64 ", point %" PRId64 " %s camera %" PRId64,
                             failure_message(), i + 1, point,
                             isfinite(seen.minus_inverse_depth) ? "has no finite pixel in"
                                                                : "lies at depth zero in",
                             camera);
            return;
        }
    }
}
