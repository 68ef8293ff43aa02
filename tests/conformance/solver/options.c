/* Dampings, right-hand sides, constant blocks and elimination groups, for every method. */
#include "harness.h"
#include "methods.h"
#include "problems/shapes.h"

#include <math.h>

static void check_dampings(vesta_context *context, const fixture *opened)
{
    const int64_t columns = opened->sample->columns;
    const struct {
        bool vector;
        vesta_memory memory;
        double alpha;
        double beta;
    } cases[] = {{true, VESTA_MEMORY_HOST, 0, 0},
                 {false, VESTA_MEMORY_HOST, 0.3, 0},
                 {false, VESTA_MEMORY_HOST, 0, 2},
                 {true, VESTA_MEMORY_DEVICE, 0.5, 0.25},
                 {false, VESTA_MEMORY_HOST, 0, 0}};
    for (int i = 0; i < LENGTH(cases); i++) {
        vesta_damping damping = random_damping(columns);
        damping.vector = cases[i].vector ? damping.vector : NULL;
        damping.alpha = cases[i].alpha;
        damping.beta = cases[i].beta;
        const oracle truth = oracle_make(opened->sample, &damping, NULL);
        damping.memory = cases[i].memory;
        if (damping.memory == VESTA_MEMORY_DEVICE)
            damping.vector = device_copy(context, columns, damping.vector);
        CHECK_OK(vesta_solver_factor(opened->solver, &damping));
        check_factor(opened, &truth);
    }
}

Test(solver, adds_each_kind_of_damping)
{
    vesta_context *context = test_context();
    FOR_EACH_METHOD (method)
        for (vesta_symmetry side = VESTA_GENERAL; side <= VESTA_SYMMETRIC_LOWER; side++) {
            const matrix_form forms[] = {FORM_BLOCKS,
                                         takes_dense_layouts(method) ? FORM_PADDED_ROWS : FORM_CSR};
            for (int i = 0; i < LENGTH(forms); i++) {
                fixture opened =
                    fixture_open(context, mixed_sample(side), forms[i], method_options(method));
                check_dampings(context, &opened);
                fixture_close(&opened);
            }
        }
    finish_context(context);
}

/* The gaps between columns are NaN in b, and must stay so in x. */
static void check_right_sides(vesta_context *context, const fixture *opened, const oracle *truth,
                              vesta_solve_options options, int64_t gap, bool in_place)
{
    const int64_t columns = opened->sample->columns;
    const int64_t rows =
        options.right_side == VESTA_RIGHT_SIDE_NORMAL ? columns : opened->sample->rows;
    const int64_t b_leading = rows + gap;
    const int64_t x_leading = in_place ? b_leading : columns + 2 * gap;
    options.b_leading = gap ? b_leading : 0;
    options.x_leading = gap || in_place ? x_leading : 0;
    const int64_t b_count = b_leading * options.count;
    const int64_t x_count = x_leading * options.count;
    double *b = random_vector(b_count);
    for (int64_t i = 0; i < b_count; i++)
        b[i] = i % b_leading < rows ? b[i] : NAN;

    double *given = options.b_memory == VESTA_MEMORY_DEVICE ? device_copy(context, b_count, b)
                                                            : scratch_copy(b_count, b);
    double *x = in_place ? given : scratch_filled(x_count, NAN);
    if (!in_place && options.x_memory == VESTA_MEMORY_DEVICE)
        x = device_copy(context, x_count, x);
    CHECK_OK(vesta_solver_solve(opened->solver, given, x, &options));
    if (options.x_memory == VESTA_MEMORY_DEVICE)
        x = host_copy(context, x_count, x);
    if (options.b_memory == VESTA_MEMORY_DEVICE)
        given = host_copy(context, b_count, given);
    CHECK(in_place || same_bits(b_count, given, b));
    for (int64_t k = 0; k < options.count; k++) {
        check_solution(opened, truth, b + k * b_leading, options.right_side, x + k * x_leading);
        for (int64_t i = in_place ? rows : columns; i < x_leading; i++)
            CHECK(isnan(x[k * x_leading + i]));
    }
}

Test(solver, solves_many_right_sides_wherever_they_lie)
{
    static const int64_t counts[] = {1, 3, 2, 19, 1, 5, 0, 2};
    vesta_context *context = test_context();
    FOR_EACH_METHOD (method)
        for (vesta_symmetry side = VESTA_GENERAL; side <= VESTA_SYMMETRIC_LOWER; side++) {
            const oracle truth = oracle_make(mixed_sample(side), NULL, NULL);
            fixture opened =
                fixture_open(context, truth.matrix, FORM_BLOCKS, method_options(method));
            CHECK_OK(vesta_solver_factor(opened.solver, NULL));
            for (int i = 0; i < LENGTH(counts); i++) {
                DECLARE(vesta_solve_options, options);
                options.count = counts[i];
                options.b_memory = i % 2;
                options.x_memory = i / 2 % 2;
                options.right_side = i / 4;
                check_right_sides(context, &opened, &truth, options, i % 3, false);
                options.count = 2;
                if (options.b_memory == options.x_memory)
                    check_right_sides(context, &opened, &truth, options, i % 2, true);
            }
            fixture_close(&opened);
        }
    finish_context(context);
}

typedef enum constant_choice {
    SOME_BLOCKS,
    EVERY_POINT,
    EVERY_CAMERA,
    EVERY_BLOCK,
    CONSTANT_CHOICES
} constant_choice;

static void check_constants(vesta_context *context, const sample *matrix, constant_choice choice)
{
    uint8_t *constant = SCRATCH(uint8_t, matrix->column_blocks);
    for (int64_t block = 0; block < matrix->column_blocks; block++) {
        const bool point = matrix->groups[block] == 0;
        const bool chosen[] = {random_integer(0, 2) == 0, point, !point, true};
        constant[block] = chosen[choice] ? (uint8_t)random_integer(1, 255) : 0;
    }
    vesta_damping damping = random_damping(matrix->columns);
    damping.alpha = 0.1;
    const oracle truth = oracle_make(matrix, &damping, constant);
    FOR_EACH_METHOD (method) {
        vesta_solver_options options = method_options(method);
        options.constant_blocks = constant;
        options.elimination_groups = choice % 2 ? matrix->groups : NULL;
        fixture opened = fixture_open(context, matrix, FORM_BLOCKS, options);
        CHECK_OK(vesta_solver_factor(opened.solver, &damping));
        check_factor(&opened, &truth);
        DECLARE(vesta_solve_options, normal);
        normal.right_side = VESTA_RIGHT_SIDE_NORMAL;
        check_right_sides(context, &opened, &truth, normal, 0, false);
        fixture_close(&opened);
    }
}

static void check_constant_columns(vesta_context *context, vesta_symmetry side, matrix_form form)
{
    const graph_recipe recipe = {"scalars", GRAPH_LOOPS, .poses = 12, .size = {1, 1}};
    const sample *jacobian = graph_sample(&recipe);
    const uint8_t constant[12] = {1, 0, 0, 1, 1, [11] = 1};
    const oracle truth = oracle_make(
        side == VESTA_GENERAL ? jacobian : sample_symmetric(jacobian, side), NULL, constant);
    DECLARE(vesta_solver_options, options);
    options.constant_blocks = constant;
    check_method(context, &truth, NULL, form, options);
}

Test(solver, leaves_constant_blocks_out)
{
    const bundle_recipe uniform = {"2x3x9",
                                   .points = 20,
                                   .cameras = 4,
                                   .row_size = {2, 2},
                                   .point_size = {3, 3},
                                   .camera_size = {9, 9},
                                   .track = {2, 4}};
    vesta_context *context = test_context();
    for (constant_choice choice = SOME_BLOCKS; choice < CONSTANT_CHOICES; choice++) {
        check_constants(context, bundle_sample(&uniform), choice);
        check_constants(context, mixed_sample(VESTA_GENERAL), choice);
        check_constants(context, mixed_sample(VESTA_SYMMETRIC_UPPER), choice);
    }
    for (vesta_symmetry side = VESTA_GENERAL; side <= VESTA_SYMMETRIC_UPPER; side++) {
        check_constant_columns(context, side, FORM_CSC);
        check_constant_columns(context, side, FORM_PADDED_COLUMNS);
    }
    finish_context(context);
}

static void check_eliminated(vesta_context *context, const oracle *truth, const method_case *method,
                             const int32_t *groups, int64_t blocks, int64_t columns_left)
{
    vesta_solver_options options = method_options(method);
    options.elimination_groups = groups;
    fixture opened = fixture_open(context, truth->matrix, FORM_BLOCKS, options);
    const vesta_solver_report report = fixture_report(&opened);
    CHECK(!is_schur(method) || report.eliminated_blocks == blocks);
    CHECK(!is_schur(method) || report.reduced_columns == columns_left);
    CHECK_OK(vesta_solver_factor(opened.solver, NULL));
    check_factor(&opened, truth);
    fixture_close(&opened);
}

Test(solver, eliminates_the_lowest_group)
{
    enum {
        POINTS = 30,
        CAMERAS = 4,
        BLOCKS = POINTS + CAMERAS
    };
    const bundle_recipe recipe = {"2x3x6",
                                  POINTS,
                                  CAMERAS,
                                  .row_size = {2, 2},
                                  .point_size = {3, 3},
                                  .camera_size = {6, 6},
                                  .track = {4, 4}};
    const oracle truth = oracle_make(bundle_sample(&recipe), NULL, NULL);
    int32_t cameras_first[BLOCKS];
    int32_t some_points[BLOCKS];
    const int32_t one_group[BLOCKS] = {0};
    for (int32_t block = 0; block < BLOCKS; block++) {
        cameras_first[block] = block < POINTS ? 1000000 : 7;
        some_points[block] = block < POINTS ? block % 3 : BLOCKS - block;
    }
    vesta_context *context = test_context();
    FOR_EACH_METHOD (method) {
        check_eliminated(context, &truth, method, NULL, POINTS, 24);
        check_eliminated(context, &truth, method, cameras_first, CAMERAS, 90);
        check_eliminated(context, &truth, method, some_points, POINTS / 3, 84);
        if (!is_schur(method))
            continue;
        vesta_matrix *matrix = sample_matrix(context, truth.matrix, FORM_BLOCKS);
        vesta_solver_options options = method_options(method);
        options.elimination_groups = one_group;
        vesta_solver *solver = NULL;
        CHECK_FAILS(vesta_solver_analyze(matrix, &options, &solver), VESTA_INVALID_ARGUMENT,
                    "block", "group");
        vesta_matrix_destroy(matrix);
    }
    finish_context(context);
}

Test(qr, takes_every_damping_and_right_side)
{
    vesta_context *context = test_context();
    FOR_EACH_QR (method) {
        const oracle truth = oracle_make(mixed_sample(VESTA_GENERAL), NULL, NULL);
        fixture opened = fixture_open(context, truth.matrix, FORM_BLOCKS, method_options(method));
        check_dampings(context, &opened);
        for (int i = 0; i < 4; i++) {
            DECLARE(vesta_solve_options, options);
            options.count = 2;
            options.b_memory = options.x_memory = i % 2;
            options.right_side = i / 2;
            check_right_sides(context, &opened, &truth, options, i % 3, i % 3 == 0);
        }
        fixture_close(&opened);
    }
    finish_context(context);
}
