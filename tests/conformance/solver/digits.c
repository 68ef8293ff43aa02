/* Least squares by AUTO has six correct digits or a status, however weak the normal equations. */
#include "harness.h"
#include "methods.h"
#include "problems/deficient.h"

#include <math.h>
#include <string.h>

static table powers_table(int64_t rows, int64_t degree, double first)
{
    const table powers = table_zeros("powers", rows, degree + 1);
    for (int64_t i = 0; i < rows; i++)
        for (int64_t k = 0; k <= degree; k++)
            *table_at(powers, i, k) = pow(first + (double)i, (double)k);
    return powers;
}

static double *wave(int64_t rows)
{
    double *b = SCRATCH(double, rows);
    for (int64_t i = 0; i < rows; i++)
        b[i] = sin((double)i / 5);
    return b;
}

static void check_digits(int64_t count, const double *x, const double *expected)
{
    for (int64_t j = 0; j < count; j++)
        CHECK_THAT(fabs(x[j] - expected[j]) <= 1e-6 * fabs(expected[j]),
                   "entry %ld is %.10g, not %.10g", (long)j, x[j], expected[j]);
}

static fixture open_auto(vesta_context *context, table jacobian, matrix_form form,
                         vesta_precision precision)
{
    return fixture_open(context, table_sample(jacobian), form,
                        solver_options(VESTA_METHOD_AUTO, precision));
}

Test(digits, of_a_cubic_in_the_years)
{
    vesta_context *context = test_context();
    static const vesta_precision precisions[] = {VESTA_PRECISION_AUTO, VESTA_PRECISION_MIXED,
                                                 VESTA_PRECISION_EXTRA};
    for (int k = 0; k < 2 * LENGTH(precisions); k++) {
        fixture opened = open_auto(context, powers_table(26, 3, 2000),
                                   k % 2 ? FORM_CSR : FORM_DENSE_ROWS, precisions[k / 2]);
        CHECK_OK(vesta_solver_factor(opened.solver, NULL));
        check_digits(1, fixture_solve(&opened, wave(26)) + 3, (const double[]){7.2655334e-4});
        fixture_close(&opened);
    }
    finish_context(context);
}

/* The last column is a mixture of the others, but for `gap`. The units are anything. */
static table nearly_dependent(int64_t rows, int64_t columns, double gap)
{
    const table jacobian = table_zeros("nearly dependent", rows, columns);
    const double *mixture = random_vector(columns);
    const double *units = random_vector(columns);
    for (int64_t i = 0; i < rows; i++) {
        double *row = table_at(jacobian, i, 0);
        double last = gap * random_real(-1, 1);
        for (int64_t j = 0; j + 1 < columns; j++) {
            row[j] = i == j || random_integer(0, 2) == 0 ? random_real(0.5, 1) : 0;
            last += mixture[j] * row[j];
        }
        row[columns - 1] = last;
        for (int64_t j = 0; j < columns; j++)
            row[j] *= pow(10, 30 * units[j]);
    }
    return jacobian;
}

Test(digits, agree_with_an_svd_at_every_condition_number)
{
    vesta_context *context = test_context();
    const int cases = (current_target() == TARGET_EMULATOR ? 20 : 200) * thoroughness();
    int by_qr = 0;
    for (int k = 0; k < cases; k++) {
        const int64_t columns = random_integer(2, 12);
        const table jacobian =
            nearly_dependent(columns + random_integer(10, 40), columns, pow(10, -0.5 * (k % 19)));
        const double *b = random_vector(jacobian.rows);
        const svd_answer truth = svd_solve_at_full_rank(jacobian, b);
        fixture opened = open_auto(context, jacobian, (matrix_form)random_integer(0, FORMS - 1),
                                   k % 4 ? VESTA_PRECISION_AUTO : VESTA_PRECISION_MIXED);
        CHECK_OK(vesta_solver_factor(opened.solver, NULL));
        check_digits(columns, fixture_solve(&opened, b), truth.x);
        by_qr += is_qr(fixture_report(&opened).method);
        fixture_close(&opened);
    }
    CHECK_THAT(by_qr > 0 && by_qr < cases / 2, "QR solved %d of %d", by_qr, cases);
    finish_context(context);
}

/* J'J or J'b is out of the range of FP64, though J, b and x are not. */
Test(digits, are_kept_where_the_normal_equations_overflow_or_underflow)
{
    vesta_context *context = test_context();
    static const double sizes[][2] = {{1e160, 1}, {1e-160, 1e-160}, {1e-170, 1}, {1e-140, 1e-180}};
    for (int k = 0; k < 2 * LENGTH(sizes); k++) {
        const double *size = sizes[k / 2];
        const table line = powers_table(5, 1, 1);
        double b[5];
        for (int64_t i = 0; i < line.rows; i++) {
            b[i] = size[1] * (3 + 0.7 * *table_at(line, i, 1));
            *table_at(line, i, 0) *= size[0];
            *table_at(line, i, 1) *= size[0];
        }
        fixture opened =
            open_auto(context, line, k % 2 ? FORM_CSR : FORM_DENSE_ROWS, VESTA_PRECISION_AUTO);
        CHECK_OK(vesta_solver_factor(opened.solver, NULL));
        const double expected[] = {3 * (size[1] / size[0]), 0.7 * (size[1] / size[0])};
        check_digits(2, fixture_solve(&opened, b), expected);
        fixture_close(&opened);
    }
    finish_context(context);
}

Test(digits, come_from_qr_only_for_the_factor_that_needs_it)
{
    vesta_context *context = test_context();
    const table powers = powers_table(26, 4, 1000);
    const sample *matrix = table_sample(powers);
    uint8_t constant[5] = {0, 0, 0, 0, 0};
    vesta_solver_options options = solver_options(VESTA_METHOD_AUTO, VESTA_PRECISION_AUTO);
    options.constant_blocks = constant;
    fixture opened = fixture_open(context, matrix, FORM_CSR, options);
    memset(constant, 1, sizeof constant); /* The solver must not go back to the caller's array. */
    const double *expected = svd_solve_at_full_rank(powers, wave(26)).x;
    for (int round = 0; round < 2; round++) {
        const int64_t allocations = memory_usage(context).device_allocations;
        CHECK_OK(vesta_solver_factor(opened.solver, NULL));
        double *x = wave(26);
        CHECK_OK(vesta_solver_solve(opened.solver, x, x, NULL));
        check_digits(5, x, expected);
        CHECK(round == 0 || memory_usage(context).device_allocations == allocations);
        const vesta_solver_report report = fixture_report(&opened);
        CHECK(report.method == VESTA_METHOD_SPARSE_QR && report.rank == 5);
        CHECK(strstr(report.method_reason, "ill-conditioned"));
        double number = 0;
        CHECK_OK(vesta_solver_log_determinant(opened.solver, &number));
        CHECK_OK(vesta_solver_condition(opened.solver, &number));
        CHECK(number > 1e15);

        DECLARE(vesta_damping, damping);
        damping.alpha = 1e-3;
        CHECK_OK(vesta_solver_factor(opened.solver, &damping));
        fixture_solve(&opened, wave(26));
        CHECK(!is_qr(fixture_report(&opened).method));
        CHECK(fixture_report(&opened).refinement_steps == 0);
    }
    fixture_close(&opened);
    finish_context(context);
}

/* Ridge regression is least squares with more rows. */
Test(digits, are_kept_under_a_slight_damping)
{
    vesta_context *context = test_context();
    const table powers = powers_table(26, 2, 2000);
    const table stacked = table_zeros("stacked", 29, 3);
    memcpy(stacked.values, powers.values, sizeof(double) * 26 * 3);
    for (int64_t j = 0; j < 3; j++)
        *table_at(stacked, 26 + j, j) = 1e-5;
    double *b = wave(29);
    b[26] = b[27] = b[28] = 0;
    fixture opened = open_auto(context, powers, FORM_DENSE_ROWS, VESTA_PRECISION_AUTO);
    DECLARE(vesta_damping, damping);
    damping.beta = 1e-10;
    CHECK_OK(vesta_solver_factor(opened.solver, &damping));
    check_digits(3, fixture_solve(&opened, b), svd_solve_at_full_rank(stacked, b).x);
    fixture_close(&opened);
    finish_context(context);
}

Test(digits, are_kept_by_a_solve_with_the_factor_of_a_covariance)
{
    vesta_context *context = test_context();
    for (int degree = 2; degree <= 3; degree++) {
        const table powers = powers_table(26, degree, 2000);
        const double *b = wave(26);
        fixture opened = open_auto(context, powers, FORM_CSR, VESTA_PRECISION_AUTO);
        vesta_covariance *covariance = NULL;
        CHECK_OK(vesta_covariance_analyze(opened.solver, NULL, &covariance));
        CHECK_OK(vesta_covariance_factor(covariance, NULL));
        check_digits(degree + 1, fixture_solve(&opened, b), svd_solve_at_full_rank(powers, b).x);
        vesta_covariance_destroy(covariance);
        fixture_close(&opened);
    }
    finish_context(context);
}

/* As in the last step of Gauss-Newton, x is all rounding. That is no reason to refuse it. */
Test(digits, are_found_for_a_residual_that_is_already_least)
{
    vesta_context *context = test_context();
    for (int k = 0; k < 8; k++) {
        const table jacobian = nearly_dependent(30, 5, pow(10, -k));
        double *b = random_vector(jacobian.rows);
        fixture opened = open_auto(context, jacobian, FORM_CSR, VESTA_PRECISION_AUTO);
        CHECK_OK(vesta_solver_factor(opened.solver, NULL));
        for (int step = 0; step < 3; step++) {
            const double *x = fixture_solve(&opened, b);
            const double residual = table_residual(jacobian, x, b);
            CHECK(fabs(residual / svd_solve_at_full_rank(jacobian, b).residual - 1) < 1e-9);
            for (int64_t i = 0; i < jacobian.rows * jacobian.columns; i++)
                b[i / jacobian.columns] -= jacobian.values[i] * x[i % jacobian.columns];
        }
        fixture_close(&opened);
    }
    finish_context(context);
}

Test(digits, of_a_covariance_are_kept_while_qr_stands_in)
{
    vesta_context *context = test_context();
    const table line = powers_table(20, 1, 1.7e9);
    fixture opened = open_auto(context, line, FORM_CSR, VESTA_PRECISION_AUTO);
    vesta_covariance *covariance = NULL;
    CHECK_OK(vesta_covariance_analyze(opened.solver, NULL, &covariance));
    CHECK_OK(vesta_solver_factor(opened.solver, NULL));
    CHECK(is_qr(fixture_report(&opened).method));
    double variances[2];
    CHECK_OK(vesta_covariance_compute(covariance, variances, VESTA_MEMORY_HOST));
    check_digits(1, variances + 1, (const double[]){12.0 / (20 * (20 * 20 - 1))});
    check_digits(2, fixture_solve(&opened, wave(20)), svd_solve_at_full_rank(line, wave(20)).x);
    vesta_covariance_destroy(covariance);
    fixture_close(&opened);
    finish_context(context);
}

/* A long row makes J'J dense, so that under a budget AUTO must iterate. */
Test(digits, are_kept_or_refused_where_no_factor_fits)
{
    const int64_t columns = 400;
    for (int k = 0; k < 3; k++) {
        const double gap = pow(1e-3, k);
        const table jacobian = table_zeros("long row", columns + 1, columns);
        for (int64_t j = 0; j < columns; j++) {
            *table_at(jacobian, j, j) = j < 2 ? gap : 1;
            *table_at(jacobian, columns, j) = 1;
        }
        double *expected = SCRATCH(double, columns);
        double *b = SCRATCH(double, columns + 1);
        for (int64_t j = 0; j < columns; j++) {
            b[columns] += expected[j] = (double)random_integer(1, 9);
            b[j] = *table_at(jacobian, j, j) * expected[j];
        }
        vesta_context_options limited = test_context_options();
        limited.memory_budget = 400000;
        vesta_context *context = NULL;
        CHECK_OK(vesta_context_create(&limited, &context));
        fixture opened = open_auto(context, jacobian, FORM_CSR, VESTA_PRECISION_AUTO);
        CHECK(is_iterative(fixture_report(&opened).method));
        CHECK_OK(vesta_solver_factor(opened.solver, NULL));
        const vesta_status status = vesta_solver_solve(opened.solver, b, b, NULL);
        CHECK(status == VESTA_OK || (k == 2 && status == VESTA_NOT_CONVERGED));
        if (status == VESTA_OK)
            check_digits(columns, b, expected);
        fixture_close(&opened);
        finish_context(context);
    }
}
