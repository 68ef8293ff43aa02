/* `vesta solve` from end to end, on problems small enough for the emulator. */
#include <float.h>
#include <unistd.h>

#include "accuracy.h"
#include "fixture.h"
#include "process.h"

SCRATCH_SUITE(solve);

static const char *write_matrix(const char *path, const char *lines)
{
    return write_file(path, formatted("%%%%MatrixMarket matrix %s\n", replaced(lines, "|", "\n")));
}

static void expect_solution(int64_t rows, int64_t columns, const double *wanted)
{
    market_matrix x;
    ASSERT_OK(matrix_market_read("x", &x));
    cr_assert(x.rows == rows && x.columns == columns && !x.row_starts);
    for (int64_t i = 0; i < rows * columns; i++)
        EXPECT_CLOSE(x.values[i], wanted[i], 1e-14);
    matrix_market_release(&x);
}

Test(solve, a_symmetric_system_in_any_form_has_one_solution)
{
    static const char *const forms[] = {"coordinate real symmetric|2 2 3|1 1 4|2 1 1|2 2 2",
                                        "coordinate integer general|2 2 4|1 1 4|2 1 1|1 2 1|2 2 2",
                                        "array real symmetric|2 2|4|1|2"};
    for (size_t i = 0; i < COUNT(forms); i++) {
        write_matrix("a", forms[i]);
        const outcome run = run_json(0, "solve a -o x");
        expect_common_fields(run.report);
        cr_expect(number_in(run.report, "backward_error") < 1e-15);
        cr_expect(number_in(run.report, "residual_norm") < 1e-15);
        expect_solution(2, 1, (double[]){1.0 / 7, 3.0 / 7});
    }
    write_matrix("b", "coordinate real general|2 2 2|1 1 7|2 2 14");
    run_json(0, "solve a b -o x");
    expect_solution(2, 2, (double[]){2, -1, -2, 8});
}

Test(solve, any_other_matrix_is_a_least_squares_problem)
{
    static const char *const forms[] = {
        "array real general|3 2|1|1|1|0|1|2",
        "coordinate real general|3 2 5|1 1 1|2 1 1|3 1 1|2 2 1|3 2 2"};
    write_matrix("b", "array real general|3 1|1|0|5");
    for (size_t i = 0; i < COUNT(forms); i++) {
        write_matrix("a", forms[i]);
        const outcome run = run_json(0, "solve a b -o x");
        expect_solution(2, 1, (double[]){0, 2});
        EXPECT_CLOSE(number_in(run.report, "residual_norm"), sqrt(6), 1e-14);
        cr_expect(number_in(run.report, "backward_error") < 1e-14);
    }
    write_matrix("a", "coordinate real skew-symmetric|2 2 1|2 1 2");
    run_json(0, "solve a -o x");
    expect_solution(2, 1, (double[]){0.5, -0.5});
}

Test(solve, iteration_stops_where_it_is_told_to)
{
    write_matrix("a", "coordinate real symmetric|2 2 3|1 1 4|2 1 1|2 2 2");
    cr_expect(number_in(run_json(0, "solve a --method cg -o x").report, "linear_iterations") == 2);
    expect_solution(2, 1, (double[]){1.0 / 7, 3.0 / 7});
    const outcome loose = run_json(0, "solve a --method cg --tolerance 0.5");
    cr_expect(number_in(loose.report, "linear_iterations") == 1);
    const outcome cut = run_json(1, "solve a --method cg --inner-limit 1 -o y");
    EXPECT_CONTAINS(cut.errors, "cg did not converge in 1 iteration");
    cr_expect(access("y", F_OK) != 0);
}

Test(solve, an_indefinite_matrix_names_its_column_as_the_file_does)
{
    write_matrix("a", "coordinate real symmetric|3 3 3|1 1 1|2 2 -1|3 3 1");
    const outcome run = run_json(1, "solve a -o x --method sparse-cholesky");
    EXPECT_CONTAINS(run.errors, "not positive definite: Cholesky fails at column 2");
    cr_expect(access("x", F_OK) != 0);
}

Test(solve, an_indefinite_matrix_falls_back_to_qr_and_says_so)
{
    static const char *const forms[][2] = {
        {"coordinate real symmetric|2 2 3|1 1 1|2 1 2|2 2 -1", "sparse-qr"},
        {"array real symmetric|2 2|1|2|-1", "dense-qr"}};
    for (size_t i = 0; i < COUNT(forms); i++) {
        write_matrix("a", forms[i][0]);
        const outcome run = run_json(0, "solve a -o x");
        EXPECT_CONTAINS(run.errors, "solving by QR instead");
        cr_expect_str_eq(string_in(run.report, "method"), forms[i][1]);
        cr_expect(number_in(run.report, "rank") == 2);
        expect_solution(2, 1, (double[]){0.6, 0.2});
    }
}

Test(solve, a_deficient_rank_is_a_warning)
{
    write_matrix("a", "coordinate real general|3 2 4|1 1 2|2 1 2|1 2 0|2 2 0");
    outcome run = run_json(0, "solve a -o x");
    EXPECT_CONTAINS(run.errors, "the rank is 1, not 2; dependent columns: 2.");
    expect_solution(2, 1, (double[]){0.5, 0});

    write_matrix("a", "array real general|2 3|1|0|1|0|2|0");
    run = run_json(0, "solve a -o x");
    EXPECT_CONTAINS(run.errors, "dependent rows: 2.");
    expect_solution(3, 1, (double[]){1.0 / 6, 1.0 / 6, 2.0 / 6});

    write_matrix("a", "array real general|2 2|1|0|1|1e-6");
    cr_expect(number_in(run_json(0, "solve a").report, "rank") == 2);
    cr_expect(number_in(run_json(0, "solve a --rank-tolerance 1e-5").report, "rank") == 1);
}

Test(solve, mixed_precision_refines_or_says_that_it_fell_back)
{
    write_matrix("a", "coordinate real symmetric|2 2 3|1 1 4|2 1 1|2 2 2");
    outcome run = run_json(0, "solve a --precision mixed --condition -o x");
    cr_expect_str_eq(string_in(run.report, "precision"), "mixed");
    cr_expect(number_in(run.report, "refinement_steps") >= 2);
    EXPECT_CLOSE(number_in(run.report, "condition"), (3 + sqrt(2)) / (3 - sqrt(2)), 1e-3);
    expect_solution(2, 1, (double[]){1.0 / 7, 3.0 / 7});

    write_matrix("a", "coordinate real symmetric|2 2 3|1 1 1|2 1 1|2 2 1.0000000001");
    run = run_json(0, "solve a --precision mixed -o x");
    cr_expect_str_eq(string_in(run.report, "precision"), "double");
    cr_expect_str_eq(string_in(run.report, "fallback"), "breakdown");
    EXPECT_CONTAINS(run.errors, "fell back");
    expect_solution(2, 1, (double[]){1, 0});
}

Test(solve, a_singular_matrix_is_noticed_even_if_its_pivots_are_positive)
{
    write_matrix("a", "array real symmetric|2 2|1|-1|1.0000000000000009");
    outcome run = run_json(0, "solve a");
    EXPECT_CONTAINS(run.errors, "solving by QR instead");
    cr_expect(number_in(run.report, "rank") == 1);
    run = run_json(1, "solve a --method dense-cholesky");
    EXPECT_CONTAINS(run.errors, "not positive definite: Cholesky fails at column");

    write_matrix("a", "coordinate real symmetric|2 2 3|1 1 4e40|2 1 1|2 2 2e-40");
    cr_expect(!strstr(run_json(0, "solve a").errors, "warning"));
}

enum {
    MOST_POINTS = 70
};

/* The `power` of tridiag(-1, 2, -1), as a dense array. Its singular values have no gap. */
static void write_differences(int size, int power)
{
    FILE *file = fopen("a", "w");
    cr_assert(file);
    (void)fprintf(file, "%%%%MatrixMarket matrix array real general\n%d %d\n", size, size);
    for (int j = 1; j <= size; j++) {
        long long column[MOST_POINTS + 2] = {0};
        column[j] = 1;
        for (int k = 0; k < power; k++)
            for (long long i = 1, above = 0; i <= size; i++) {
                const long long entry = column[i];
                column[i] = 2 * entry - above - column[i + 1];
                above = entry;
            }
        for (int i = 1; i <= size; i++)
            (void)fprintf(file, "%lld\n", column[i]);
    }
    cr_assert(fclose(file) == 0);
}

Test(solve, a_regular_matrix_without_a_gap_is_solved_exactly_or_refused)
{
    enum {
        SIZE = 53,
        POWER = 5
    };
    double exact[SIZE];
    for (int i = 0; i < SIZE; i++)
        exact[i] = 1;
    /* The inverse of tridiag(-1, 2, -1) is known, and positive, so nothing cancels. */
    for (int k = 0; k < POWER; k++) {
        long double next[SIZE] = {0};
        for (int i = 1; i <= SIZE; i++)
            for (int j = 1; j <= SIZE; j++)
                next[i - 1] +=
                    (long double)exact[j - 1] * (i < j ? i * (SIZE + 1 - j) : j * (SIZE + 1 - i));
        for (int i = 0; i < SIZE; i++)
            exact[i] = (double)(next[i] / (SIZE + 1));
    }
    write_differences(SIZE, POWER);
    const outcome run = run_json(0, "solve a -o x");
    cr_expect_str_eq(string_in(run.report, "precision"), "extra");
    expect_solution(SIZE, 1, exact);

    write_differences(MOST_POINTS, 7);
    EXPECT_CONTAINS(run_json(1, "solve a").errors, "have no gap");
    EXPECT_CONTAINS(run_json(0, "solve a --method dense-qr").errors, "the rank is");
}

Test(solve, mixed_precision_leaves_a_singular_matrix_to_double)
{
    write_matrix("a", "array real symmetric|3 3|3|-2|-1|3|-1|2");
    const outcome run = run_json(0, "solve a --precision mixed");
    cr_expect(number_in(run.report, "rank") == 2);
    EXPECT_CLOSE(number_in(run.report, "residual_norm"), sqrt(3), 1e-14);
}

Test(solve, single_precision_does_not_go_on_to_qr)
{
    write_matrix("a", "coordinate real symmetric|2 2 3|1 1 1|2 1 1|2 2 1.0000000001");
    const outcome run = run_json(1, "solve a --precision single");
    EXPECT_CONTAINS(run.errors, "does not factor in single precision");
    EXPECT_CONTAINS(run.errors, "mixed or double");
}

Test(solve, a_right_side_of_another_length_is_refused)
{
    write_matrix("a", "array real symmetric|2 2|4|1|2");
    write_matrix("b", "array real general|3 1|1|0|5");
    const outcome run = run_json(2, "solve a b");
    EXPECT_CONTAINS(run.errors, "b:2: the right-hand side has 3 rows, but the matrix has 2");
}

Test(solve, an_empty_system_has_an_empty_solution)
{
    write_matrix("a", "coordinate real symmetric|0 0 0");
    cr_expect(number_in(run_json(0, "solve a -o x").report, "backward_error") == 0);
    expect_solution(0, 1, (double[]){0});
}

static accuracy accuracy_of(const char *a_lines, const char *b_lines, const double *x)
{
    market_matrix a;
    market_matrix b;
    accuracy result;
    ASSERT_OK(matrix_market_read(write_matrix("a", a_lines), &a));
    ASSERT_OK(matrix_market_read_dense(write_matrix("b", b_lines), a.rows, &b));
    ASSERT_OK(accuracy_measure(&a, &b, x, DBL_EPSILON, &result));
    matrix_market_release(&a);
    matrix_market_release(&b);
    return result;
}

Test(solve, a_wrong_solution_has_the_backward_error_of_its_definition)
{
    /* r = (-1, 1) */
    accuracy found = accuracy_of("coordinate real symmetric|2 2 3|1 1 4|2 1 -1|2 2 2",
                                 "array real general|2 1|1|4", (double[]){1, 2});
    EXPECT_CLOSE(found.backward_error, 1.0 / (5 * 2 + 4), 1e-16);
    EXPECT_CLOSE(found.residual_norm, sqrt(2), 1e-15);

    /* A x is 0, but rounding its terms could make it anything of the order of 1e4. */
    found = accuracy_of("coordinate real symmetric|2 2 3|1 1 1|2 1 -1|2 2 1",
                        "array real general|2 1|1|0", (double[]){1e20, 1e20});
    cr_expect(found.backward_error < 1e-20 && found.excess == 1);

    /* r = (5, -4) and A'r = -1, so the second bound is the smaller. */
    found = accuracy_of("array real general|2 1|3|4", "array real general|2 1|8|0", (double[]){1});
    EXPECT_CLOSE(found.backward_error, 1 / (5 * sqrt(41)), 1e-16);
}

/* The last row is the sum of the two before it. */
Test(solve, a_row_that_swamps_a_deficient_wide_matrix_is_an_error)
{
    write_file("a", "%%MatrixMarket matrix array real general\n4 5\n"
                    "1.3e18\n1\n2\n3\n-0.7e18\n3\n1\n4\n2.9e18\n-2\n5\n3\n"
                    "1.1e18\n7\n-1\n6\n-1.7e18\n4\n3\n7\n");
    const outcome run = run_tool("solve a");
    cr_expect(run.exit_status == 1, "%s", run.output);
    EXPECT_CONTAINS(run.errors, "the rows differ too much in size");
}

/* The generator of a birth-death chain, transposed. No pivot shows that its columns sum to zero. */
static void write_queue(const char *path, int states)
{
    const char *lines =
        formatted("coordinate real general|%d %d %d", states, states, 3 * states - 2);
    for (int j = 1; j <= states; j++) {
        lines = formatted("%s|%d %d %d", lines, j, j, -(j < states) - 3 * (j > 1));
        if (j < states)
            lines = formatted("%s|%d %d 1|%d %d 3", lines, j + 1, j, j, j + 1);
    }
    write_matrix(path, lines);
}

Test(solve, a_hidden_dependence_is_a_warning_and_the_residual_is_least)
{
    write_queue("a", 30);
    write_matrix("b", "coordinate real general|30 1 1|1 1 1");
    const outcome run = run_json(0, "solve a b");
    EXPECT_CONTAINS(run.errors, "the rank is 29, not 30");
    EXPECT_CLOSE(number_in(run.report, "residual_norm"), sqrt(1.0 / 30), 1e-13);
}

Test(solve, a_residual_that_is_not_least_does_not_hide_behind_a_small_backward_error)
{
    write_matrix("a", "array real general|2 3|1.3e20|1|-0.7e20|3|2.9e20|-2");
    const outcome run = run_json(1, "solve a -o x");
    EXPECT_CONTAINS(run.errors, "need not be the least");
    cr_expect(number_in(run.report, "backward_error") < 1e-14);
    cr_expect(access("x", F_OK) != 0);
}

/* The exact solution, 1e-400, is not a double. */
Test(solve, a_large_backward_error_is_a_failure)
{
    write_matrix("a", "array real general|2 1|1e200|1e200");
    write_matrix("b", "array real general|2 1|1e-200|1e-200");
    const outcome run = run_json(1, "solve a b -o x");
    EXPECT_CONTAINS(run.errors, "leaves a backward error of 1,");
    cr_expect(access("x", F_OK) != 0);
}
