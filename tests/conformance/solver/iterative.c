/* Iterative Schur, CGNR and CG: their answers, their preconditioners, and when they stop. */
#include "harness.h"
#include "methods.h"
#include "problems/shapes.h"
#include "problems/survey.h"

#include <math.h>

#define UNIFORM(row, point, camera)                                                                \
    .row_size = {row, row}, .point_size = {point, point}, .camera_size = {camera, camera}

static vesta_solver_options options_for(const sample *matrix, bool eliminates)
{
    DECLARE(vesta_solver_options, options);
    options.method = eliminates                          ? VESTA_METHOD_ITERATIVE_SCHUR
                     : matrix->symmetry == VESTA_GENERAL ? VESTA_METHOD_CGNR
                                                         : VESTA_METHOD_CG;
    options.elimination_groups = matrix->groups;
    return options;
}

/* Heavy damping keeps the iterations few. */
static vesta_damping heavy_damping(const sample *matrix)
{
    vesta_damping damping = random_damping(matrix->columns);
    damping.alpha = current_target() == TARGET_EMULATOR ? 30 : 0.01;
    return damping;
}

static void check_both_methods(vesta_context *context, const sample *matrix, matrix_form form,
                               const uint8_t *constant)
{
    const vesta_damping damping = heavy_damping(matrix);
    const oracle truth = oracle_make(matrix, &damping, constant);
    for (int eliminates = 0; eliminates < 2; eliminates++) {
        vesta_solver_options options = options_for(matrix, eliminates);
        options.constant_blocks = constant;
        if (form != FORM_BLOCKS)
            options.elimination_groups = NULL;
        check_method(context, &truth, &damping, form, options);
    }
}

Test(iterative, solves_every_pattern)
{
    static const bundle_recipe recipes[] = {
        {"2x3x9", .points = 25, .cameras = 3, UNIFORM(2, 3, 9), .track = {1, 4},
         .unused_blocks = true, .scattered = true},
        {"2x3x6 with common intrinsics", .points = 20, .cameras = 3, .intrinsics = 1,
         UNIFORM(2, 3, 6), .track = {2, 3}, .long_track = 40},
        {"sizes 1 to 10", .points = 8, .cameras = 3, .intrinsics = 1, .row_size = {1, 10},
         .point_size = {1, 10}, .camera_size = {1, 10}, .track = {0, 4}, .priors = true,
         .scattered = true},
        {"wide cameras", .points = 3, .cameras = 2, UNIFORM(3, 4, 35), .track = {2, 2}},
    };
    vesta_context *context = test_context();
    for (int i = 0; i < LENGTH(recipes); i++) {
        const sample *jacobian = bundle_sample(&recipes[i]);
        uint8_t *constant = SCRATCH(uint8_t, jacobian->column_blocks);
        constant[1] = constant[jacobian->column_blocks - 2] = i % 2 == 0;
        check_both_methods(context, jacobian, FORM_BLOCKS, constant);
        check_both_methods(context, sample_symmetric(jacobian, VESTA_SYMMETRIC_LOWER + i % 2),
                           FORM_BLOCKS, constant);
    }
    check_both_methods(context, mixed_sample(VESTA_GENERAL), FORM_CSR, NULL);
    check_both_methods(context, mixed_sample(VESTA_SYMMETRIC_LOWER), FORM_CSC, NULL);
    check_both_methods(context, dense_sample(0, 3), FORM_BLOCKS, NULL);
    check_both_methods(context, dense_sample(3, 0), FORM_BLOCKS, NULL);
    finish_context(context);
}

static void check_one_iteration(vesta_context *context, const sample *matrix, bool eliminates)
{
    const vesta_damping damping = random_damping(matrix->columns);
    fixture opened = fixture_open(context, matrix, FORM_BLOCKS, options_for(matrix, eliminates));
    CHECK_OK(vesta_solver_factor(opened.solver, &damping));
    DECLARE(vesta_solve_options, options);
    options.tolerance = 1e-10;
    options.max_iterations = 1;
    CHECK_OK(vesta_solver_solve(opened.solver, random_vector(matrix->rows),
                                random_vector(matrix->columns), &options));
    CHECK(fixture_report(&opened).iterations == 1);
    fixture_close(&opened);
}

/* A wrong preconditioner still converges. But where S is block diagonal, the right one is exact. */
Test(iterative, preconditions_by_the_diagonal_blocks)
{
    static const bundle_recipe recipes[] = {
        {"2x3x9", .points = 60, .cameras = 2, UNIFORM(2, 3, 9), .track = {1, 1}},
        {"2x3x6 seen twice", .points = 40, .cameras = 1, UNIFORM(2, 3, 6), .track = {2, 2}},
        {"mixed", .points = 50, .cameras = 3, .row_size = {1, 6}, .point_size = {1, 8},
         .camera_size = {1, 11}, .track = {1, 1}, .scattered = true},
    };
    const graph_recipe apart = {"block diagonal", GRAPH_DIAGONAL, .poses = 9, .size = {1, 10}};
    vesta_context *context = test_context();
    for (int i = 0; i <= LENGTH(recipes); i++) {
        const bool eliminates = i < LENGTH(recipes);
        const sample *jacobian = eliminates ? bundle_sample(&recipes[i]) : graph_sample(&apart);
        check_one_iteration(context, jacobian, eliminates);
        check_one_iteration(context, sample_symmetric(jacobian, VESTA_SYMMETRIC_UPPER), eliminates);
    }
    finish_context(context);
}

/* x'A x / 2 - b'x, for a symmetric sample. */
static double model_at(const sample *matrix, const double *b, const double *x)
{
    double sum = 0;
    FOR_EACH_ENTRY (entry, matrix)
        if (entry.used)
            sum += (entry.row == entry.column ? 0.5 : 1) * *entry.value * x[entry.row] *
                   x[entry.column];
    for (int64_t i = 0; i < matrix->rows; i++)
        sum -= b[i] * x[i];
    return sum;
}

/* Follows the iterates by cutting the solve short, to find where each rule must stop. */
Test(iterative, stops_on_the_residual_the_model_or_the_limit)
{
    const double share = 1e-3;
    vesta_context *context = test_context();
    const sample *matrix = mixed_sample(VESTA_SYMMETRIC_LOWER);
    fixture opened = fixture_open(context, matrix, FORM_BLOCKS, options_for(matrix, false));
    CHECK_OK(vesta_solver_factor(opened.solver, NULL));
    const double *b = random_vector(matrix->rows);
    double *x = random_vector(matrix->rows);
    DECLARE(vesta_solve_options, cut);
    vesta_solve_options rules[] = {cut, cut};
    rules[0].tolerance = rules[1].forcing_tolerance = share;
    bool stopped[] = {false, false};
    double last = 0;
    while (!stopped[0] || !stopped[1]) {
        const int64_t count = ++cut.max_iterations;
        CHECK_FAILS(vesta_solver_solve(opened.solver, b, x, &cut), VESTA_NOT_CONVERGED, "cg",
                    number_text(count));
        const double model = model_at(matrix, b, x);
        CHECK(model < last);
        const bool applies[] = {fixture_report(&opened).relative_residual <= share,
                                (double)count * (last - model) < share * -model};
        last = model;
        for (int i = 0; i < LENGTH(rules); i++) {
            if (stopped[i] || !applies[i])
                continue;
            double *y = random_vector(matrix->rows);
            CHECK_OK(vesta_solver_solve(opened.solver, b, y, &rules[i]));
            CHECK(count > 1 && fixture_report(&opened).iterations == count);
            CHECK(same_bits(matrix->rows, x, y));
            stopped[i] = true;
        }
    }
    fixture_close(&opened);
    finish_context(context);
}

Test(iterative, repeats_at_any_scale_and_allocates_once)
{
    vesta_context *context = test_context();
    const sample *matrix = mixed_sample(VESTA_GENERAL);
    const vesta_damping damping = heavy_damping(matrix);
    const double *b = random_vector(matrix->rows);
    fixture opened = fixture_open(context, matrix, FORM_BLOCKS, options_for(matrix, true));
    CHECK_OK(vesta_solver_factor(opened.solver, &damping));
    const double *x = fixture_solve(&opened, b);
    const int64_t allocations = memory_usage(context).device_allocations;
    for (int schedule = 0; select_stream_schedule(schedule); schedule++)
        for (int exponent = -700; exponent <= 700; exponent += 1400) {
            double *scaled = scratch_copy(matrix->rows, b);
            for (int64_t i = 0; i < matrix->rows; i++)
                scaled[i] = ldexp(b[i], exponent);
            CHECK_OK(vesta_solver_factor(opened.solver, &damping));
            const double *y = fixture_solve(&opened, scaled);
            for (int64_t i = 0; i < matrix->columns; i++)
                CHECK(y[i] == ldexp(x[i], exponent));
        }
    CHECK(fixture_solve(&opened, scratch_filled(matrix->rows, 0))[0] == 0);
    CHECK(fixture_report(&opened).iterations == 0);
    CHECK(memory_usage(context).device_allocations == allocations);
    fixture_close(&opened);
    finish_context(context);
}

/* Neither fault lies in a diagonal block, so no pivot shows it. */
Test(iterative, finds_faults_between_blocks)
{
    const graph_recipe pair = {"pair", GRAPH_CHAIN, .poses = 2, .size = {1, 1}};
    const sample *matrix = sample_symmetric(graph_sample(&pair), VESTA_SYMMETRIC_LOWER);
    vesta_context *context = test_context();
    for (int finite = 0; finite < 2; finite++) {
        FOR_EACH_ENTRY (entry, matrix)
            *entry.value = entry.row == entry.column ? 1 : finite ? 2 : NAN;
        fixture opened = fixture_open(context, matrix, FORM_BLOCKS, options_for(matrix, false));
        double x[] = {1, 0};
        if (finite) {
            CHECK_OK(vesta_solver_factor(opened.solver, NULL));
            CHECK_FAILS(vesta_solver_solve(opened.solver, x, x, NULL), VESTA_NOT_POSITIVE_DEFINITE,
                        "curvature", "2");
        } else {
            CHECK_FAILS(vesta_solver_factor(opened.solver, NULL), VESTA_NOT_FINITE, "1", "0");
        }
        fixture_close(&opened);
    }
    finish_context(context);
}

static void check_refused(vesta_context *context, vesta_symmetry side, matrix_form form,
                          method_case method, const char *word)
{
    vesta_matrix *matrix = sample_matrix(context, mixed_sample(side), form);
    const vesta_solver_options options = method_options(&method);
    vesta_solver *solver = NULL;
    CHECK_FAILS(vesta_solver_analyze(matrix, &options, &solver), VESTA_UNSUPPORTED, word);
    vesta_matrix_destroy(matrix);
}

Test(iterative, refuses_what_it_cannot_serve)
{
    const method_case cg = {VESTA_METHOD_CG, VESTA_PRECISION_AUTO};
    const method_case cgnr = {VESTA_METHOD_CGNR, VESTA_PRECISION_AUTO};
    const method_case single = {VESTA_METHOD_CGNR, VESTA_PRECISION_SINGLE};
    vesta_context *context = test_context();
    check_refused(context, VESTA_GENERAL, FORM_BLOCKS, cg, "use cgnr");
    check_refused(context, VESTA_SYMMETRIC_LOWER, FORM_BLOCKS, cgnr, "use cg");
    check_refused(context, VESTA_GENERAL, FORM_DENSE_COLUMNS, cgnr, "dense");
    check_refused(context, VESTA_GENERAL, FORM_BLOCKS, single, "double");

    const sample *matrix = mixed_sample(VESTA_GENERAL);
    fixture opened = fixture_open(context, matrix, FORM_BLOCKS, method_options(&cgnr));
    CHECK_OK(vesta_solver_factor(opened.solver, NULL));
    double *x = random_vector(matrix->rows);
    DECLARE(vesta_solve_options, good);
    vesta_solve_options bad[] = {good, good, good};
    bad[0].tolerance = NAN;
    bad[1].forcing_tolerance = 1;
    bad[2].max_iterations = -3;
    static const char *const words[] = {"tolerance", "forcing_tolerance", "max_iterations"};
    for (int i = 0; i < LENGTH(bad); i++)
        CHECK_FAILS(vesta_solver_solve(opened.solver, x, x, &bad[i]), VESTA_INVALID_ARGUMENT,
                    words[i]);
    fixture_close(&opened);
    finish_context(context);
}

static vesta_minimize_summary first_step(const survey *problem, vesta_method method, double forcing,
                                         int64_t limit)
{
    const vesta_solver_options solver = solver_options(method, 0);
    DECLARE(vesta_minimize_options, options);
    options.solver = &solver;
    options.max_iterations = 1;
    options.forcing_tolerance = forcing;
    options.max_linear_iterations = limit;
    DECLARE(vesta_minimize_summary, summary);
    CHECK_OK(vesta_minimize(&problem->problem, &options,
                            scratch_copy(SURVEY_PARAMETERS, problem->start), VESTA_MEMORY_HOST,
                            &summary));
    CHECK(summary.final_cost < summary.initial_cost);
    return summary;
}

Test(iterative, takes_steps_as_inexact_as_the_forcing_tolerance_allows)
{
    const vesta_method method = VESTA_METHOD_ITERATIVE_SCHUR;
    vesta_context *context = test_context();
    const survey *problem = survey_create(context, VESTA_MEMORY_HOST);
    const vesta_minimize_summary direct = first_step(problem, VESTA_METHOD_DENSE_SCHUR, 0.1, 500);
    const vesta_minimize_summary exact = first_step(problem, method, 0, 500);
    CHECK(direct.linear_iterations == 0);
    CHECK(fabs(exact.final_cost - direct.final_cost) < 1e-10 * direct.final_cost);
    CHECK(first_step(problem, method, 0.1, 500).linear_iterations < exact.linear_iterations);
    CHECK(first_step(problem, method, 0, 2).linear_iterations == 2);
    vesta_matrix_destroy(problem->problem.jacobian);
    finish_context(context);
}

Test(iterative, takes_a_tolerance_of_zero)
{
    vesta_context *context = test_context();
    const sample *matrix = mixed_sample(VESTA_SYMMETRIC_LOWER);
    fixture opened = fixture_open(context, matrix, FORM_BLOCKS, options_for(matrix, false));
    CHECK_OK(vesta_solver_factor(opened.solver, NULL));
    DECLARE(vesta_solve_options, options);
    options.tolerance = 0;
    double *x = random_vector(matrix->rows);
    CHECK_OK(vesta_solver_solve(opened.solver, random_vector(matrix->rows), x, &options));
    const double residual = fixture_report(&opened).relative_residual;
    CHECK(residual < 1e-30 && residual > 1e-100);
    fixture_close(&opened);
    finish_context(context);
}
