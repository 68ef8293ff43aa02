#include "manifold_steps.h"

#include "harness.h"

#include <math.h>

static double length_of(int32_t size, const double *vector)
{
    double square = 0;
    for (int32_t k = 0; k < size; k++)
        square += vector[k] * vector[k];
    return sqrt(square);
}

void rotate_point(const double *quaternion, const double *point, double *result)
{
    const double x = quaternion[0], y = quaternion[1], z = quaternion[2], w = quaternion[3];
    const double matrix[3][3] = {
        {1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w)},
        {2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w)},
        {2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y)}};
    for (int i = 0; i < 3; i++)
        result[i] = matrix[i][0] * point[0] + matrix[i][1] * point[1] + matrix[i][2] * point[2];
}

static void exponential(const double *vector, double *quaternion)
{
    const double angle = length_of(3, vector);
    for (int k = 0; k < 3; k++)
        quaternion[k] = angle > 0 ? sin(angle / 2) * vector[k] / angle : 0;
    quaternion[3] = cos(angle / 2);
}

static void multiply(const double *a, const double *b, double *result)
{
    result[0] = a[3] * b[0] + a[0] * b[3] + a[1] * b[2] - a[2] * b[1];
    result[1] = a[3] * b[1] - a[0] * b[2] + a[1] * b[3] + a[2] * b[0];
    result[2] = a[3] * b[2] + a[0] * b[1] - a[1] * b[0] + a[2] * b[3];
    result[3] = a[3] * b[3] - a[0] * b[0] - a[1] * b[1] - a[2] * b[2];
}

static void move_camera(const double *quaternion, const double *translation, const double *step,
                        double *new_quaternion, double *new_translation)
{
    double turn[4];
    exponential(step, turn);
    multiply(turn, quaternion, new_quaternion);
    rotate_point(turn, translation, new_translation);
    for (int k = 0; k < 3; k++)
        new_translation[k] += step[3 + k];
}

static void move_bal_camera(const double *values, const double *step, double *result)
{
    double before[4], after[4];
    exponential(values, before);
    move_camera(before, values + 3, step, after, result + 3);
    const double sine = length_of(3, after);
    for (int k = 0; k < 3; k++) {
        result[k] = sine > 0 ? 2 * atan2(sine, after[3]) * after[k] / sine : 0;
        result[6 + k] = values[6 + k] + step[6 + k];
    }
}

/* Moves the last axis by the step, and reflects the outcome as that axis is reflected onto x. */
static void move_on_sphere(int32_t size, const double *x, const double *step, double *result)
{
    const int32_t last = size - 1;
    const double radius = length_of(size, x), angle = length_of(last, step);
    const double pole = x[last] < 0 ? radius : -radius;
    double normal[VESTA_MAX_BLOCK_SIZE], along = 0;
    for (int32_t k = 0; k < size; k++) {
        normal[k] = x[k] - (k == last ? pole : 0);
        result[k] =
            k == last ? pole * cos(angle) : radius * step[k] * (angle > 0 ? sin(angle) / angle : 1);
        along += normal[k] * result[k];
    }
    for (int32_t k = 0; k < size; k++)
        result[k] -= 2 * along * normal[k] / pow(length_of(size, normal), 2);
}

void move_block(vesta_manifold manifold, int32_t size, const double *values, const double *step,
                double *result)
{
    double turn[4];
    switch (manifold) {
    case VESTA_MANIFOLD_QUATERNION:
        exponential(step, turn);
        multiply(turn, values, result);
        break;
    case VESTA_MANIFOLD_SE3:
        rotate_point(values + 3, step, result);
        for (int k = 0; k < 3; k++)
            result[k] += values[k];
        exponential(step + 3, turn);
        multiply(values + 3, turn, result + 3);
        break;
    case VESTA_MANIFOLD_CAMERA_POSE:
        move_camera(values, values + 4, step, result, result + 4);
        break;
    case VESTA_MANIFOLD_BAL_CAMERA:
        move_bal_camera(values, step, result);
        break;
    case VESTA_MANIFOLD_SPHERE:
        move_on_sphere(size, values, step, result);
        break;
    default:
        for (int32_t k = 0; k < size; k++)
            result[k] = values[k] + step[k];
        if (manifold == VESTA_MANIFOLD_SE2)
            result[2] = remainder(result[2], 2 * M_PI);
    }
}

double *random_blocks(vesta_manifold manifold, int32_t size, int64_t count)
{
    double *values = SCRATCH(double, count *size);
    for (double *block = values; block < values + count * size; block += size) {
        for (int32_t k = 0; k < size; k++)
            block[k] = random_real(-1, 1);
        const double vector[3] = {random_real(-3, 3), random_real(-3, 3), random_real(-3, 3)};
        if (manifold == VESTA_MANIFOLD_QUATERNION || manifold == VESTA_MANIFOLD_CAMERA_POSE)
            exponential(vector, block);
        else if (manifold == VESTA_MANIFOLD_SE3)
            exponential(vector, block + 3);
    }
    return values;
}

/* All residuals, after every block of a group has moved along one coordinate. */
static const double *residuals_after(vesta_model *model, const model_input *input, int32_t id,
                                     int32_t coordinate, double distance, int64_t rows)
{
    const vesta_parameter_group *group = &input->parameters[id];
    double step[VESTA_MAX_BLOCK_SIZE] = {0};
    step[coordinate] = distance;
    double *values = SCRATCH(double, input_value_count(input, id));
    for (int64_t at = 0; at < input_value_count(input, id); at += group->size)
        move_block(group->manifold, group->size, group->values + at, step, values + at);
    CHECK_OK(vesta_model_set_values(model, id, values, VESTA_MEMORY_HOST));
    double *all = SCRATCH(double, rows), *next = all;
    for (int32_t each = 0; each < input->residual_groups; each++) {
        CHECK_OK(vesta_model_get_residuals(model, each, next, VESTA_MEMORY_HOST));
        next += input->residuals[each].count * input->residuals[each].kind->rows;
    }
    return all;
}

/* The blocks of a group move together, each row's slope being the sum over those that it names. */
static void check_coordinate(vesta_model *model, const model_input *input,
                             const linearization *linear, int32_t id, int32_t coordinate,
                             double tolerance)
{
    const double distance = 1e-6;
    const vesta_parameter_group *group = &input->parameters[id];
    const int32_t step_size = step_size_of(group->manifold, group->size);
    const double *ahead = residuals_after(model, input, id, coordinate, distance, linear->rows);
    const double *behind = residuals_after(model, input, id, coordinate, -distance, linear->rows);
    const bool held = group->shared_constant_coordinates >> coordinate & 1;
    double largest = 1, worst = 0;
    for (int64_t row = 0; row < linear->rows; row++) {
        const double *entries =
            linear->jacobian + row * linear->columns + input_first_column(input, id);
        double error = held ? 0 : (ahead[row] - behind[row]) / (2 * distance);
        largest = fmax(largest, fabs(error));
        for (int64_t block = 0; block < group->count; block++)
            error -= entries[block * step_size + coordinate];
        CHECK(isfinite(error));
        worst = fmax(worst, fabs(error));
    }
    CHECK_THAT(worst <= tolerance * largest, "coordinate %d of the %s is off by %g of %g",
               coordinate, group->name, worst, largest);
}

void check_jacobian(const model_input *input, vesta_context *context, double tolerance)
{
    vesta_model *model = input_create_model(input, context);
    const linearization linear = fetch_linearization(model, context);
    CHECK(linear.columns == input_first_column(input, input->parameter_groups));
    for (int32_t id = 0; id < input->parameter_groups; id++) {
        const vesta_parameter_group *group = &input->parameters[id];
        for (int32_t k = 0; k < step_size_of(group->manifold, group->size); k++)
            check_coordinate(model, input, &linear, id, k, tolerance);
        CHECK_OK(vesta_model_set_values(model, id, group->values, VESTA_MEMORY_HOST));
    }
    vesta_model_destroy(model);
}
