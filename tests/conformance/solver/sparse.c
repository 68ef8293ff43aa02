/* What only the sparse methods have: orderings, fronts of every size, and two schedules. */
#include "harness.h"
#include "methods.h"
#include "problems/shapes.h"

#include <math.h>

#ifdef VESTA_HAVE_REFERENCE
#include "vesta/reference.h"
#endif

static vesta_solver_options sparse_options(vesta_precision precision, vesta_ordering ordering)
{
    vesta_solver_options options = solver_options(VESTA_METHOD_SPARSE_CHOLESKY, precision);
    options.ordering = ordering;
    return options;
}

static sample *symmetric_graph(const graph_recipe *recipe, int variant)
{
    return sample_symmetric(graph_sample(recipe),
                            variant % 2 ? VESTA_SYMMETRIC_UPPER : VESTA_SYMMETRIC_LOWER);
}

enum {
    RIGHT_SIDES = 3
};

/* Returns the solutions for one right-hand side and then for several, checked. */
static const double *checked_solutions(const fixture *opened, const oracle *truth, const double *b)
{
    const int64_t rows = opened->sample->rows;
    const int64_t columns = opened->sample->columns;
    double *x = scratch_filled((1 + RIGHT_SIDES) * columns, NAN);
    DECLARE(vesta_solve_options, several);
    several.count = RIGHT_SIDES;
    CHECK_OK(vesta_solver_factor(opened->solver, NULL));
    CHECK_OK(vesta_solver_solve(opened->solver, b, x, NULL));
    CHECK_OK(vesta_solver_solve(opened->solver, b + rows, x + columns, &several));
    for (int k = 0; k <= RIGHT_SIDES; k++)
        check_solution(opened, truth, b + k * rows, VESTA_RIGHT_SIDE_RESIDUAL, x + k * columns);
    check_factor(opened, truth);
    return x;
}

static void check_both_schedules(vesta_context *context, const oracle *truth,
                                 vesta_solver_options options)
{
    const double *b = random_vector((1 + RIGHT_SIDES) * truth->matrix->rows);
    const double *first = NULL;
    for (int schedule = 0; select_front_schedule(schedule); schedule++) {
        fixture opened = fixture_open(context, truth->matrix, FORM_BLOCKS, options);
        CHECK(options.ordering == VESTA_ORDERING_AUTO ||
              fixture_report(&opened).ordering == options.ordering);
        const double *x = checked_solutions(&opened, truth, b);
        first = first ? first : x;
        CHECK(same_bits((1 + RIGHT_SIDES) * truth->matrix->columns, x, first));
        fixture_close(&opened);
    }
}

/* Each recipe meets every ordering, and each precision in turn. */
static void check_graphs(const graph_recipe *recipes, int count)
{
    vesta_context *context = test_context();
    for (int i = 0; i < count; i++) {
        const oracle truth = oracle_make(symmetric_graph(&recipes[i], i), NULL, NULL);
        for (vesta_ordering ordering = 0; ordering <= VESTA_ORDERING_NATURAL; ordering++) {
            select_stream_schedule(
                ordering); /* Each runs the emulator's threads in another order. */
            const vesta_precision precision = VESTA_PRECISION_DOUBLE + (i + ordering) % 2;
            check_both_schedules(context, &truth, sparse_options(precision, ordering));
        }
    }
    finish_context(context);
}

Test(sparse, small_fronts_in_each_ordering_precision_and_schedule)
{
    static const graph_recipe recipes[] = {
        {"1 x 1", GRAPH_DIAGONAL, .poses = 1, .size = {1, 1}},
        {"diagonal", GRAPH_DIAGONAL, .poses = 150, .size = {1, 2}},
        {"chain", GRAPH_CHAIN, .poses = 130, .size = {3, 3}},
        {"forest", GRAPH_FOREST, .poses = 150, .width = 23, .size = {1, 4}, .scattered = true},
        {"arrows", GRAPH_ARROWS, .poses = 90, .width = 40, .size = {1, 3}},
        {"scalar grid", GRAPH_GRID, .poses = 17 * 19, .width = 17, .size = {1, 1}},
        {"loops", GRAPH_LOOPS, .poses = 45, .size = {1, 6}, .scattered = true},
    };
    check_graphs(recipes, LENGTH(recipes));
}

Test(sparse, fronts_of_several_tiles_with_ragged_edges_and_many_children)
{
    static const graph_recipe recipes[] = {
        {"one row short of two tiles", GRAPH_CLIQUE, .poses = 1, .size = {127, 127}},
        {"two tiles", GRAPH_CLIQUE, .poses = 16, .size = {8, 8}},
        {"one row past three tiles", GRAPH_CLIQUE, .poses = 1, .size = {193, 193}},
        {"many children", GRAPH_FAN_IN, .poses = 75, .width = 30, .size = {2, 9},
         .scattered = true},
        {"chain of large blocks", GRAPH_CHAIN, .poses = 5, .size = {50, 110}},
        {"grid of large blocks", GRAPH_GRID, .poses = 25, .width = 5, .size = {13, 29}},
    };
    check_graphs(recipes, LENGTH(recipes));
}

/* In the first, a middle and the last tile of a front, and in fronts that others wait for. */
Test(sparse, good_then_indefinite_then_good_in_large_fronts)
{
    const graph_recipe recipe = {"many children", GRAPH_FAN_IN, .poses = 45, .width = 25,
                                 .size = {4, 8}};
    sample *matrix = symmetric_graph(&recipe, 0);
    const int64_t n = matrix->columns;
    const int64_t columns[] = {0, n - 140, n - 70, n - 1};
    const double *good = scratch_copy(matrix->value_count, matrix->values);
    const double *b = random_vector(n);
    vesta_context *context = test_context();
    for (int schedule = 0; select_front_schedule(schedule); schedule++) {
        fixture opened = fixture_open(context, matrix, FORM_BLOCKS,
                                      sparse_options(VESTA_PRECISION_DOUBLE, VESTA_ORDERING_AUTO));
        CHECK_OK(vesta_solver_factor(opened.solver, NULL));
        const double *x = fixture_solve(&opened, b);
        for (int i = 0; i < LENGTH(columns); i++) {
            sample spoiled = *matrix;
            spoiled.values = scratch_copy(matrix->value_count, good);
            sample_spoil_column(&spoiled, columns[i]);
            CHECK_OK(vesta_matrix_set_values(opened.matrix, spoiled.values, VESTA_MEMORY_HOST));
            CHECK_FAILS(vesta_solver_factor(opened.solver, NULL), VESTA_NOT_POSITIVE_DEFINITE,
                        number_text(columns[i]));
            CHECK(fixture_report(&opened).failed_column == columns[i]);
            CHECK_OK(vesta_matrix_set_values(opened.matrix, good, VESTA_MEMORY_HOST));
            CHECK_OK(vesta_solver_factor(opened.solver, NULL));
            CHECK(same_bits(n, x, fixture_solve(&opened, b)));
        }
        fixture_close(&opened);
    }
    finish_context(context);
}

static int64_t fill_of(vesta_context *context, const oracle *truth, vesta_ordering ordering,
                       const int32_t *groups)
{
    vesta_solver_options options = sparse_options(VESTA_PRECISION_DOUBLE, ordering);
    options.elimination_groups = groups;
    fixture opened = fixture_open(context, truth->matrix, FORM_BLOCKS, options);
    const vesta_solver_report report = fixture_report(&opened);
    CHECK(report.levels >= 1 && report.factor_flops >= (double)report.reduced_columns);
    CHECK_OK(vesta_solver_factor(opened.solver, NULL));
    check_factor(&opened, truth);
    fixture_close(&opened);
    return report.factor_nonzeros;
}

/* An arrow has no fill with its hub last, and fills in wholly with its hub first. */
Test(sparse, follows_the_callers_ordering_and_reports_the_fill)
{
    enum {
        ORDER = 90,
        SPARSE = 2 * ORDER - 1,
        FULL = ORDER * (ORDER + 1) / 2
    };
    const graph_recipe arrow = {"arrow", GRAPH_ARROWS, ORDER, ORDER, .size = {1, 1}};
    const oracle truth = oracle_make(symmetric_graph(&arrow, 0), NULL, NULL);
    int32_t reversed[ORDER];
    int32_t hub_first[ORDER];
    for (int32_t block = 0; block < ORDER; block++) {
        reversed[block] = ORDER - block;
        hub_first[block] = block > 0;
    }
    vesta_context *context = test_context();
    CHECK(fill_of(context, &truth, VESTA_ORDERING_NATURAL, NULL) == FULL);
    CHECK(fill_of(context, &truth, VESTA_ORDERING_NATURAL, reversed) == SPARSE);
    CHECK(fill_of(context, &truth, VESTA_ORDERING_MINIMUM_DEGREE, NULL) == SPARSE);
    CHECK(fill_of(context, &truth, VESTA_ORDERING_MINIMUM_DEGREE, hub_first) == FULL);
    CHECK(fill_of(context, &truth, VESTA_ORDERING_NESTED_DISSECTION, NULL) == SPARSE);
    finish_context(context);
}

#ifdef VESTA_HAVE_REFERENCE
static double *solve_once(vesta_context *context, const sample *matrix,
                          vesta_solver_options options, const double *b, double *logarithm)
{
    DECLARE(vesta_damping, damping);
    damping.alpha = 1e-3;
    damping.beta = 0.5;
    fixture opened = fixture_open(context, matrix, FORM_BLOCKS, options);
    CHECK_OK(vesta_solver_factor(opened.solver, &damping));
    CHECK_OK(vesta_solver_log_determinant(opened.solver, logarithm));
    double *x = fixture_solve(&opened, b);
    fixture_close(&opened);
    return x;
}

Test(sparse, every_factor_agrees_with_the_reference)
{
    const int32_t width = current_target() == TARGET_EMULATOR ? 7 : 14;
    const graph_recipe grid = {"grid", GRAPH_GRID, width * width, width, .size = {3, 7}};
    const bundle_recipe bundle = {"2x3x9",
                                  .points = 10 * width,
                                  .cameras = 2 * width,
                                  .row_size = {2, 2},
                                  .point_size = {3, 3},
                                  .camera_size = {9, 9},
                                  .track = {2, 3}};
    const sample *samples[] = {graph_sample(&grid), symmetric_graph(&grid, 1),
                               bundle_sample(&bundle)};
    vesta_context *context = test_context();
    DECLARE(vesta_context_options, on_cpu);
    on_cpu.backend = VESTA_BACKEND_CPU;
    vesta_context *host = NULL;
    CHECK_OK(vesta_context_create(&on_cpu, &host));
    for (int i = 0; i < LENGTH(samples); i++) {
        const double *b = random_vector(samples[i]->rows);
        vesta_solver_options options = sparse_options(VESTA_PRECISION_DOUBLE, VESTA_ORDERING_AUTO);
        options.method = i == 1 ? VESTA_METHOD_DENSE_CHOLESKY : VESTA_METHOD_SPARSE_CHOLESKY;
        options.reference = vesta_reference_suitesparse();
        double expected_logarithm = NAN;
        const double *expected = solve_once(host, samples[i], options, b, &expected_logarithm);
        FOR_EACH_METHOD (method) {
            if (is_iterative(method->method))
                continue;
            const double tolerance = may_use_tf32(method, samples[i]->columns)     ? 1e-2
                                     : method->precision == VESTA_PRECISION_SINGLE ? 1e-4
                                                                                   : 1e-12;
            double logarithm = NAN;
            const double *x =
                solve_once(context, samples[i], method_options(method), b, &logarithm);
            CHECK(relative_difference(samples[i]->columns, x, expected) < tolerance);
            CHECK(relative_difference(1, &logarithm, &expected_logarithm) < tolerance);
        }
    }
    finish_context(host);
    finish_context(context);
}
#endif
