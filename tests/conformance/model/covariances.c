/* The covariances of a model's blocks against a dense inverse. */
#include "harness.h"
#include "problems/scenes.h"

#include <math.h>

static const vesta_block_id ROWS[] = {{SCENE_POINTS, 2},     {SCENE_POSES, 3},  {SCENE_POSES, 0},
                                      {SCENE_INTRINSICS, 0}, {SCENE_POINTS, 7}, {SCENE_POSES, 2}};
static const vesta_block_id COLUMNS[] = {{SCENE_POSES, 3}, {SCENE_POSES, 2},  {SCENE_POINTS, 1},
                                         {SCENE_POSES, 3}, {SCENE_POINTS, 0}, {SCENE_POSES, 2}};

enum {
    PAIRS = LENGTH(ROWS),
    MOST_VALUES = PAIRS * 6 * 6
};

static int32_t width_of(const model_input *input, vesta_block_id id)
{
    return step_size_of(input->parameters[id.group].manifold, input->parameters[id.group].size);
}

static int64_t column_of(const model_input *input, vesta_block_id id)
{
    return input_first_column(input, id.group) + (int64_t)id.index * width_of(input, id);
}

/* Each entry must be right to 1e-6 of its two standard deviations, and so exact where one is 0. */
static void check_pairs(vesta_model *model, const model_input *input, vesta_context *context,
                        const vesta_block_id *columns, vesta_memory memory)
{
    const double unwritten = -7;
    double *values = scratch_filled(MOST_VALUES, unwritten);
    if (memory == VESTA_MEMORY_DEVICE)
        values = device_copy(context, MOST_VALUES, values);
    CHECK_OK(vesta_model_get_covariance(model, PAIRS, ROWS, columns, values, memory));
    if (memory == VESTA_MEMORY_DEVICE)
        values = host_copy(context, MOST_VALUES, values);

    const linearization linear = fetch_linearization(model, context);
    const double *inverse = linearization_covariance(&linear);
    const int64_t n = linear.columns;
    for (int pair = 0; pair < PAIRS; pair++) {
        const vesta_block_id row = ROWS[pair], column = columns ? columns[pair] : row;
        for (int32_t k = 0; k < width_of(input, row) * width_of(input, column); k++, values++) {
            const int64_t i = column_of(input, row) + k / width_of(input, column);
            const int64_t j = column_of(input, column) + k % width_of(input, column);
            CHECK_THAT(fabs(*values - inverse[i * n + j]) <=
                           1e-6 * sqrt(inverse[i * n + i] * inverse[j * n + j]),
                       "entry %d of pair %d is %g, not %g", k, pair, *values, inverse[i * n + j]);
        }
    }
    CHECK(*values == unwritten);
}

Test(model_covariances, are_those_of_a_dense_inverse_before_and_after_a_solve)
{
    vesta_context *context = test_context();
    scene *self = ordinary_scene(8, 4, 0.5);
    vesta_residual_group *group = self->input.residuals;
    group->weighting = VESTA_WEIGHTS_SCALAR;
    group->weights = scratch_filled(group->count, 3);
    group->loss = VESTA_LOSS_SOFT_L1;
    group->loss_scale = 2;
    vesta_model *model = input_create_model(&self->input, context);
    check_pairs(model, &self->input, context, NULL, VESTA_MEMORY_HOST);
    solve_model(model);
    check_pairs(model, &self->input, context, COLUMNS, VESTA_MEMORY_HOST);
    check_pairs(model, &self->input, context, COLUMNS, VESTA_MEMORY_DEVICE);
    CHECK_OK(vesta_model_get_covariance(model, 0, NULL, NULL, NULL, VESTA_MEMORY_HOST));
    vesta_model_destroy(model);
    finish_context(context);
}

Test(model_covariances, one_coordinate_can_fix_the_scale_and_a_whole_group_can_be_held)
{
    vesta_context *context = test_context();
    scene *self = ordinary_scene(8, 4, 0.5);
    scene_hold_first(self, SCENE_POSES, 1);
    scene_hold_first(self, SCENE_INTRINSICS, 1);
    self->input.parameters[SCENE_POSES].constant_coordinates = (const uint32_t[4]){[2] = 1 << 3};
    vesta_model *model = input_create_model(&self->input, context);
    check_pairs(model, &self->input, context, COLUMNS, VESTA_MEMORY_HOST);
    vesta_model_destroy(model);
    finish_context(context);
}

Test(model_covariances, do_not_exist_while_the_gauge_is_free)
{
    vesta_context *context = test_context();
    scene *self = ordinary_scene(8, 4, 0.5);
    scene_hold_first(self, SCENE_POSES, 1);
    vesta_model *model = input_create_model(&self->input, context);
    CHECK_FAILS(vesta_model_get_covariance(model, PAIRS, ROWS, NULL, SCRATCH(double, MOST_VALUES),
                                           VESTA_MEMORY_HOST),
                VESTA_NOT_POSITIVE_DEFINITE, "");
    CHECK(solve_model(model).final_cost < 4);
    vesta_model_destroy(model);
    finish_context(context);
}

Test(model_covariances, a_point_that_one_image_sees_has_none_and_spoils_no_other)
{
    vesta_context *context = test_context();
    scene *self = ordinary_scene(9, 4, 0.5);
    vesta_residual_group *group = self->input.residuals;
    double *weights = SCRATCH(double, group->count);
    for (int64_t i = 0; i < group->count; i++)
        weights[i] = group->indices[0][i] != 8 || group->indices[1][i] == 3;
    group->weighting = VESTA_WEIGHTS_SCALAR;
    group->weights = weights;
    vesta_model *model = input_create_model(&self->input, context);
    const vesta_block_id blocks[] = {{SCENE_POINTS, 0}, {SCENE_POINTS, 8}};
    double values[18];
    CHECK_OK(vesta_model_get_covariance(model, 1, blocks, NULL, values, VESTA_MEMORY_HOST));
    const double *alone = scratch_copy(9, values);
    CHECK_FAILS(vesta_model_get_covariance(model, 2, blocks, NULL, values, VESTA_MEMORY_HOST),
                VESTA_RANK_DEFICIENT, "points", "8");
    CHECK(alone[0] > 0 && fabs(values[0] / alone[0] - 1) < 1e-6 && isnan(values[9]));
    vesta_model_destroy(model);
    finish_context(context);
}
