/* Bad input is named by its group and its entry, and leaves the model as it was. */
#include "harness.h"
#include "problems/scenes.h"

#include <math.h>
#include <string.h>

typedef struct trial {
    vesta_context *context;
    scene *scene;
    vesta_model *model;
    double cost;
    const double *given_points; /* A copy of the caller's array. */
} trial;

static trial trial_open(void)
{
    trial self = {.context = test_context(), .scene = scene_create(13, 3, NULL)};
    scene_add_cameras(self.scene, VESTA_CAMERA_PINHOLE, CAMERA_RIG, 2);
    scene_hold_first(self.scene, SCENE_POSES, 1);
    scene_hold_first(self.scene, SCENE_INTRINSICS, 2);
    scene_hold_first(self.scene, SCENE_SENSORS, 2);
    scene_disturb(self.scene, 0.01);
    const model_input *input = &self.scene->input;
    self.given_points = scratch_copy(input_value_count(input, SCENE_POINTS),
                                     input->parameters[SCENE_POINTS].values);
    self.model = input_create_model(input, self.context);
    self.cost = fetch_cost(self.model);
    return self;
}

static void trial_close(const trial *self)
{
    describe_case("after the refusals");
    const vesta_model_report report = fetch_report(self->model);
    CHECK(report.rows == 2 * self->scene->input.residuals[0].count);
    CHECK(report.columns == input_first_column(&self->scene->input, SCENE_SENSORS + 1));
    CHECK(fetch_cost(self->model) == self->cost);
    solve_model(self->model);
    scene_check_recovered(self->scene, self->model, 1e-9);
    CHECK(same_bits(input_value_count(&self->scene->input, SCENE_POINTS), self->given_points,
                    self->scene->input.parameters[SCENE_POINTS].values));
    vesta_model_destroy(self->model);
    finish_context(self->context);
}

static const double *spoiled(int64_t count, const double *values, int64_t at, double value)
{
    double *copy = scratch_copy(count, values);
    copy[at] = value;
    return copy;
}

/* Adds a copy of the trial's group in which `change` has been made. */
#define REFUSES_PARAMETERS(self, id, change, status, ...)                                          \
    do {                                                                                           \
        vesta_parameter_group group = (self).scene->input.parameters[id];                          \
        change;                                                                                    \
        CHECK_FAILS(vesta_model_add_parameters((self).model, &group, NULL), status, __VA_ARGS__);  \
    } while (0)

#define REFUSES_RESIDUALS(self, change, status, ...)                                               \
    do {                                                                                           \
        vesta_residual_group group = (self).scene->input.residuals[0];                             \
        vesta_residual_kind kind = *group.kind;                                                    \
        group.kind = &kind;                                                                        \
        change;                                                                                    \
        CHECK_FAILS(vesta_model_add_residuals((self).model, &group, NULL), status, __VA_ARGS__);   \
    } while (0)

Test(model_refusals, parameter_groups_that_make_no_sense)
{
    const trial self = trial_open();
    const vesta_status invalid = VESTA_INVALID_ARGUMENT;
    REFUSES_PARAMETERS(self, SCENE_POINTS, group.count = -1, invalid, "points");
    REFUSES_PARAMETERS(self, SCENE_POINTS, group.count = 1LL << 31, VESTA_TOO_LARGE, "points");
    REFUSES_PARAMETERS(self, SCENE_POINTS, group.count = INT64_MAX, VESTA_TOO_LARGE, "points");
    REFUSES_PARAMETERS(self, SCENE_POINTS, group.size = 0, invalid, "points");
    REFUSES_PARAMETERS(self, SCENE_POINTS, group.size = -3, invalid, "points");
    REFUSES_PARAMETERS(self, SCENE_POINTS, group.size = 33, VESTA_TOO_LARGE, "points", "32");
    REFUSES_PARAMETERS(self, SCENE_POINTS, group.values = NULL, invalid, "points");
    REFUSES_PARAMETERS(self, SCENE_POINTS, group.manifold = VESTA_MANIFOLD_ANY, invalid, "points");
    REFUSES_PARAMETERS(self, SCENE_POINTS, group.manifold = 99, invalid, "points");
    REFUSES_PARAMETERS(self, SCENE_POINTS, group.manifold = VESTA_MANIFOLD_SE3, invalid, "points");
    REFUSES_PARAMETERS(self, SCENE_POINTS, (group.manifold = VESTA_MANIFOLD_SPHERE, group.size = 1),
                       invalid, "points");
    REFUSES_PARAMETERS(self, SCENE_POINTS, group.memory = 99, invalid, "99");
    trial_close(&self);
}

Test(model_refusals, values_that_are_not_finite_or_not_on_their_manifold)
{
    static const double spoilers[] = {NAN, INFINITY};
    const trial self = trial_open();
    const double *points = self.scene->truth[SCENE_POINTS];
    for (int i = 0; i < LENGTH(spoilers); i++) {
        const vesta_memory memory = i ? VESTA_MEMORY_DEVICE : VESTA_MEMORY_HOST;
        const double *values = spoiled(39, spoiled(39, points, 38, NAN), 3 * 11 + 2, spoilers[i]);
        values = i ? device_copy(self.context, 39, values) : values;
        REFUSES_PARAMETERS(self, SCENE_POINTS, (group.values = values, group.memory = memory),
                           VESTA_NOT_FINITE, "points", "11");
        CHECK_FAILS(vesta_model_set_values(self.model, SCENE_POINTS, values, memory),
                    VESTA_NOT_FINITE, "points", "11");
    }
    double *poses = scratch_copy(21, self.scene->truth[SCENE_POSES]);
    memset(poses + 14, 0, 4 * sizeof *poses);
    REFUSES_PARAMETERS(self, SCENE_POSES, group.values = poses, VESTA_INVALID_ARGUMENT, "poses",
                       "2");
    CHECK_FAILS(vesta_model_set_values(self.model, SCENE_POSES, poses, VESTA_MEMORY_HOST),
                VESTA_INVALID_ARGUMENT, "poses", "2");
    REFUSES_PARAMETERS(self, SCENE_POINTS,
                       (group.manifold = VESTA_MANIFOLD_SPHERE, group.values = SCRATCH(double, 39)),
                       VESTA_INVALID_ARGUMENT, "points", "0");
    trial_close(&self);
}

Test(model_refusals, indices_out_of_range_or_twice_in_a_residual)
{
    const trial self = trial_open();
    const vesta_status invalid = VESTA_INVALID_ARGUMENT;
    const vesta_residual_group *good = self.scene->input.residuals;
    int32_t *indices = SCRATCH(int32_t, good->count);
    for (int argument = 0; argument <= SCENE_SENSORS; argument++) {
        const int32_t blocks = (int32_t)self.scene->input.parameters[argument].count;
        indices[57] = (const int32_t[]){blocks, -1, INT32_MAX, blocks}[argument];
        indices[70] = INT32_MIN;
        REFUSES_RESIDUALS(self, group.indices[argument] = indices, invalid, "observations", "57",
                          number_text(indices[57]));
        REFUSES_RESIDUALS(self, group.parameter_groups[argument] = argument ? 4 : -1, invalid,
                          "observations");
    }
    REFUSES_RESIDUALS(self, group.indices[SCENE_POINTS] = NULL, invalid, "observations");

    for (int64_t i = 0; i < good->count; i++)
        indices[i] = (good->indices[SCENE_POSES][i] + (i != 41)) % 3;
    REFUSES_RESIDUALS(self, (group.parameter_groups[3] = SCENE_POSES, group.indices[3] = indices),
                      invalid, "observations", "41", "twice");

    vesta_residual_group on_device = *good;
    on_device.count = 2;
    on_device.memory = VESTA_MEMORY_DEVICE;
    on_device.measurements = device_copy(self.context, 4, good->measurements);
    double *pair = device_copy(self.context, 1, SCRATCH(double, 1));
    write_device(self.context, sizeof *pair, (const int32_t[]){0, 12}, pair);
    for (int argument = 0; argument <= SCENE_SENSORS; argument++)
        on_device.indices[argument] = (const void *)pair;
    CHECK_FAILS(vesta_model_add_residuals(self.model, &on_device, NULL), invalid, "observations",
                "12");
    trial_close(&self);
}

Test(model_refusals, groups_that_do_not_suit_their_kind_and_kinds_that_make_no_sense)
{
    const trial self = trial_open();
    const vesta_status invalid = VESTA_INVALID_ARGUMENT;
    const char *name = "observations";
    REFUSES_RESIDUALS(self, kind.argument_manifolds[1] = VESTA_MANIFOLD_SE3, invalid, name,
                      "poses");
    REFUSES_RESIDUALS(self, group.kind = vesta_rig_reprojection(VESTA_CAMERA_OPENCV), invalid, name,
                      "intrinsics", "8");
    REFUSES_RESIDUALS(self, (group.name = NULL, group.count = -1), invalid, "rig reprojection");
    REFUSES_RESIDUALS(self, group.count = 1LL << 31, VESTA_TOO_LARGE, name);
    REFUSES_RESIDUALS(self, group.count = INT64_MAX, VESTA_TOO_LARGE, name);
    REFUSES_RESIDUALS(self, group.kind = vesta_reprojection(VESTA_CAMERA_UNKNOWN), invalid, "kind");
    REFUSES_RESIDUALS(self, group.measurements = NULL, invalid, name);
    REFUSES_RESIDUALS(self, group.memory = 99, invalid, "99");
    REFUSES_RESIDUALS(self, kind.rows = 0, invalid, name);
    REFUSES_RESIDUALS(self, kind.rows = 33, VESTA_TOO_LARGE, name, "32");
    REFUSES_RESIDUALS(self, kind.argument_count = 0, invalid, name);
    REFUSES_RESIDUALS(self, kind.argument_count = 11, VESTA_TOO_LARGE, name, "10");
    REFUSES_RESIDUALS(self, kind.measurement_bytes = -8, invalid, name);
    REFUSES_RESIDUALS(self, kind.measurement_numbers = 3, invalid, name);
    REFUSES_RESIDUALS(self, (kind.evaluate_on_host = NULL, kind.evaluate_on_device = NULL), invalid,
                      name);
    trial_close(&self);
}

Test(model_refusals, measurements_weights_and_losses)
{
    const trial self = trial_open();
    const vesta_status invalid = VESTA_INVALID_ARGUMENT;
    const char *name = "observations";
    const int64_t count = self.scene->input.residuals[0].count;
    const double *ones = scratch_filled(3 * count, 1);
    const double *pixels = spoiled(2 * count, ones, 2 * 29 + 1, NAN);
    REFUSES_RESIDUALS(self, group.measurements = pixels, VESTA_NOT_FINITE, name, "29");
    CHECK_FAILS(vesta_model_set_measurements(self.model, 0, pixels, VESTA_MEMORY_HOST),
                VESTA_NOT_FINITE, name, "29");
    /* With two rows, each weighting has as many numbers as its value says. */
    for (vesta_weighting weighting = 1; weighting <= VESTA_WEIGHTS_INFORMATION; weighting++) {
        const double *weights = spoiled(3 * count, ones, weighting * 32 - 1, -INFINITY);
        REFUSES_RESIDUALS(self, (group.weighting = weighting, group.weights = weights),
                          VESTA_NOT_FINITE, name, "31");
        CHECK_FAILS(vesta_model_set_weights(self.model, 0, weighting, weights, VESTA_MEMORY_HOST),
                    VESTA_NOT_FINITE, name, "31");
        REFUSES_RESIDUALS(self, group.weighting = weighting, invalid, name);
    }
    REFUSES_RESIDUALS(self, (group.weighting = 4, group.weights = ones), invalid, name);
    REFUSES_RESIDUALS(self, group.weights = ones, invalid, name, "weighting");
    REFUSES_RESIDUALS(self, group.loss = 6, invalid, name);
    CHECK_FAILS(vesta_model_set_loss(self.model, 0, -1, 1), invalid, name);
    static const double scales[] = {0, -1, NAN, INFINITY};
    for (int i = 0; i < LENGTH(scales); i++) {
        REFUSES_RESIDUALS(self, (group.loss = VESTA_LOSS_HUBER, group.loss_scale = scales[i]),
                          invalid, name, "scale");
        CHECK_FAILS(vesta_model_set_loss(self.model, 0, VESTA_LOSS_TUKEY, scales[i]), invalid, name,
                    "scale");
    }
    trial_close(&self);
}

Test(model_refusals, groups_and_blocks_that_do_not_exist_and_null_pointers)
{
    const trial self = trial_open();
    const vesta_status invalid = VESTA_INVALID_ARGUMENT;
    const vesta_memory host = VESTA_MEMORY_HOST;
    vesta_model *model = self.model;
    double *array = scratch_filled(200, 1);
    CHECK_FAILS(vesta_model_set_values(model, 4, array, host), invalid, "4");
    CHECK_FAILS(vesta_model_get_values(model, -1, array, host), invalid, "-1");
    CHECK_FAILS(vesta_model_set_measurements(model, 1, array, host), invalid, "1");
    CHECK_FAILS(vesta_model_set_weights(model, 1, VESTA_WEIGHTS_SCALAR, array, host), invalid, "1");
    CHECK_FAILS(vesta_model_set_loss(model, -1, VESTA_LOSS_HUBER, 1), invalid, "-1");
    CHECK_FAILS(vesta_model_get_residuals(model, 1, array, host), invalid, "1");
    CHECK_FAILS(vesta_model_set_start(model, 3), invalid, "3");
    const vesta_block_id blocks[] = {{SCENE_POSES, 1}, {SCENE_POINTS, 13}, {9, 0}};
    CHECK_FAILS(vesta_model_get_covariance(model, 2, blocks, NULL, array, host), invalid, "13");
    CHECK_FAILS(vesta_model_get_covariance(model, 1, blocks, blocks + 2, array, host), invalid,
                "9");
    CHECK_FAILS(vesta_model_get_covariance(model, -1, blocks, NULL, array, host), invalid,
                "negative");
    CHECK(same_bits(200, array, scratch_filled(200, 1)));

    CHECK_FAILS(vesta_model_add_parameters(model, NULL, NULL), invalid, "NULL");
    CHECK_FAILS(vesta_model_add_residuals(model, NULL, NULL), invalid, "NULL");
    CHECK_FAILS(vesta_model_set_values(model, 0, NULL, host), invalid, "NULL");
    CHECK_FAILS(vesta_model_set_measurements(model, 0, NULL, host), invalid, "NULL");
    CHECK_FAILS(vesta_model_get_values(model, 0, NULL, host), invalid, "NULL");
    CHECK_FAILS(vesta_model_get_residuals(model, 0, NULL, host), invalid, "NULL");
    CHECK_FAILS(vesta_model_get_cost(model, NULL), invalid, "NULL");
    CHECK_FAILS(vesta_model_get_report(model, NULL), invalid, "NULL");
    CHECK_FAILS(vesta_model_linearize(model, NULL, NULL), invalid, "NULL");
    CHECK_FAILS(vesta_model_get_covariance(model, 1, NULL, NULL, array, host), invalid, "NULL");
    CHECK_FAILS(vesta_model_get_covariance(model, 1, blocks, NULL, NULL, host), invalid, "NULL");
    CHECK_FAILS(vesta_model_solve(NULL, NULL, NULL), invalid, "NULL");
    CHECK_FAILS(vesta_model_create(NULL, &model), invalid, "NULL");
    CHECK(!model);
    trial_close(&self);
}

static int32_t try_to_read_values(void *model, const vesta_progress *progress)
{
    CHECK_FAILS(
        vesta_model_get_values(model, SCENE_POINTS, SCRATCH(double, 3L * 8), VESTA_MEMORY_HOST),
        VESTA_INVALID_STATE, "being solved");
    return progress->iteration == 1;
}

Test(model_refusals, calls_from_its_own_progress_callback)
{
    vesta_context *context = test_context();
    const scene *self = ordinary_scene(8, 3, 0.5);
    vesta_model *model = input_create_model(&self->input, context);
    DECLARE(vesta_minimize_options, options);
    options.progress = try_to_read_values;
    options.progress_user = model;
    const double cost = fetch_cost(model);
    CHECK_FAILS(vesta_model_solve(model, &options, NULL), VESTA_CANCELLED, "after iteration 1");
    CHECK(fetch_cost(model) < cost);
    vesta_model_destroy(model);
    finish_context(context);
}
