/* Covariances are right, by every route from every kind of factor. */
#include "harness.h"
#include "pairs.h"
#include "problems/shapes.h"

#include <math.h>

#ifdef VESTA_HAVE_REFERENCE
#include "vesta/reference.h"
#endif

static const vesta_method DIRECT_METHODS[] = {VESTA_METHOD_SPARSE_CHOLESKY,
                                              VESTA_METHOD_DENSE_CHOLESKY,
                                              VESTA_METHOD_SPARSE_SCHUR, VESTA_METHOD_DENSE_SCHUR};

static vesta_solver_options in_double(vesta_method method)
{
    return solver_options(method, VESTA_PRECISION_DOUBLE);
}

/* Returns how many columns were solved for. */
static int64_t check_list(const fixture *opened, const pair_list *pairs, const double *inverse)
{
    vesta_covariance *covariance = covariance_for(opened, pairs);
    check_pairs(pairs, covariance_values(covariance, VESTA_OK), opened->sample->columns, inverse,
                NULL);
    const vesta_covariance_report report = covariance_report(covariance);
    CHECK(report.undetermined_blocks == 0);
    vesta_covariance_destroy(covariance);
    return report.solved_columns;
}

/* Marginals with other pairs, and then one marginal alone, which needs few fronts. */
static void check_covariance(vesta_context *context, const sample *matrix, matrix_form form,
                             vesta_solver_options options, const vesta_damping *damping,
                             const double *inverse)
{
    fixture opened = fixture_open(context, matrix, form, options);
    CHECK_OK(vesta_solver_factor(opened.solver, damping));
    pair_list pairs = marginals_and_others(matrix, form, matrix->columns < 100 ? 24 : 3);
    check_list(&opened, &pairs, inverse);
    pairs.count = 1;
    CHECK(check_list(&opened, &pairs, inverse) == 0 || options.reference);
    fixture_close(&opened);
}

Test(covariance, matches_the_inverse_with_constants_and_damping_in_every_method_and_form)
{
    vesta_context *context = test_context();
    for (vesta_symmetry side = VESTA_GENERAL; side <= VESTA_SYMMETRIC_UPPER; side++) {
        const sample *matrix = mixed_sample(side);
        const vesta_damping damping = random_damping(matrix->columns);
        uint8_t *constant = SCRATCH(uint8_t, matrix->column_blocks);
        constant[2] = constant[7] = 1;
        const oracle plain = oracle_make(matrix, NULL, NULL);
        const oracle held = oracle_make(matrix, &damping, constant);
        const double *plain_inverse = oracle_inverse(&plain);
        const double *held_inverse = oracle_inverse(&held);
        for (int i = 0; i < LENGTH(DIRECT_METHODS); i++) {
            select_stream_schedule(i);
            vesta_solver_options options = in_double(DIRECT_METHODS[i]);
            check_covariance(context, matrix, (i + side) % 2 ? FORM_CSR : FORM_CSC, options, NULL,
                             plain_inverse);
            if (options.method == VESTA_METHOD_DENSE_CHOLESKY)
                check_covariance(context, matrix, FORM_PADDED_ROWS, options, NULL, plain_inverse);
            options.constant_blocks = constant;
            check_covariance(context, matrix, FORM_BLOCKS, options, &damping, held_inverse);
#ifdef VESTA_HAVE_REFERENCE
            options.reference = vesta_reference_suitesparse();
            if (current_target() == TARGET_CPU)
                check_covariance(context, matrix, FORM_BLOCKS, options, &damping, held_inverse);
#endif
        }
    }
    finish_context(context);
}

Test(covariance, matches_the_inverse_on_deep_trees_and_fronts_of_several_tiles)
{
    static const graph_recipe recipes[] = {
        {"1 x 1", GRAPH_DIAGONAL, .poses = 1, .size = {1, 1}},
        {"forest", GRAPH_FOREST, .poses = 90, .width = 23, .size = {1, 4}, .scattered = true},
        {"grid", GRAPH_GRID, .poses = 100, .width = 10, .size = {2, 5}},
        {"one row past three tiles", GRAPH_CLIQUE, .poses = 1, .size = {193, 193}},
        {"many children", GRAPH_FAN_IN, .poses = 60, .width = 24, .size = {2, 9}},
        {"chain of large blocks", GRAPH_CHAIN, .poses = 4, .size = {70, 110}},
    };
    vesta_context *context = test_context();
    for (int i = 0; i < LENGTH(recipes); i++) {
        const sample *matrix = sample_symmetric(graph_sample(&recipes[i]), VESTA_SYMMETRIC_LOWER);
        const oracle truth = oracle_make(matrix, NULL, NULL);
        const double *inverse = oracle_inverse(&truth);
        const pair_list marginals = marginals_and_others(matrix, FORM_BLOCKS, 0);
        for (int variant = 0; variant < 2; variant++) {
            select_stream_schedule(variant + i % 3);
            vesta_solver_options options = in_double(VESTA_METHOD_SPARSE_CHOLESKY);
            options.ordering = variant ? VESTA_ORDERING_NATURAL : VESTA_ORDERING_NESTED_DISSECTION;
            fixture opened = fixture_open(context, matrix, FORM_BLOCKS, options);
            CHECK_OK(vesta_solver_factor(opened.solver, NULL));
            CHECK(check_list(&opened, &marginals, inverse) == 0);
            fixture_close(&opened);
        }
    }
    finish_context(context);
}

/* Cameras share few points, so their system is sparse and the pairs take every route. */
Test(covariance, gives_pairs_of_cameras_and_points_through_the_schur_complement)
{
    const bundle_recipe recipe = {"sparse bundle",    .points = 40,         .cameras = 30,
                                  .row_size = {2, 2}, .point_size = {2, 5}, .camera_size = {6, 9},
                                  .track = {1, 2},    .long_track = 6,      .priors = true};
    const sample *matrix = bundle_sample(&recipe);
    const oracle truth = oracle_make(matrix, NULL, NULL);
    const double *inverse = oracle_inverse(&truth);
    pair_list observed = marginals_and_others(matrix, FORM_BLOCKS, 40);
    for (int64_t row = 0; row < 40; row++) {
        const int32_t *cells = matrix->cell_columns + matrix->row_cells[row];
        observed.rows[matrix->column_blocks + row] = cells[row % 2];
        observed.columns[matrix->column_blocks + row] = cells[1 - row % 2];
    }
    const pair_list any = marginals_and_others(matrix, FORM_BLOCKS, 20);
    vesta_context *context = test_context();
    for (int dense = 0; dense < 2; dense++) {
        vesta_solver_options options =
            in_double(dense ? VESTA_METHOD_DENSE_SCHUR : VESTA_METHOD_SPARSE_SCHUR);
        options.elimination_groups = matrix->groups;
        fixture opened = fixture_open(context, matrix, FORM_BLOCKS, options);
        CHECK_OK(vesta_solver_factor(opened.solver, NULL));
        CHECK(check_list(&opened, &observed, inverse) == 0);
        CHECK((check_list(&opened, &any, inverse) == 0) == dense);
        check_factor(&opened, &truth);
        fixture_close(&opened);
    }
    finish_context(context);
}

/* The truth is the limit of damping those points ever less. */
Test(covariance, reports_points_that_one_camera_sees_and_keeps_all_else_right)
{
    const bundle_recipe recipe = {"some seen once",   .points = 50,         .cameras = 4,
                                  .row_size = {2, 2}, .point_size = {3, 3}, .camera_size = {6, 6},
                                  .track = {1, 4},    .unused_blocks = true};
    const sample *matrix = bundle_sample(&recipe);
    const int64_t blocks = matrix->column_blocks;
    int64_t *views = SCRATCH(int64_t, blocks);
    for (int64_t cell = 0; cell < matrix->cells; cell++)
        views[matrix->cell_columns[cell]]++;
    double *faint = SCRATCH(double, matrix->columns);
    for (int64_t j = 0; j < matrix->columns; j++)
        faint[j] = views[sample_block_of_column(matrix, j)] < 2 ? 1e-7 : 0;
    DECLARE(vesta_damping, damping);
    damping.vector = faint;
    uint8_t *constant = SCRATCH(uint8_t, blocks);
    constant[recipe.points] = 1;
    const oracle truth = oracle_make(matrix, &damping, constant);
    const double *inverse = oracle_inverse(&truth);
    const pair_list pairs = marginals_and_others(matrix, FORM_BLOCKS, 30);
    const pair_list cameras = {pairs.starts, recipe.cameras, pairs.rows + recipe.points,
                               pairs.columns + recipe.points};
    vesta_context *context = test_context();
    for (int i = 0; i < LENGTH(DIRECT_METHODS); i++) {
        vesta_solver_options options = in_double(DIRECT_METHODS[i]);
        options.constant_blocks = constant;
        fixture opened = fixture_open(context, matrix, FORM_BLOCKS, options);
        vesta_covariance *all = covariance_for(&opened, &pairs);
        vesta_covariance *few = covariance_for(&opened, &cameras);
        CHECK(vesta_solver_factor(opened.solver, NULL) == VESTA_NOT_POSITIVE_DEFINITE);
        CHECK_OK(vesta_covariance_factor(few, NULL));
        check_pairs(&cameras, covariance_values(few, VESTA_OK), matrix->columns, inverse, NULL);
        const double *values = covariance_values(all, VESTA_RANK_DEFICIENT);
        uint8_t *undetermined = SCRATCH(uint8_t, blocks);
        CHECK_OK(vesta_covariance_undetermined_blocks(all, undetermined));
        int64_t count = 0;
        for (int64_t block = 0; block < blocks; count += undetermined[block++])
            CHECK(undetermined[block] == (views[block] < 2));
        CHECK(count > 5 && covariance_report(all).undetermined_blocks == count);
        check_pairs(&pairs, values, matrix->columns, inverse, undetermined);
        vesta_covariance_destroy(few);
        vesta_covariance_destroy(all);
        fixture_close(&opened);
    }
    finish_context(context);
}

/* With a parallax of 1e-5, a point's depth is poor but finite, and nothing else is affected. */
Test(covariance, does_not_take_a_weak_point_for_a_free_gauge)
{
    const bundle_recipe recipe = {"one weak point",   .points = 20,         .cameras = 3,
                                  .row_size = {2, 2}, .point_size = {3, 3}, .camera_size = {6, 6},
                                  .track = {3, 3}};
    const sample *matrix = bundle_sample(&recipe);
    FOR_EACH_ENTRY (entry, matrix)
        if (entry.column == 2)
            *entry.value = entry.value[-1] + 1e-5 * *entry.value;
    const oracle truth = oracle_make(matrix, NULL, NULL);
    const double *inverse = oracle_inverse(&truth);
    vesta_context *context = test_context();
    fixture opened =
        fixture_open(context, matrix, FORM_BLOCKS, in_double(VESTA_METHOD_DENSE_SCHUR));
    vesta_covariance *covariance = NULL;
    CHECK_OK(vesta_covariance_analyze(opened.solver, NULL, &covariance));
    CHECK_OK(vesta_covariance_factor(covariance, NULL));
    const double *values = covariance_values(covariance, VESTA_OK);
    const vesta_covariance_report report = covariance_report(covariance);
    CHECK(report.undetermined_blocks == 0 && report.condition < 1e4);
    const double *last = inverse + matrix->columns * matrix->columns;
    CHECK(values[8] > 1e8 &&
          relative_difference(3, values + 6, inverse + 2 * matrix->columns) < 1e-4);
    CHECK(relative_difference(6, values + report.value_count - 6, last - 6) < 1e-5);
    vesta_covariance_destroy(covariance);
    fixture_close(&opened);
    finish_context(context);
}

/* Steps of unit variance from a fixed start: positions i and j have the covariance min(i, j). */
Test(covariance, of_a_random_walk_needs_a_constant_block)
{
    enum {
        POSES = 150
    };
    sample *matrix = sample_begin("walk", POSES, 2 * (int64_t)POSES);
    for (int32_t pose = 0; pose < POSES; pose++)
        sample_add_column(matrix, 1);
    for (int32_t pose = 1; pose < POSES; pose++) {
        sample_add_row(matrix, 1);
        sample_add_cell(matrix, pose - 1);
        sample_add_cell(matrix, pose);
    }
    sample_finish(matrix, false);
    FOR_EACH_ENTRY (entry, matrix)
        *entry.value = entry.column == entry.row ? -1 : 1;
    double *inverse = SCRATCH(double, (int64_t)POSES *POSES);
    for (int i = 0; i < POSES; i++)
        for (int j = 0; j < POSES; j++)
            inverse[i * POSES + j] = i < j ? i : j;
    pair_list pairs = marginals_and_others(matrix, FORM_BLOCKS, 0);
    for (int k = 0; k < POSES; k++)
        pairs.rows[k] = POSES - 1;

    vesta_context *context = test_context();
    vesta_solver_options options = in_double(VESTA_METHOD_SPARSE_CHOLESKY);
    fixture opened = fixture_open(context, matrix, FORM_BLOCKS, options);
    vesta_covariance *covariance = covariance_for(&opened, &pairs);
    const vesta_status status = vesta_covariance_factor(covariance, NULL);
    if (status != VESTA_NOT_POSITIVE_DEFINITE) /* Rounding may leave a pivot above zero. */
        covariance_values(covariance, VESTA_NOT_POSITIVE_DEFINITE);
    vesta_covariance_destroy(covariance);
    fixture_close(&opened);

    options.constant_blocks = (uint8_t[POSES]){1};
    opened = fixture_open(context, matrix, FORM_BLOCKS, options);
    CHECK_OK(vesta_solver_factor(opened.solver, NULL));
    CHECK(check_list(&opened, &pairs, inverse) == 1);
    covariance = covariance_for(&opened, &pairs);
    covariance_values(covariance, VESTA_OK);
    const double condition = covariance_report(covariance).condition;
    CHECK_THAT(condition > POSES && condition < 10 * POSES * POSES, "the condition is %g",
               condition);
    vesta_covariance_destroy(covariance);
    fixture_close(&opened);
    finish_context(context);
}

/* One column of a marginal, against a solve. */
static void check_by_solving(const fixture *opened, const double *values, int32_t size,
                             int64_t column)
{
    double *x = SCRATCH(double, opened->sample->columns);
    x[column] = 1;
    CHECK_OK(vesta_solver_solve(opened->solver, x, x, NULL));
    CHECK(relative_difference(size, values + column * size, x + column / size * size) < 1e-9);
}

/* On a card this has far more tasks than resident blocks, so a missing wait would show. */
Test(covariance, has_the_same_bits_in_every_schedule_and_memory)
{
    const int32_t widths[] = {[TARGET_CPU] = 24, [TARGET_EMULATOR] = 8, [TARGET_CARD] = 120};
    const int32_t width = widths[current_target()];
    const graph_recipe grid = {"grid", GRAPH_GRID, width * width, width, .size = {7, 7}};
    const sample *matrix = sample_symmetric(graph_sample(&grid), VESTA_SYMMETRIC_UPPER);
    const int64_t count = 7 * matrix->columns;
    vesta_context *context = test_context();
    double *on_device = device_copy(context, count, scratch_filled(count, NAN));
    const double *first = NULL;
    for (int schedule = 0; select_front_schedule(schedule); schedule++) {
        fixture opened =
            fixture_open(context, matrix, FORM_BLOCKS, in_double(VESTA_METHOD_SPARSE_CHOLESKY));
        vesta_covariance *covariance = NULL;
        CHECK_OK(vesta_covariance_analyze(opened.solver, NULL, &covariance));
        CHECK(covariance_report(covariance).value_count == count);
        CHECK_OK(vesta_covariance_factor(covariance, NULL));
        first = first ? first : covariance_values(covariance, VESTA_OK);
        for (int order = 0; order < 3; order++) {
            select_stream_schedule(order);
            CHECK_OK(vesta_covariance_compute(covariance, on_device, VESTA_MEMORY_DEVICE));
            CHECK(same_bits(count, first, host_copy(context, count, on_device)));
            check_by_solving(&opened, first, 7, random_integer(0, matrix->columns - 1));
        }
        vesta_covariance_destroy(covariance);
        fixture_close(&opened);
    }
    finish_context(context);
}
