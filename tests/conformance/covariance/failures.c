/* What a covariance refuses, its edge cases, and its memory. */
#include "harness.h"
#include "pairs.h"
#include "problems/shapes.h"

#include <math.h>

static fixture open_in_double(vesta_context *context, const sample *matrix, matrix_form form,
                              vesta_method method, const uint8_t *constant_blocks)
{
    vesta_solver_options options = solver_options(method, VESTA_PRECISION_DOUBLE);
    options.constant_blocks = constant_blocks;
    return fixture_open(context, matrix, form, options);
}

static void check_bad_lists(vesta_solver *solver)
{
    vesta_covariance *covariance = NULL;
    DECLARE(vesta_covariance_options, options);
    options.pair_count = 2;
    CHECK_FAILS(vesta_covariance_analyze(solver, &options, &covariance), VESTA_INVALID_ARGUMENT,
                "row_blocks");
    options.row_blocks = (int32_t[]){0, 77};
    CHECK_FAILS(vesta_covariance_analyze(solver, &options, &covariance), VESTA_INVALID_ARGUMENT,
                "pair 1", "77");
    options.column_blocks = (int32_t[]){-1, 0};
    CHECK_FAILS(vesta_covariance_analyze(solver, &options, &covariance), VESTA_INVALID_ARGUMENT,
                "pair 0", "-1");
    options.pair_count = VESTA_ALL_MARGINALS;
    CHECK_FAILS(vesta_covariance_analyze(solver, &options, &covariance), VESTA_INVALID_ARGUMENT,
                "pair_count");
    options.pair_count = -2;
    CHECK_FAILS(vesta_covariance_analyze(solver, &options, &covariance), VESTA_INVALID_ARGUMENT,
                "negative");
    options.pair_count = INT64_MAX;
    CHECK_FAILS(vesta_covariance_analyze(solver, &options, &covariance), VESTA_TOO_LARGE, "limit");
    CHECK(!covariance);
}

Test(covariance, refuses_bad_arguments_calls_out_of_order_and_single_precision)
{
    vesta_context *context = test_context();
    const sample *matrix = mixed_sample(VESTA_GENERAL);
    vesta_covariance *covariance = NULL;
    const method_case single = {VESTA_METHOD_DENSE_CHOLESKY, VESTA_PRECISION_SINGLE};
    fixture opened = fixture_open(context, matrix, FORM_BLOCKS, method_options(&single));
    CHECK_FAILS(vesta_covariance_analyze(opened.solver, NULL, &covariance), VESTA_UNSUPPORTED,
                "single");
    fixture_close(&opened);

    opened = open_in_double(context, matrix, FORM_BLOCKS, VESTA_METHOD_DENSE_SCHUR, NULL);
    check_bad_lists(opened.solver);
    CHECK_OK(vesta_covariance_analyze(opened.solver, NULL, &covariance));
    CHECK_FAILS(vesta_covariance_undetermined_blocks(covariance, SCRATCH(uint8_t, matrix->columns)),
                VESTA_INVALID_STATE, "first");
    covariance_values(covariance, VESTA_INVALID_STATE);
    CHECK_OK(vesta_covariance_factor(covariance, NULL));
    CHECK_FAILS(vesta_covariance_compute(covariance, NULL, VESTA_MEMORY_HOST),
                VESTA_INVALID_ARGUMENT, "values");
    CHECK_FAILS(vesta_covariance_compute(covariance, covariance_values(covariance, VESTA_OK), 9),
                VESTA_INVALID_ARGUMENT, "9");
    *sample_first_entry(matrix).value = INFINITY;
    CHECK_OK(vesta_matrix_set_values(opened.matrix, matrix->values, VESTA_MEMORY_HOST));
    covariance_values(covariance, VESTA_INVALID_STATE);
    CHECK(vesta_covariance_factor(covariance, NULL) == VESTA_NOT_FINITE);
    vesta_covariance_destroy(covariance);
    vesta_covariance_destroy(NULL);
    fixture_close(&opened);
    finish_context(context);
}

/* For the matrix with `diagonal` on its diagonal and `other` off it, whose columns are blocks. */
static void check_two_by_two(vesta_context *context, double diagonal, double other,
                             vesta_status expected)
{
    const sample *matrix = sample_symmetric(dense_sample(2, 2), VESTA_SYMMETRIC_LOWER);
    FOR_EACH_ENTRY (entry, matrix)
        *entry.value = entry.row == entry.column ? diagonal : other;
    fixture opened =
        open_in_double(context, matrix, FORM_DENSE_ROWS, VESTA_METHOD_DENSE_CHOLESKY, NULL);
    vesta_covariance *covariance = NULL;
    CHECK_OK(vesta_covariance_analyze(opened.solver, NULL, &covariance));
    CHECK_OK(vesta_covariance_factor(covariance, NULL));
    covariance_values(covariance, expected);
    vesta_covariance_destroy(covariance);
    fixture_close(&opened);
}

Test(covariance, tells_noise_and_overflow_from_a_result)
{
    vesta_context *context = test_context();
    check_two_by_two(context, 1, 1 - 1e-10, VESTA_OK);
    check_two_by_two(context, 1, 1 - 1e-15, VESTA_NOT_POSITIVE_DEFINITE);
    check_two_by_two(context, 1e-310, 0, VESTA_NOT_FINITE);
    check_two_by_two(context, 0, 0, VESTA_RANK_DEFICIENT);
    finish_context(context);
}

/* Bit g of `held` makes group g constant: the points, the cameras, or both. */
Test(covariance, takes_no_pairs_no_points_no_cameras_and_nothing_free)
{
    vesta_context *context = test_context();
    const sample *matrix = mixed_sample(VESTA_GENERAL);
    const pair_list pairs = marginals_and_others(matrix, FORM_BLOCKS, 20);
    uint8_t *constant = SCRATCH(uint8_t, matrix->column_blocks);
    for (int held = 1; held <= 3; held++) {
        for (int64_t block = 0; block < matrix->column_blocks; block++)
            constant[block] = held >> matrix->groups[block] & 1;
        const oracle truth = oracle_make(matrix, NULL, constant);
        fixture opened =
            open_in_double(context, matrix, FORM_BLOCKS, VESTA_METHOD_SPARSE_SCHUR, constant);
        vesta_covariance *all = covariance_for(&opened, &pairs);
        vesta_covariance *none = covariance_for(&opened, &(pair_list){0});
        CHECK_OK(vesta_covariance_factor(none, NULL));
        CHECK_OK(vesta_covariance_compute(none, NULL, VESTA_MEMORY_HOST));
        check_pairs(&pairs, covariance_values(all, VESTA_OK), matrix->columns,
                    oracle_inverse(&truth), NULL);
        vesta_covariance_destroy(none);
        vesta_covariance_destroy(all);
        fixture_close(&opened);
    }
    finish_context(context);
}

Test(covariance, predicts_its_memory_and_allocates_only_once)
{
    vesta_context *context = test_context();
    for (vesta_symmetry side = VESTA_GENERAL; side <= VESTA_SYMMETRIC_LOWER; side++) {
        fixture opened = open_in_double(context, mixed_sample(side), FORM_BLOCKS,
                                        VESTA_METHOD_SPARSE_SCHUR, NULL);
        CHECK_OK(vesta_solver_factor(opened.solver, NULL));
        const int64_t idle = memory_usage(context).device_bytes;
        vesta_context_reset_peak_memory(context);
        vesta_covariance *covariance = NULL;
        CHECK_OK(vesta_covariance_analyze(opened.solver, NULL, &covariance));
        covariance_values(covariance, VESTA_OK);
        const int64_t allocations = memory_usage(context).device_allocations;
        CHECK_OK(vesta_covariance_factor(covariance, NULL));
        covariance_values(covariance, VESTA_OK);
        CHECK(memory_usage(context).device_allocations == allocations);
        CHECK(memory_usage(context).peak_device_bytes - idle ==
              covariance_report(covariance).predicted_peak_bytes);
        vesta_covariance_destroy(covariance);
        CHECK(memory_usage(context).device_bytes == idle);
        fixture_close(&opened);
    }
    finish_context(context);
}

/*
 * Returns the bytes held at the end. If `needed` is not 0, computing must be refused with that
 * total, and the bytes are those held before.
 */
static int64_t compute_within(const sample *matrix, const pair_list *pairs, int64_t budget,
                              int64_t needed)
{
    vesta_context_options options = test_context_options();
    options.memory_budget = budget;
    vesta_context *context = NULL;
    CHECK_OK(vesta_context_create(&options, &context));
    fixture opened =
        open_in_double(context, matrix, FORM_BLOCKS, VESTA_METHOD_SPARSE_CHOLESKY, NULL);
    CHECK_OK(vesta_solver_factor(opened.solver, NULL));
    vesta_covariance *covariance = covariance_for(&opened, pairs);
    CHECK(covariance_report(covariance).solved_columns > 1);
    const int64_t analyzed = memory_usage(context).device_bytes;
    double *values = SCRATCH(double, covariance_report(covariance).value_count);
    const vesta_status status = vesta_covariance_compute(covariance, values, VESTA_MEMORY_HOST);
    if (needed > 0)
        CHECK_FAILS(status, VESTA_OUT_OF_DEVICE_MEMORY, "covariance", number_text(needed));
    else
        CHECK_OK(status);
    const int64_t held = needed > 0 ? analyzed : memory_usage(context).device_bytes;
    fixture_solve(&opened, random_vector(matrix->rows));
    vesta_covariance_destroy(covariance);
    fixture_close(&opened);
    finish_context(context);
    return held;
}

Test(covariance, names_the_budget_that_would_do)
{
    const graph_recipe chain = {"chain", GRAPH_CHAIN, 200, .size = {2, 2}};
    const sample *matrix = graph_sample(&chain);
    const pair_list pairs = marginals_and_others(matrix, FORM_BLOCKS, 4);
    const int64_t needed = compute_within(matrix, &pairs, 0, 0);
    compute_within(matrix, &pairs, needed, 0);
    /* First the factor's workspace for many vectors does not fit, and then nothing does. */
    const int64_t analyzed = compute_within(matrix, &pairs, needed - 1, needed);
    compute_within(matrix, &pairs, analyzed + 1, needed);
}

#ifdef VESTA_EMULATED
Test(covariance, leaks_nothing_when_any_allocation_fails)
{
    vesta_context *context = test_context();
    fixture opened = open_in_double(context, mixed_sample(VESTA_GENERAL), FORM_BLOCKS,
                                    VESTA_METHOD_SPARSE_SCHUR, NULL);
    CHECK_OK(vesta_solver_factor(opened.solver, NULL));
    double *values = SCRATCH(double, opened.sample->columns *opened.sample->columns);
    const int64_t idle = memory_usage(context).device_bytes;
    int64_t nth = 0;
    for (vesta_status status = VESTA_OUT_OF_DEVICE_MEMORY; status != VESTA_OK;) {
        emulator_fail_nth(EMULATOR_FAIL_DEVICE_ALLOCATION, ++nth);
        vesta_covariance *covariance = NULL;
        status = vesta_covariance_analyze(opened.solver, NULL, &covariance);
        if (status == VESTA_OK)
            status = vesta_covariance_compute(covariance, values, VESTA_MEMORY_HOST);
        if (status != VESTA_OK)
            CHECK_FAILS(status, VESTA_OUT_OF_DEVICE_MEMORY, "device memory");
        emulator_fail_nth(EMULATOR_FAIL_DEVICE_ALLOCATION, 0);
        if (covariance)
            covariance_values(covariance, VESTA_OK);
        vesta_covariance_destroy(covariance);
        CHECK(memory_usage(context).device_bytes == idle);
    }
    CHECK(nth > 20);
    fixture_close(&opened);
    finish_context(context);
}
#endif
