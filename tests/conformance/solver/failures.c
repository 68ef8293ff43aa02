/* A failure is named in the caller's numbering, and leaves the solver usable. */
#include "harness.h"
#include "methods.h"
#include "problems/shapes.h"

#include <math.h>

static void upload(const fixture *opened)
{
    CHECK_OK(vesta_matrix_set_values(opened->matrix, opened->sample->values, VESTA_MEMORY_HOST));
}

static void check_no_factor(const fixture *opened)
{
    double *x = random_vector(opened->sample->rows + opened->sample->columns);
    CHECK_FAILS(vesta_solver_solve(opened->solver, x, x, NULL), VESTA_INVALID_STATE, "factor");
    CHECK_FAILS(vesta_solver_log_determinant(opened->solver, x),
                is_iterative(opened->options.method) ? VESTA_UNSUPPORTED : VESTA_INVALID_STATE,
                "factor");
}

static void check_recovers(const fixture *opened, const vesta_damping *damping)
{
    CHECK_OK(vesta_solver_factor(opened->solver, damping));
    CHECK(fixture_report(opened).failed_column == -1 && fixture_report(opened).failed_block == -1);
    const oracle truth = oracle_make(opened->sample, damping, NULL);
    check_factor(opened, &truth);
}

static void check_breakdown(const fixture *opened, sample *matrix, int64_t column)
{
    const int64_t block = sample_block_of_column(matrix, column);
    sample_spoil_column(matrix, column);
    upload(opened);
    CHECK_FAILS(vesta_solver_factor(opened->solver, NULL), VESTA_NOT_POSITIVE_DEFINITE, "column",
                number_text(column), "block", number_text(block));
    CHECK(fixture_report(opened).failed_column == column);
    CHECK(fixture_report(opened).failed_block == block);
    check_no_factor(opened);

    DECLARE(vesta_damping, damping);
    damping.beta = 100;
    check_recovers(opened, &damping);
    sample_randomize(matrix);
    upload(opened);
    check_recovers(opened, NULL);
}

Test(solver, names_the_column_that_is_not_positive_definite)
{
    vesta_context *context = test_context();
    FOR_EACH_METHOD (method)
        for (vesta_symmetry side = VESTA_GENERAL; side <= VESTA_SYMMETRIC_LOWER; side++) {
            sample *matrix = mixed_sample(side);
            vesta_solver_options options = method_options(method);
            options.elimination_groups = matrix->groups;
            fixture opened = fixture_open(context, matrix, FORM_BLOCKS, options);
            check_recovers(&opened, NULL);
            /* The last column of a point and of a camera, and one at random. */
            for (int32_t group = 0; group < 2; group++) {
                int64_t block = matrix->column_blocks - 1;
                while (matrix->groups[block] != group)
                    block--;
                check_breakdown(&opened, matrix, matrix->column_starts[block + 1] - 1);
            }
            check_breakdown(&opened, matrix, random_integer(0, matrix->columns - 1));
            fixture_close(&opened);
        }
    finish_context(context);
}

Test(solver, numbers_a_failure_past_constant_blocks_and_in_scalar_layouts)
{
    vesta_context *context = test_context();
    FOR_EACH_METHOD (method)
        for (matrix_form form = FORM_BLOCKS; form < FORMS; form += 2) {
            if (!takes_dense_layouts(method) && form >= FORM_DENSE_COLUMNS)
                continue;
            const sample *matrix = mixed_sample(VESTA_SYMMETRIC_UPPER);
            const int64_t column = random_integer(matrix->columns / 2, matrix->columns - 1);
            sample_spoil_column(matrix, column);
            uint8_t *constant = SCRATCH(uint8_t, matrix->columns);
            constant[1] = 1;
            vesta_solver_options options = method_options(method);
            options.constant_blocks = constant;
            fixture opened = fixture_open(context, matrix, form, options);
            CHECK_FAILS(vesta_solver_factor(opened.solver, NULL), VESTA_NOT_POSITIVE_DEFINITE,
                        number_text(column));
            CHECK(fixture_report(&opened).failed_column == column);
            CHECK(fixture_report(&opened).failed_block ==
                  (form == FORM_BLOCKS ? sample_block_of_column(matrix, column) : column));
            fixture_close(&opened);
        }
    finish_context(context);
}

static sample_entry random_used_entry(const sample *matrix)
{
    sample_entry chosen = {0};
    int64_t seen = 0;
    FOR_EACH_ENTRY (entry, matrix)
        if (entry.used && random_integer(0, seen++) == 0)
            chosen = entry;
    return chosen;
}

static void check_bad_entry(vesta_context *context, const method_case *method, vesta_symmetry side,
                            matrix_form form, double bad)
{
    const sample *matrix = mixed_sample(side);
    const sample_entry entry = random_used_entry(matrix);
    CHECK(entry.value);
    const double good = *entry.value;
    *entry.value = bad;
    fixture opened = fixture_open(context, matrix, form, method_options(method));
    CHECK_FAILS(vesta_solver_factor(opened.solver, NULL), VESTA_NOT_FINITE, number_text(entry.row),
                number_text(entry.column));
    check_no_factor(&opened);
    if (form == FORM_BLOCKS) {
        *entry.value = good;
        upload(&opened);
        check_recovers(&opened, NULL);
    }
    fixture_close(&opened);
}

static void check_bad_vectors(vesta_context *context, const method_case *method,
                              vesta_symmetry side, double bad)
{
    const sample *matrix = mixed_sample(side);
    fixture opened = fixture_open(context, matrix, FORM_BLOCKS, method_options(method));
    DECLARE(vesta_damping, damping);
    double *vector = random_vector(matrix->columns);
    vector[11] = bad;
    damping.vector = vector;
    CHECK_FAILS(vesta_solver_factor(opened.solver, &damping), VESTA_NOT_FINITE, "damping", "11");
    check_recovers(&opened, NULL);

    double *b = random_vector(matrix->rows);
    b[random_used_entry(matrix).row] = bad;
    CHECK_FAILS(vesta_solver_solve(opened.solver, b, vector, NULL), VESTA_NOT_FINITE,
                "right-hand side");
    const oracle truth = oracle_make(matrix, NULL, NULL);
    check_factor(&opened, &truth);
    fixture_close(&opened);
}

Test(solver, never_reports_success_on_nan_or_infinity)
{
    static const double bad[] = {NAN, INFINITY, -INFINITY};
    vesta_context *context = test_context();
    FOR_EACH_METHOD (method)
        for (vesta_symmetry side = VESTA_GENERAL; side <= VESTA_SYMMETRIC_UPPER; side++) {
            for (int i = 0; i < LENGTH(bad); i++)
                check_bad_entry(context, method, side, FORM_BLOCKS, bad[i]);
            check_bad_entry(context, method, side, FORM_CSC, NAN);
            if (takes_dense_layouts(method))
                check_bad_entry(context, method, side, FORM_PADDED_ROWS, NAN);
            check_bad_vectors(context, method, side, bad[side]);
        }
    finish_context(context);
}

static void check_bad_analysis(vesta_matrix *matrix)
{
    DECLARE(vesta_solver_options, good);
    vesta_solver_options options = good;
    vesta_solver *solver = scratch_bytes(1);
    options.method = 77;
    CHECK_FAILS(vesta_solver_analyze(matrix, &options, &solver), VESTA_INVALID_ARGUMENT, "77");
    CHECK(!solver);
    options = good;
    options.precision = -2;
    CHECK_FAILS(vesta_solver_analyze(matrix, &options, &solver), VESTA_INVALID_ARGUMENT, "-2");
    options = good;
    options.ordering = 44;
    CHECK_FAILS(vesta_solver_analyze(matrix, &options, &solver), VESTA_INVALID_ARGUMENT, "44");
    options = good;
    options.rank_tolerance = NAN;
    CHECK_FAILS(vesta_solver_analyze(matrix, &options, &solver), VESTA_INVALID_ARGUMENT,
                "rank_tolerance");
    CHECK_FAILS(vesta_solver_analyze(NULL, NULL, &solver), VESTA_INVALID_ARGUMENT, "NULL");
}

static void check_bad_arguments(const fixture *opened)
{
    vesta_solver *solver = opened->solver;
    double *x = random_vector(2 * opened->sample->rows);
    DECLARE(vesta_solve_options, options);
    CHECK_FAILS(vesta_solver_solve(solver, NULL, x, NULL), VESTA_INVALID_ARGUMENT, "NULL");
    options.count = -6;
    CHECK_FAILS(vesta_solver_solve(solver, x, x, &options), VESTA_INVALID_ARGUMENT, "-6");
    options.count = 2;
    options.b_leading = 5;
    CHECK_FAILS(vesta_solver_solve(solver, x, x, &options), VESTA_INVALID_ARGUMENT, "leading", "5");
    options.b_leading = 0;
    options.right_side = 8;
    CHECK_FAILS(vesta_solver_solve(solver, x, x, &options), VESTA_INVALID_ARGUMENT, "8");

    DECLARE(vesta_damping, damping);
    damping.alpha = -1;
    CHECK_FAILS(vesta_solver_factor(solver, &damping), VESTA_INVALID_ARGUMENT, "alpha");
    damping.alpha = 0;
    damping.beta = -1;
    CHECK_FAILS(vesta_solver_factor(solver, &damping), VESTA_INVALID_ARGUMENT, "beta");
}

Test(solver, refuses_calls_out_of_order_and_bad_arguments)
{
    vesta_context *context = test_context();
    const sample *matrix = mixed_sample(VESTA_GENERAL);
    const vesta_block_sparse_layout layout = sample_layout(matrix);
    FOR_EACH_METHOD (method) {
        fixture opened = {matrix, method_options(method), NULL, NULL};
        CHECK_OK(vesta_matrix_create_block_sparse(context, &layout, &opened.matrix));
        check_bad_analysis(opened.matrix);
        CHECK_OK(vesta_solver_analyze(opened.matrix, &opened.options, &opened.solver));
        CHECK_FAILS(vesta_solver_factor(opened.solver, NULL), VESTA_INVALID_STATE, "values");
        upload(&opened);
        check_no_factor(&opened);
        check_recovers(&opened, NULL);
        check_bad_arguments(&opened);
        check_recovers(&opened, NULL);
        upload(&opened);
        check_no_factor(&opened);
        check_recovers(&opened, NULL);
        fixture_close(&opened);
    }
    finish_context(context);
}

/* Scales the variables, which scales the columns of J and both sides of A. */
static const double *rescale(const sample *matrix)
{
    double *scales = random_vector(matrix->columns);
    for (int64_t i = 0; i < matrix->columns; i++)
        scales[i] = pow(10, 8 * scales[i]);
    FOR_EACH_ENTRY (entry, matrix)
        *entry.value *=
            scales[entry.column] * (matrix->symmetry == VESTA_GENERAL ? 1 : scales[entry.row]);
    return scales;
}

Test(solver, gives_the_same_verdict_after_rescaling)
{
    vesta_context *context = test_context();
    FOR_EACH_METHOD (method)
        for (vesta_symmetry side = VESTA_GENERAL; side <= VESTA_SYMMETRIC_LOWER; side++) {
            sample *matrix = mixed_sample(side);
            const oracle truth = oracle_make(matrix, NULL, NULL);
            double *b = random_vector(matrix->rows);
            const double *expected = oracle_solve(&truth, b, VESTA_RIGHT_SIDE_RESIDUAL);
            const double *scales = rescale(matrix);
            for (int64_t i = 0; side != VESTA_GENERAL && i < matrix->rows; i++)
                b[i] *= scales[i];
            fixture opened = fixture_open(context, matrix, FORM_BLOCKS, method_options(method));
            CHECK_OK(vesta_solver_factor(opened.solver, NULL));
            double *x = fixture_solve(&opened, b);
            for (int64_t i = 0; i < matrix->columns; i++)
                x[i] *= scales[i];
            CHECK(relative_difference(matrix->columns, x, expected) < fixture_tolerance(&opened));

            sample_randomize(matrix);
            sample_spoil_column(matrix, 13);
            rescale(matrix);
            upload(&opened);
            CHECK_FAILS(vesta_solver_factor(opened.solver, NULL), VESTA_NOT_POSITIVE_DEFINITE,
                        "13");
            fixture_close(&opened);
        }
    finish_context(context);
}

Test(qr, never_reports_success_on_nan_or_infinity)
{
    vesta_context *context = test_context();
    FOR_EACH_QR (method) {
        check_bad_entry(context, method, VESTA_GENERAL, FORM_BLOCKS, -INFINITY);
        check_bad_entry(context, method, VESTA_GENERAL,
                        takes_dense_layouts(method) ? FORM_PADDED_ROWS : FORM_CSC, NAN);
        check_bad_vectors(context, method, VESTA_GENERAL, is_sparse(method) ? NAN : INFINITY);
    }
    finish_context(context);
}

Test(solver, says_that_the_normal_equations_overflow)
{
    vesta_context *context = test_context();
    const sample *matrix = mixed_sample(VESTA_GENERAL);
    FOR_EACH_ENTRY (entry, matrix)
        *entry.value *= 1e200;
    FOR_EACH_METHOD (method) {
        fixture opened = fixture_open(context, matrix, FORM_BLOCKS, method_options(method));
        CHECK_FAILS(vesta_solver_factor(opened.solver, NULL), VESTA_NOT_FINITE, "overflow");
        fixture_close(&opened);
    }
    finish_context(context);
}
