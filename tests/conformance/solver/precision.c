/* The automatic choice of precision, and the condition estimate. */
#include "harness.h"
#include "methods.h"
#include "problems/shapes.h"

#include <math.h>

/* Only analyzes, so the matrix may be huge. */
static vesta_precision chosen_precision(int64_t rows, int64_t columns, int64_t budget)
{
    vesta_context_options options = test_context_options();
    options.memory_budget = budget;
    vesta_context *context = NULL;
    CHECK_OK(vesta_context_create(&options, &context));
    DECLARE(vesta_dense_layout, layout);
    layout.rows = rows;
    layout.columns = columns;
    layout.symmetry = rows == columns ? VESTA_SYMMETRIC_LOWER : VESTA_GENERAL;
    fixture opened = {.options = method_options(
                          &(method_case){VESTA_METHOD_DENSE_CHOLESKY, VESTA_PRECISION_AUTO})};
    CHECK_OK(vesta_matrix_create_dense(context, &layout, &opened.matrix));
    CHECK_OK(vesta_solver_analyze(opened.matrix, &opened.options, &opened.solver));
    const vesta_solver_report report = fixture_report(&opened);
    CHECK(report.fallback == VESTA_FALLBACK_NONE);
    fixture_close(&opened);
    finish_context(context);
    return report.precision;
}

Test(precision, is_double_for_a_small_problem_and_on_the_cpu)
{
    CHECK(chosen_precision(300, 300, 0) == VESTA_PRECISION_DOUBLE);
    CHECK(current_target() != TARGET_CPU ||
          chosen_precision(20000, 20000, 0) == VESTA_PRECISION_DOUBLE);
}

#ifdef VESTA_EMULATED
static void fake_card(int multiprocessors, int single_to_double_ratio)
{
    emulator_machine machine = emulator_get_machine();
    machine.multiprocessors = multiprocessors;
    machine.single_to_double_ratio = single_to_double_ratio;
    machine.memory_bytes = (int64_t)24 << 30;
    emulator_set_machine(&machine);
}

Test(precision, follows_the_rate_of_double_the_size_and_the_memory)
{
    fake_card(132, 2);
    CHECK(chosen_precision(8192, 8192, 0) == VESTA_PRECISION_DOUBLE);
    CHECK(chosen_precision(16002, 16002, 0) == VESTA_PRECISION_MIXED);
    CHECK(chosen_precision(16002, 16002, 2500000000) == VESTA_PRECISION_DOUBLE);
    CHECK(chosen_precision(31000, 30000, 0) == VESTA_PRECISION_DOUBLE);
    fake_card(128, 64);
    CHECK(chosen_precision(1000, 1000, 0) == VESTA_PRECISION_DOUBLE);
    CHECK(chosen_precision(4096, 4096, 0) == VESTA_PRECISION_MIXED);
    CHECK(chosen_precision(9000, 8192, 0) == VESTA_PRECISION_MIXED);
}

Test(precision, turns_to_double_for_many_right_sides)
{
    fake_card(1, 1024);
    vesta_context *context = test_context();
    const sample *matrix =
        graph_sample(&(graph_recipe){"grid", GRAPH_GRID, 400, 20, {1, 1}, false});
    fixture opened =
        fixture_open(context, matrix, FORM_BLOCKS, solver_options(VESTA_METHOD_DENSE_CHOLESKY, 0));
    const vesta_damping damping = random_damping(matrix->columns);
    const oracle truth = oracle_make(matrix, &damping, NULL);
    CHECK_OK(vesta_solver_factor(opened.solver, &damping));
    CHECK(fixture_report(&opened).precision == VESTA_PRECISION_MIXED);
    DECLARE(vesta_solve_options, many);
    many.count = 100;
    double *x = scratch_filled(many.count * matrix->columns, NAN);
    const double *b = random_vector(many.count * matrix->rows);
    CHECK_OK(vesta_solver_solve(opened.solver, b, x, &many));
    CHECK(fixture_report(&opened).fallback == VESTA_FALLBACK_MANY_SOLVES);
    check_solution(&opened, &truth, b, VESTA_RIGHT_SIDE_RESIDUAL, x);
    fixture_close(&opened);
    finish_context(context);
}
#endif

Test(precision, turns_to_double_for_a_covariance)
{
    vesta_context *context = test_context();
    const sample *matrix = mixed_sample(VESTA_GENERAL);
    const oracle truth = oracle_make(matrix, NULL, NULL);
    const method_case mixed = {VESTA_METHOD_SPARSE_CHOLESKY, VESTA_PRECISION_MIXED};
    for (int factored = 0; factored < 2; factored++) {
        fixture opened = fixture_open(context, matrix, FORM_BLOCKS, method_options(&mixed));
        if (factored)
            CHECK_OK(vesta_solver_factor(opened.solver, NULL));
        vesta_covariance *covariance = NULL;
        CHECK_OK(vesta_covariance_analyze(opened.solver, NULL, &covariance));
        CHECK(fixture_report(&opened).fallback == VESTA_FALLBACK_FACTOR_NEEDED);
        if (!factored)
            CHECK_OK(vesta_covariance_factor(covariance, NULL));
        check_factor(&opened, &truth);
        vesta_covariance_destroy(covariance);
        fixture_close(&opened);
    }
    finish_context(context);
}

/* The differences along a line of points with fixed ends, or the square of that. */
static sample *differences(int32_t points, vesta_symmetry symmetry)
{
    sample *matrix = dense_sample(points + 1, points);
    if (symmetry != VESTA_GENERAL)
        matrix = sample_symmetric(matrix, symmetry);
    FOR_EACH_ENTRY (entry, matrix) {
        const int64_t offset = entry.row - entry.column;
        if (entry.used)
            *entry.value = offset == 0 ? 1 + (symmetry != VESTA_GENERAL) : -(offset == 1);
    }
    return matrix;
}

Test(precision, estimates_the_condition_number)
{
    static const method_case methods[] = {{VESTA_METHOD_DENSE_CHOLESKY, VESTA_PRECISION_DOUBLE},
                                          {VESTA_METHOD_SPARSE_CHOLESKY, VESTA_PRECISION_MIXED}};
    const int32_t points = 30;
    const double angle = acos(-1) / (2 * points + 2);
    vesta_context *context = test_context();
    for (vesta_symmetry side = VESTA_GENERAL; side <= VESTA_SYMMETRIC_LOWER; side++)
        for (int i = 0; i < LENGTH(methods); i++) {
            fixture opened = fixture_open(context, differences(points, side), FORM_CSR,
                                          method_options(&methods[i]));
            double estimate = 0;
            CHECK_FAILS(vesta_solver_condition(opened.solver, &estimate), VESTA_INVALID_STATE,
                        "factor");
            DECLARE(vesta_damping, damping);
            damping.beta = 0.01 * i;
            CHECK_OK(vesta_solver_factor(opened.solver, &damping));
            CHECK_OK(vesta_solver_condition(opened.solver, &estimate));
            const double ratio =
                (4 * pow(cos(angle), 2) + damping.beta) / (4 * pow(sin(angle), 2) + damping.beta);
            const double truth = side == VESTA_GENERAL ? sqrt(ratio) : ratio;
            CHECK_THAT(estimate > 0.9 * truth && estimate < 1.0001 * truth, "%g, not %g", estimate,
                       truth);
            fixture_close(&opened);
        }
    finish_context(context);
}
