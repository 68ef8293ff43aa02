/* Tests that need size. Each is as large as its target can run in a few seconds. */
#include "harness.h"
#include "methods.h"
#include "problems/shapes.h"

static int32_t size_for_target(int32_t emulator, int32_t cpu, int32_t card)
{
    const test_target target = current_target();
    if (target == TARGET_EMULATOR)
        return emulator;
    return target == TARGET_CPU ? cpu : card;
}

static void check_repeats(vesta_context *context, const sample *matrix, const method_case *method)
{
    const vesta_damping damping = random_damping(matrix->columns);
    const oracle truth = oracle_make(matrix, &damping, NULL);
    const double *b = random_vector(matrix->rows);
    fixture opened = fixture_open(context, matrix, FORM_BLOCKS, method_options(method));
    CHECK_OK(vesta_solver_factor(opened.solver, &damping));
    const double *first = fixture_solve(&opened, b);
    check_solution(&opened, &truth, b, VESTA_RIGHT_SIDE_RESIDUAL, first);
    double *x = SCRATCH(double, matrix->columns);
    for (int run = 1; run < size_for_target(2, 5, 100); run++) {
        CHECK_OK(vesta_solver_factor(opened.solver, &damping));
        CHECK_OK(vesta_solver_solve(opened.solver, b, x, NULL));
        CHECK_THAT(same_bits(matrix->columns, x, first), "run %d differs", run);
    }
    fixture_close(&opened);
}

Test(large, a_hundred_runs_give_the_same_bits)
{
    const bundle_recipe bundle = {"2x3x9",
                                  .points = size_for_target(240, 500, 2500),
                                  .cameras = size_for_target(10, 30, 90),
                                  .row_size = {2, 2},
                                  .point_size = {3, 3},
                                  .camera_size = {9, 9},
                                  .track = {2, 9}};
    const int32_t width = size_for_target(6, 16, 36);
    const graph_recipe grid = {"6x6 grid", GRAPH_GRID, width * width, width, .size = {6, 6}};
    const sample *samples[] = {bundle_sample(&bundle),
                               sample_symmetric(graph_sample(&grid), VESTA_SYMMETRIC_LOWER)};
    vesta_context *context = test_context();
    FOR_EACH_METHOD (method)
        for (int i = 0; i < LENGTH(samples); i++)
            check_repeats(context, samples[i], method);
    finish_context(context);
}

static int64_t device_bytes(const vesta_context *context)
{
    DECLARE(vesta_device_properties, properties);
    CHECK_OK(vesta_context_get_properties(context, &properties));
    return properties.memory_bytes;
}

/* Only a card with room for it factors the matrix; any other target must still plan it. */
static void check_past_32_bits(const sample *matrix, vesta_solver_options options, int64_t entries)
{
    vesta_context *context = test_context();
    take_turn_with_huge_tests();
    fixture opened = fixture_open(context, matrix, FORM_BLOCKS, options);
    const vesta_solver_report report = fixture_report(&opened);
    CHECK(report.factor_nonzeros >= entries);
    CHECK(report.predicted_peak_bytes > (int64_t)sizeof(double) * INT32_MAX);
    const bool on_card = current_target() == TARGET_CARD;
    const bool fits = report.predicted_peak_bytes < device_bytes(context) / 10 * 9;
    if (on_card && fits) {
        CHECK_OK(vesta_solver_factor(opened.solver, NULL));
        const oracle truth = oracle_make(matrix, NULL, NULL);
        check_factor(&opened, &truth);
    }
    fixture_close(&opened);
    finish_context(context);
    if (on_card && !fits)
        cr_skip_test("This card is too small: the factor was planned but not computed.");
}

Test(large, a_dense_matrix_of_more_than_2_to_the_31_entries)
{
    const graph_recipe loops = {"loops", GRAPH_LOOPS, .poses = 7750, .size = {6, 6}};
    const sample *matrix = sample_symmetric(graph_sample(&loops), VESTA_SYMMETRIC_LOWER);
    const method_case dense = {VESTA_METHOD_DENSE_CHOLESKY, VESTA_PRECISION_DOUBLE};
    check_past_32_bits(matrix, method_options(&dense), matrix->columns * (matrix->columns + 1) / 2);
}

/* An arrow whose hub comes first fills in completely, so a small input gives a huge factor. */
Test(large, a_sparse_factor_of_more_than_2_to_the_31_entries)
{
    const int32_t arrows = 280;
    const int32_t blocks = 1000;
    const int64_t order = (int64_t)4 * blocks;
    const graph_recipe recipe = {"arrows", GRAPH_ARROWS, arrows * blocks, blocks, .size = {4, 4}};
    const sample *matrix = sample_symmetric(graph_sample(&recipe), VESTA_SYMMETRIC_LOWER);
    vesta_solver_options options =
        solver_options(VESTA_METHOD_SPARSE_CHOLESKY, VESTA_PRECISION_DOUBLE);
    options.ordering = VESTA_ORDERING_NATURAL;
    check_past_32_bits(matrix, options, arrows * order * (order + 1) / 2);
}

Test(large, a_chain_of_a_million_poses)
{
    const graph_recipe recipe = {"chain", GRAPH_CHAIN, size_for_target(1500, 1000000, 1000000),
                                 .size = {3, 3}};
    const oracle truth =
        oracle_make(sample_symmetric(graph_sample(&recipe), VESTA_SYMMETRIC_LOWER), NULL, NULL);
    vesta_context *context = test_context();
    DECLARE(vesta_solver_options, automatic);
    check_method(context, &truth, NULL, FORM_BLOCKS, automatic);
    finish_context(context);
}
