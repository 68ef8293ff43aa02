/* Cholesky refuses a matrix that is singular to working precision, and no other. */
#include "harness.h"
#include "methods.h"
#include "problems/deficient.h"
#include "problems/shapes.h"

#ifdef VESTA_HAVE_REFERENCE
#include "vesta/reference.h"
#endif

#include <math.h>

static const vesta_method METHODS[] = {VESTA_METHOD_AUTO, VESTA_METHOD_DENSE_CHOLESKY,
                                       VESTA_METHOD_SPARSE_CHOLESKY, VESTA_METHOD_DENSE_SCHUR,
                                       VESTA_METHOD_SPARSE_SCHUR};
static const vesta_precision PRECISIONS[] = {VESTA_PRECISION_AUTO, VESTA_PRECISION_MIXED,
                                             VESTA_PRECISION_SINGLE};

/* The lower triangle of J'J, summed in FP64 as a user would. */
static sample *gram_sample(table jacobian)
{
    const int64_t order = jacobian.columns;
    const table gram = table_zeros(jacobian.name, order, order);
    for (int64_t row = 0; row < jacobian.rows; row++)
        for (int64_t i = 0; i < order; i++)
            for (int64_t j = 0; j <= i && *table_at(jacobian, row, i) != 0; j++)
                *table_at(gram, i, j) += *table_at(jacobian, row, i) * *table_at(jacobian, row, j);
    sample *matrix = table_sample(gram);
    matrix->symmetry = VESTA_SYMMETRIC_LOWER;
    return matrix;
}

static void join(table incidence, int64_t edge, int64_t from, int64_t to, double weight)
{
    *table_at(incidence, edge, from) = weight;
    *table_at(incidence, edge, to) = -weight;
}

/* A connected graph: a random tree and some more edges, with weights over this many decades. */
static table connected_graph(int64_t vertices, double decades)
{
    const table incidence = table_zeros("graph", vertices + vertices / 2, vertices);
    for (int64_t edge = 0; edge < incidence.rows; edge++) {
        const int64_t to = edge + 1 < vertices ? edge + 1 : random_integer(1, vertices - 1);
        join(incidence, edge, random_integer(0, to - 1), to, pow(10, random_real(0, decades / 2)));
    }
    return incidence;
}

/* Each edge is `growth` times as stiff as the last, so that no pivot need be small. */
static table graded_path(int64_t vertices, double growth)
{
    const table incidence = table_zeros("graded path", vertices, vertices);
    for (int64_t edge = 0; edge + 1 < vertices; edge++)
        join(incidence, edge, edge, edge + 1, pow(growth, (double)edge / 2));
    return incidence;
}

static table scale_columns(table jacobian, double decades)
{
    for (int64_t j = 0; j < jacobian.columns; j++) {
        const double scale = pow(10, random_real(-decades, decades));
        for (int64_t i = 0; i < jacobian.rows; i++)
            *table_at(jacobian, i, j) *= scale;
    }
    return jacobian;
}

/* Checks the status of the matrix as a batch of one, and returns the column that is named. */
static int64_t check_in_batch(vesta_context *context, const sample *matrix, vesta_status expected)
{
    const matrix_input input = sample_input(matrix, FORM_CSR);
    vesta_matrix *pattern = NULL;
    vesta_batch *batch = NULL;
    int64_t column = 0;
    CHECK_OK(input_create_matrix(&input, context, &pattern));
    CHECK_OK(vesta_batch_analyze(pattern, NULL, &batch));
    CHECK_OK(vesta_batch_set_values(batch, 1, input.values, VESTA_MEMORY_HOST));
    CHECK_THAT(vesta_batch_factor(batch, NULL) == expected, "a batch judges it otherwise");
    CHECK_OK(vesta_batch_statuses(batch, NULL, &column));
    CHECK(expected == VESTA_OK ? column == -1 : column >= 0 && column < matrix->columns);
    vesta_batch_destroy(batch);
    vesta_matrix_destroy(pattern);
    return column;
}

/* Returns the column that is named. */
static int64_t check_refused(vesta_context *context, const sample *matrix,
                             vesta_solver_options options, const vesta_damping *damping)
{
    fixture opened = {matrix, options, sample_matrix(context, matrix, FORM_CSR), NULL};
    describe_fixture(matrix, FORM_CSR, options);
    CHECK_OK(vesta_solver_analyze(opened.matrix, &options, &opened.solver));
    const vesta_status status = vesta_solver_factor(opened.solver, damping);
    const int64_t column = fixture_report(&opened).failed_column;
    CHECK_FAILS(status, VESTA_NOT_POSITIVE_DEFINITE, "column", number_text(column));
    CHECK(column >= 0 && column < matrix->columns);
    double *x = random_vector(matrix->rows + matrix->columns);
    CHECK_FAILS(vesta_solver_solve(opened.solver, x, x, NULL), VESTA_INVALID_STATE, "factor");

    DECLARE(vesta_damping, enough);
    enough.alpha = 1e-2;
    enough.beta = 1e-300;
    CHECK_OK(vesta_solver_factor(opened.solver, &enough));
    fixture_close(&opened);
    return column;
}

static void check_every_method(vesta_context *context, const sample *matrix)
{
    for (int i = 0; i < LENGTH(METHODS); i++)
        for (int k = 0; k < LENGTH(PRECISIONS); k++)
            check_refused(context, matrix, solver_options(METHODS[i], PRECISIONS[k]), NULL);
#ifdef VESTA_HAVE_REFERENCE
    for (int i = 0; current_target() == TARGET_CPU && i < LENGTH(METHODS); i++) {
        vesta_solver_options options = solver_options(METHODS[i], VESTA_PRECISION_DOUBLE);
        options.reference = vesta_reference_suitesparse();
        check_refused(context, matrix, options, NULL);
    }
#endif
}

Test(singular, is_refused_by_every_method)
{
    vesta_context *context = test_context();
    static const double entries[] = {2, 0.3};
    for (int i = 0; i < LENGTH(entries); i++) {
        const sample *matrix = gram_sample(graded_path(2, 1));
        FOR_EACH_ENTRY (entry, matrix)
            *entry.value = entries[i];
        check_every_method(context, matrix);
    }
    check_every_method(context, gram_sample(graded_path(39, 1)));
    check_every_method(context, table_sample(connected_graph(12, 1)));
    finish_context(context);
}

static table random_singular(int kind)
{
    const int64_t size = random_integer(3, current_target() == TARGET_EMULATOR ? 30 : 90);
    switch (kind % 5) {
    case 0:
        return connected_graph(size, 1);
    case 1:
        return scale_columns(connected_graph(size, 12), 60);
    case 2:
        return graded_path(size, pow(3, random_real(-1, 1)));
    case 3:
        return one_hot_table(20 * size, 2, 3);
    default:
        return scale_columns(product_table(2 * size, size - 1, size, 0.5), 1);
    }
}

Test(singular, is_refused_wherever_rounding_hides_the_zero_pivot)
{
    vesta_context *context = test_context();
    const int cases = (current_target() == TARGET_EMULATOR ? 20 : 400) * thoroughness();
    for (int k = 0; k < cases; k++) {
        const table jacobian = random_singular(k);
        vesta_solver_options options =
            solver_options(METHODS[random_integer(0, LENGTH(METHODS) - 1)],
                           PRECISIONS[random_integer(0, LENGTH(PRECISIONS) - 1)]);
        options.ordering = k % 3 ? VESTA_ORDERING_AUTO : VESTA_ORDERING_NATURAL;
        const sample *matrix = k % 2 ? gram_sample(jacobian) : table_sample(jacobian);
        check_refused(context, matrix, options, NULL);
        check_in_batch(context, matrix, VESTA_NOT_POSITIVE_DEFINITE);
    }
    finish_context(context);
}

/* Equal terms round alike, so J'J is off by far more than one epsilon. */
Test(singular, is_refused_after_a_long_sum)
{
    vesta_context *context = test_context();
    for (int64_t rows = 10000; rows < 10004; rows++) {
        const table twins = table_zeros("twins", rows, 2);
        for (int64_t i = 0; i < 2 * rows; i++)
            twins.values[i] = i % 2 ? 0.9 - 0.2 * (double)(rows - 10000) : 1;
        check_refused(context, table_sample(twins),
                      solver_options(VESTA_METHOD_DENSE_CHOLESKY, VESTA_PRECISION_DOUBLE), NULL);
        check_in_batch(context, table_sample(twins), VESTA_NOT_POSITIVE_DEFINITE);
    }
    finish_context(context);
}

Test(singular, names_a_column_of_the_null_vector)
{
    vesta_context *context = test_context();
    for (int k = 0; k < 10; k++) {
        const table jacobian = table_zeros("hidden", 12, 8);
        for (int64_t i = 0; i < jacobian.rows; i++) {
            double *row = table_at(jacobian, i, 0);
            for (int64_t j = 0; j < jacobian.columns; j++)
                row[j] = random_real(-1, 1);
            row[5] = 0.3 * row[2] + row[3];
        }
        vesta_solver_options options = solver_options(METHODS[k % 3], VESTA_PRECISION_DOUBLE);
        options.constant_blocks = (const uint8_t[8]){[1] = 1};
        const int64_t column = check_refused(context, table_sample(jacobian), options, NULL);
        CHECK_THAT(column == 2 || column == 3 || column == 5, "it names %ld", (long)column);
        const int64_t named =
            check_in_batch(context, table_sample(jacobian), VESTA_NOT_POSITIVE_DEFINITE);
        CHECK_THAT(named == 2 || named == 3 || named == 5, "a batch names %ld", (long)named);
    }
    finish_context(context);
}

Test(singular, is_refused_under_a_damping_that_is_lost_in_rounding)
{
    vesta_context *context = test_context();
    for (int k = 0; k < 30; k++) {
        /* Two graphs side by side, of which only the first may get a real damping. */
        const table jacobian = table_zeros("two paths", 8, 8);
        for (int64_t edge = 0; edge < 7; edge += 1 + (edge == 2))
            join(jacobian, edge, edge, edge + 1, random_real(1, 2));
        DECLARE(vesta_damping, damping);
        damping.vector = k % 3 == 0 ? (const double[8]){1, 1, 1, 1} : NULL;
        damping.alpha = k % 3 == 1 ? 1e-18 : 0;
        damping.beta = k % 3 == 2 ? 1e-18 : 0;
        check_refused(context, k % 2 ? gram_sample(jacobian) : table_sample(jacobian),
                      solver_options(METHODS[k % LENGTH(METHODS)], VESTA_PRECISION_AUTO), &damping);
    }
    finish_context(context);
}

/* A Laplacian whose degrees come as the damping. Only a use of the factor can show it up. */
Test(singular, is_refused_where_the_damping_cancels_a_negative_eigenvalue)
{
    vesta_context *context = test_context();
    for (int k = 0; k < 60; k++) {
        const sample *matrix = gram_sample(connected_graph(2 + k / 2, 1));
        double *roots = SCRATCH(double, matrix->columns);
        FOR_EACH_ENTRY (entry, matrix)
            if (entry.row == entry.column) {
                roots[entry.row] = sqrt(*entry.value / 2);
                *entry.value /= 2;
            }
        DECLARE(vesta_damping, damping);
        damping.vector = roots;
        fixture opened = fixture_open(
            context, matrix, FORM_CSR,
            solver_options(METHODS[k % LENGTH(METHODS)], PRECISIONS[k % LENGTH(PRECISIONS)]));
        double *x = random_vector(matrix->columns);
        vesta_status status = vesta_solver_factor(opened.solver, &damping);
        if (status == VESTA_OK)
            status = k % 4 ? vesta_solver_solve(opened.solver, x, x, NULL)
                           : vesta_solver_log_determinant(opened.solver, x);
        CHECK_FAILS(status, VESTA_NOT_POSITIVE_DEFINITE, "column");

        damping.beta = 1e-6;
        CHECK_OK(vesta_solver_factor(opened.solver, &damping));
        if (PRECISIONS[k % LENGTH(PRECISIONS)] != VESTA_PRECISION_SINGLE)
            fixture_solve(&opened, random_vector(matrix->columns));
        fixture_close(&opened);
    }
    finish_context(context);
}

Test(singular, is_refused_by_a_solve_with_the_factor_of_a_covariance)
{
    vesta_context *context = test_context();
    for (int k = 0; k < 30; k++) {
        const table jacobian = connected_graph(2 + k, 1);
        fixture opened =
            fixture_open(context, k % 2 ? gram_sample(jacobian) : table_sample(jacobian), FORM_CSR,
                         solver_options(METHODS[k % LENGTH(METHODS)], VESTA_PRECISION_AUTO));
        vesta_covariance *covariance = NULL;
        CHECK_OK(vesta_covariance_analyze(opened.solver, NULL, &covariance));
        double *x = random_vector(jacobian.rows);
        vesta_status status = vesta_covariance_factor(covariance, NULL);
        if (status == VESTA_OK)
            status = vesta_solver_solve(opened.solver, x, x, NULL);
        CHECK(status == VESTA_NOT_POSITIVE_DEFINITE);
        vesta_covariance_destroy(covariance);
        fixture_close(&opened);
    }
    finish_context(context);
}

/* A prior this weak on one vertex leaves a scaled condition number of up to 1e13. */
Test(singular, is_not_confused_with_bad_scaling_or_a_large_condition_number)
{
    vesta_context *context = test_context();
    for (int k = 0; k < 24; k++) {
        const table jacobian = graded_path(20, 1);
        *table_at(jacobian, 19, 0) = pow(10, -0.5 * (k % 12));
        const sample *matrix = gram_sample(scale_columns(jacobian, 70));
        fixture opened =
            fixture_open(context, matrix, FORM_CSR,
                         solver_options(METHODS[k % LENGTH(METHODS)], PRECISIONS[k / 12]));
        CHECK_OK(vesta_solver_factor(opened.solver, NULL));
        const oracle truth = oracle_make(matrix, NULL, NULL);
        double logarithm = 0;
        CHECK_OK(vesta_solver_log_determinant(opened.solver, &logarithm));
        CHECK(fabs(logarithm - truth.log_determinant) < 1e-3);
        check_in_batch(context, matrix, VESTA_OK);
        fixture_close(&opened);
    }
    finish_context(context);
}

Test(singular, is_cured_by_a_constant_block)
{
    vesta_context *context = test_context();
    const sample *matrix = gram_sample(connected_graph(15, 3));
    const uint8_t constant[15] = {[4] = 1};
    const oracle truth = oracle_make(matrix, NULL, constant);
    for (int i = 0; i < 2; i++) {
        vesta_solver_options options = solver_options(METHODS[i], VESTA_PRECISION_DOUBLE);
        options.constant_blocks = constant;
        check_method(context, &truth, NULL, i ? FORM_DENSE_ROWS : FORM_CSC, options);
    }
    finish_context(context);
}

#ifdef VESTA_EMULATED
static int64_t launches_to_factor(const fixture *opened, const vesta_damping *damping)
{
    const int64_t before = emulator_read_counters().launches;
    CHECK_OK(vesta_solver_factor(opened->solver, damping));
    return emulator_read_counters().launches - before;
}

Test(singular, is_not_looked_for_where_the_damping_bounds_the_condition)
{
    vesta_context *context = test_context();
    const sample *matrix = mixed_sample(VESTA_GENERAL);
    fixture opened =
        fixture_open(context, matrix, FORM_BLOCKS,
                     solver_options(VESTA_METHOD_SPARSE_SCHUR, VESTA_PRECISION_DOUBLE));
    vesta_damping damping = random_damping(matrix->columns);
    const int64_t strong = launches_to_factor(&opened, &damping);
    damping.vector = scratch_filled(matrix->columns, 1e-9);
    CHECK(launches_to_factor(&opened, &damping) > strong);
    damping.vector = scratch_filled(matrix->columns, 1e-5);
    CHECK(launches_to_factor(&opened, &damping) == strong);
    fixture_close(&opened);
    finish_context(context);
}
#endif
