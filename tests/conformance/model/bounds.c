/* Bounds on a model's values, and the other strategies for its steps. */
#include "harness.h"
#include "methods.h"
#include "problems/scenes.h"

#include <math.h>

/* Each column's slope is zero, or presses its value on the upper bound. Returns how many do. */
static int check_minimum(vesta_model *model, vesta_context *context, const model_input *input,
                         double *const upper[MOST_GROUPS])
{
    const linearization at = fetch_linearization(model, context);
    const double cost = fetch_cost(model);
    int held = 0;
    for (int32_t id = 0; id < input->parameter_groups; id++) {
        const double *values = fetch_values(model, input, id);
        const int64_t first = input_first_column(input, id);
        for (int64_t k = 0; first + k < input_first_column(input, id + 1); k++) {
            double slope = 0, norm = 0;
            for (int64_t i = 0; i < at.rows; i++) {
                const double entry = at.jacobian[i * at.columns + first + k];
                slope += entry * at.residuals[i];
                norm += entry * entry;
            }
            const bool is_held = upper[id] && values[k] == upper[id][k] && slope < 0;
            CHECK(!upper[id] || norm == 0 || values[k] <= upper[id][k]);
            CHECK_THAT(is_held || slope * slope <= 1e-6 * norm * cost, "group %d, column %d", id,
                       (int)k);
            held += is_held;
        }
    }
    return held;
}

Test(model_bounds, a_bundle_ends_at_a_minimum_within_them)
{
    vesta_context *context = test_context();
    const scene *self = ordinary_scene(8, 4, 0.5);
    const double *lens = self->truth[SCENE_INTRINSICS];
    double *upper[MOST_GROUPS] = {[SCENE_POINTS] = scratch_filled(24, INFINITY),
                                  [SCENE_INTRINSICS] = scratch_filled(4, INFINITY)};
    upper[SCENE_POINTS][5] = self->truth[SCENE_POINTS][5] - 0.2;
    upper[SCENE_INTRINSICS][0] = 0.9 * lens[0];
    upper[SCENE_INTRINSICS][1] = lens[1] - 1; /* It is constant. */
    const vesta_solver_options solver =
        solver_options(VESTA_METHOD_ITERATIVE_SCHUR, VESTA_PRECISION_AUTO);
    for (vesta_strategy strategy = 0; vesta_strategy_name(strategy); strategy++) {
        describe_case("%s", vesta_strategy_name(strategy));
        vesta_model *model = input_create_model(&self->input, context);
        CHECK_OK(vesta_model_set_bounds(model, SCENE_POINTS, NULL,
                                        device_copy(context, 24, upper[SCENE_POINTS]),
                                        VESTA_MEMORY_DEVICE));
        CHECK_OK(vesta_model_set_bounds(model, SCENE_INTRINSICS, NULL, upper[SCENE_INTRINSICS],
                                        VESTA_MEMORY_HOST));
        DECLARE(vesta_minimize_options, options);
        DECLARE(vesta_minimize_summary, summary);
        options.strategy = strategy;
        options.nonmonotonic_steps = strategy;
        options.solver = strategy == VESTA_STRATEGY_LEVENBERG_MARQUARDT ? &solver : NULL;
        CHECK_OK(vesta_model_solve(model, &options, &summary));
        CHECK(summary.stop_reason == VESTA_STOP_FUNCTION_TOLERANCE);
        CHECK(check_minimum(model, context, &self->input, upper) >= 1);
        CHECK(fetch_values(model, &self->input, SCENE_INTRINSICS)[1] == lens[1]);

        const double bounded_cost = summary.final_cost;
        CHECK_OK(vesta_model_set_bounds(model, SCENE_POINTS, NULL, NULL, VESTA_MEMORY_HOST));
        CHECK_OK(vesta_model_set_bounds(model, SCENE_INTRINSICS, NULL, NULL, VESTA_MEMORY_HOST));
        CHECK_OK(vesta_model_solve(model, &options, &summary));
        CHECK(summary.final_cost < 0.9 * bounded_cost);
        /* Without bounds, iterative-schur needs no Jacobian, which is another analysis. */
        CHECK(fetch_report(model).analyses == (options.solver ? 2 : 1));
        vesta_model_destroy(model);
    }
    finish_context(context);
}

Test(model_bounds, hold_in_map_coordinates_and_refuse_an_angle)
{
    vesta_context *context = test_context();
    model_input input = {0};
    const double poses[] = {5e5, 5e6, 0, 5e5 + 0.5, 5e6, 0.1, 5e5 + 1, 5e6 + 1, 0};
    input_add_parameters(&input, "poses", VESTA_MANIFOLD_SE2, 3, 3, poses)->constant_blocks =
        (const uint8_t[]){1, 0, 0};
    vesta_residual_group *edges = input_add_residuals(&input, "edges", vesta_relative_pose_2d(), 2,
                                                      (const double[]){2, 0, 0, 2, 0, 0});
    edges->indices[0] = (const int32_t[]){0, 1};
    edges->indices[1] = (const int32_t[]){1, 2};
    vesta_model *model = input_create_model(&input, context);
    double *upper[MOST_GROUPS] = {scratch_filled(9, INFINITY)};
    upper[0][3] = 5e5 + 1.1;
    CHECK_OK(vesta_model_set_bounds(model, 0, NULL, upper[0], VESTA_MEMORY_HOST));

    double *bad = scratch_filled(9, -INFINITY);
    bad[5] = 0;
    CHECK_FAILS(vesta_model_set_bounds(model, 0, bad, NULL, VESTA_MEMORY_HOST),
                VESTA_INVALID_ARGUMENT, "poses", "value 2 of block 1", "se2");
    bad[3] = 6e5;
    CHECK_FAILS(vesta_model_set_bounds(model, 0, bad, upper[0], VESTA_MEMORY_HOST),
                VESTA_INVALID_ARGUMENT, "no number", "value 0 of block 1");

    CHECK(fabs(solve_model(model).final_cost - 0.405) < 1e-7);
    CHECK(check_minimum(model, context, &input, upper) == 1);
    vesta_model_destroy(model);
    finish_context(context);
}
