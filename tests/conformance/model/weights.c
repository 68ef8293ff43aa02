/* Each weighting and each loss against its formula, and what they do to outliers. */
#include "harness.h"
#include "oracle.h"
#include "problems/scenes.h"

#include <math.h>

enum {
    ROWS = 3, /* Of a stereo residual. */
    TRIANGLE = ROWS * (ROWS + 1) / 2
};

/* Ceres's rho(s) for the scale a. */
static long double loss_of(vesta_loss loss, long double a, long double s)
{
    switch (loss) {
    case VESTA_LOSS_HUBER:
        return s <= a * a ? s : 2 * a * sqrtl(s) - a * a;
    case VESTA_LOSS_CAUCHY:
        return a * a * logl(1 + s / (a * a));
    case VESTA_LOSS_SOFT_L1:
        return 2 * a * a * (sqrtl(1 + s / (a * a)) - 1);
    case VESTA_LOSS_TUKEY:
        return a * a / 3 * (1 - (s <= a * a ? powl(1 - s / (a * a), 3) : 0));
    case VESTA_LOSS_ARCTAN:
        return a * atanl(s / a);
    default:
        return s;
    }
}

static double slope_of_loss(vesta_loss loss, double a, double s)
{
    const long double h = 1e-6L * s;
    return (double)((loss_of(loss, a, s + h) - loss_of(loss, a, s - h)) / (2 * h));
}

/* Information matrices are diagonally dominant. */
static double *random_weights(vesta_weighting weighting, int64_t count)
{
    static const bool on_diagonal[TRIANGLE] = {true, false, false, true, false, true};
    double *weights = SCRATCH(double, TRIANGLE *count);
    for (int64_t k = 0; k < TRIANGLE * count; k++)
        weights[k] = weighting == VESTA_WEIGHTS_INFORMATION && !on_diagonal[k % TRIANGLE]
                         ? random_real(-0.2, 0.2)
                         : random_real(0.5, 2);
    return weighting == VESTA_WEIGHTS_NONE ? NULL : weights;
}

/* The entry of residual i's W, for which  |e|^2 = r'W r. */
static double information(vesta_weighting weighting, const double *weights, int64_t i, int row,
                          int column)
{
    static const int places[ROWS][ROWS] = {{0, 1, 2}, {1, 3, 4}, {2, 4, 5}};
    if (weighting == VESTA_WEIGHTS_INFORMATION)
        return weights[TRIANGLE * i + places[row][column]];
    if (row != column || weighting == VESTA_WEIGHTS_NONE)
        return row == column;
    return pow(weights[weighting == VESTA_WEIGHTS_SCALAR ? i : ROWS * i + row], 2);
}

/* The cost and the gradient of `group` follow from the `raw` residuals and their Jacobian. */
static void check_cost_and_gradient(vesta_model *model, vesta_context *context,
                                    const vesta_residual_group *group, const linearization *raw)
{
    const int64_t n = raw->columns;
    double cost = 0, *gradient = SCRATCH(double, n);
    for (int64_t i = 0; i < group->count; i++) {
        const double *r = raw->residuals + ROWS * i;
        double product[ROWS] = {0}, square = 0;
        for (int row = 0; row < ROWS; row++) {
            for (int k = 0; k < ROWS; k++)
                product[row] += information(group->weighting, group->weights, i, row, k) * r[k];
            square += r[row] * product[row];
        }
        cost += (double)loss_of(group->loss, group->loss_scale, square) / 2;
        const double slope = slope_of_loss(group->loss, group->loss_scale, square);
        for (int64_t k = 0; k < ROWS * n; k++)
            gradient[k % n] += slope * product[k / n] * raw->jacobian[ROWS * i * n + k];
    }
    CHECK_THAT(fabs(fetch_cost(model) / cost - 1) < 1e-12, "the cost is not %.15g", cost);
    const linearization weighted = fetch_linearization(model, context);
    double *found = SCRATCH(double, n);
    for (int64_t k = 0; k < weighted.rows * n; k++)
        found[k % n] += weighted.jacobian[k] * weighted.residuals[k / n];
    CHECK(relative_difference(n, found, gradient) < 1e-8);
}

static scene *stereo_scene(int32_t points, int32_t frames, double noise)
{
    scene *self = scene_create(points, frames, NULL);
    self->noise = noise;
    scene_add_cameras(self, VESTA_CAMERA_PINHOLE, STEREO_PAIR, 1);
    return self;
}

Test(weights, each_weighting_and_loss_gives_its_cost_and_gradient)
{
    vesta_context *context = test_context();
    scene *self = stereo_scene(6, 3, 2);
    vesta_residual_group *group = self->input.residuals;
    vesta_model *changed = input_create_model(&self->input, context);
    const linearization raw = fetch_linearization(changed, context);
    /* The last pair is neither, which must undo all the others. */
    for (vesta_weighting weighting = VESTA_WEIGHTS_INFORMATION; weighting >= 0; weighting--) {
        group->weighting = weighting;
        group->weights = random_weights(weighting, group->count);
        CHECK_OK(vesta_model_set_weights(changed, 0, weighting, group->weights, VESTA_MEMORY_HOST));
        for (vesta_loss loss = VESTA_LOSS_ARCTAN; loss >= 0; loss--) {
            describe_case("weighting %d, %s", weighting, vesta_loss_name(loss));
            group->loss = loss;
            group->loss_scale = random_real(1.8, 2.5);
            CHECK_OK(vesta_model_set_loss(changed, 0, loss, group->loss_scale));
            check_cost_and_gradient(changed, context, group, &raw);
            vesta_model *fresh = input_create_model(&self->input, context);
            CHECK(fetch_cost(fresh) == fetch_cost(changed));
            CHECK(relative_difference(raw.rows, fetch_residuals(fresh, &self->input, 0),
                                      raw.residuals) < 1e-11);
            vesta_model_destroy(fresh);
        }
    }
    vesta_model_destroy(changed);
    finish_context(context);
}

Test(weights, negative_eigenvalues_are_dropped_and_counted)
{
    /* The first has the eigenvalues 3, -1 and 0, and the second is singular. */
    static const double weights[] = {1, 2, 0, 1, 0, 0, 0, 0, 0, 0, 0, 4, 1, 0, 0, 1, 0, 1};
    vesta_context *context = test_context();
    scene *self = stereo_scene(3, 1, 2);
    self->input.residuals[0].weighting = VESTA_WEIGHTS_INFORMATION;
    self->input.residuals[0].weights = weights;
    vesta_model *model = input_create_model(&self->input, context);
    const double *r = fetch_residuals(model, &self->input, 0);
    const double expected =
        1.5 * pow(r[0] + r[1], 2) + 4 * r[5] * r[5] + r[6] * r[6] + r[7] * r[7] + r[8] * r[8];
    CHECK(fabs(2 * fetch_cost(model) / expected - 1) < 1e-12);
    CHECK(fetch_report(model).indefinite_weights == 2);
    CHECK_OK(vesta_model_set_weights(model, 0, VESTA_WEIGHTS_NONE, NULL, VESTA_MEMORY_HOST));
    CHECK(fetch_report(model).indefinite_weights == 0);
    vesta_model_destroy(model);
    finish_context(context);
}

Test(weights, zero_removes_a_residual_that_is_not_finite)
{
    vesta_context *context = test_context();
    scene *self = stereo_scene(5, 3, 0);
    scene_hold_first(self, SCENE_POSES, 3);
    scene_hold_first(self, SCENE_INTRINSICS, 1);
    scene_disturb(self, 0.05);
    vesta_residual_group *group = self->input.residuals;
    double *measurements = scratch_copy(4 * group->count, group->measurements);
    measurements[4 * 11 + 3] = 1e308; /* This baseline makes the right pixel overflow. */
    group->measurements = measurements;
    vesta_model *model = input_create_model(&self->input, context);
    double cost = 0;
    CHECK_FAILS(vesta_model_get_cost(model, &cost), VESTA_NOT_FINITE, "observations", "11");
    CHECK_FAILS(vesta_model_solve(model, NULL, NULL), VESTA_NOT_FINITE, "observations", "11");

    double *weights = scratch_filled(group->count, 1);
    weights[11] = 0;
    CHECK_OK(vesta_model_set_weights(model, 0, VESTA_WEIGHTS_SCALAR, weights, VESTA_MEMORY_HOST));
    solve_model(model);
    scene_check_recovered(self, model, 1e-9);
    CHECK(!isfinite(fetch_residuals(model, &self->input, 0)[ROWS * 11 + 2]));
    vesta_model_destroy(model);
    finish_context(context);
}

/* No two are in one image or of one point, so that the others outweigh each. */
static bool is_outlier(const vesta_residual_group *group, int64_t i)
{
    return group->indices[0][i] == group->indices[1][i];
}

/* The workflow of the manual: a robust solve, a filter on the residuals, and a plain solve. */
Test(weights, each_loss_exposes_outliers_which_are_then_removed_without_an_analysis)
{

    vesta_context *context = test_context();
    scene *self = stereo_scene(12, 5, 0);
    scene_hold_first(self, SCENE_POSES, 1);
    scene_hold_first(self, SCENE_INTRINSICS, 1);
    scene_disturb(self, 0.003);
    vesta_residual_group *group = self->input.residuals;
    double *measurements = scratch_copy(4 * group->count, group->measurements);
    for (int64_t i = 0; i < group->count; i++)
        measurements[4 * i + 1] += is_outlier(group, i) ? 80 : 0;
    group->measurements = measurements;
    for (group->loss = VESTA_LOSS_HUBER; group->loss <= VESTA_LOSS_ARCTAN; group->loss++) {
        describe_case("%s", vesta_loss_name(group->loss));
        group->loss_scale = group->loss >= VESTA_LOSS_TUKEY ? 10 : 1;
        vesta_model *model = input_create_model(&self->input, context);
        CHECK(fabs(solve_model(model).final_cost / fetch_cost(model) - 1) < 1e-12);
        const double *residuals = fetch_residuals(model, &self->input, 0);
        double *weights = SCRATCH(double, group->count);
        for (int64_t i = 0; i < group->count; i++) {
            weights[i] = hypot(residuals[ROWS * i], residuals[ROWS * i + 1]) < 4;
            CHECK(weights[i] == !is_outlier(group, i));
        }
        CHECK_OK(
            vesta_model_set_weights(model, 0, VESTA_WEIGHTS_SCALAR, weights, VESTA_MEMORY_HOST));
        CHECK_OK(vesta_model_set_loss(model, 0, VESTA_LOSS_NONE, 1));
        solve_model(model);
        scene_check_recovered(self, model, 1e-9);
        CHECK(fetch_report(model).analyses == 1);
        vesta_model_destroy(model);
    }
    finish_context(context);
}
