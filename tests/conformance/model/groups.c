/* Changing a model between solves, where its arrays may lie, and groups with nothing in them. */
#include "harness.h"
#include "methods.h"
#include "problems/scenes.h"

#include <math.h>
#include <string.h>

static void set_starting_values(vesta_model *model, const model_input *input)
{
    for (int32_t id = 0; id < input->parameter_groups; id++)
        CHECK_OK(vesta_model_set_values(model, id, input->parameters[id].values,
                                        input->parameters[id].memory));
}

/* Solves `model`, and a new one made from `input`. */
static void check_solves_as_new(vesta_model *model, const model_input *input,
                                vesta_context *context)
{
    vesta_model *fresh = input_create_model(input, context);
    CHECK(solve_model(model).final_cost == solve_model(fresh).final_cost);
    for (int32_t id = 0; id < input->parameter_groups; id++)
        CHECK(same_bits(input_value_count(input, id), fetch_values(model, input, id),
                        fetch_values(fresh, input, id)));
    vesta_model_destroy(fresh);
}

Test(groups, new_values_measurements_and_weights_keep_the_analysis)
{
    vesta_context *context = test_context();
    scene *self = ordinary_scene(8, 4, 0.5);
    vesta_residual_group *group = self->input.residuals;
    vesta_model *model = input_create_model(&self->input, context);
    const vesta_model_report report = fetch_report(model);
    CHECK(report.rows == 2 * group->count && report.columns == 3 * 8 + 6 * 4 + 4 &&
          report.analyses == 0);
    solve_model(model);

    scene_disturb(self, 0.03);
    double *pixels = scratch_copy(2 * group->count, group->measurements);
    double *weights = SCRATCH(double, 2 * group->count);
    for (int64_t k = 0; k < 2 * group->count; k++) {
        pixels[k] += random_real(-1, 1);
        weights[k] = random_real(0.5, 2);
    }
    group->measurements = pixels;
    group->weights = weights;
    group->weighting = VESTA_WEIGHTS_DIAGONAL;
    set_starting_values(model, &self->input);
    CHECK_OK(vesta_model_set_measurements(model, 0, pixels, VESTA_MEMORY_HOST));
    CHECK_OK(vesta_model_set_weights(model, 0, group->weighting, weights, VESTA_MEMORY_HOST));
    check_solves_as_new(model, &self->input, context);
    CHECK(fetch_report(model).analyses == 1);
    vesta_model_destroy(model);
    finish_context(context);
}

Test(groups, new_groups_and_other_solver_options_are_analyzed_again)
{
    vesta_context *context = test_context();
    scene *self = ordinary_scene(8, 4, 0.5);
    vesta_model *model = input_create_model(&self->input, context);
    const double first_cost = solve_model(model).final_cost;
    const double *points = fetch_values(model, &self->input, SCENE_POINTS);

    const vesta_residual_group *added =
        scene_add_cameras(self, VESTA_CAMERA_PINHOLE, ONE_CAMERA, 1);
    CHECK_OK(vesta_model_add_parameters(model, &self->input.parameters[3], NULL));
    CHECK(fabs(fetch_cost(model) / first_cost - 1) < 1e-12);
    CHECK_OK(vesta_model_add_residuals(model, added, NULL));
    CHECK(same_bits(input_value_count(&self->input, SCENE_POINTS), points,
                    fetch_values(model, &self->input, SCENE_POINTS)));
    set_starting_values(model, &self->input);
    check_solves_as_new(model, &self->input, context);
    CHECK(fetch_report(model).analyses == 2);

    const vesta_solver_options solver =
        solver_options(VESTA_METHOD_SPARSE_CHOLESKY, VESTA_PRECISION_DOUBLE);
    DECLARE(vesta_minimize_options, options);
    options.solver = &solver;
    DECLARE(vesta_minimize_summary, summary);
    for (int round = 0; round < 2; round++) {
        CHECK_OK(vesta_model_solve(model, &options, &summary));
        CHECK(summary.method == solver.method && fetch_report(model).analyses == 3);
    }
    vesta_model_destroy(model);
    finish_context(context);
}

/* A copy in `memory` of an array that may be NULL. */
static void *copy_to(vesta_context *context, vesta_memory memory, int64_t bytes, const void *from)
{
    if (!from)
        return NULL;
    const int64_t doubles = bytes / (int64_t)sizeof(double) + 1;
    double *copy = memcpy(SCRATCH(double, doubles), from, (size_t)bytes);
    return memory == VESTA_MEMORY_DEVICE ? device_copy(context, doubles, copy) : copy;
}

static model_input input_in(vesta_context *context, vesta_memory memory, model_input input)
{
    for (int32_t id = 0; id < input.parameter_groups; id++) {
        vesta_parameter_group *group = &input.parameters[id];
        group->memory = memory;
        group->values = copy_to(context, memory, 8 * group->count * group->size, group->values);
        group->constant_blocks = copy_to(context, memory, group->count, group->constant_blocks);
        group->constant_coordinates =
            copy_to(context, memory, 4 * group->count, group->constant_coordinates);
    }
    vesta_residual_group *group = input.residuals;
    group->memory = memory;
    for (int argument = 0; argument < group->kind->argument_count; argument++)
        group->indices[argument] =
            copy_to(context, memory, 4 * group->count, group->indices[argument]);
    group->measurements = copy_to(context, memory, group->count * group->kind->measurement_bytes,
                                  group->measurements);
    group->weights = copy_to(context, memory, 24 * group->count, group->weights);
    return input;
}

/* It has an array of every sort. */
static scene *full_scene(void)
{
    static const uint32_t held_in_points[8] = {[3] = 0x4};
    scene *self = ordinary_scene(8, 4, 0.5);
    vesta_residual_group *group = self->input.residuals;
    double *weights = scratch_filled(3 * group->count, 2);
    for (int64_t i = 0; i < group->count; i++)
        weights[3 * i + 1] = random_real(-1, 1);
    group->weights = weights;
    group->weighting = VESTA_WEIGHTS_INFORMATION;
    self->input.parameters[SCENE_POINTS].constant_coordinates = held_in_points;
    return self;
}

Test(groups, arrays_may_lie_on_the_device)
{
    vesta_context *context = test_context();
    const model_input *on_host = &full_scene()->input;
    const model_input on_device = input_in(context, VESTA_MEMORY_DEVICE, *on_host);
    const vesta_residual_group *group = on_device.residuals;
    vesta_model *model = input_create_model(&on_device, context);
    check_solves_as_new(model, on_host, context);

    set_starting_values(model, &on_device);
    CHECK_OK(vesta_model_set_measurements(model, 0, group->measurements, VESTA_MEMORY_DEVICE));
    CHECK_OK(
        vesta_model_set_weights(model, 0, group->weighting, group->weights, VESTA_MEMORY_DEVICE));
    check_solves_as_new(model, on_host, context);

    const int64_t rows = 2 * group->count, values = input_value_count(on_host, SCENE_POSES);
    double *result = device_copy(context, rows, scratch_filled(rows, NAN));
    CHECK_OK(vesta_model_get_residuals(model, 0, result, VESTA_MEMORY_DEVICE));
    CHECK(same_bits(rows, host_copy(context, rows, result), fetch_residuals(model, on_host, 0)));
    CHECK_OK(vesta_model_get_values(model, SCENE_POSES, result, VESTA_MEMORY_DEVICE));
    CHECK(same_bits(values, host_copy(context, values, result),
                    fetch_values(model, on_host, SCENE_POSES)));
    vesta_model_destroy(model);
    finish_context(context);
}

static void overwrite(vesta_context *context, vesta_memory memory, int64_t bytes, const void *array)
{
    CHECK(array);
    const void *garbage = memset(scratch_bytes(bytes), 0xff, (size_t)bytes);
    if (memory == VESTA_MEMORY_DEVICE)
        write_device(context, bytes, garbage, (void *)array);
    else
        memcpy((void *)array, garbage, (size_t)bytes);
}

Test(groups, a_model_keeps_copies_of_all_that_it_is_given)
{
    static const vesta_memory memories[] = {VESTA_MEMORY_HOST, VESTA_MEMORY_DEVICE};
    vesta_context *context = test_context();
    const model_input *original = &full_scene()->input;
    for (int i = 0; i < LENGTH(memories); i++) {
        model_input input = input_in(context, memories[i], *original);
        vesta_residual_kind kind = *input.residuals[0].kind;
        input.residuals[0].kind = &kind;
        vesta_model *model = input_create_model(&input, context);
        const vesta_residual_group *group = input.residuals;
        const vesta_parameter_group *points = &input.parameters[SCENE_POINTS];
        overwrite(context, memories[i], 8 * points->count, points->values);
        overwrite(context, memories[i], 4 * points->count, points->constant_coordinates);
        overwrite(context, memories[i], 4, input.parameters[SCENE_POSES].constant_blocks);
        overwrite(context, memories[i], 4 * group->count, group->indices[0]);
        overwrite(context, memories[i], 8 * group->count, group->measurements);
        overwrite(context, memories[i], 8 * group->count, group->weights);
        overwrite(context, VESTA_MEMORY_HOST, sizeof kind, &kind);
        overwrite(context, VESTA_MEMORY_HOST, sizeof input, &input);
        check_solves_as_new(model, original, context);
        vesta_model_destroy(model);
    }
    finish_context(context);
}

Test(groups, empty_ones_and_blocks_that_nothing_names_change_nothing)
{
    vesta_context *context = test_context();
    scene *self = ordinary_scene(8, 4, 0);
    model_input *input = &self->input;
    input_add_parameters(input, "none", VESTA_MANIFOLD_EUCLIDEAN, 3, 0, NULL);
    self->truth[4] = random_blocks(VESTA_MANIFOLD_SE3, 7, 2);
    input_add_parameters(input, "unused", VESTA_MANIFOLD_SE3, 7, 2, self->truth[4]);
    memcpy(input_add_residuals(input, "empty", input->residuals[0].kind, 0, NULL)->parameter_groups,
           (const int32_t[]){3, SCENE_POSES, SCENE_INTRINSICS}, 3 * sizeof(int32_t));
    input->residuals[2] = input->residuals[1];
    input->residuals[1] = input->residuals[0];
    input->residuals[0] = input->residuals[2];
    input->residual_groups = 3;
    vesta_model *model = input_create_model(input, context);
    CHECK_OK(vesta_model_set_values(model, 3, NULL, VESTA_MEMORY_HOST));
    CHECK_OK(vesta_model_set_measurements(model, 0, NULL, VESTA_MEMORY_HOST));
    solve_model(model);
    scene_check_recovered(self, model, 1e-8);
    CHECK(same_bits(14, fetch_values(model, input, 4), self->truth[4]));
    CHECK_OK(vesta_model_get_values(model, 3, NULL, VESTA_MEMORY_HOST));
    CHECK_OK(vesta_model_get_residuals(model, 0, NULL, VESTA_MEMORY_HOST));
    vesta_model_destroy(model);
    finish_context(context);
}

Test(groups, a_model_with_nothing_to_move_or_to_fit_is_solved_as_it_is)
{
    vesta_context *context = test_context();
    scene *self = ordinary_scene(4, 3, 0.5);
    model_input *input = &self->input;
    for (int round = 0; round < 3; round++) {
        describe_case("round %d", round);
        for (int32_t id = 0; id < input->parameter_groups; id++)
            scene_hold_first(self, id, round == 0 ? (int32_t)input->parameters[id].count : 0);
        input->residual_groups = round == 0;
        input->parameter_groups = round < 2 ? 3 : 0;
        vesta_model *model = input_create_model(input, context);
        const double cost = fetch_cost(model);
        const vesta_minimize_summary summary = solve_model(model);
        CHECK((cost > 0) == (round == 0) && summary.accepted_steps == 0);
        CHECK(summary.initial_cost == summary.final_cost &&
              fabs(summary.final_cost - cost) <= 1e-12 * cost);
        for (int32_t id = 0; id < input->parameter_groups; id++)
            CHECK(same_bits(input_value_count(input, id), fetch_values(model, input, id),
                            input->parameters[id].values));
        vesta_model_destroy(model);
    }
    vesta_model_destroy(NULL);
    finish_context(context);
}

static int32_t cancel_after_a_step(void *user, const vesta_progress *progress)
{
    *(double *)user = progress->cost;
    return progress->iteration == 1;
}

Test(groups, a_cancelled_solve_leaves_its_best_point)
{
    vesta_context *context = test_context();
    const scene *self = ordinary_scene(8, 4, 0);
    vesta_model *model = input_create_model(&self->input, context);
    const double start = fetch_cost(model);
    double reached = 0;
    DECLARE(vesta_minimize_options, options);
    options.progress = cancel_after_a_step;
    options.progress_user = &reached;
    CHECK_FAILS(vesta_model_solve(model, &options, NULL), VESTA_CANCELLED, "");
    CHECK(reached < start && fabs(fetch_cost(model) / reached - 1) < 1e-9);
    solve_model(model);
    scene_check_recovered(self, model, 1e-8);
    vesta_model_destroy(model);
    finish_context(context);
}
