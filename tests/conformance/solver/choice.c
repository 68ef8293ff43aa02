/* What AUTO picks, by time and under a memory budget. */
#include "harness.h"
#include "methods.h"
#include "problems/shapes.h"
#include "problems/survey.h"

#include <stdlib.h>
#include <string.h>

#define PIXELS(camera) .row_size = {2, 2}, .point_size = {3, 3}, .camera_size = {camera, camera}

static void check_choice(vesta_context *context, const sample *matrix, vesta_method method,
                         int64_t columns_left)
{
    DECLARE(vesta_solver_options, options);
    fixture opened = fixture_open(context, matrix, FORM_BLOCKS, options);
    const vesta_solver_report report = fixture_report(&opened);
    CHECK_THAT(report.method == method && report.reduced_columns == columns_left, "%s: %s",
               vesta_method_name(report.method), report.method_reason);
    CHECK(strstr(report.method_reason, "predicted"));
    const vesta_damping damping = random_damping(matrix->columns);
    CHECK_OK(vesta_solver_factor(opened.solver, &damping));
    const oracle truth = oracle_make(matrix, &damping, NULL);
    check_factor(&opened, &truth);
    fixture_close(&opened);
}

/* Each point is seen by two neighbouring cameras, and each of the first `hubs` by all of them. */
static sample *street_sample(int32_t cameras, int32_t points, int32_t hubs)
{
    const int64_t rows = 2 * (int64_t)points + (int64_t)hubs * cameras;
    sample *self = sample_begin("street", rows, 2 * rows);
    for (int32_t block = 0; block < cameras + points; block++)
        sample_add_column(self, block < cameras ? 6 : 3);
    for (int32_t point = 0; point < points; point++)
        for (int32_t k = 0; k < (point < hubs ? cameras : 2); k++) {
            sample_add_row(self, 2);
            sample_add_cell(self, cameras + point);
            sample_add_cell(self, (point + k) % cameras);
        }
    sample_finish(self, false);
    return self;
}

Test(choice, follows_the_pattern)
{
    const bundle_recipe usual = {"usual", .points = 40, .cameras = 4, PIXELS(9), .track = {2, 4}};
    const bundle_recipe tracked = {"long tracks", .points = 12, .cameras = 20, PIXELS(9),
                                   .track = {15, 20}};
    const graph_recipe few = {"few poses", GRAPH_LOOPS, .poses = 20, .size = {3, 3}};
    const graph_recipe many = {"many poses", GRAPH_CHAIN, .poses = 700, .size = {3, 3}};
    vesta_context *context = test_context();
    check_choice(context, bundle_sample(&usual), VESTA_METHOD_DENSE_SCHUR, 36);
    check_choice(context, bundle_sample(&tracked), VESTA_METHOD_DENSE_SCHUR, 36);
    check_choice(context, graph_sample(&few), VESTA_METHOD_DENSE_CHOLESKY, 60);
    check_choice(context, graph_sample(&many), VESTA_METHOD_SPARSE_CHOLESKY, 2100);
    check_choice(context, street_sample(400, 1000, 0), VESTA_METHOD_SPARSE_SCHUR, 2400);
    /* Eliminated, those two points would fill the camera system. */
    const sample *landmarks = street_sample(400, 1000, 2);
    check_choice(context, landmarks, VESTA_METHOD_SPARSE_SCHUR, 2406);
    check_choice(context, sample_symmetric(landmarks, VESTA_SYMMETRIC_LOWER),
                 VESTA_METHOD_SPARSE_SCHUR, 2406);
    finish_context(context);
}

Test(choice, tells_common_intrinsics_from_points_of_their_size)
{
    enum {
        POINTS = 30,
        CAMERAS = 4,
        ROWS = POINTS * CAMERAS
    };
    sample *matrix = sample_begin("common intrinsics", ROWS, (int64_t)3 * ROWS);
    for (int32_t block = 0; block <= POINTS + CAMERAS; block++)
        sample_add_column(matrix, block <= POINTS ? 3 : 6);
    for (int32_t row = 0; row < ROWS; row++) {
        sample_add_row(matrix, 2);
        sample_add_cell(matrix, 0);
        sample_add_cell(matrix, 1 + row / CAMERAS);
        sample_add_cell(matrix, 1 + POINTS + row % CAMERAS);
    }
    sample_finish(matrix, false);
    vesta_context *context = test_context();
    check_choice(context, matrix, VESTA_METHOD_DENSE_SCHUR, 27);
    check_choice(context, sample_symmetric(matrix, VESTA_SYMMETRIC_UPPER), VESTA_METHOD_DENSE_SCHUR,
                 27);
    const vesta_damping damping = random_damping(matrix->columns);
    const oracle truth = oracle_make(matrix, &damping, NULL);
    FOR_EACH_METHOD (method)
        check_method(context, &truth, &damping, FORM_BLOCKS, method_options(method));
    finish_context(context);
}

static vesta_context *context_within(int64_t budget)
{
    vesta_context_options options = test_context_options();
    options.memory_budget = budget;
    vesta_context *context = NULL;
    CHECK_OK(vesta_context_create(&options, &context));
    return context;
}

static int64_t bytes_asked_for(void)
{
    const char *number = strstr(vesta_error_message(), "needs ");
    CHECK(number);
    return strtoll(number + strcspn(number, "0123456789"), NULL, 10);
}

/* Stores the method, or AUTO for a refusal. Returns the bytes that were used, or asked for. */
static int64_t solve_within(int64_t budget, const oracle *truth, const vesta_damping *damping,
                            vesta_method *method)
{
    vesta_context *context = context_within(budget);
    const vesta_block_sparse_layout layout = sample_layout(truth->matrix);
    fixture opened = {.sample = truth->matrix};
    CHECK_OK(vesta_matrix_create_block_sparse(context, &layout, &opened.matrix));
    const vesta_status status = vesta_solver_analyze(opened.matrix, NULL, &opened.solver);
    int64_t bytes = 0;
    *method = VESTA_METHOD_AUTO;
    if (status == VESTA_OK) {
        CHECK_OK(vesta_matrix_set_values(opened.matrix, truth->matrix->values, VESTA_MEMORY_HOST));
        CHECK_OK(vesta_solver_factor(opened.solver, damping));
        check_factor(&opened, truth);
        const vesta_solver_report report = fixture_report(&opened);
        CHECK((budget > 0) == (strstr(report.method_reason, "in memory") != NULL));
        *method = report.method;
        bytes = memory_usage(context).peak_device_bytes;
    } else {
        CHECK_FAILS(status, VESTA_OUT_OF_DEVICE_MEMORY, "no method fits", number_text(budget));
        bytes = bytes_asked_for();
        CHECK(bytes > budget);
    }
    fixture_close(&opened);
    finish_context(context);
    return bytes;
}

Test(choice, moves_to_leaner_methods_and_then_says_what_it_needs)
{
    static const vesta_method expected[] = {VESTA_METHOD_DENSE_SCHUR, VESTA_METHOD_SPARSE_SCHUR,
                                            VESTA_METHOD_ITERATIVE_SCHUR, VESTA_METHOD_AUTO,
                                            VESTA_METHOD_ITERATIVE_SCHUR};
    const bundle_recipe recipe = {"2x3x9", .points = 70, .cameras = 18, PIXELS(9), .track = {2, 2}};
    const sample *matrix = bundle_sample(&recipe);
    vesta_damping damping = random_damping(matrix->columns);
    damping.alpha = 10;
    const oracle truth = oracle_make(matrix, &damping, NULL);
    int64_t budget = 0;
    vesta_method method = VESTA_METHOD_AUTO;
    for (int i = 0; i < LENGTH(expected); i++) {
        describe_case("a budget of %ld bytes", (long)budget);
        const int64_t bytes = solve_within(budget, &truth, &damping, &method);
        /* A sparse factor has padding and workspace, and so may not be the leaner. */
        i += expected[i] == VESTA_METHOD_SPARSE_SCHUR && method == expected[i + 1];
        CHECK_THAT(method == expected[i], "it took %s", vesta_method_name(method));
        budget = method == VESTA_METHOD_AUTO ? bytes : bytes - 1;
    }

    /* With no room to analyze, what it asks for is an estimate, but enough. */
    vesta_context *context = test_context();
    vesta_matrix *structure = NULL;
    const vesta_block_sparse_layout layout = sample_layout(matrix);
    CHECK_OK(vesta_matrix_create_block_sparse(context, &layout, &structure));
    const int64_t held = memory_usage(context).device_bytes;
    vesta_matrix_destroy(structure);
    finish_context(context);
    const int64_t estimate = solve_within(held + 1, &truth, &damping, &method);
    CHECK(method == VESTA_METHOD_AUTO && estimate >= budget && estimate < 2 * budget);
}

Test(choice, leaves_room_for_the_optimizer)
{
    int64_t budget = 0;
    for (int round = 0, refused = 0; refused < 2; round++) {
        CHECK(round < 6);
        vesta_context *context = context_within(budget);
        const survey *problem = survey_create(context, VESTA_MEMORY_HOST);
        double *x = scratch_copy(SURVEY_PARAMETERS, problem->start);
        const vesta_status status =
            vesta_minimize(&problem->problem, NULL, x, VESTA_MEMORY_HOST, NULL);
        if (status == VESTA_OK || refused) {
            CHECK_OK(status);
            CHECK(relative_difference(SURVEY_PARAMETERS, x, problem->truth) < 1e-6);
            budget = memory_usage(context).peak_device_bytes - 1;
            refused *= 2;
        } else {
            CHECK_FAILS(status, VESTA_OUT_OF_DEVICE_MEMORY, "no method fits");
            budget = bytes_asked_for();
            refused = 1;
        }
        vesta_matrix_destroy(problem->problem.jacobian);
        finish_context(context);
    }
}

static vesta_status cancel(void *user, const vesta_evaluation *evaluation)
{
    (void)user;
    (void)evaluation;
    return VESTA_CANCELLED;
}

/* On each, an inexact step would take a fraction of the time that the analysis alone does. */
Test(choice, gives_the_optimizer_exact_steps_on_large_problems)
{
    const bundle_recipe full = {"random", .points = 400, .cameras = 150, PIXELS(90),
                                .track = {6, 6}};
    const graph_recipe chain = {"chain", GRAPH_CHAIN, .poses = 20000, .size = {1, 1}};
    const sample *matrices[] = {bundle_sample(&full), street_sample(400, 1000, 0),
                                graph_sample(&chain)};
    vesta_context *context = test_context();
    for (int i = 0; i < LENGTH(matrices); i++) {
        const vesta_block_sparse_layout layout = sample_layout(matrices[i]);
        DECLARE(vesta_problem, problem);
        problem.evaluate = cancel;
        CHECK_OK(vesta_matrix_create_block_sparse(context, &layout, &problem.jacobian));
        DECLARE(vesta_minimize_summary, summary);
        CHECK_FAILS(vesta_minimize(&problem, NULL, random_vector(matrices[i]->columns),
                                   VESTA_MEMORY_HOST, &summary),
                    VESTA_CANCELLED, "evaluate");
        CHECK_THAT(!is_iterative(summary.method), "%s: %s", vesta_method_name(summary.method),
                   summary.method_reason);
        vesta_matrix_destroy(problem.jacobian);
    }
    finish_context(context);
}
