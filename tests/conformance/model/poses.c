/* Each kind of vesta/poses.h: its residuals against matrices, its Jacobian against differences. */
#include "harness.h"
#include "problems/manifold_steps.h"

#include <math.h>

enum {
    BLOCKS = 7,
    RESIDUALS = 150 /* More than one block of threads. */
};

/* A rigid motion [R t]. A point is a motion that does not turn. */
typedef struct motion {
    double at[3][4];
} motion;

static motion motion_of(vesta_manifold manifold, int32_t size, const double *values)
{
    double q[4] = {0, 0, 0, 1};
    const double *t = values;
    if (manifold == VESTA_MANIFOLD_SE2) {
        q[2] = sin(values[2] / 2);
        q[3] = cos(values[2] / 2);
    } else if (manifold == VESTA_MANIFOLD_BAL_CAMERA) {
        move_block(VESTA_MANIFOLD_QUATERNION, 4, (const double[]){0, 0, 0, 1}, values, q);
        t = values + 3;
    } else if (manifold != VESTA_MANIFOLD_EUCLIDEAN) {
        const bool is_camera = manifold == VESTA_MANIFOLD_CAMERA_POSE;
        for (int k = 0; k < 4; k++)
            q[k] = values[is_camera ? k : 3 + k];
        t = is_camera ? values + 4 : values;
    }
    motion result;
    for (int j = 0; j < 3; j++) {
        double column[3];
        rotate_point(q, (const double[]){j == 0, j == 1, j == 2}, column);
        for (int i = 0; i < 3; i++)
            result.at[i][j] = column[i];
        result.at[j][3] = j == 2 && (size == 2 || manifold == VESTA_MANIFOLD_SE2) ? 0 : t[j];
    }
    return result;
}

static motion times(motion a, motion b)
{
    motion result = {{{0, 0, 0, a.at[0][3]}, {0, 0, 0, a.at[1][3]}, {0, 0, 0, a.at[2][3]}}};
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 4; j++)
            for (int k = 0; k < 3; k++)
                result.at[i][j] += a.at[i][k] * b.at[k][j];
    return result;
}

static motion inverse(motion a)
{
    motion result = {0};
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 3; j++) {
            result.at[i][j] = a.at[j][i];
            result.at[i][3] -= a.at[j][i] * a.at[j][3];
        }
    return result;
}

/* Returns the angle. */
static double axis_of(motion m, double *axis)
{
    for (int k = 0; k < 3; k++)
        axis[k] = m.at[(k + 2) % 3][(k + 1) % 3] - m.at[(k + 1) % 3][(k + 2) % 3];
    const double length = hypot(hypot(axis[0], axis[1]), axis[2]);
    for (int k = 0; k < 3; k++)
        axis[k] /= length;
    return atan2(length, m.at[0][0] + m.at[1][1] + m.at[2][2] - 1);
}

/* As g2o writes the error of a pose. A point's is its start. */
static void flatten(motion error, bool is_planar, double *result)
{
    double axis[3];
    const double angle = axis_of(error, axis);
    for (int k = 0; k < 3; k++) {
        result[k] = error.at[k][3];
        result[3 + k] = sin(angle / 2) * axis[k];
    }
    if (is_planar)
        result[2] = axis[2] * angle;
}

typedef enum formula {
    RELATIVE,
    LANDMARK,
    BEARING,
    PRIOR,
    CAMERA_PRIOR,
    CENTRE
} formula;

static const struct {
    const vesta_residual_kind *(*kind)(void);
    formula formula;
    vesta_manifold measured;
} KINDS[] = {{vesta_relative_pose_2d, RELATIVE, VESTA_MANIFOLD_SE2},
             {vesta_relative_pose_3d, RELATIVE, VESTA_MANIFOLD_SE3},
             {vesta_landmark_2d, LANDMARK, VESTA_MANIFOLD_EUCLIDEAN},
             {vesta_landmark_3d, LANDMARK, VESTA_MANIFOLD_EUCLIDEAN},
             {vesta_sensor_landmark_3d, LANDMARK, VESTA_MANIFOLD_EUCLIDEAN},
             {vesta_landmark_bearing_2d, BEARING, VESTA_MANIFOLD_EUCLIDEAN},
             {vesta_pose_prior_2d, PRIOR, VESTA_MANIFOLD_SE2},
             {vesta_pose_prior_3d, PRIOR, VESTA_MANIFOLD_SE3},
             {vesta_sensor_pose_prior_3d, PRIOR, VESTA_MANIFOLD_SE3},
             {vesta_position_prior_2d, PRIOR, VESTA_MANIFOLD_EUCLIDEAN},
             {vesta_position_prior_3d, PRIOR, VESTA_MANIFOLD_EUCLIDEAN},
             {vesta_sensor_position_prior_3d, PRIOR, VESTA_MANIFOLD_EUCLIDEAN},
             {vesta_point_prior_2d, PRIOR, VESTA_MANIFOLD_EUCLIDEAN},
             {vesta_point_prior_3d, PRIOR, VESTA_MANIFOLD_EUCLIDEAN},
             {vesta_camera_pose_prior, CAMERA_PRIOR, VESTA_MANIFOLD_CAMERA_POSE},
             {vesta_camera_position_prior, CENTRE, VESTA_MANIFOLD_EUCLIDEAN},
             {vesta_rig_position_prior, CENTRE, VESTA_MANIFOLD_EUCLIDEAN},
             {vesta_bal_position_prior, CENTRE, VESTA_MANIFOLD_EUCLIDEAN}};

/* Each argument has a group of its own. */
static model_input *random_input(int which)
{
    const vesta_residual_kind *kind = KINDS[which].kind();
    describe_case("kind %d, a %s", which, kind->name);
    model_input *input = SCRATCH(model_input, 1);
    vesta_residual_group *group = input_add_residuals(
        input, NULL, kind, RESIDUALS,
        random_blocks(KINDS[which].measured, kind->measurement_numbers, RESIDUALS));
    for (int32_t a = 0; a < kind->argument_count; a++) {
        const vesta_manifold manifold = kind->argument_manifolds[a];
        const int32_t size = kind->argument_sizes[a];
        double *values = random_blocks(manifold, size, BLOCKS);
        for (int block = 0; manifold == VESTA_MANIFOLD_SE2 && block < BLOCKS; block++)
            values[3 * block + 2] *= M_PI;
        input_add_parameters(input, "blocks", manifold, size, BLOCKS, values);
        int32_t *indices = SCRATCH(int32_t, RESIDUALS);
        for (int i = 0; i < RESIDUALS; i++)
            indices[i] = (int32_t)random_integer(0, BLOCKS - 1);
        group->parameter_groups[a] = a;
        group->indices[a] = indices;
    }
    return input;
}

static void expected_residual(int which, const model_input *input, int64_t i, double *result)
{
    const vesta_residual_group *group = input->residuals;
    motion x[3]; /* A sensor that is not there is the identity. */
    for (int32_t a = 0; a < 3; a++) {
        const vesta_parameter_group *blocks = &input->parameters[a];
        x[a] = a < input->parameter_groups
                   ? motion_of(blocks->manifold, blocks->size,
                               blocks->values + (int64_t)blocks->size * group->indices[a][i])
                   : motion_of(VESTA_MANIFOLD_SE2, 3, (const double[]){0, 0, 0});
    }
    const int32_t numbers = group->kind->measurement_numbers;
    const double *measured = (const double *)group->measurements + numbers * i;
    const motion seen = times(inverse(times(x[0], x[2])), x[1]);
    if (KINDS[which].formula == BEARING) {
        *result = remainder(*measured - atan2(seen.at[1][3], seen.at[0][3]), 2 * M_PI);
        return;
    }
    const motion back = inverse(motion_of(KINDS[which].measured, numbers, measured));
    if (KINDS[which].formula == CAMERA_PRIOR) {
        const motion error = times(x[0], back);
        const double angle = axis_of(error, result);
        for (int k = 0; k < 3; k++) {
            result[k] *= angle;
            result[3 + k] = error.at[k][3];
        }
        return;
    }
    const motion predicted = KINDS[which].formula == PRIOR    ? times(x[0], x[1])
                             : KINDS[which].formula == CENTRE ? inverse(times(x[1], x[0]))
                                                              : seen;
    flatten(times(back, predicted), KINDS[which].measured == VESTA_MANIFOLD_SE2, result);
}

Test(poses, residuals_follow_their_definitions)
{
    vesta_context *context = test_context();
    for (int which = 0; which < LENGTH(KINDS); which++) {
        const model_input *input = random_input(which);
        vesta_model *model = input_create_model(input, context);
        const double *residuals = fetch_residuals(model, input, 0);
        for (int64_t i = 0; i < RESIDUALS; i++) {
            double wanted[6] = {0};
            expected_residual(which, input, i, wanted);
            for (int32_t row = 0; row < input->residuals->kind->rows; row++, residuals++)
                CHECK_THAT(fabs(*residuals - wanted[row]) < 1e-10, "row %d is %g, not %g", row,
                           *residuals, wanted[row]);
        }
        vesta_model_destroy(model);
    }
    finish_context(context);
}

Test(poses, jacobians_agree_with_differences)
{
    vesta_context *context = test_context();
    for (int which = 0; which < LENGTH(KINDS); which++)
        check_jacobian(random_input(which), context, 1e-7);
    finish_context(context);
}

Test(poses, a_measured_quaternion_may_have_any_length_and_sign)
{
    vesta_context *context = test_context();
    for (int which = 0; which < LENGTH(KINDS); which++) {
        if (KINDS[which].kind()->measurement_numbers != 7)
            continue;
        const model_input *input = random_input(which);
        vesta_model *model = input_create_model(input, context);
        const double *plain = fetch_residuals(model, input, 0);
        double *scaled = scratch_copy(7L * RESIDUALS, input->residuals->measurements);
        const int first = KINDS[which].measured == VESTA_MANIFOLD_SE3 ? 3 : 0;
        for (int k = 0; k < 4 * RESIDUALS; k++)
            scaled[7 * (k / 4) + first + k % 4] *= -2.5;
        CHECK_OK(vesta_model_set_measurements(model, 0, scaled, VESTA_MEMORY_HOST));
        const double *again = fetch_residuals(model, input, 0);
        for (int k = 0; k < 6 * RESIDUALS; k++)
            CHECK(fabs(again[k] - plain[k]) < 1e-13);
        vesta_model_destroy(model);
    }
    finish_context(context);
}
