/* The rank and the residual of every QR, against an SVD. */
#include "harness.h"
#include "problems/deficient.h"
#include "problems/qr_cases.h"

#include <math.h>

/* The FP64 methods of select_qr(), and then sparse QR with refinement. */
static bool select_accurate_qr(int *index, vesta_solver_options *options)
{
    static const vesta_precision refined[] = {VESTA_PRECISION_MIXED, VESTA_PRECISION_EXTRA};
    while (*index >= LENGTH(refined)) {
        if (!select_qr((*index)++ - LENGTH(refined), options))
            return false;
        if (options->precision != VESTA_PRECISION_SINGLE)
            return true;
    }
    *options = solver_options(VESTA_METHOD_SPARSE_QR, refined[(*index)++]);
    return true;
}

static fixture open_table(vesta_context *context, table matrix, vesta_solver_options options)
{
    const bool dense = options.method == VESTA_METHOD_DENSE_QR;
    /* A factor of the transpose is never in FP32. */
    if (options.precision == VESTA_PRECISION_MIXED && matrix.rows < matrix.columns &&
        !options.damped)
        options.precision = VESTA_PRECISION_DOUBLE;
    return fixture_open(context, table_sample(matrix), dense ? FORM_DENSE_ROWS : FORM_CSR, options);
}

static int64_t factored_rank(const fixture *opened, const vesta_damping *damping)
{
    const vesta_status status = vesta_solver_factor(opened->solver, damping);
    if (status != VESTA_RANK_DEFICIENT)
        CHECK_OK(status);
    int64_t dependent = 0;
    CHECK_OK(vesta_solver_dependent_columns(opened->solver, 0, NULL, &dependent));
    CHECK((dependent > 0) == (status == VESTA_RANK_DEFICIENT));
    return fixture_report(opened).rank;
}

static void check_answer(vesta_context *context, table matrix, vesta_solver_options options,
                         const double *b, svd_answer expected)
{
    fixture opened = open_table(context, matrix, options);
    const int64_t rank = factored_rank(&opened, NULL);
    CHECK_THAT(rank == expected.rank, "the rank is %ld, not %ld", (long)rank, (long)expected.rank);
    const double residual = table_residual(matrix, fixture_solve(&opened, b), b);
    CHECK_THAT(fabs(residual - expected.residual) < 1e-7, "the residual is %.9g, not %.9g",
               residual, expected.residual);
    fixture_close(&opened);
}

static void check_every_qr(vesta_context *context, table matrix, const double *b,
                           svd_answer expected)
{
    vesta_solver_options options;
    for (int i = 0; select_accurate_qr(&i, &options);)
        check_answer(context, matrix, options, b, expected);
}

static table short_spline(void)
{
    static const double sites[] = {0.34, 0.35, 0.36, 0.42, 0.64, 0.65, 0.74};
    return spline_table(LENGTH(sites), sites, 5);
}

Test(qr, finds_the_rank_of_a_spline_with_empty_spans)
{
    const double b[] = {0, 1, 2, 0, 1, 2, 0};
    vesta_context *context = test_context();
    check_every_qr(context, short_spline(), b, (svd_answer){.rank = 6, .residual = 0.2326728});
    finish_context(context);
}

/* The columns of a generator sum to zero, so the residual is the mean of b on each chain. */
static void check_queues(int64_t queues, int64_t states, double arrive, double leave)
{
    const table matrix = queue_table(queues, states, arrive, leave);
    double *b = SCRATCH(double, matrix.rows);
    b[0] = 1;
    const svd_answer expected = {.rank = matrix.rows - queues,
                                 .residual = sqrt(1.0 / (double)states)};
    vesta_context *context = test_context();
    check_every_qr(context, matrix, b, expected);
    finish_context(context);
}

Test(qr, finds_the_rank_of_a_queue)
{
    check_queues(1, 30, 1, 3);
    check_queues(1, 30, 3, 1);
}

/* On the CPU, more of them than one round of deflation takes. */
Test(qr, finds_the_ranks_of_many_queues)
{
    check_queues(current_target() == TARGET_EMULATOR ? 3 : 40, 12, 0.011, 0.7);
}

/* 1 on the diagonal and -1e6 beside it: the null vector spans 360 orders of magnitude. */
static table steep_chains(int64_t chains)
{
    const int64_t length = 61;
    const table matrix = table_zeros("steep chains", chains * length, chains * length);
    for (int64_t j = 0; j < matrix.columns; j++) {
        *table_at(matrix, j, j) = 1;
        if (j % length > 0)
            *table_at(matrix, j - 1, j) = -1e6;
    }
    return matrix;
}

Test(qr, finds_null_vectors_that_no_pivoting_shows_or_that_overflow)
{
    const table matrices[] = {kahan_table(70, 0.5), steep_chains(2)};
    vesta_context *context = test_context();
    for (int k = 0; k < LENGTH(matrices); k++) {
        const double *b = random_vector(matrices[k].rows);
        const svd_answer expected = svd_solve(matrices[k], b);
        CHECK(expected.has_gap && expected.rank == matrices[k].columns - k - 1);
        vesta_solver_options options;
        for (int i = 0; select_accurate_qr(&i, &options);) {
            options.ordering = VESTA_ORDERING_NATURAL;
            check_answer(context, matrices[k], options, b, expected);
        }
    }
    finish_context(context);
}

static table random_spline(void)
{
    const int64_t pieces = random_integer(4, 20);
    const int64_t count = random_integer(pieces, 2 * pieces);
    double *sites = SCRATCH(double, count);
    const double gap = random_real(0, 0.7);
    for (int64_t i = 0; i < count; i++) {
        sites[i] = (double)random_integer(0, 69) / 100;
        sites[i] += sites[i] > gap ? 0.3 : 0;
    }
    return spline_table(count, sites, pieces);
}

static table random_deficient(int kind)
{
    const int64_t size = random_integer(5, 30);
    const int64_t other = random_integer(5, 30);
    switch (kind) {
    case 0:
        return random_spline();
    case 1:
        return queue_table(random_integer(1, 2), size, random_real(0.01, 1), random_real(1, 9));
    case 2:
        return incidence_table(size, other);
    case 3:
        return one_hot_table(size, random_integer(1, 3), random_integer(2, 8));
    default:
        return product_table(size, random_integer(2, 20), other, random_real(0.1, 0.5));
    }
}

Test(qr, agrees_with_an_svd_wherever_there_is_a_gap)
{
    enum {
        KINDS = 5
    };
    const int cases = KINDS * thoroughness() * (current_target() == TARGET_EMULATOR ? 2 : 20);
    vesta_context *context = test_context();
    int checked = 0;
    for (int k = 0; k < cases; k++) {
        const table drawn = random_deficient(k % KINDS);
        const table matrix = k / KINDS % 4 == 3 ? table_transposed(drawn) : drawn;
        const double *b = random_vector(matrix.rows);
        const svd_answer expected = svd_solve(matrix, b);
        vesta_solver_options options;
        for (int i = 0; expected.has_gap && select_accurate_qr(&i, &options);) {
            options.ordering = (vesta_ordering)random_integer(0, VESTA_ORDERING_NATURAL);
            options.damped = random_integer(0, 3) == 0;
            check_answer(context, matrix, options, b, expected);
        }
        checked += expected.has_gap;
    }
    CHECK(checked >= cases * 3 / 4);
    finish_context(context);
}

/* Column j is multiplied by 2 to the power of the exponent j mod 3. */
static table scaled_table(table matrix, const int *exponents)
{
    matrix.values = scratch_copy(matrix.rows * matrix.columns, matrix.values);
    for (int64_t i = 0; i < matrix.rows; i++)
        for (int64_t j = 0; j < matrix.columns; j++)
            *table_at(matrix, i, j) = ldexp(*table_at(matrix, i, j), exponents[j % 3]);
    return matrix;
}

Test(qr, finds_the_rank_at_any_scale)
{
    static const int exponents[][3] = {{-990, -990, -990}, {990, 990, 990}, {990, 0, -990}};
    const table matrices[] = {queue_table(1, 30, 1, 3), one_hot_table(12, 2, 5), short_spline()};
    vesta_context *context = test_context();
    for (int k = 0; k < LENGTH(matrices); k++) {
        const double *b = random_vector(matrices[k].rows);
        const svd_answer expected = svd_solve(matrices[k], b);
        for (int e = 0; e < LENGTH(exponents); e++) {
            const bool uniform = exponents[e][0] == exponents[e][2];
            vesta_solver_options options;
            for (int i = 0; select_accurate_qr(&i, &options);) {
                options.damped = !uniform;
                options.minimum_norm = uniform;
                /* Refinement squares the entries, so EXTRA is out of reach here. */
                if (options.precision != VESTA_PRECISION_EXTRA)
                    check_answer(context, scaled_table(matrices[k], exponents[e]), options, b,
                                 expected);
            }
        }
    }
    finish_context(context);
}

/* As in NIST's Filip: degree 10, far from the origin. With unit columns the condition is 5e9. */
Test(qr, keeps_the_rank_of_an_ill_conditioned_polynomial_fit)
{
    const table matrix = table_zeros("powers", 82, 11);
    double *b = SCRATCH(double, matrix.rows);
    for (int64_t i = 0; i < matrix.rows; i++) {
        const double site = random_real(-9, -3);
        b[i] = sin(site);
        for (int64_t j = 0; j < matrix.columns; j++)
            *table_at(matrix, i, j) = pow(site, (double)j);
    }
    const double *expected = double_double_solutions(table_sample(matrix), 1, b);
    vesta_context *context = test_context();
    vesta_solver_options options;
    for (int i = 0; select_accurate_qr(&i, &options);) {
        fixture opened = open_table(context, matrix, options);
        CHECK(factored_rank(&opened, NULL) == matrix.columns);
        CHECK(relative_difference(matrix.columns, fixture_solve(&opened, b), expected) < 1e-6);
        fixture_close(&opened);
    }
    finish_context(context);
}

/* With unit columns, the first column of this triangle lies about 1e-9 from the span of the rest.
 */
Test(qr, judges_a_hidden_dependence_by_the_callers_tolerance)
{
    const table matrix = kahan_table(38, 0.5);
    static const double tolerances[] = {-1, 0, 1e-11, 1e-7};
    vesta_context *context = test_context();
    vesta_solver_options options;
    for (int i = 0; select_accurate_qr(&i, &options);)
        for (int k = 0; k < LENGTH(tolerances); k++) {
            options.ordering = VESTA_ORDERING_NATURAL;
            options.rank_tolerance = tolerances[k];
            fixture opened = open_table(context, matrix, options);
            CHECK(factored_rank(&opened, NULL) == matrix.columns - (tolerances[k] > 1e-9));
            fixture_close(&opened);
        }
    finish_context(context);
}

/* Also shows that a deflated column comes back, and that a constant one stays out of the search. */
Test(qr, checks_the_rank_unless_the_damping_bounds_it)
{
    const table matrix = steep_chains(2);
    uint8_t *constant = SCRATCH(uint8_t, matrix.columns);
    constant[0] = 1;
    vesta_context *context = test_context();
    DECLARE(vesta_damping, damping);
    vesta_solver_options options;
    for (int i = 0; select_accurate_qr(&i, &options);) {
        options.constant_blocks = constant;
        fixture opened = open_table(context, matrix, options);
        damping.alpha = 1e-40;
        CHECK(factored_rank(&opened, &damping) == matrix.columns - 2);
        damping.alpha = 1e-8;
        CHECK(factored_rank(&opened, &damping) == matrix.columns - 1);
        fixture_close(&opened);
    }
    finish_context(context);
}
