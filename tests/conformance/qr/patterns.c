/* QR gives the right answer, and the same bits, for every pattern and layout. */
#include "harness.h"
#include "problems/qr_cases.h"
#include "problems/shapes.h"

static void check_qrs(vesta_context *context, const sample *matrix, matrix_form form, bool damped,
                      const uint8_t *constant, bool only_sparse)
{
    const vesta_damping vector = random_damping(matrix->columns);
    const vesta_damping *damping = damped || matrix->singular ? &vector : NULL;
    const oracle truth = oracle_make(matrix, damping, constant);
    const double *g = random_vector(matrix->columns);
    DECLARE(vesta_solve_options, normal);
    normal.right_side = VESTA_RIGHT_SIDE_NORMAL;
    vesta_solver_options options;
    for (int i = 0; select_qr(i, &options); i++) {
        if (options.method == VESTA_METHOD_SPARSE_QR ? form >= FORM_DENSE_COLUMNS : only_sparse)
            continue;
        options.damped = damping != NULL;
        options.constant_blocks = constant;
        options.ordering = (vesta_ordering)random_integer(0, VESTA_ORDERING_NATURAL);
        fixture opened = fixture_open(context, matrix, form, options);
        CHECK_OK(vesta_solver_factor(opened.solver, damping));
        CHECK(constant || fixture_report(&opened).rank == matrix->columns);
        check_factor(&opened, &truth);
        double *x = SCRATCH(double, matrix->columns);
        CHECK_OK(vesta_solver_solve(opened.solver, g, x, &normal));
        check_solution(&opened, &truth, g, VESTA_RIGHT_SIDE_NORMAL, x);
        fixture_close(&opened);
    }
}

static void check_each_qr(vesta_context *context, const sample *matrix, matrix_form form,
                          bool damped, const uint8_t *constant)
{
    check_qrs(context, matrix, form, damped, constant, false);
}

/* The last ones are tall enough for CholeskyQR2, and the very last takes two panels. */
Test(qr, dense_shapes_in_every_layout)
{
    static const int32_t sizes[][2] = {{0, 0},    {0, 3},    {3, 0},     {1, 1},
                                       {9, 1},    {3, 8},    {50, 17},   {200, 67},
                                       {1030, 1}, {1300, 7}, {1100, 133}};
    vesta_context *context = test_context();
    for (int i = 0; i < LENGTH(sizes); i++) {
        const sample *matrix = dense_sample(sizes[i][0], sizes[i][1]);
        check_each_qr(context, matrix, FORM_PADDED_COLUMNS, i % 2, NULL);
        check_each_qr(context, matrix, FORM_PADDED_ROWS, !(i % 2), NULL);
        if (matrix->rows * matrix->columns < 10000)
            check_each_qr(context, matrix, i % 3, i % 2, NULL);
    }
    finish_context(context);
}

static const bundle_recipe BUNDLE = {"2x3x9",
                                     .points = 40,
                                     .cameras = 4,
                                     .row_size = {2, 2},
                                     .point_size = {3, 3},
                                     .camera_size = {9, 9},
                                     .track = {2, 4}};

Test(qr, bundles_and_graphs)
{
    static const graph_recipe graphs[] = {
        {"diagonal", GRAPH_DIAGONAL, .poses = 20, .size = {1, 2}},
        {"forest", GRAPH_FOREST, .poses = 23, .width = 7, .size = {1, 3}, .scattered = true},
        {"arrow", GRAPH_ARROWS, .poses = 30, .width = 30, .size = {1, 2}},
        {"mixed loops", GRAPH_LOOPS, .poses = 20, .size = {1, 10}, .scattered = true},
        {"chain of large blocks", GRAPH_CHAIN, .poses = 3, .size = {30, 50}},
    };
    const bundle_recipe ragged = {
        "sizes 1 to 10",     .points = 12,          .cameras = 4,           .intrinsics = 1,
        .row_size = {1, 10}, .point_size = {1, 10}, .camera_size = {1, 10}, .track = {0, 5},
        .priors = true,      .unused_blocks = true, .scattered = true};
    vesta_context *context = test_context();
    for (int i = 0; i < LENGTH(graphs); i++)
        check_each_qr(context, graph_sample(&graphs[i]), i % 3, i % 2, NULL);
    check_each_qr(context, bundle_sample(&BUNDLE), FORM_BLOCKS, true, NULL);
    check_each_qr(context, bundle_sample(&ragged), FORM_BLOCKS, true, NULL);
    finish_context(context);
}

Test(qr, empty_rows_and_one_dense_row)
{
    enum {
        COLUMNS = 70
    };
    sample *matrix = sample_begin("one dense row", 2 * COLUMNS + 1, 3L * COLUMNS);
    for (int column = 0; column < COLUMNS; column++)
        sample_add_column(matrix, 1);
    for (int row = 0; row <= 2 * COLUMNS; row++) {
        sample_add_row(matrix, row % 2 ? 3 : 1);
        for (int column = 0; column < COLUMNS; column++)
            if (row == COLUMNS || row == 2 * column + 1)
                sample_add_cell(matrix, column);
    }
    sample_finish(matrix, false);
    vesta_context *context = test_context();
    check_each_qr(context, matrix, FORM_CSR, false, NULL);
    finish_context(context);
}

/* Chains of ten blocks, under two full rows, and a row that leaves out every eighth block. */
static sample *chains_with_dense_rows(void)
{
    enum {
        BLOCKS = 130
    };
    sample *matrix = sample_begin("dense rows", BLOCKS + 2, 4L * BLOCKS);
    for (int block = 0; block < BLOCKS; block++)
        sample_add_column(matrix, 1 + block % 3);
    for (int block = 0; block < BLOCKS; block++) {
        sample_add_row(matrix, 4);
        sample_add_cell(matrix, block);
        if (block % 10 > 0)
            sample_add_cell(matrix, block - 1);
    }
    for (int height = 1; height <= 2; height++) {
        sample_add_row(matrix, height);
        for (int block = BLOCKS - 1; block >= 0; block--)
            if (height == 2 || block % 8 > 0)
                sample_add_cell(matrix, block);
    }
    sample_finish(matrix, true);
    return matrix;
}

Test(qr, stretches_dense_rows)
{
    const sample *matrix = chains_with_dense_rows();
    uint8_t *constant = SCRATCH(uint8_t, matrix->column_blocks);
    constant[0] = constant[17] = constant[100] = 1;
    vesta_context *context = test_context();
    fixture opened = fixture_open(context, matrix, FORM_BLOCKS,
                                  solver_options(VESTA_METHOD_SPARSE_QR, VESTA_PRECISION_DOUBLE));
    CHECK(fixture_report(&opened).factor_nonzeros < matrix->columns * matrix->columns / 8);
    fixture_close(&opened);
    check_qrs(context, matrix, FORM_CSC, false, NULL, true);
    check_qrs(context, matrix, FORM_BLOCKS, true, constant, true);
    finish_context(context);
}

Test(qr, leaves_constant_blocks_out)
{
    vesta_context *context = test_context();
    const sample *matrix = mixed_sample(VESTA_GENERAL);
    uint8_t *constant = SCRATCH(uint8_t, matrix->column_blocks);
    for (int all = 0; all < 2; all++) {
        for (int64_t block = 0; block < matrix->column_blocks; block++)
            constant[block] = all || block % 3 == 1;
        check_each_qr(context, matrix, FORM_BLOCKS, all, constant);
    }
    sample *tall = sample_begin("tall scalars", 5, 5);
    sample_add_row(tall, 1100);
    for (int column = 0; column < 5; column++)
        sample_add_cell(tall, sample_add_column(tall, 1));
    sample_finish(tall, false);
    check_each_qr(context, tall, FORM_DENSE_ROWS, false, (const uint8_t[]){0, 1, 0, 0, 1});
    finish_context(context);
}

Test(qr, gives_the_same_bits_under_every_schedule_and_thread_count)
{
    const graph_recipe grid = {"grid", GRAPH_GRID, .poses = 400, .width = 20, .size = {3, 6}};
    const sample *samples[] = {dense_sample(1100, 9), current_target() == TARGET_EMULATOR
                                                          ? bundle_sample(&BUNDLE)
                                                          : graph_sample(&grid)};
    for (int sparse = 0; sparse < 2; sparse++) {
        const sample *matrix = samples[sparse];
        const vesta_damping damping = random_damping(matrix->columns);
        const double *b = random_vector(matrix->rows);
        const double *first = NULL;
        for (int run = 0; run < 3; run++) {
            select_stream_schedule(run);
            select_front_schedule(run % 2);
            vesta_context_options settings = test_context_options();
            settings.threads = sparse ? 1 + run : 2; /* The BLAS rounds by its threads. */
            vesta_context *context = NULL;
            CHECK_OK(vesta_context_create(&settings, &context));
            fixture opened = fixture_open(
                context, matrix, sparse ? FORM_BLOCKS : FORM_DENSE_COLUMNS,
                solver_options(VESTA_METHOD_DENSE_QR + sparse, VESTA_PRECISION_DOUBLE));
            CHECK_OK(vesta_solver_factor(opened.solver, &damping));
            const double *x = fixture_solve(&opened, b);
            first = first ? first : x;
            CHECK(same_bits(matrix->columns, x, first));
            fixture_close(&opened);
            finish_context(context);
        }
        const oracle truth = oracle_make(matrix, &damping, NULL);
        CHECK(oracle_backward_error(&truth, b, VESTA_RIGHT_SIDE_RESIDUAL, first) < 1e-14);
    }
}

Test(qr, refuses_what_it_cannot_do)
{
    vesta_context *context = test_context();
    vesta_solver_options options = solver_options(VESTA_METHOD_SPARSE_QR, VESTA_PRECISION_SINGLE);
    vesta_solver *solver = NULL;
    vesta_matrix *matrix = sample_matrix(context, mixed_sample(VESTA_SYMMETRIC_LOWER), FORM_CSR);
    CHECK_FAILS(vesta_solver_analyze(matrix, &options, &solver), VESTA_UNSUPPORTED, "general");
    vesta_matrix_destroy(matrix);
    matrix = sample_matrix(context, dense_sample(2, 3), FORM_DENSE_ROWS);
    CHECK_FAILS(vesta_solver_analyze(matrix, &options, &solver), VESTA_UNSUPPORTED, "dense");

    options = solver_options(VESTA_METHOD_DENSE_QR, VESTA_PRECISION_DOUBLE);
    CHECK_OK(vesta_solver_analyze(matrix, &options, &solver));
    const vesta_damping damping = random_damping(3);
    int64_t count = 0;
    CHECK_FAILS(vesta_solver_factor(solver, &damping), VESTA_INVALID_ARGUMENT, "wide", "damped");
    CHECK_FAILS(vesta_solver_dependent_columns(solver, 0, NULL, &count), VESTA_INVALID_STATE,
                "factor");
    vesta_solver_destroy(solver);
    options.method = VESTA_METHOD_DENSE_CHOLESKY;
    CHECK_OK(vesta_solver_analyze(matrix, &options, &solver));
    CHECK_FAILS(vesta_solver_dependent_columns(solver, 0, NULL, &count), VESTA_UNSUPPORTED, "rank");
    vesta_solver_destroy(solver);
    vesta_matrix_destroy(matrix);
    finish_context(context);
}

/* Only a card gets the whole height. */
Test(qr, a_very_tall_matrix_takes_memory_in_proportion)
{
    static const int32_t heights[] = {100000, 2000, 4000000};
    const sample *matrix = dense_sample(heights[current_target()], 16);
    const double *expected = random_vector(matrix->columns);
    const double *b = sample_times(matrix, false, expected);
    vesta_context *context = test_context();
    for (int sparse = 0; sparse < 2; sparse++) {
        fixture opened =
            fixture_open(context, matrix, sparse ? FORM_BLOCKS : FORM_DENSE_ROWS,
                         solver_options(VESTA_METHOD_DENSE_QR + sparse, VESTA_PRECISION_DOUBLE));
        const double copies = (double)fixture_report(&opened).predicted_peak_bytes /
                              (double)(matrix->value_count * sizeof(double));
        CHECK_THAT(copies < 3, "the solver takes %g times the matrix's memory", copies);
        CHECK_OK(vesta_solver_factor(opened.solver, NULL));
        CHECK(relative_difference(matrix->columns, fixture_solve(&opened, b), expected) < 1e-13);
        fixture_close(&opened);
    }
    finish_context(context);
}
