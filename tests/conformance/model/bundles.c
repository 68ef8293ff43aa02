/* Whole bundle adjustments, which must find the scene that their pixels came from. */
#include "harness.h"
#include "methods.h"
#include "problems/scenes.h"

#include <math.h>

#ifdef VESTA_HAVE_REFERENCE
#include "vesta/reference.h"
#endif

/* What COLMAP holds by default, in the scene's latest group of intrinsics. */
static void add_colmap_cameras(scene *self, vesta_camera_model model, scene_form form,
                               int32_t cameras)
{
    const int32_t intrinsics = scene_add_cameras(self, model, form, cameras)->parameter_groups[2];
    self->input.parameters[intrinsics].shared_constant_coordinates = vesta_camera_parameter_mask(
        model, VESTA_INTRINSICS_PRINCIPAL_POINT | VESTA_INTRINSICS_METADATA);
}

static void check_recovered(scene *self, double tolerance)
{
    vesta_context *context = test_context();
    scene_disturb(self, 0.02);
    vesta_model *model = input_create_model(&self->input, context);
    solve_model(model);
    scene_check_recovered(self, model, tolerance);
    vesta_model_destroy(model);
    finish_context(context);
}

Test(bundles, each_camera_model_is_calibrated_by_images_that_share_it)
{
    const int stride = current_target() == TARGET_EMULATOR ? 11 : 1;
    for (vesta_camera_model model = 0; vesta_camera_model_name(model); model += stride) {
        describe_case("%s", vesta_camera_model_name(model));
        scene *self = scene_create(16, 4, NULL);
        add_colmap_cameras(self, model, ONE_CAMERA, 1);
        scene_hold_first(self, SCENE_POSES, 2);
        /* The highest terms of a distortion hardly move a pixel. */
        check_recovered(self, vesta_camera_parameter_count(model) > 8 ? 1e-4 : 1e-7);
    }
}

Test(bundles, several_camera_models_share_points_and_poses)
{
    scene *self = scene_create(10, 4, NULL);
    add_colmap_cameras(self, VESTA_CAMERA_OPENCV, ONE_CAMERA, 2);
    add_colmap_cameras(self, VESTA_CAMERA_SIMPLE_RADIAL, ONE_CAMERA, 4);
    add_colmap_cameras(self, VESTA_CAMERA_PINHOLE, STEREO_PAIR, 1);
    scene_add_cameras(self, VESTA_CAMERA_EQUIRECTANGULAR, ONE_CAMERA, 1);
    scene_hold_first(self, SCENE_POSES, 1);
    scene_disturb(self, 0.02);
    /* The panorama's size is not held, and stays all the same. */
    const int32_t panorama = self->input.parameter_groups - 1;
    self->input.parameters[panorama].values = self->truth[panorama];
    vesta_context *context = test_context();
    vesta_model *model = input_create_model(&self->input, context);
    solve_model(model);
    scene_check_recovered(self, model, 1e-8);
    CHECK(same_bits(2, fetch_values(model, &self->input, panorama), self->truth[panorama]));
    vesta_model_destroy(model);
    finish_context(context);
}

Test(bundles, a_rig_is_refined_or_held_and_then_gives_the_scale)
{
    for (int rig_is_held = 0; rig_is_held < 2; rig_is_held++) {
        scene *self = scene_create(10, 3, NULL);
        add_colmap_cameras(self, VESTA_CAMERA_RADIAL_FISHEYE, CAMERA_RIG, 3);
        scene_hold_first(self, SCENE_SENSORS, rig_is_held ? 3 : 1);
        scene_hold_first(self, SCENE_POSES, rig_is_held ? 1 : 2);
        check_recovered(self, 1e-8);
    }
}

Test(bundles, rotations_can_be_held_and_keep_their_bits)
{
    scene *self = ordinary_scene(10, 4, 0.5);
    self->input.parameters[SCENE_POSES].shared_constant_coordinates = 0x7;
    scene_disturb(self, 0.02);
    vesta_context *context = test_context();
    vesta_model *model = input_create_model(&self->input, context);
    CHECK(solve_model(model).final_cost < 4);
    const double *start = self->input.parameters[SCENE_POSES].values;
    const double *poses = fetch_values(model, &self->input, SCENE_POSES);
    for (int64_t frame = 0; frame < 4; frame++) {
        CHECK(same_bits(4, poses + 7 * frame, start + 7 * frame));
        CHECK(same_bits(3, poses + 7 * frame + 4, start + 7 * frame + 4) == (frame < 2));
    }
    CHECK(same_bits(2, fetch_values(model, &self->input, SCENE_INTRINSICS) + 1,
                    self->truth[SCENE_INTRINSICS] + 1));
    vesta_model_destroy(model);
    finish_context(context);
}

Test(bundles, poses_alone_or_points_alone_can_be_solved_for)
{
    for (int32_t held = SCENE_POINTS; held <= SCENE_POSES; held++) {
        scene *self = scene_create(8, 3, NULL);
        add_colmap_cameras(self, VESTA_CAMERA_OPENCV, ONE_CAMERA, 1);
        scene_hold_first(self, SCENE_INTRINSICS, 1);
        scene_hold_first(self, held, (int32_t)self->input.parameters[held].count);
        check_recovered(self, 1e-10);
    }
}

/* The gauge is left free, as many users leave it. */
static double minimum_around(const double *origin, uint64_t seed, vesta_context *context)
{
    random_restart(seed);
    scene *self = scene_create(12, 4, origin);
    self->noise = 0.5;
    add_colmap_cameras(self, VESTA_CAMERA_SIMPLE_RADIAL, ONE_CAMERA, 1);
    scene_disturb(self, 0.02);
    vesta_model *model = input_create_model(&self->input, context);
    const double cost = solve_model(model).final_cost;
    vesta_model_destroy(model);
    return cost;
}

/* Rounding there drives a barely damped step along the gauge, and may mirror the whole scene. */
Test(bundles, utm_coordinates_give_the_minimum_of_local_ones)
{
    vesta_context *context = test_context();
    const int scenes = thoroughness() * (current_target() == TARGET_EMULATOR ? 1 : 30);
    for (int seed = 15; seed < 15 + scenes; seed++) {
        describe_case("seed %d", seed);
        const double local = minimum_around(NULL, seed, context);
        const double far = minimum_around((const double[]){691607, 5334760, 520}, seed, context);
        CHECK_THAT(local > 0.1 && fabs(far / local - 1) < 1e-5, "%.9g is not %.9g", far, local);
    }
    finish_context(context);
}

/* From over twice the true distance, Gauss-Newton's step lands behind, where nothing has a cost. */
Test(bundles, a_distant_start_does_not_end_behind_the_camera)
{
    vesta_context *context = test_context();
    const int scenes = thoroughness() * (current_target() == TARGET_EMULATOR ? 2 : 24);
    for (int i = 0; i < scenes; i++) {
        describe_case("scene %d", i);
        scene *self = scene_create(12, 1, NULL);
        vesta_residual_group *group = scene_add_cameras(self, VESTA_CAMERA_PINHOLE, i % 3, 1);
        group->loss = i % 2 ? VESTA_LOSS_HUBER : VESTA_LOSS_NONE;
        for (int32_t id = 0; id < self->input.parameter_groups; id++)
            scene_hold_first(self, id,
                             id == SCENE_POSES ? 0 : (int32_t)self->input.parameters[id].count);
        if (i % 4 == 1) { /* This keeps a cost whatever the camera sees. */
            group = input_add_residuals(&self->input, "prior", vesta_camera_pose_prior(), 1,
                                        self->truth[SCENE_POSES]);
            group->parameter_groups[0] = SCENE_POSES;
            group->weighting = VESTA_WEIGHTS_SCALAR;
            group->weights = scratch_filled(1, 1e-3);
        }
        double *pose = scratch_copy(7, self->truth[SCENE_POSES]);
        pose[6] *= random_real(3, 10);
        self->input.parameters[SCENE_POSES].values = pose;
        vesta_model *model = input_create_model(&self->input, context);
        solve_model(model);
        scene_check_recovered(self, model, 1e-8);
        vesta_model_destroy(model);
    }
    finish_context(context);
}

/* The priors fix the gauge. The antenna is a sensor that no image is taken with. */
/* Added steps would throw these points past their cameras, or only double their depths. */
Test(bundles, points_that_start_far_off_their_depth_come_back_in_a_few_steps)
{
    static const double factors[] = {1000, 0.05};
    vesta_context *context = test_context();
    for (int round = 0; round < 2; round++) {
        const double poses[] = {0, 0, 0, 1, 0.1, 0, 0, 0, 0, 0, 1, -0.1, 0, 0},
                     lens[] = {500, 0, 0};
        const double truth[] = {3, -2, 100}, pixels[] = {15.5, -10, 14.5, -10};
        const double start[] = {truth[0] * factors[round], truth[1] * factors[round],
                                truth[2] * factors[round]};
        model_input input = {0};
        input_add_parameters(&input, "point", VESTA_MANIFOLD_EUCLIDEAN, 3, 1, start);
        input_add_parameters(&input, "poses", VESTA_MANIFOLD_CAMERA_POSE, 7, 2, poses)
            ->shared_constant_coordinates = 0x3f;
        input_add_parameters(&input, "lens", VESTA_MANIFOLD_EUCLIDEAN, 3, 1, lens)
            ->shared_constant_coordinates = 0x7;
        vesta_residual_group *seen = input_add_residuals(
            &input, "pixels", vesta_reprojection(VESTA_CAMERA_SIMPLE_PINHOLE), 2, pixels);
        seen->parameter_groups[1] = 1;
        seen->parameter_groups[2] = 2;
        vesta_model *model = input_create_model(&input, context);
        DECLARE(vesta_minimize_options, options);
        options.max_iterations = 4;
        options.initial_radius = 1e13;
        CHECK_OK(vesta_model_solve(model, &options, NULL));
        const double depth = fetch_values(model, &input, 0)[2];
        CHECK_THAT(fabs(depth - truth[2]) < 1e-2, "the depth is %g", depth);
        vesta_model_destroy(model);
    }
    finish_context(context);
}

Test(bundles, gnss_positions_place_a_scene_with_no_pose_held)
{
    const int64_t frames = 4;
    static const double antenna[] = {0, 0, 0, 1, -0.1, 0.4, 0.2};
    scene *self = scene_create(10, (int32_t)frames, (const double[]){300, -200, 50});
    add_colmap_cameras(self, VESTA_CAMERA_SIMPLE_RADIAL, ONE_CAMERA, 1);
    self->truth[SCENE_SENSORS] = antenna;
    input_add_parameters(&self->input, "antenna", VESTA_MANIFOLD_CAMERA_POSE, 7, 1, antenna);
    scene_hold_first(self, SCENE_SENSORS, 1);

    double *positions = SCRATCH(double, 3 * frames);
    for (int64_t i = 0; i < frames; i++) {
        const double *pose = self->truth[SCENE_POSES] + 7 * i;
        const double back[] = {pose[0], pose[1], pose[2], -pose[3]};
        const double arm[] = {-antenna[4] - pose[4], -antenna[5] - pose[5], -antenna[6] - pose[6]};
        rotate_point(back, arm, positions + 3 * i);
    }
    vesta_residual_group *fixes =
        input_add_residuals(&self->input, "GNSS", vesta_rig_position_prior(), frames, positions);
    fixes->parameter_groups[0] = SCENE_POSES;
    fixes->parameter_groups[1] = SCENE_SENSORS;
    fixes->weighting = VESTA_WEIGHTS_SCALAR;
    fixes->weights = scratch_filled(frames, 20);
    check_recovered(self, 1e-6);
}

static double minimum_by(const scene *self, vesta_context *context, vesta_solver_options solver)
{
    DECLARE(vesta_minimize_options, options);
    options.solver = &solver;
    DECLARE(vesta_minimize_summary, summary);
    vesta_model *model = input_create_model(&self->input, context);
    CHECK_OK(vesta_model_solve(model, &options, &summary));
    CHECK(solver.method == VESTA_METHOD_AUTO || summary.method == solver.method);
    CHECK(fabs(summary.final_cost / fetch_cost(model) - 1) < 1e-10);
    vesta_model_destroy(model);
    return summary.final_cost;
}

/* SuiteSparse's where that is built, and else that of QR on the CPU. */
static double reference_minimum(const scene *self)
{
    DECLARE(vesta_context_options, on_cpu);
    on_cpu.backend = VESTA_BACKEND_CPU;
    vesta_context *context = NULL;
    CHECK_OK(vesta_context_create(&on_cpu, &context));
    vesta_solver_options solver = solver_options(VESTA_METHOD_SPARSE_QR, VESTA_PRECISION_DOUBLE);
#ifdef VESTA_HAVE_REFERENCE
    solver.reference = vesta_reference_suitesparse();
#endif
    const double minimum = minimum_by(self, context, solver);
    vesta_context_destroy(context);
    return minimum;
}

static void check_minimum(const scene *self, vesta_context *context, vesta_method method,
                          double expected)
{
    const double found = minimum_by(self, context, solver_options(method, VESTA_PRECISION_AUTO));
    CHECK_THAT(fabs(found / expected - 1) < 1e-5, "%s ends at %.9g, not %.9g",
               vesta_method_name(method), found, expected);
}

Test(bundles, every_method_finds_the_minimum_of_the_reference)
{
    vesta_context *context = test_context();
    const scene *self = ordinary_scene(10, 4, 0.5);
    const double expected = reference_minimum(self);
    for (vesta_method method = VESTA_METHOD_AUTO; method < VESTA_METHOD_CG; method++)
        check_minimum(self, context, method, expected);
    finish_context(context);
}

typedef enum variation {
    OWN_INTRINSICS,
    HELD_POINTS,
    TWO_CAMERA_MODELS,
    WITH_A_RIG,
    WITH_STEREO,
    WITH_POINT_PRIORS,
    VARIATIONS
} variation;

/* The variations also take turns with the weightings, and every other one has a loss. */
static scene *varied_scene(variation which)
{
    static const uint32_t held_in_points[10] = {[4] = 0x4, [7] = 0x3};
    scene *self = scene_create(LENGTH(held_in_points), 4, NULL);
    self->noise = 0.5;
    add_colmap_cameras(self, VESTA_CAMERA_SIMPLE_RADIAL, ONE_CAMERA,
                       which == OWN_INTRINSICS ? 4 : 1);
    scene_hold_first(self, SCENE_POSES, 2);
    vesta_residual_group *group = self->input.residuals;
    group->loss = which % 2 ? VESTA_LOSS_SOFT_L1 : VESTA_LOSS_NONE;
    group->weighting = which % (VESTA_WEIGHTS_INFORMATION + 1);
    double *weights = SCRATCH(double, 3 * group->count);
    for (int64_t k = 0; k < 3 * group->count; k++)
        weights[k] = k % 3 == 1 ? random_real(0.4, 0.6) : random_real(1, 2);
    group->weights = group->weighting == VESTA_WEIGHTS_NONE ? NULL : weights;
    if (which == HELD_POINTS) {
        scene_hold_first(self, SCENE_POINTS, 2);
        self->input.parameters[SCENE_POINTS].constant_coordinates = held_in_points;
    } else if (which == TWO_CAMERA_MODELS) {
        add_colmap_cameras(self, VESTA_CAMERA_OPENCV, ONE_CAMERA, 1);
    } else if (which == WITH_A_RIG) {
        add_colmap_cameras(self, VESTA_CAMERA_FISHEYE, CAMERA_RIG, 2);
    } else if (which == WITH_STEREO) {
        add_colmap_cameras(self, VESTA_CAMERA_PINHOLE, STEREO_PAIR, 1);
    } else if (which == WITH_POINT_PRIORS) {
        input_add_residuals(&self->input, NULL, vesta_point_prior_3d(), LENGTH(held_in_points),
                            self->truth[SCENE_POINTS]);
    }
    scene_disturb(self, 0.02);
    return self;
}

Test(bundles, inexact_steps_find_it_with_weights_constants_rigs_and_priors)
{
    vesta_context *context = test_context();
    for (variation which = 0; which < VARIATIONS; which++) {
        describe_case("variation %d", which);
        const scene *self = varied_scene(which);
        check_minimum(self, context, VESTA_METHOD_ITERATIVE_SCHUR, reference_minimum(self));
    }
    finish_context(context);
}

Test(bundles, a_solve_repeats_bit_for_bit_under_every_schedule)
{
    const scene *self = ordinary_scene(current_target() == TARGET_EMULATOR ? 20 : 1500, 5, 0.5);
    const double *first = NULL;
    for (int run = 0; select_stream_schedule(run) || run < 2; run++) {
        vesta_context *context = test_context();
        vesta_model *model = input_create_model(&self->input, context);
        solve_model(model);
        const double *points = fetch_values(model, &self->input, SCENE_POINTS);
        first = first ? first : points;
        CHECK(same_bits(input_value_count(&self->input, SCENE_POINTS), points, first));
        vesta_model_destroy(model);
        finish_context(context);
    }
}
