/* A sparse matrix that is nearly full is factored as a dense one. */
#include "harness.h"
#include "methods.h"
#include "problems/shapes.h"
#include "vesta/covariance.h"

enum {
    ROWS = 96,
    COLUMNS = 64
};

static const vesta_method SPARSE_AND_DENSE[][2] = {
    {VESTA_METHOD_SPARSE_QR, VESTA_METHOD_DENSE_QR},
    {VESTA_METHOD_SPARSE_CHOLESKY, VESTA_METHOD_DENSE_CHOLESKY},
    {VESTA_METHOD_AUTO, VESTA_METHOD_AUTO}};

static const double *solve_by(vesta_context *context, const sample *matrix, matrix_form form,
                              vesta_method method, const double *b)
{
    fixture opened =
        fixture_open(context, matrix, form, solver_options(method, VESTA_PRECISION_DOUBLE));
    CHECK_OK(vesta_solver_factor(opened.solver, NULL));
    const double *x = fixture_solve(&opened, b);
    fixture_close(&opened);
    return x;
}

/* The same bits show that the same calls have done the work. */
static void check_same_as_dense(const sample *matrix, matrix_form form, int methods)
{
    const double *b = random_vector(matrix->rows);
    const matrix_form dense = form == FORM_CSC ? FORM_DENSE_COLUMNS : FORM_DENSE_ROWS;
    vesta_context *context = test_context();
    for (int k = 0; k < methods; k++)
        CHECK(same_bits(matrix->columns, solve_by(context, matrix, form, SPARSE_AND_DENSE[k][0], b),
                        solve_by(context, matrix, dense, SPARSE_AND_DENSE[k][1], b)));
    finish_context(context);
}

Test(nearly_full, one_wide_block_is_read_in_place)
{
    check_same_as_dense(dense_sample(ROWS, COLUMNS), FORM_BLOCKS, LENGTH(SPARSE_AND_DENSE));
}

Test(nearly_full, so_are_full_rows_and_columns)
{
    check_same_as_dense(dense_sample(COLUMNS, ROWS), FORM_CSR, 1);
    check_same_as_dense(dense_sample(ROWS, COLUMNS), FORM_CSC, 1);
}

Test(nearly_full, many_right_sides_are_projected_by_the_blas)
{
    const sample *matrix = dense_sample(ROWS, COLUMNS);
    const matrix_form forms[] = {FORM_CSC, FORM_DENSE_COLUMNS};
    vesta_context *context = test_context();
    DECLARE(vesta_solve_options, sides);
    sides.count = 9;
    sides.b_memory = VESTA_MEMORY_DEVICE;
    const double *b = device_copy(context, sides.count * ROWS, random_vector(sides.count * ROWS));
    double *x[LENGTH(forms)];
    for (int k = 0; k < LENGTH(forms); k++) {
        fixture opened =
            fixture_open(context, matrix, forms[k],
                         solver_options(VESTA_METHOD_DENSE_CHOLESKY, VESTA_PRECISION_DOUBLE));
        x[k] = SCRATCH(double, sides.count *COLUMNS);
        CHECK_OK(vesta_solver_factor(opened.solver, NULL));
        CHECK_OK(vesta_solver_solve(opened.solver, b, x[k], &sides));
        fixture_close(&opened);
    }
    CHECK(same_bits(sides.count * COLUMNS, x[0], x[1]));
    finish_context(context);
}

/* As in ridge regression. A dense R would have an entry for each pair of columns. */
Test(nearly_full, a_few_damped_rows_stay_with_sparse_qr)
{
    const sample *matrix = dense_sample(64, 2000);
    vesta_solver_options options = solver_options(VESTA_METHOD_SPARSE_QR, VESTA_PRECISION_DOUBLE);
    options.damped = 1;
    vesta_context *context = test_context();
    fixture opened = fixture_open(context, matrix, FORM_CSR, options);
    CHECK(fixture_report(&opened).factor_nonzeros < matrix->columns * matrix->columns / 4);
    fixture_close(&opened);
    finish_context(context);
}

/* Every row has the wide block, and one of four small ones. */
static sample *wide_block_among_others(void)
{
    sample *matrix = sample_begin("a wide block", ROWS, 2L * ROWS);
    for (int block = 0; block < 5; block++)
        sample_add_column(matrix, block == 2 ? COLUMNS - 12 : 3);
    for (int row = 0; row < ROWS / 4; row++) {
        sample_add_row(matrix, 4);
        sample_add_cell(matrix, 2);
        sample_add_cell(matrix, (row % 4 + 3) % 5);
    }
    sample_finish(matrix, true);
    return matrix;
}

Test(nearly_full, other_layouts_are_copied)
{
    const sample *matrix = wide_block_among_others();
    check_same_as_dense(matrix, FORM_BLOCKS, 1);
    const vesta_damping damping = random_damping(COLUMNS);
    const oracle truth = oracle_make(matrix, &damping, NULL);
    vesta_context *context = test_context();
    fixture opened =
        fixture_open(context, matrix, FORM_BLOCKS,
                     solver_options(VESTA_METHOD_SPARSE_CHOLESKY, VESTA_PRECISION_DOUBLE));
    CHECK_OK(vesta_solver_factor(opened.solver, &damping));
    check_factor(&opened, &truth);

    /* Covariances still come by the caller's blocks. */
    double *unit = SCRATCH(double, COLUMNS);
    unit[0] = 1;
    double *blocks = SCRATCH(double, (int64_t)COLUMNS *COLUMNS);
    vesta_covariance *covariance = NULL;
    CHECK_OK(vesta_covariance_analyze(opened.solver, NULL, &covariance));
    CHECK_OK(vesta_covariance_compute(covariance, blocks, VESTA_MEMORY_HOST));
    CHECK(relative_difference(3, blocks, oracle_solve(&truth, unit, VESTA_RIGHT_SIDE_NORMAL)) <
          1e-10);
    vesta_covariance_destroy(covariance);
    fixture_close(&opened);
    finish_context(context);
}
