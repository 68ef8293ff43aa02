/* A user's functors, compiled for the card and for the host alone, on the back end under test. */
#include "harness.h"
#include "kinds.h"
#include "oracle.h"
#include "problems/scenes.h"

#include <math.h>

static const double DIFFERENCE_ERROR = 1e-7;

static void for_both_compilers(void (*check)(const functor_kinds *, vesta_context *))
{
    vesta_context *context = test_context();
    for (int is_cpp = 0; is_cpp < 2; is_cpp++) {
        describe_case("from the .%s file", is_cpp ? "cpp" : "cu");
        const functor_kinds kinds = is_cpp ? kinds_from_cpp() : kinds_from_cu();
        check(&kinds, context);
    }
    finish_context(context);
}

Test(functors, have_kernels_only_from_a_cu_file)
{
    CHECK(kinds_from_cpp().pinhole->evaluate_on_host && kinds_from_cu().pinhole->evaluate_on_host);
    CHECK(!kinds_from_cpp().pinhole->evaluate_on_device);
    CHECK(current_target() == TARGET_CPU || kinds_from_cu().pinhole->evaluate_on_device);
}

static void check_against_built_in(const functor_kinds *kinds, vesta_context *context)
{
    scene *self = scene_create(29, 5, NULL);
    vesta_residual_group *group = scene_add_cameras(self, VESTA_CAMERA_PINHOLE, ONE_CAMERA, 2);
    group->loss = VESTA_LOSS_CAUCHY;
    scene_hold_first(self, SCENE_POSES, 2);
    scene_hold_first(self, SCENE_INTRINSICS, 2);
    scene_disturb(self, 0.02);
    linearization linear[2];
    for (int i = 0; i < 2; i++, group->kind = kinds->pinhole) {
        vesta_model *model = input_create_model(&self->input, context);
        linear[i] = fetch_linearization(model, context);
        vesta_model_destroy(model);
    }
    CHECK(relative_difference(linear->rows, linear[1].residuals, linear->residuals) < 1e-11);
    CHECK(relative_difference(linear->rows * linear->columns, linear[1].jacobian,
                              linear->jacobian) < 1e-11);
}

Test(functors, give_what_a_built_in_kind_does)
{
    for_both_compilers(check_against_built_in);
}

Test(functors, of_both_sorts_mix_with_built_in_kinds)
{
    scene *self = scene_create(8, 4, NULL);
    scene_add_cameras(self, VESTA_CAMERA_PINHOLE, ONE_CAMERA, 1)->kind = kinds_from_cpp().pinhole;
    scene_add_cameras(self, VESTA_CAMERA_SIMPLE_RADIAL, ONE_CAMERA, 1);
    scene_add_cameras(self, VESTA_CAMERA_PINHOLE, ONE_CAMERA, 1)->kind = kinds_from_cu().pinhole;
    scene_hold_first(self, SCENE_POSES, 2);
    scene_disturb(self, 0.02);
    for (int schedule = 0; select_stream_schedule(schedule); schedule++) {
        vesta_context *context = test_context();
        vesta_model *model = input_create_model(&self->input, context);
        solve_model(model);
        scene_check_recovered(self, model, 1e-8);
        vesta_model_destroy(model);
        finish_context(context);
    }
}

static void check_manifolds(const functor_kinds *kinds, vesta_context *context)
{
    static const vesta_manifold manifolds[][4] = {
        {VESTA_MANIFOLD_SE2, VESTA_MANIFOLD_QUATERNION, VESTA_MANIFOLD_SE3,
         VESTA_MANIFOLD_BAL_CAMERA},
        {VESTA_MANIFOLD_EUCLIDEAN, VESTA_MANIFOLD_SPHERE, VESTA_MANIFOLD_CAMERA_POSE,
         VESTA_MANIFOLD_SPHERE},
        {VESTA_MANIFOLD_SPHERE, VESTA_MANIFOLD_EUCLIDEAN, VESTA_MANIFOLD_EUCLIDEAN,
         VESTA_MANIFOLD_EUCLIDEAN}};
    const int64_t count = 6;
    for (int row = 0; row < LENGTH(manifolds); row++) {
        model_input input = {0};
        vesta_residual_group *group =
            input_add_residuals(&input, NULL, kinds->mixture, count, NULL);
        for (int32_t argument = 0; argument < 4; argument++) {
            const vesta_manifold manifold = manifolds[row][argument];
            const int32_t size = kinds->mixture->argument_sizes[argument];
            double *values = random_blocks(manifold, size, count);
            if (manifold == VESTA_MANIFOLD_BAL_CAMERA)
                values[0] = values[1] = values[2] = 0;
            input_add_parameters(&input, vesta_manifold_name(manifold), manifold, size, count,
                                 values);
            group->parameter_groups[argument] = argument;
        }
        check_jacobian(&input, context, DIFFERENCE_ERROR);
    }
}

Test(functors, are_differentiated_on_each_manifold)
{
    for_both_compilers(check_manifolds);
}

/* Values come from plain doubles where no Jacobian is wanted, and so check those of the jets. */
static void check_jets(const functor_kinds *kinds, vesta_context *context)
{
    static const double xy[] = {0.3, 0.7, 0.8, 0.2, 0.6, 0.45};
    static const double vectors[] = {0, 0, M_PI / 2, 1, 0, 0, 0, 2, 3e-5, -5e-5, 1e-5, 3};
    model_input input = {0};
    input_add_parameters(&input, "x and y", VESTA_MANIFOLD_EUCLIDEAN, 2, 3, xy);
    input_add_parameters(&input, "vectors", VESTA_MANIFOLD_EUCLIDEAN, 4, 3, vectors);
    input_add_residuals(&input, NULL, kinds->elementary, 3, NULL)->parameter_groups[1] = 1;
    check_jacobian(&input, context, DIFFERENCE_ERROR);
    vesta_model *model = input_create_model(&input, context);
    const double *plain = fetch_residuals(model, &input, 0);
    const linearization linear = fetch_linearization(model, context);
    CHECK(relative_difference(linear.rows, linear.residuals, plain) < 1e-15);
    CHECK(relative_difference(3, plain + kinds->elementary->rows - 3,
                              (const double[]){-0.7, 0.3, 1}) < 1e-15);
    vesta_model_destroy(model);
}

Test(functors, may_use_every_function_of_a_jet)
{
    for_both_compilers(check_jets);
}

/* The first steps from 100 would cross zero. */
static void check_missing_values(const functor_kinds *kinds, vesta_context *context)
{
    static const logarithm_term terms[] = {{1, 1, 1}, {-1, 2, -1}, {3, 3, 1}};
    model_input input = {0};
    input_add_parameters(&input, "x", VESTA_MANIFOLD_EUCLIDEAN, 1, 3,
                         (const double[]){100, -100, -1});
    input_add_residuals(&input, "logarithms", kinds->logarithm, 3, terms);
    vesta_model *model = input_create_model(&input, context);
    CHECK_FAILS(vesta_model_solve(model, NULL, NULL), VESTA_NOT_FINITE, "logarithms", "2");
    CHECK(isnan(fetch_residuals(model, &input, 0)[2]));
    CHECK_OK(vesta_model_set_values(model, 0, (const double[]){100, -100, 1}, VESTA_MEMORY_HOST));
    const vesta_minimize_summary summary = solve_model(model);
    CHECK(summary.accepted_steps < summary.iterations);
    CHECK(relative_difference(3, fetch_values(model, &input, 0),
                              (const double[]){M_E, -exp(-0.5), M_E}) < 1e-12);
    vesta_model_destroy(model);
}

Test(functors, reject_a_point_by_returning_false)
{
    for_both_compilers(check_missing_values);
}

static void check_ten_blocks(const functor_kinds *kinds, vesta_context *context)
{
    const int64_t blocks = 12, count = 3;
    model_input input = {0};
    const double *x = random_vector(blocks);
    input_add_parameters(&input, "x", VESTA_MANIFOLD_EUCLIDEAN, 1, blocks, x);
    vesta_residual_group *group = input_add_residuals(&input, NULL, kinds->ten_blocks, count, NULL);
    static const int32_t order[] = {7, 2, 11, 0, 5, 9, 1, 4, 10, 3, 8, 6};
    for (int argument = 0; argument < VESTA_MAX_ARGUMENTS; argument++)
        group->indices[argument] = order + argument;
    vesta_model *model = input_create_model(&input, context);
    const linearization linear = fetch_linearization(model, context);
    for (int64_t i = 0; i < count; i++)
        for (int argument = 0; argument < VESTA_MAX_ARGUMENTS; argument++)
            CHECK(linear.jacobian[i * blocks + order[i + argument]] ==
                  x[order[i + (argument ^ 1)]]);
    vesta_model_destroy(model);
}

Test(functors, may_take_ten_blocks_of_one_group_in_any_order)
{
    for_both_compilers(check_ten_blocks);
}
