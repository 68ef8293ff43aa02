/* Covariances of ill-conditioned problems are right to 1e-6, and singular ones get a status. */
#include "harness.h"
#include "problems/covariance_trials.h"
#include "problems/shapes.h"

#include <math.h>

#ifdef VESTA_HAVE_REFERENCE
#include "vesta/reference.h"
#endif

static const vesta_method METHODS[] = {VESTA_METHOD_AUTO, VESTA_METHOD_SPARSE_CHOLESKY,
                                       VESTA_METHOD_DENSE_CHOLESKY, VESTA_METHOD_SPARSE_SCHUR,
                                       VESTA_METHOD_DENSE_SCHUR};

Test(covariance, of_a_fit_to_time_stamps_is_right_in_every_form)
{
    static const matrix_form forms[] = {FORM_BLOCKS, FORM_CSR, FORM_CSC, FORM_PADDED_COLUMNS};
    vesta_context *context = test_context();
    for (int32_t rows = 100; rows < 104; rows++) {
        const sample *matrix = two_blocks(rows, 2 - rows % 2, 1 + rows % 2);
        FOR_EACH_ENTRY (entry, matrix) {
            const double s = (double)entry.row;
            *entry.value = entry.column == 0 ? 1 : entry.column == 1 ? 1.7e9 + s : s * s / 1e4;
        }
        const double *inverse = inverse_by_qr(matrix, NULL, NULL);
        CHECK(rows > 100 || fabs(inverse[8] - 1.8009004) < 1e-7);
        for (int i = 0; i < LENGTH(forms); i++)
            check_trial(context, trial_of(matrix, forms[i], VESTA_METHOD_AUTO), inverse);
    }
    finish_context(context);
}

enum {
    CAMERAS = 4,
    POINTS = 18
};

/* The derivative of a projection of p, which is seen along z, in the direction d. */
static double projected(const double *p, int64_t axis, const double *d)
{
    return (d[axis] - d[2] * p[axis] / p[2]) / p[2];
}

/*
 * Cameras that can turn and move, all of which see all points. Every other point is `distance`
 * away, and the others about 5.
 */
static const sample *distant_bundle(double distance)
{
    const bundle_recipe recipe = {
        "distant points",     .points = POINTS,      .cameras = CAMERAS,         .row_size = {2, 2},
        .point_size = {3, 3}, .camera_size = {6, 6}, .track = {CAMERAS, CAMERAS}};
    const sample *matrix = bundle_sample(&recipe);
    double *places = random_vector(3 * (int64_t)(POINTS + CAMERAS));
    for (int64_t point = 0; point < POINTS; point++) {
        places[3 * point + 2] += 3;
        for (int k = 0; k < 3; k++)
            places[3 * point + k] *= point % 2 ? distance : 2;
    }
    FOR_EACH_ENTRY (entry, matrix) {
        const int32_t *blocks = matrix->cell_columns + matrix->row_cells[entry.row_block];
        const int32_t block = matrix->cell_columns[entry.cell];
        const int64_t k = entry.column - matrix->column_starts[block];
        double p[3];
        double d[3] = {0};
        for (int i = 0; i < 3; i++)
            p[i] = places[3 * blocks[0] + i] - places[3 * blocks[1] + i];
        if (k < 3) {
            d[k] = block < POINTS ? 1 : -1;
        } else {
            d[(k + 1) % 3] = -p[(k + 2) % 3];
            d[(k + 2) % 3] = p[(k + 1) % 3];
        }
        *entry.value = projected(p, entry.row % 2, d);
    }
    return matrix;
}

static const uint8_t TWO_CAMERAS[POINTS + CAMERAS] = {[POINTS] = 1, 1};

static const bool *columns_of(const sample *matrix, const uint8_t *blocks)
{
    bool *columns = SCRATCH(bool, matrix->columns);
    for (int64_t j = 0; j < matrix->columns; j++)
        columns[j] = blocks[sample_block_of_column(matrix, j)];
    return columns;
}

Test(covariance, of_cameras_that_see_distant_points_needs_only_new_bases)
{
    vesta_context *context = test_context();
    for (int i = 0; i < 2 * LENGTH(METHODS); i++) {
        const double distance = pow(10, 1 + i);
        const sample *matrix = distant_bundle(fmin(distance, 1e9));
        const double *inverse = inverse_by_qr(matrix, NULL, columns_of(matrix, TWO_CAMERAS));
        trial tried = trial_of(matrix, FORM_BLOCKS, METHODS[i % LENGTH(METHODS)]);
        check_refused(context, tried);
        tried.options.constant_blocks = TWO_CAMERAS;
        const vesta_covariance_source source = check_trial(context, tried, inverse);
        CHECK(distance > 1e3 || source == VESTA_COVARIANCE_FROM_FACTOR);
        CHECK(distance < 1e6 || distance > 1e8 || source == VESTA_COVARIANCE_FROM_REBASED);

        /* With the scale alone left free. */
        tried.options.constant_blocks = (const uint8_t[POINTS + CAMERAS]){[POINTS] = 1};
        check_refused(context, tried);
    }
    finish_context(context);
}

Test(covariance, leaves_the_values_and_the_factor_as_they_were_and_keeps_within_its_memory)
{
    const sample *matrix = distant_bundle(1e5);
    const double *b = random_vector(matrix->rows);
    vesta_solver_options options = solver_options(VESTA_METHOD_DENSE_SCHUR, VESTA_PRECISION_DOUBLE);
    options.constant_blocks = TWO_CAMERAS;
    vesta_context_options limited = test_context_options();
    for (int tight = 0; tight < 2; tight++) {
        vesta_context *context = NULL;
        CHECK_OK(vesta_context_create(&limited, &context));
        fixture opened = fixture_open(context, matrix, FORM_BLOCKS, options);
        CHECK_OK(vesta_solver_factor(opened.solver, NULL));
        const double *x = fixture_solve(&opened, b);
        const int64_t idle = memory_usage(context).device_bytes;
        vesta_context_reset_peak_memory(context);
        vesta_covariance *covariance = NULL;
        CHECK_OK(vesta_covariance_analyze(opened.solver, NULL, &covariance));
        const double *first = covariance_values(covariance, VESTA_OK);
        const vesta_covariance_report report = covariance_report(covariance);
        CHECK(report.source ==
              (tight ? VESTA_COVARIANCE_FROM_DOUBLE_DOUBLE : VESTA_COVARIANCE_FROM_REBASED));
        CHECK(memory_usage(context).peak_device_bytes - idle ==
              (tight ? report.predicted_peak_bytes : report.predicted_fallback_bytes));
        const int64_t allocations = memory_usage(context).device_allocations;
        CHECK(same_bits(report.value_count, first, covariance_values(covariance, VESTA_OK)));
        CHECK(memory_usage(context).device_allocations == allocations);
        CHECK(same_bits(matrix->columns, x, fixture_solve(&opened, b)));
        limited.memory_budget = idle + report.predicted_fallback_bytes - 1;
        vesta_covariance_destroy(covariance);
        fixture_close(&opened);
        finish_context(context);
    }
}

Test(covariance, is_right_where_the_cells_of_weak_blocks_share_their_values)
{
    sample *matrix = sample_begin("shared values", 3, 4);
    sample_add_column(matrix, 2);
    sample_add_column(matrix, 2);
    for (int row = 0; row < 3; row++) {
        sample_add_row(matrix, 3);
        sample_add_cell(matrix, row == 1);
    }
    sample_add_cell(matrix, 1);
    sample_finish(matrix, true);
    weaken(matrix, 1, 1e-7);
    matrix->cell_offsets[1] = matrix->cell_offsets[0];
    vesta_context *context = test_context();
    check_trial(context, trial_of(matrix, FORM_BLOCKS, VESTA_METHOD_AUTO),
                inverse_by_qr(matrix, NULL, NULL));
    finish_context(context);
}

/* Where column 1 depends on column 0, the other blocks get what they would without it. */
static const double *inverse_without_column_1(const sample *jacobian)
{
    bool *held = SCRATCH(bool, jacobian->columns);
    held[1] = true;
    double *inverse = inverse_by_qr(jacobian, NULL, held);
    inverse[jacobian->columns + 1] = INFINITY;
    return inverse;
}

Test(covariance, drops_only_a_direction_that_no_row_sees)
{
    static const int32_t sizes[] = {2, 5, 20};
    vesta_context *context = test_context();
    for (int i = 0; i < LENGTH(sizes); i++) {
        const sample *matrix = two_blocks(i == 0 ? 20000 : 40, sizes[i], 3);
        FOR_EACH_ENTRY (entry, matrix)
            if (entry.column < 2)
                *entry.value = entry.column ? 0.9 * entry.value[-1] : i == 0 ? 1 : *entry.value;
        trial tried = trial_of(matrix, FORM_BLOCKS, VESTA_METHOD_AUTO);
        tried.undetermined = (const uint8_t[]){1, 0};
        check_trial(context, tried, inverse_without_column_1(matrix));

        /* One row in which the columns differ by 1e-6 is enough. */
        matrix->values[1] += 1e-6;
        tried.undetermined = NULL;
        check_trial(context, tried, inverse_by_qr(matrix, NULL, NULL));

        /* So is a row that is too light to give a number. */
        FOR_EACH_ENTRY (entry, matrix)
            *entry.value *= entry.row == 0 ? 1e-12 : 1;
        check_refused(context, tried);
    }
    finish_context(context);
}

Test(covariance, reports_an_undetermined_block_beside_a_weak_one_from_every_source)
{
    vesta_context *context = test_context();
    int sources[VESTA_COVARIANCE_FROM_DOUBLE_DOUBLE + 1] = {0};
    for (int digits = 2; digits <= 9; digits++)
        for (int32_t weak_size = 2; weak_size <= 20; weak_size += 18) {
            const sample *matrix = two_blocks(40, 2, weak_size);
            weaken(matrix, 1, 0);
            weaken(matrix, 3, pow(10, -digits));
            trial tried = trial_of(matrix, FORM_BLOCKS, METHODS[digits % LENGTH(METHODS)]);
            tried.undetermined = (const uint8_t[]){1, 0};
            sources[check_trial(context, tried, inverse_without_column_1(matrix))]++;
        }
    CHECK(sources[0] > 0 && sources[1] > 0 && sources[2] > 0);
    finish_context(context);
}

/* Differences of neighbours on a ring, with weights that span `decades`. */
static const sample *ring(int32_t poses, double decades)
{
    sample *self = sample_begin("ring", poses, 2 * (int64_t)poses);
    for (int32_t pose = 0; pose < poses; pose++)
        sample_add_column(self, 1);
    for (int32_t pose = 0; pose < poses; pose++) {
        sample_add_row(self, 1);
        sample_add_cell(self, pose);
        sample_add_cell(self, (pose + 1) % poses);
    }
    sample_finish(self, false);
    for (int64_t row = 0; row < poses; row++) {
        self->values[2 * row] = pow(10, random_real(0, decades));
        self->values[2 * row + 1] = -self->values[2 * row];
    }
    return self;
}

Test(covariance, reports_a_free_gauge_with_many_rows_and_with_any_weights)
{
    vesta_context *context = test_context();
    const int32_t most_rows = current_target() == TARGET_EMULATOR ? 10000 : 1000000;
    for (int32_t rows = 100; rows <= most_rows; rows *= 100)
        for (int variant = 0; variant < 3; variant++) {
            const sample *matrix = two_blocks(rows + variant, 1, 1);
            FOR_EACH_ENTRY (entry, matrix)
                *entry.value = entry.column ? 0.9 - 0.2 * variant : 1;
            check_refused(context, trial_of(matrix, variant == 1 ? FORM_DENSE_ROWS : FORM_BLOCKS,
                                            VESTA_METHOD_AUTO));
        }
    for (int decades = 0; decades <= 18; decades += 2) {
        trial tried = trial_of(ring(40, decades), FORM_BLOCKS, METHODS[decades / 2 % 3]);
        const vesta_covariance_source source = check_refused(context, tried);
        CHECK(decades > 2 || source != VESTA_COVARIANCE_FROM_DOUBLE_DOUBLE);
        tried.options.constant_blocks = (const uint8_t[40]){1};
        if (decades <= 10)
            check_trial(context, tried, inverse_by_qr(tried.matrix, NULL, (const bool[40]){true}));
    }
    finish_context(context);
}

/* With second differences of unit variance, position i has the variance 1 + 4 + ... + (i + 1)^2. */
Test(covariance, of_a_long_chain_is_right_though_its_normal_equations_are_not)
{
    const int32_t poses = current_target() == TARGET_EMULATOR ? 1500 : 30000;
    sample *matrix = sample_begin("second differences", poses, 3 * (int64_t)poses);
    for (int32_t pose = 0; pose < poses; pose++) {
        sample_add_column(matrix, 1);
        sample_add_row(matrix, 1);
        for (int32_t back = 0; back <= 2 && back <= pose; back++)
            sample_add_cell(matrix, pose - back);
    }
    sample_finish(matrix, false);
    FOR_EACH_ENTRY (entry, matrix)
        *entry.value = entry.row - entry.column == 1 ? -2 : 1;
    const double *values =
        marginals_of(matrix, solver_options(VESTA_METHOD_AUTO, VESTA_PRECISION_AUTO));
    for (int32_t pose = 0; pose < poses; pose++) {
        const double n = pose + 1;
        CHECK(fabs(values[pose] / (n * (n + 1) * (2 * n + 1) / 6) - 1) < PROMISED_ERROR);
    }
}

/*
 * Each three columns have a triangle of integers, whose factor is exact. The first unknown is a
 * well-known difference of two vague ones, so inverting alone would lose its digits.
 */
Test(covariance, keeps_a_small_variance_among_large_ones_though_the_factor_is_exact)
{
    static const double triangle[3][3] = {{4, 7e5, -7e5}, {0, 3e5, -3e5}, {0, 0, 1}};
    const int32_t columns = current_target() == TARGET_EMULATOR ? 600 : 9000;
    sample *matrix = sample_begin("triangles", columns, 3 * (int64_t)columns);
    int32_t *groups = SCRATCH(int32_t, columns);
    for (int32_t j = 0; j < columns; j++) {
        groups[j] = j % 3 > 0;
        sample_add_column(matrix, 1);
        sample_add_row(matrix, 1);
        for (int32_t k = j; k == j || k % 3; k++)
            sample_add_cell(matrix, k);
    }
    sample_finish(matrix, false);
    FOR_EACH_ENTRY (entry, matrix)
        *entry.value = triangle[entry.row % 3][entry.column % 3];
    vesta_solver_options options = solver_options(VESTA_METHOD_SPARSE_SCHUR, VESTA_PRECISION_AUTO);
    options.elimination_groups = groups;
    options.ordering = VESTA_ORDERING_NATURAL;
    const double *values = marginals_of(matrix, options);
    for (int32_t j = 0; j < columns; j += 3)
        CHECK_THAT(fabs(values[j] * 16 / (1 + 49.0 / 9) - 1) < PROMISED_ERROR,
                   "variance %d is %.9g", j, values[j]);
}

static const sample *normal_matrix(const sample *jacobian, vesta_symmetry side)
{
    const int64_t n = jacobian->columns;
    double *rows = SCRATCH(double, jacobian->rows *n);
    FOR_EACH_ENTRY (entry, jacobian)
        rows[entry.row * n + entry.column] = *entry.value;
    const sample *matrix = sample_symmetric(jacobian, side);
    FOR_EACH_ENTRY (entry, matrix) {
        *entry.value = entry.used ? 0 : NAN;
        for (int64_t i = 0; i < jacobian->rows; i++)
            *entry.value += rows[i * n + entry.row] * rows[i * n + entry.column];
    }
    return matrix;
}

Test(covariance, of_a_symmetric_matrix_is_right_as_far_as_its_own_condition_allows)
{
    vesta_context *context = test_context();
    for (vesta_symmetry side = VESTA_SYMMETRIC_LOWER; side <= VESTA_SYMMETRIC_UPPER; side++)
        for (int digits = 5; digits <= 9; digits += 4) {
            const sample *jacobian = two_blocks(12, 3, 2);
            weaken(jacobian, 1, 0.3 * pow(10, -digits));
            const sample *matrix = normal_matrix(jacobian, side);
            const oracle truth = digits == 5 ? oracle_make(matrix, NULL, NULL) : (oracle){0};
            for (matrix_form form = FORM_BLOCKS; form < FORMS; form += 2) {
                const trial tried = trial_of(matrix, form, VESTA_METHOD_AUTO);
                if (truth.factor)
                    check_trial(context, tried, oracle_inverse(&truth));
                else /* The direction is lost from its own block, but shows beside it. */
                    check_refused(context, tried);
            }
        }

    const sample *jacobian = two_blocks(12, 3, 2);
    weaken(jacobian, 1, 0);
    trial tried = trial_of(normal_matrix(jacobian, VESTA_SYMMETRIC_UPPER), FORM_BLOCKS,
                           VESTA_METHOD_SPARSE_CHOLESKY);
    tried.undetermined = (const uint8_t[]){1, 0};
    check_trial(context, tried, inverse_without_column_1(jacobian));
    finish_context(context);
}

static const sample *random_jacobian(void)
{
    const int32_t largest = random_integer(0, 5) == 0 ? 20 : 5;
    const bundle_recipe bundle = {
        "bundle",           .points = 12,         .cameras = 3,
        .row_size = {2, 3}, .point_size = {2, 3}, .camera_size = {2, largest},
        .track = {2, 3},    .priors = true,       .scattered = true};
    const graph_recipe graph = {"graph",
                                (graph_shape)random_integer(GRAPH_CHAIN, GRAPH_GRID),
                                .poses = 120 / largest,
                                .width = 4,
                                .size = {1, largest},
                                .scattered = true};
    return random_integer(0, 1) ? bundle_sample(&bundle) : graph_sample(&graph);
}

/* Weakens some blocks, stiffens some rows or does both, by `digits` in all, and changes units. */
static void spoil(const sample *matrix, double digits)
{
    const double in_blocks = digits * (double)random_integer(0, 2) / 2;
    for (int64_t block = 0; block < matrix->column_blocks; block++)
        if (matrix->column_sizes[block] > 1 && random_integer(0, 3) == 0)
            weaken(matrix,
                   matrix->column_starts[block] +
                       random_integer(1, matrix->column_sizes[block] - 1),
                   pow(10, -in_blocks));
    double *weights = scratch_filled(matrix->rows, 1);
    for (int stiff = 0; stiff < 3; stiff++)
        weights[random_integer(0, matrix->rows - 1)] = pow(10, digits - in_blocks);
    const double *units = random_vector(matrix->columns);
    FOR_EACH_ENTRY (entry, matrix)
        *entry.value *= weights[entry.row] * pow(1e20, units[entry.column]);
}

/* Up to `share` of each column's norm, and none for about half of the blocks. */
static const double *faint_damping(const sample *matrix, double share)
{
    double *damping = SCRATCH(double, matrix->columns);
    FOR_EACH_ENTRY (entry, matrix)
        if (matrix->cell_columns[entry.cell] % 2)
            damping[entry.column] = fmax(damping[entry.column], share * fabs(*entry.value));
    return damping;
}

Test(covariance, of_random_weak_and_stiff_problems_matches_qr)
{
    vesta_context *context = test_context();
    const int count = (current_target() == TARGET_EMULATOR ? 24 : 120) * thoroughness();
    int sources[VESTA_COVARIANCE_FROM_DOUBLE_DOUBLE + 1] = {0};
    for (int seed = 0; seed < count; seed++) {
        random_restart(seed);
        const sample *matrix = random_jacobian();
        const double digits = random_real(2, 12.5);
        spoil(matrix, digits);
        trial tried =
            trial_of(matrix, FORM_BLOCKS, METHODS[random_integer(0, LENGTH(METHODS) - 1)]);
        tried.may_refuse = digits > 9;
        uint8_t *constant = SCRATCH(uint8_t, matrix->column_blocks);
        if (seed % 4 == 0) {
            tried.form = (matrix_form)random_integer(FORM_CSR, FORMS - 1);
            tried.options.method = VESTA_METHOD_AUTO;
        } else if (seed % 2) {
            constant[random_integer(0, matrix->column_blocks - 1)] = 1;
            tried.options.constant_blocks = constant;
        }
        if (seed % 3 == 0)
            tried.damping = faint_damping(matrix, pow(10, random_real(-10, -3)));
#ifdef VESTA_HAVE_REFERENCE
        if (current_target() == TARGET_CPU && seed % 5 == 0)
            tried.options.reference = vesta_reference_suitesparse();
#endif
        sources[check_trial(context, tried,
                            inverse_by_qr(matrix, tried.damping, columns_of(matrix, constant)))]++;
    }
    CHECK(sources[0] > 0 && sources[1] > 0 && sources[2] > 0);
    finish_context(context);
}
