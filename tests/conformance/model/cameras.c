/* The residuals and derivatives of the kinds for bundle adjustment. tests/oracle has the pixels. */
#include "harness.h"
#include "problems/scenes.h"

#include <math.h>
#include <string.h>

#define FOR_EACH_CAMERA_MODEL(name)                                                                \
    for (vesta_camera_model(name) = 0; (name) <= VESTA_CAMERA_EQUIRECTANGULAR; (name)++)

static const double DIFFERENCE_ERROR = 1e-6;

Test(cameras, each_parameter_of_each_model_has_one_role)
{
    FOR_EACH_CAMERA_MODEL (model) {
        CHECK(vesta_camera_model_from_name(vesta_camera_model_name(model)) == model);
        uint32_t all = 0;
        for (vesta_intrinsics_role role = 1; role <= VESTA_INTRINSICS_METADATA; role *= 2) {
            CHECK(!(all & vesta_camera_parameter_mask(model, role)));
            all |= vesta_camera_parameter_mask(model, role);
        }
        CHECK(all == (1U << vesta_camera_parameter_count(model)) - 1);
    }
    CHECK(vesta_camera_parameter_mask(VESTA_CAMERA_OPENCV,
                                      VESTA_INTRINSICS_FOCAL | VESTA_INTRINSICS_EXTRA) == 0xf3);
}

Test(cameras, an_unknown_model_has_nothing)
{
    static const vesta_camera_model unknown[] = {VESTA_CAMERA_UNKNOWN, 18, INT32_MAX, INT32_MIN};
    const double point[] = {0, 0, 1};
    double pixel[] = {7, 7};
    for (int i = 0; i < LENGTH(unknown); i++) {
        const vesta_camera_model model = unknown[i];
        CHECK(!vesta_camera_model_name(model) && !vesta_camera_parameter_count(model));
        CHECK(!vesta_camera_parameter_mask(model, UINT32_MAX));
        CHECK(!vesta_reprojection(model) && !vesta_rig_reprojection(model));
        CHECK(!vesta_stereo_reprojection(model));
        CHECK(!vesta_camera_project(model, point, point, pixel) && pixel[0] == 7);
    }
    CHECK(!vesta_stereo_reprojection(VESTA_CAMERA_OPENCV));
    CHECK(vesta_camera_model_from_name("opencv") == VESTA_CAMERA_UNKNOWN);
    CHECK(vesta_camera_model_from_name(NULL) == VESTA_CAMERA_UNKNOWN);
}

/* An image's size changes its pixels, but is given no derivatives. */
static void check_derivatives(scene *self, vesta_camera_model model, vesta_context *context)
{
    self->input.parameters[SCENE_INTRINSICS].shared_constant_coordinates =
        vesta_camera_parameter_mask(model, VESTA_INTRINSICS_METADATA);
    check_jacobian(&self->input, context, DIFFERENCE_ERROR);
}

Test(cameras, each_kind_fits_its_own_pixels_and_has_the_derivatives_of_differences)
{
    vesta_context *context = test_context();
    FOR_EACH_CAMERA_MODEL (model) {
        const scene_form last = model <= VESTA_CAMERA_PINHOLE ? STEREO_PAIR : CAMERA_RIG;
        for (scene_form form = ONE_CAMERA; form <= last; form++) {
            describe_case("%s in form %d", vesta_camera_model_name(model), form);
            scene *self = scene_create(3, 2, NULL);
            scene_add_cameras(self, model, form, 2);
            vesta_model *exact = input_create_model(&self->input, context);
            CHECK(fetch_cost(exact) < 1e-20);
            vesta_model_destroy(exact);
            scene_disturb(self, 0.02);
            check_derivatives(self, model, context);
        }
    }
    finish_context(context);
}

/* They fill several of a kernel's blocks, and several batches on the CPU, the last in part. */
Test(cameras, many_residuals_have_their_derivatives_whichever_group_is_constant)
{
    vesta_context *context = test_context();
    for (int32_t held = 0; held <= SCENE_SENSORS; held++) {
        scene *self = scene_create(23, 7, NULL);
        scene_add_cameras(self, VESTA_CAMERA_SIMPLE_RADIAL, CAMERA_RIG, 2);
        vesta_parameter_group *group = &self->input.parameters[held];
        describe_case("constant %s", group->name);
        group->shared_constant_coordinates = (1U << step_size_of(group->manifold, group->size)) - 1;
        check_jacobian(&self->input, context, DIFFERENCE_ERROR);
    }
    finish_context(context);
}

Test(cameras, a_bal_camera_has_its_pixel_and_the_derivatives_of_differences)
{
    /* A quarter turn about z takes the point to (-2, 1, 1), and so p is (-1, 0.5). */
    double *cameras = random_blocks(VESTA_MANIFOLD_BAL_CAMERA, 9, 4);
    memcpy(cameras, (const double[]){0, 0, M_PI / 2, 0, 0, -3, 100, 0.4, 0.16}, 9 * sizeof(double));
    memset(cameras + 9, 0, 3 * sizeof(double));
    for (int i = 1; i < 4; i++)
        cameras[9 * i + 5] -= 6;
    model_input input = {0};
    input_add_parameters(&input, "points", VESTA_MANIFOLD_EUCLIDEAN, 3, 1, (double[]){1, 2, 1});
    input_add_parameters(&input, "cameras", VESTA_MANIFOLD_BAL_CAMERA, 9, 4, cameras);
    input_add_residuals(&input, NULL, vesta_bal_reprojection(), 4, scratch_filled(8, 5))
        ->parameter_groups[1] = 1;
    vesta_context *context = test_context();
    vesta_model *model = input_create_model(&input, context);
    const double *residuals = fetch_residuals(model, &input, 0);
    CHECK(fabs(residuals[0] - (-175 - 5)) < 1e-12 && fabs(residuals[1] - (87.5 - 5)) < 1e-12);
    vesta_model_destroy(model);
    check_jacobian(&input, context, DIFFERENCE_ERROR);
    finish_context(context);
}

/* One observation of a point that is given in the camera's frame. */
static scene *one_ray(vesta_camera_model model, scene_form form, const double *point)
{
    static const double identity[] = {0, 0, 0, 1, 0, 0, 0};
    scene *self = scene_create(1, 1, NULL);
    scene_add_cameras(self, model, form, 1);
    self->input.parameters[SCENE_POINTS].values = point;
    self->input.parameters[SCENE_POSES].values = identity;
    if (form == CAMERA_RIG)
        self->input.parameters[SCENE_SENSORS].values = identity;
    return self;
}

static linearization linearize_scene(const scene *self, vesta_context *context)
{
    vesta_model *model = input_create_model(&self->input, context);
    const linearization linear = fetch_linearization(model, context);
    CHECK(fabs(fetch_residuals(model, &self->input, 0)[0] - linear.residuals[0]) < 1e-9);
    vesta_model_destroy(model);
    return linear;
}

Test(cameras, derivatives_hold_on_and_near_the_optical_axis)
{
    vesta_context *context = test_context();
    static const double points[][3] = {{0, 0, 2}, {1e-13, -1e-14, 2}, {0.004, 0.01, 2}};
    FOR_EACH_CAMERA_MODEL (model) {
        for (int i = 0; i < LENGTH(points); i++) {
            describe_case("%s, point %d", vesta_camera_model_name(model), i);
            check_derivatives(one_ray(model, ONE_CAMERA, points[i]), model, context);
        }
    }
    for (int i = 0; i < 2; i++) {
        describe_case("FOV with little distortion");
        scene *self = one_ray(VESTA_CAMERA_FOV, ONE_CAMERA, (const double[]){1, -0.5, 2});
        self->input.parameters[SCENE_INTRINSICS].values = (double[]){500, 510, 320, 240, i * 0.005};
        check_derivatives(self, VESTA_CAMERA_FOV, context);
    }
    finish_context(context);
}

Test(cameras, a_point_without_an_image_has_no_residual_and_no_derivatives)
{
    vesta_context *context = test_context();
    static const double points[][3] = {{0.3, 0.2, -2}, {0, 0, 0}};
    FOR_EACH_CAMERA_MODEL (model) {
        const bool sees_behind = model == VESTA_CAMERA_SIMPLE_DIVISION ||
                                 model == VESTA_CAMERA_DIVISION ||
                                 model == VESTA_CAMERA_EQUIRECTANGULAR;
        const scene_form form = model <= VESTA_CAMERA_PINHOLE ? STEREO_PAIR : model % 2;
        for (int i = sees_behind; i < LENGTH(points); i++) {
            describe_case("%s, point %d", vesta_camera_model_name(model), i);
            const linearization linear = linearize_scene(one_ray(model, form, points[i]), context);
            for (int64_t k = 0; k < linear.rows * linear.columns; k++)
                CHECK(linear.jacobian[k] == 0);
            for (int64_t row = 0; row < linear.rows; row++)
                CHECK(linear.residuals[row] == 0 && signbit(linear.residuals[row]));
        }
    }
    finish_context(context);
}

Test(cameras, a_panorama_is_whole_at_its_seam_and_its_poles)
{
    /* A hundredth of a radian is one pixel. */
    static const double size[] = {200 * M_PI, 100 * M_PI};
    const struct {
        double point[3], pixel[2], residual[2];
    } cases[] = {{{tan(0.01), 0, -1}, {2, 50 * M_PI}, {-3, 0}},
                 {{-tan(0.01), 0, -1}, {size[0] - 2, 50 * M_PI}, {3, 0}},
                 {{0, -1, 0}, {100 * M_PI, 1}, {0, -1}},
                 {{0, 1, 0}, {100 * M_PI, size[1] - 1}, {0, 1}}};
    vesta_context *context = test_context();
    for (int i = 0; i < LENGTH(cases); i++) {
        describe_case("case %d", i);
        scene *self = one_ray(VESTA_CAMERA_EQUIRECTANGULAR, ONE_CAMERA, cases[i].point);
        self->input.parameters[SCENE_INTRINSICS].values = size;
        self->input.residuals[0].measurements = cases[i].pixel;
        const linearization linear = linearize_scene(self, context);
        for (int64_t row = 0; row < 2; row++) {
            const double *end = linear.jacobian + (row + 1) * linear.columns;
            CHECK(fabs(linear.residuals[row] - cases[i].residual[row]) < 1e-10);
            CHECK(end[-1] == 0 && end[-2] == 0);
        }
        for (int64_t k = 0; k < 2 * linear.columns; k++)
            CHECK(isfinite(linear.jacobian[k]));
    }
    finish_context(context);
}
