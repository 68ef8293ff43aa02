/* Steps on each manifold, and constant blocks and coordinates, through a kind written in C. */
#include "harness.h"
#include "problems/manifold_steps.h"

#include <math.h>

enum {
    BLOCKS = 5
};

static const struct {
    vesta_manifold manifold;
    int32_t size;
} SHAPES[] = {{VESTA_MANIFOLD_EUCLIDEAN, 1},  {VESTA_MANIFOLD_EUCLIDEAN, VESTA_MAX_BLOCK_SIZE},
              {VESTA_MANIFOLD_QUATERNION, 4}, {VESTA_MANIFOLD_SE2, 3},
              {VESTA_MANIFOLD_SE3, 7},        {VESTA_MANIFOLD_CAMERA_POSE, 7},
              {VESTA_MANIFOLD_BAL_CAMERA, 9}, {VESTA_MANIFOLD_SPHERE, 2},
              {VESTA_MANIFOLD_SPHERE, 4}};

static double difference(vesta_manifold manifold, int row, double a, double b)
{
    return manifold == VESTA_MANIFOLD_SE2 && row == 2 ? remainder(a - b, 2 * M_PI) : a - b;
}

static void differentiate_step(const vesta_argument *argument, const double *block, double *cell)
{
    const double distance = 1e-5;
    for (int32_t k = 0; k < argument->step_size; k++) {
        double moved[2][VESTA_MAX_BLOCK_SIZE], step[VESTA_MAX_BLOCK_SIZE] = {0};
        for (int side = 0; side < 2; side++) {
            step[k] = side ? -distance : distance;
            move_block(argument->manifold, argument->size, block, step, moved[side]);
        }
        for (int32_t row = 0; row < argument->size; row++)
            cell[row * argument->step_size + k] =
                difference(argument->manifold, row, moved[0][row], moved[1][row]) / (2 * distance);
    }
}

/* The residual is a block's values minus the measurement. */
static void evaluate_offset(const vesta_residual_batch *batch)
{
    const vesta_argument *argument = batch->arguments;
    const double *targets = batch->measurements;
    for (int64_t i = 0, at = 0; i < batch->count; i++, at += batch->rows) {
        const double *block = argument->values + (int64_t)argument->indices[i] * argument->size;
        for (int32_t row = 0; row < batch->rows; row++)
            batch->residuals[at + row] =
                difference(argument->manifold, row, block[row], targets[at + row]);
        if (argument->jacobian)
            differentiate_step(argument, block, argument->jacobian + at * argument->step_size);
    }
}

/* Each block has one residual, whose target is a random step of up to `distance` away. */
static model_input *offset_input(int shape, double distance)
{
    const vesta_manifold manifold = SHAPES[shape].manifold;
    const int32_t size = SHAPES[shape].size;
    describe_case("%s of %d", vesta_manifold_name(manifold), size);
    vesta_residual_kind *kind = SCRATCH(vesta_residual_kind, 1);
    vesta_residual_kind_init(kind, sizeof *kind);
    kind->rows = kind->argument_sizes[0] = kind->measurement_numbers = size;
    kind->argument_count = 1;
    kind->argument_manifolds[0] = VESTA_MANIFOLD_ANY;
    kind->measurement_bytes = size * (int32_t)sizeof(double);
    kind->evaluate_on_host = evaluate_offset;

    double *values = random_blocks(manifold, size, BLOCKS);
    double *targets = SCRATCH(double, (int64_t)BLOCKS *size);
    for (int64_t block = 0; block < BLOCKS; block++) {
        double step[VESTA_MAX_BLOCK_SIZE] = {0};
        for (int32_t k = 0; k < size; k++)
            step[k] = random_real(-distance, distance);
        if (manifold == VESTA_MANIFOLD_SE2)
            values[block * size + 2] = copysign(M_PI - 1e-3, step[2]);
        move_block(manifold, size, values + block * size, step, targets + block * size);
    }
    model_input *input = SCRATCH(model_input, 1);
    input_add_parameters(input, "blocks", manifold, size, BLOCKS, values);
    input_add_residuals(input, "offsets", kind, BLOCKS, targets);
    return input;
}

static double *gauss_newton_step(const linearization *linear)
{
    const int64_t n = linear->columns;
    const double *inverse = linearization_covariance(linear);
    double *gradient = SCRATCH(double, n), *step = SCRATCH(double, n);
    for (int64_t k = 0; k < linear->rows * n; k++)
        gradient[k % n] += linear->jacobian[k] * linear->residuals[k / n];
    for (int64_t k = 0; k < n * n; k++)
        step[k / n] -= inverse[k] * gradient[k % n];
    return step;
}

/* One undamped step must move each block as its manifold says, along the coordinates not held. */
static void check_first_step(const model_input *input, vesta_context *context)
{
    const vesta_parameter_group *group = input->parameters;
    const int32_t size = group->size, step_size = step_size_of(group->manifold, size);
    vesta_model *model = input_create_model(input, context);
    const linearization linear = fetch_linearization(model, context);
    const double *step = gauss_newton_step(&linear);
    DECLARE(vesta_minimize_options, options);
    options.max_iterations = 1;
    options.initial_radius = 1e14;
    CHECK_OK(vesta_model_solve(model, &options, NULL));
    const double *values = fetch_values(model, input, 0);
    for (int64_t block = 0; block < BLOCKS; block++) {
        const double *start = group->values + block * size, *found = values + block * size;
        const uint32_t held = held_coordinates(group, block);
        bool moves = false;
        for (int32_t k = 0; k < step_size; k++) {
            CHECK((step[block * step_size + k] == 0) == (held >> k & 1));
            moves |= !(held >> k & 1);
        }
        double expected[VESTA_MAX_BLOCK_SIZE];
        move_block(group->manifold, size, start, step + block * step_size, expected);
        for (int32_t k = 0; k < size; k++)
            CHECK_THAT(fabs(found[k] - expected[k]) < 1e-10, "value %d of block %ld is %g, not %g",
                       k, (long)block, found[k], expected[k]);
        CHECK(moves || same_bits(size, found, start));
    }
    vesta_model_destroy(model);
}

Test(manifolds, a_step_moves_each_as_documented)
{
    vesta_context *context = test_context();
    for (int shape = 0; shape < LENGTH(SHAPES); shape++)
        check_first_step(offset_input(shape, 0.3), context);
    finish_context(context);
}

Test(manifolds, constant_blocks_and_coordinates_take_no_step)
{
    vesta_context *context = test_context();
    for (int shape = 0; shape < LENGTH(SHAPES); shape++) {
        model_input *input = offset_input(shape, 0.3);
        vesta_parameter_group *group = input->parameters;
        const int32_t step_size = step_size_of(group->manifold, group->size);
        const uint32_t last = 1U << (step_size - 1), all = last | (last - 1);
        const uint32_t masks[BLOCKS] = {0, all, 0, 1, (uint32_t)random_integer(0, all)};
        group->constant_blocks = (const uint8_t[BLOCKS]){[2] = 200};
        group->constant_coordinates = masks;
        check_first_step(input, context);
        group->shared_constant_coordinates = step_size > 1 ? last : 0;
        check_first_step(input, context);
    }
    finish_context(context);
}

Test(manifolds, a_solve_reaches_distant_targets_on_each)
{
    vesta_context *context = test_context();
    for (int shape = 0; shape < LENGTH(SHAPES); shape++) {
        const model_input *input = offset_input(shape, 0.7);
        vesta_model *model = input_create_model(input, context);
        solve_model(model);
        const double *values = fetch_values(model, input, 0);
        const double *targets = input->residuals[0].measurements;
        for (int64_t k = 0; k < input_value_count(input, 0); k++)
            CHECK(fabs(values[k] - targets[k]) < 1e-10);
        vesta_model_destroy(model);
    }
    finish_context(context);
}

Test(manifolds, quaternions_are_normalized_and_sizes_may_be_left_out)
{
    static const struct {
        vesta_manifold manifold;
        double given[7], expected[7];
    } cases[] = {{VESTA_MANIFOLD_QUATERNION, {0, 3, 0, 4}, {0, 0.6, 0, 0.8}},
                 {VESTA_MANIFOLD_QUATERNION, {0, 3e-100, 0, 4e-100}, {0, 0.6, 0, 0.8}},
                 {VESTA_MANIFOLD_QUATERNION, {0, 3e100, 0, 4e100}, {0, 0.6, 0, 0.8}},
                 {VESTA_MANIFOLD_SE3, {5, 6, 7, 0, 3, 0, -4}, {5, 6, 7, 0, 0.6, 0, -0.8}},
                 {VESTA_MANIFOLD_CAMERA_POSE, {0, 3, 0, 4, 5, 6, 7}, {0, 0.6, 0, 0.8, 5, 6, 7}}};
    vesta_context *context = test_context();
    for (int i = 0; i < LENGTH(cases); i++) {
        describe_case("case %d", i);
        model_input input = {0};
        input_add_parameters(&input, NULL, cases[i].manifold, 0, 1, cases[i].given);
        vesta_model *model = input_create_model(&input, context);
        for (int round = 0; round < 2; round++) {
            double values[7] = {0};
            CHECK_OK(vesta_model_get_values(model, 0, values, VESTA_MEMORY_HOST));
            for (int k = 0; k < LENGTH(values); k++)
                CHECK(fabs(values[k] - cases[i].expected[k]) < 1e-15);
            CHECK_OK(vesta_model_set_values(model, 0, cases[i].given, VESTA_MEMORY_HOST));
        }
        vesta_model_destroy(model);
    }
    finish_context(context);
}
