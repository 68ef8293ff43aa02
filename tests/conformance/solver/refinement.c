/* Mixed and extra precision give what they promise, on every layout, or say that they cannot. */
#include "harness.h"
#include "methods.h"
#include "problems/shapes.h"

#include <math.h>

static const vesta_method METHODS[] = {VESTA_METHOD_DENSE_CHOLESKY, VESTA_METHOD_SPARSE_CHOLESKY,
                                       VESTA_METHOD_DENSE_SCHUR, VESTA_METHOD_SPARSE_SCHUR};

static const double PROMISED_ERROR = 1e-15;

static void check_refined(const fixture *opened, const oracle *truth, const double *b,
                          vesta_right_side side, const double *x)
{
    const vesta_solver_report report = fixture_report(opened);
    CHECK(report.precision == opened->options.precision && report.fallback == VESTA_FALLBACK_NONE);
    CHECK(report.refinement_steps >= 2 && report.backward_error < PROMISED_ERROR);
    const double error = oracle_backward_error(truth, b, side, x);
    CHECK_THAT(error < PROMISED_ERROR, "the backward error is %g", error);
    check_solution(opened, truth, b, side, x);
}

/* Solves for a residual, and then for two ready right-hand sides in place, the second all zero. */
static void check_layout(vesta_context *context, const sample *matrix, matrix_form form,
                         vesta_solver_options options)
{
    const int64_t columns = matrix->columns;
    const vesta_damping damping = random_damping(columns);
    const oracle truth = oracle_make(matrix, &damping, options.constant_blocks);
    fixture opened = fixture_open(context, matrix, form, options);
    CHECK_OK(vesta_solver_factor(opened.solver, &damping));
    const double *b = random_vector(matrix->rows);
    check_refined(&opened, &truth, b, VESTA_RIGHT_SIDE_RESIDUAL, fixture_solve(&opened, b));

    DECLARE(vesta_solve_options, two);
    two.count = 2;
    two.right_side = VESTA_RIGHT_SIDE_NORMAL;
    double *x = scratch_filled(2 * columns, 0);
    for (int64_t i = 0; i < columns; i++)
        x[i] = random_real(-1, 1);
    const double *g = scratch_copy(columns, x);
    CHECK_OK(vesta_solver_solve(opened.solver, x, x, &two));
    check_refined(&opened, &truth, g, VESTA_RIGHT_SIDE_NORMAL, x);
    CHECK(same_bits(columns, x + columns, scratch_filled(columns, 0)));
    fixture_close(&opened);
}

/* The unused triangle is NaN throughout. */
Test(refinement, reaches_double_accuracy_in_every_layout)
{
    vesta_context *context = test_context();
    for (vesta_symmetry side = VESTA_GENERAL; side <= VESTA_SYMMETRIC_UPPER; side++) {
        const sample *matrix = mixed_sample(side);
        uint8_t *constant = SCRATCH(uint8_t, matrix->column_blocks);
        constant[2] = 1;
        for (int i = 0; i < LENGTH(METHODS); i++) {
            vesta_solver_options options = solver_options(METHODS[i], VESTA_PRECISION_MIXED);
            check_layout(context, matrix, i % 2 ? FORM_CSR : FORM_CSC, options);
            options.constant_blocks = constant;
            check_layout(context, matrix, FORM_BLOCKS, options);
            options.precision = VESTA_PRECISION_EXTRA;
            check_layout(context, matrix, FORM_BLOCKS, options);
        }
        for (matrix_form form = FORM_PADDED_COLUMNS; form <= FORM_PADDED_ROWS; form++)
            check_layout(context, matrix, form,
                         solver_options(VESTA_METHOD_DENSE_CHOLESKY, VESTA_PRECISION_MIXED));
    }
    finish_context(context);
}

Test(refinement, serves_qr_and_leaves_its_rank_to_double)
{
    vesta_context *context = test_context();
    const sample *matrix = mixed_sample(VESTA_GENERAL);
    uint8_t *constant = SCRATCH(uint8_t, matrix->column_blocks);
    constant[2] = 1;
    vesta_solver_options options = solver_options(VESTA_METHOD_SPARSE_QR, VESTA_PRECISION_MIXED);
    options.constant_blocks = constant;
    check_layout(context, matrix, FORM_BLOCKS, options);
    options.precision = VESTA_PRECISION_EXTRA;
    check_layout(context, matrix, FORM_BLOCKS, options);
    options.method = VESTA_METHOD_DENSE_QR;
    check_layout(context, matrix, FORM_BLOCKS, options);

    const sample *twins = dense_sample(9, 2);
    for (int dependent = 0; dependent < 2; dependent++) {
        FOR_EACH_ENTRY (entry, twins)
            *entry.value = 1 + (dependent ? 0 : 1e-8 * (double)(entry.row * entry.column));
        fixture opened =
            fixture_open(context, twins, FORM_CSR,
                         solver_options(VESTA_METHOD_SPARSE_QR, VESTA_PRECISION_MIXED));
        CHECK(vesta_solver_factor(opened.solver, NULL) ==
              (dependent ? VESTA_RANK_DEFICIENT : VESTA_OK));
        const vesta_solver_report report = fixture_report(&opened);
        CHECK(report.rank == 2 - dependent && report.fallback == VESTA_FALLBACK_BREAKDOWN);
        double condition = 0;
        CHECK_OK(vesta_solver_condition(opened.solver, &condition));
        CHECK(dependent ? isinf(condition) : fabs(condition * 1e-8 * sqrt(60.0 / 9) - 2) < 1e-4);
        fixture_close(&opened);
    }

    fixture wide = {.matrix = sample_matrix(context, dense_sample(3, 5), FORM_CSR),
                    .options = solver_options(VESTA_METHOD_SPARSE_QR, VESTA_PRECISION_MIXED)};
    CHECK_OK(vesta_solver_analyze(wide.matrix, &wide.options, &wide.solver));
    CHECK(fixture_report(&wide).precision == VESTA_PRECISION_DOUBLE);
    CHECK(fixture_report(&wide).fallback == VESTA_FALLBACK_UNAVAILABLE);
    fixture_close(&wide);
    finish_context(context);
}

/* A GPU gives a long line to a whole block, and cuts a dense triangle into tiles of 256. */
Test(refinement, sums_long_lines_and_several_tiles)
{
    vesta_context *context = test_context();
    const vesta_solver_options dense =
        solver_options(VESTA_METHOD_DENSE_CHOLESKY, VESTA_PRECISION_MIXED);
    const sample *tall = dense_sample(2100, 3);
    check_layout(context, tall, FORM_CSR, dense);
    check_layout(context, tall, FORM_DENSE_ROWS, dense);
    const sample *square = sample_symmetric(dense_sample(1, 530), VESTA_SYMMETRIC_LOWER);
    check_layout(context, square, FORM_PADDED_COLUMNS, dense);
    check_layout(context, square, FORM_PADDED_ROWS, dense);
    finish_context(context);
}

static sample *symmetric_of(int32_t order, double (*entry_at)(int64_t, int64_t, double),
                            double parameter)
{
    sample *matrix = sample_symmetric(dense_sample(1, order), VESTA_SYMMETRIC_UPPER);
    FOR_EACH_ENTRY (entry, matrix)
        if (entry.used)
            *entry.value = entry_at(entry.row, entry.column, parameter);
    return matrix;
}

/* Its condition number is about twice the order over the gap. */
static double decaying(int64_t i, int64_t j, double gap)
{
    return pow(1 - gap, (double)(j - i));
}

static double scaled_decaying(int64_t i, int64_t j, double scale)
{
    return scale * decaying(i, j, 0.1);
}

/* Pairs of columns that are all but dependent, and that rounding to FP32 pulls apart. */
static double close_pairs(int64_t i, int64_t j, double sign)
{
    const double tie = 1 + 0x1p-21 + 0x1p-24;
    if (i / 2 != j / 2)
        return 0;
    return i == j ? tie + 0x1p-50 : tie - sign * 0x1p-26 * pow(0.7, (double)i / 2);
}

static double hilbert(int64_t i, int64_t j, double multiple)
{
    return multiple / (double)(i + j + 1);
}

static fixture open_factored(vesta_context *context, const sample *matrix, vesta_method method,
                             vesta_precision precision)
{
    const fixture opened =
        fixture_open(context, matrix, FORM_BLOCKS, solver_options(method, precision));
    CHECK_OK(vesta_solver_factor(opened.solver, NULL));
    return opened;
}

static void check_converges(vesta_context *context, const sample *matrix, vesta_method method,
                            double b_scale)
{
    const oracle truth = oracle_make(matrix, NULL, NULL);
    double *b = random_vector(matrix->rows);
    for (int64_t i = 0; i < matrix->rows; i++)
        b[i] *= b_scale;
    fixture opened = open_factored(context, matrix, method, VESTA_PRECISION_MIXED);
    const double *x = fixture_solve(&opened, b);
    const vesta_solver_report full = fixture_report(&opened);
    CHECK(full.precision == VESTA_PRECISION_MIXED);
    CHECK(oracle_backward_error(&truth, b, VESTA_RIGHT_SIDE_RESIDUAL, x) < PROMISED_ERROR);
    CHECK(same_bits(matrix->columns, x, fixture_solve(&opened, b)));

    DECLARE(vesta_solve_options, loose);
    loose.refinement_tolerance = 1e-8;
    CHECK_OK(vesta_solver_solve(opened.solver, b, b, &loose));
    const vesta_solver_report early = fixture_report(&opened);
    CHECK(early.refinement_steps < full.refinement_steps && early.backward_error <= 1e-8);
    fixture_close(&opened);
}

Test(refinement, converges_on_hard_problems_and_outside_the_range_of_single)
{
    vesta_context *context = test_context();
    for (int i = 0; i < 2; i++) {
        check_converges(context, symmetric_of(40, decaying, 2e-5), METHODS[i], 1);
        check_converges(context, symmetric_of(40, scaled_decaying, 1e200), METHODS[i], 1e280);
        check_converges(context, symmetric_of(40, scaled_decaying, 1e-200), METHODS[i], 1e-280);
    }
    finish_context(context);
}

static vesta_fallback check_fallback(vesta_context *context, const sample *matrix,
                                     vesta_method method)
{
    const double *b = random_vector(matrix->rows);
    fixture plain = open_factored(context, matrix, method, VESTA_PRECISION_DOUBLE);
    const double *expected = fixture_solve(&plain, b);
    fixture_close(&plain);

    fixture opened = {matrix, solver_options(method, VESTA_PRECISION_MIXED),
                      sample_matrix(context, matrix, FORM_BLOCKS), NULL};
    const int64_t before = memory_usage(context).device_bytes;
    vesta_context_reset_peak_memory(context);
    CHECK_OK(vesta_solver_analyze(opened.matrix, &opened.options, &opened.solver));
    for (int round = 0; round < 2; round++) {
        const int64_t allocations = memory_usage(context).device_allocations;
        CHECK_OK(vesta_solver_factor(opened.solver, NULL));
        CHECK(same_bits(matrix->columns, expected, fixture_solve(&opened, b)));
        CHECK(round == 0 || memory_usage(context).device_allocations == allocations);
    }
    const vesta_solver_report report = fixture_report(&opened);
    CHECK(report.precision == VESTA_PRECISION_DOUBLE && isnan(report.backward_error));
    CHECK(memory_usage(context).peak_device_bytes - before <= report.predicted_fallback_bytes);
    fixture_close(&opened);
    return report.fallback;
}

Test(refinement, falls_back_to_the_bits_of_double)
{
    vesta_context *context = test_context();
    for (int i = 0; i < 2; i++) {
        CHECK(check_fallback(context, symmetric_of(40, decaying, 1e-11), METHODS[i]) ==
              VESTA_FALLBACK_BREAKDOWN);
        const vesta_fallback reason =
            check_fallback(context, symmetric_of(80, close_pairs, 1), METHODS[i]);
        /* A GPU's products are a little less exact, and may lose these pivots. */
        CHECK(reason == VESTA_FALLBACK_STAGNATION ||
              (reason == VESTA_FALLBACK_BREAKDOWN && current_target() != TARGET_CPU));
    }
    finish_context(context);
}

/* Asking for the determinant makes any mixed solver fall back. */
static void check_fallback_memory(vesta_context *context, const sample *matrix, vesta_method method)
{
    fixture opened = {matrix, solver_options(method, VESTA_PRECISION_MIXED),
                      sample_matrix(context, matrix, FORM_BLOCKS), NULL};
    describe_fixture(matrix, FORM_BLOCKS, opened.options);
    const int64_t before = memory_usage(context).device_bytes;
    vesta_context_reset_peak_memory(context);
    CHECK_OK(vesta_solver_analyze(opened.matrix, &opened.options, &opened.solver));
    const int64_t predicted = fixture_report(&opened).predicted_fallback_bytes;
    double logarithm = 0;
    CHECK_OK(vesta_solver_factor(opened.solver, NULL));
    CHECK_OK(vesta_solver_log_determinant(opened.solver, &logarithm));
    fixture_solve(&opened, random_vector(matrix->rows));
    CHECK(fixture_report(&opened).fallback == VESTA_FALLBACK_FACTOR_NEEDED);
    const int64_t peak = memory_usage(context).peak_device_bytes - before;
    CHECK_THAT(peak == predicted, "%ld bytes were predicted and %ld used", (long)predicted,
               (long)peak);
    fixture_close(&opened);
}

Test(refinement, predicts_the_memory_of_each_fallback)
{
    vesta_context *context = test_context();
    const sample *matrix = mixed_sample(VESTA_GENERAL);
    for (int i = 0; i < LENGTH(METHODS); i++)
        check_fallback_memory(context, matrix, METHODS[i]);
    check_fallback_memory(context, matrix, VESTA_METHOD_SPARSE_QR);

    /* On a GPU, sorting the pairs of these tracks takes more memory than either factor. */
    const bundle_recipe long_tracks = {
        "long tracks",        .points = 40,          .cameras = 30,     .row_size = {1, 1},
        .point_size = {1, 1}, .camera_size = {1, 1}, .track = {30, 30}, .priors = true};
    check_fallback_memory(context, bundle_sample(&long_tracks), VESTA_METHOD_SPARSE_SCHUR);
    finish_context(context);
}

Test(refinement, stays_mixed_where_double_fails_too)
{
    vesta_context *context = test_context();
    const sample *matrix = symmetric_of(20, close_pairs, -1);
    double *b = random_vector(matrix->rows);
    for (int i = 0; i < 2; i++) {
        fixture opened = fixture_open(context, matrix, FORM_BLOCKS,
                                      solver_options(METHODS[i], VESTA_PRECISION_MIXED));
        vesta_status status = vesta_solver_factor(opened.solver, NULL);
        if (status == VESTA_OK)
            status = vesta_solver_solve(opened.solver, b, random_vector(matrix->rows), NULL);
        CHECK_FAILS(status, VESTA_NOT_POSITIVE_DEFINITE, "column");
        CHECK_FAILS(vesta_solver_solve(opened.solver, b, b, NULL), VESTA_INVALID_STATE, "factor");

        const vesta_damping damping = random_damping(matrix->columns);
        const oracle truth = oracle_make(matrix, &damping, NULL);
        CHECK_OK(vesta_solver_factor(opened.solver, &damping));
        double *bad = scratch_filled(matrix->rows, NAN);
        CHECK_FAILS(vesta_solver_solve(opened.solver, bad, bad, NULL), VESTA_NOT_FINITE, "NaN");
        check_refined(&opened, &truth, b, VESTA_RIGHT_SIDE_RESIDUAL, fixture_solve(&opened, b));

        check_factor(&opened, &truth);
        CHECK(fixture_report(&opened).fallback == VESTA_FALLBACK_FACTOR_NEEDED);
        fixture_close(&opened);
    }
    finish_context(context);
}

Test(refinement, says_when_a_fallback_does_not_fit)
{
    const sample *matrix = symmetric_of(100, decaying, 1e-11);
    const vesta_solver_options options =
        solver_options(VESTA_METHOD_SPARSE_CHOLESKY, VESTA_PRECISION_MIXED);
    const vesta_damping damping = random_damping(matrix->columns);
    const double *b = random_vector(matrix->rows);
    vesta_context_options limited = test_context_options();
    for (int round = 0; round < 2; round++) {
        vesta_context *context = NULL;
        CHECK_OK(vesta_context_create(&limited, &context));
        fixture opened = {matrix, options, sample_matrix(context, matrix, FORM_BLOCKS), NULL};
        const int64_t held = memory_usage(context).device_bytes;
        CHECK_OK(vesta_solver_analyze(opened.matrix, &options, &opened.solver));
        if (round == 1)
            CHECK_FAILS(vesta_solver_factor(opened.solver, NULL), VESTA_OUT_OF_DEVICE_MEMORY,
                        "double precision",
                        number_text(held + fixture_report(&opened).predicted_fallback_bytes));
        CHECK_OK(vesta_solver_factor(opened.solver, &damping));
        const double *x = fixture_solve(&opened, b);
        double logarithm = 0;
        if (round == 1)
            CHECK_FAILS(vesta_solver_log_determinant(opened.solver, &logarithm),
                        VESTA_OUT_OF_DEVICE_MEMORY, "double precision");
        CHECK(same_bits(matrix->columns, x, fixture_solve(&opened, b)));
        CHECK(fixture_report(&opened).precision == VESTA_PRECISION_MIXED);
        limited.memory_budget = memory_usage(context).peak_device_bytes;
        fixture_close(&opened);
        finish_context(context);
    }
}

/* Everything here is an integer, and the solution is all ones. */
static void check_exact(vesta_context *context, const sample *matrix, double *b, bool past_double)
{
    FOR_EACH_ENTRY (entry, matrix)
        if (entry.used) {
            b[entry.row] += *entry.value;
            if (matrix->symmetry != VESTA_GENERAL && entry.row != entry.column)
                b[entry.column] += *entry.value;
        }
    for (int i = 0; i < 2; i++) {
        const double *ones = scratch_filled(matrix->columns, 1);
        fixture plain = fixture_open(context, matrix, FORM_BLOCKS,
                                     solver_options(METHODS[i], VESTA_PRECISION_DOUBLE));
        CHECK(vesta_solver_factor(plain.solver, NULL) ==
              (past_double ? VESTA_NOT_POSITIVE_DEFINITE : VESTA_OK));
        CHECK(past_double ||
              relative_difference(matrix->columns, fixture_solve(&plain, b), ones) > 1e-13);
        fixture opened = fixture_open(context, matrix, FORM_BLOCKS,
                                      solver_options(METHODS[i], VESTA_PRECISION_EXTRA));
        const vesta_status status = vesta_solver_factor(opened.solver, NULL);
        CHECK(status == VESTA_OK || (past_double && status == VESTA_NOT_POSITIVE_DEFINITE));
        CHECK(status != VESTA_OK || same_bits(matrix->columns, fixture_solve(&opened, b), ones));
        fixture_close(&opened);
        fixture_close(&plain);
    }
}

Test(refinement, extra_precision_gives_the_exact_solution)
{
    vesta_context *context = test_context();
    check_exact(context, symmetric_of(10, hilbert, 232792560), scratch_filled(10, 0), false);
    check_exact(context, symmetric_of(12, hilbert, 5354228880), scratch_filled(12, 0), true);

    /* A huge misfit: a sixth difference, to which every polynomial of degree 5 is orthogonal. */
    static const double difference[] = {1, -6, 15, -20, 15, -6, 1};
    const sample *powers = dense_sample(21, 6);
    FOR_EACH_ENTRY (entry, powers)
        *entry.value = pow((double)entry.row, (double)entry.column);
    double *b = random_vector(powers->rows);
    for (int i = 0; i < powers->rows; i++)
        b[i] = 1e9 * difference[i % LENGTH(difference)];
    check_exact(context, powers, b, false);
    finish_context(context);
}

/* J'b underflows, wholly or in part, though J, b and x do not. */
Test(refinement, solves_for_a_tiny_right_side)
{
    static const method_case methods[] = {{VESTA_METHOD_DENSE_CHOLESKY, VESTA_PRECISION_MIXED},
                                          {VESTA_METHOD_SPARSE_QR, VESTA_PRECISION_MIXED},
                                          {VESTA_METHOD_SPARSE_QR, VESTA_PRECISION_EXTRA}};
    static const double sizes[] = {1e-154, 1e-170, 1e-180};
    vesta_context *context = test_context();
    const sample *matrix = dense_sample(3, 2);
    FOR_EACH_ENTRY (entry, matrix)
        *entry.value = entry.row == entry.column || entry.row == 2 ? 1e-150 : 0;
    for (int i = 0; i < LENGTH(methods); i++)
        for (int k = 0; k < LENGTH(sizes); k++) {
            fixture opened = fixture_open(context, matrix, FORM_CSR, method_options(&methods[i]));
            CHECK_OK(vesta_solver_factor(opened.solver, NULL));
            const double b[] = {sizes[k], 2 * sizes[k], 3 * sizes[k]};
            const double *x = fixture_solve(&opened, b);
            for (int j = 0; j < 2; j++)
                CHECK_THAT(fabs(x[j] * 1e-150 / b[j] - 1) < 1e-14, "%g gives %.17g", b[j], x[j]);
            fixture_close(&opened);
        }
    finish_context(context);
}
