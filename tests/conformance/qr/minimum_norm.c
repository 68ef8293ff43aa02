/* Solutions of minimum norm at deficient rank, against an SVD. */
#include "harness.h"
#include "problems/deficient.h"
#include "problems/qr_cases.h"

#include <math.h>

static fixture open_deficient(vesta_context *context, table matrix, vesta_solver_options options)
{
    const bool dense = options.method == VESTA_METHOD_DENSE_QR;
    options.minimum_norm = 1;
    const fixture opened =
        fixture_open(context, table_sample(matrix), dense ? FORM_DENSE_ROWS : FORM_CSR, options);
    CHECK_FAILS(vesta_solver_factor(opened.solver, NULL), VESTA_RANK_DEFICIENT, "rank");
    return opened;
}

static void check_against_svd(vesta_context *context, table matrix, bool in_single_too)
{
    const double *b = random_vector(matrix.rows);
    const svd_answer expected = svd_solve(matrix, b);
    vesta_solver_options options;
    for (int i = 0; select_qr(i, &options); i++) {
        const bool single = options.precision == VESTA_PRECISION_SINGLE;
        if (single && !in_single_too)
            continue;
        fixture opened = open_deficient(context, matrix, options);
        const double error =
            relative_difference(matrix.columns, fixture_solve(&opened, b), expected.x);
        CHECK_THAT(error < (single ? 1e-4 : 1e-10), "the error is %g", error);
        fixture_close(&opened);
    }
}

Test(qr, gives_the_solution_of_minimum_norm_if_asked)
{
    const table matrices[] = {one_hot_table(30, 3, 3), incidence_table(16, 16),
                              product_table(12, 1, 5, 1), table_zeros("zeros", 3, 2)};
    vesta_context *context = test_context();
    for (int k = 0; k < LENGTH(matrices); k++)
        check_against_svd(context, matrices[k], true);
    finish_context(context);
}

/* Powers of two keep the dependences exact. */
static table with_graded_columns(table matrix, int exponent)
{
    for (int64_t j = 0; j < matrix.columns; j++) {
        const double scale = ldexp(1, (int)random_integer(-exponent, exponent));
        for (int64_t i = 0; i < matrix.rows; i++)
            *table_at(matrix, i, j) *= scale;
    }
    return matrix;
}

Test(qr, minimum_norm_survives_many_dependent_columns_of_any_size)
{
    const int64_t rank = current_target() == TARGET_EMULATOR ? 4 : 25;
    const table tall = with_graded_columns(product_table(3 * rank, rank, 2 * rank, 1), 16);
    vesta_context *context = test_context();
    check_against_svd(context, tall, false);
    check_against_svd(
        context,
        table_transposed(with_graded_columns(product_table(3 * rank, rank, 2 * rank, 1), 8)),
        false);
    finish_context(context);
}

Test(qr, minimum_norm_survives_a_low_rank_and_zero_columns)
{
    vesta_context *context = test_context();
    for (int64_t rank = 2; rank <= 12; rank += 10) {
        const table matrix = product_table(26, rank, 24, 1);
        for (int64_t i = 0; i < matrix.rows; i++)
            *table_at(matrix, i, 0) = *table_at(matrix, i, 7) = 0;
        check_against_svd(context, matrix, false);
    }
    finish_context(context);
}

/* Gaussians at evenly spaced centres, whose singular values fall steadily to zero. */
static table gaussian_table(int64_t rows, int64_t columns, double width)
{
    const table matrix = table_zeros("Gaussians", rows, columns);
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < columns; j++) {
            const double distance =
                (double)i / (double)(rows - 1) - (double)j / (double)(columns - 1);
            *table_at(matrix, i, j) = exp(-distance * distance / (width * width));
        }
    return matrix;
}

/* The Gaussians span the sine, so no least-squares solution leaves more than the noise. */
Test(qr, minimum_norm_fits_where_the_singular_values_have_no_gap)
{
    const bool emulated = current_target() == TARGET_EMULATOR;
    const table matrices[] = {
        gaussian_table(40, 30, 0.4),
        gaussian_table(30, 40, 0.4),
        with_graded_columns(gaussian_table(emulated ? 30 : 135, emulated ? 20 : 71, 0.45), 10),
        gaussian_table(600, 300, 0.05),
        gaussian_table(300, 300, 0.2),
        gaussian_table(200, 260, 0.1)};
    vesta_context *context = test_context();
    for (int k = 0; k < (emulated ? 3 : LENGTH(matrices)); k++) {
        const table matrix = matrices[k];
        double *b = random_vector(matrix.rows);
        const double noise = table_residual(matrix, SCRATCH(double, matrix.columns), b);
        for (int64_t i = 0; i < matrix.rows; i++)
            b[i] += 100 * sin(5.0 * (double)i / (double)(matrix.rows - 1));
        for (vesta_method method = VESTA_METHOD_DENSE_QR; method <= VESTA_METHOD_SPARSE_QR;
             method++) {
            fixture opened =
                open_deficient(context, matrix, solver_options(method, VESTA_PRECISION_DOUBLE));
            const double residual = table_residual(matrix, fixture_solve(&opened, b), b);
            CHECK_THAT(residual < noise, "matrix %d leaves %g of %g", k, residual, noise);
            fixture_close(&opened);
        }
    }
    finish_context(context);
}

Test(qr, minimum_norm_applies_the_pseudo_inverse_of_the_normal_equations)
{
    const table ones = {"ones", 3, 2, scratch_filled(6, 1)};
    vesta_context *context = test_context();
    DECLARE(vesta_solve_options, normal);
    normal.right_side = VESTA_RIGHT_SIDE_NORMAL;
    vesta_solver_options options;
    for (int i = 0; select_qr(i, &options); i++) {
        fixture opened = open_deficient(context, ones, options);
        double x[] = {12, 0};
        CHECK_OK(vesta_solver_solve(opened.solver, x, x, &normal));
        CHECK(relative_difference(2, x, (double[]){1, 1}) < fixture_tolerance(&opened));
        fixture_close(&opened);
    }
    finish_context(context);
}

/* The two heavy columns are parallel but for their rounding, which is as long as the light one. */
Test(qr, admits_that_rounding_hides_the_solution_of_minimum_norm)
{
    const table matrix = {"heavy twins", 8, 3, random_vector(24)};
    for (int64_t i = 0; i < matrix.rows; i++) {
        *table_at(matrix, i, 1) *= 1e17;
        *table_at(matrix, i, 2) = 0.3 * *table_at(matrix, i, 1);
    }
    vesta_context *context = test_context();
    fixture opened = open_deficient(context, matrix,
                                    solver_options(VESTA_METHOD_DENSE_QR, VESTA_PRECISION_DOUBLE));
    CHECK_FAILS(vesta_solver_solve(opened.solver, random_vector(8), SCRATCH(double, 3), NULL),
                VESTA_NOT_CONVERGED, "out of reach");
    fixture_close(&opened);
    finish_context(context);
}
