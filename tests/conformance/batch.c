/* Batches give each system what a solver would, whatever the other systems are. */
#include "harness.h"
#include "methods.h"
#include "problems/deficient.h"
#include "problems/shapes.h"

#include <math.h>
#include <string.h>

/* Systems with the pattern of one sample, and their values side by side. */
typedef struct batch_case {
    int64_t systems, rows, columns, value_count;
    sample *samples;
    double *values;
    vesta_batch *batch;
} batch_case;

static sample *draw_systems(const sample *pattern, int64_t systems)
{
    sample *samples = SCRATCH(sample, systems);
    for (int64_t k = 0; k < systems; k++) {
        samples[k] = *pattern;
        samples[k].values = scratch_copy(pattern->value_count, pattern->values);
        sample_randomize(&samples[k]);
    }
    return samples;
}

/* A scattered sample's entries are shuffled, and every system needs the same shuffle. */
static matrix_input shuffled_input(const sample *matrix, matrix_form form)
{
    random_restart(form);
    return sample_input(matrix, form);
}

static batch_case open_case(vesta_context *context, sample *samples, int64_t systems,
                            matrix_form form, vesta_ordering ordering)
{
    describe_case("%s as %s, with symmetry %d", samples->name, form_name(form), samples->symmetry);
    const matrix_input first = shuffled_input(samples, form);
    batch_case self = {systems,          samples->rows,
                       samples->columns, first.value_count,
                       samples,          .values = SCRATCH(double, systems *first.value_count)};
    for (int64_t k = 0; k < systems; k++)
        memcpy(self.values + k * self.value_count, shuffled_input(&samples[k], form).values,
               self.value_count * sizeof(double));
    vesta_matrix *pattern = NULL;
    DECLARE(vesta_batch_options, options);
    options.ordering = ordering;
    CHECK_OK(input_create_matrix(&first, context, &pattern));
    CHECK_OK(vesta_batch_analyze(pattern, &options, &self.batch));
    vesta_matrix_destroy(pattern);
    CHECK_OK(vesta_batch_set_values(self.batch, systems, self.values, VESTA_MEMORY_HOST));
    return self;
}

static vesta_batch_damping draw_damping(const batch_case *self)
{
    double *coefficients = SCRATCH(double, 2 * self->systems);
    for (int64_t k = 0; k < 2 * self->systems; k++)
        coefficients[k] = random_real(0.1, 1);
    DECLARE(vesta_batch_damping, damping);
    damping.vectors = random_vector(self->systems * self->columns);
    damping.alphas = coefficients;
    damping.betas = coefficients + self->systems;
    return damping;
}

static oracle oracle_of(const batch_case *self, const vesta_batch_damping *damping, int64_t k)
{
    DECLARE(vesta_damping, own);
    if (damping) {
        own.vector = damping->vectors + k * self->columns;
        own.alpha = damping->alphas[k];
        own.beta = damping->betas[k];
    }
    return oracle_make(&self->samples[k], &own, NULL);
}

static void check_solutions(const batch_case *self, const vesta_batch_damping *damping,
                            vesta_right_side side, int64_t count)
{
    DECLARE(vesta_batch_solve_options, options);
    options.right_side = side;
    options.count = count;
    const int64_t length = side == VESTA_RIGHT_SIDE_NORMAL ? self->columns : self->rows;
    const double *b = random_vector(self->systems * count * length);
    double *x = SCRATCH(double, self->systems *count * self->columns);
    CHECK_OK(vesta_batch_factor(self->batch, damping));
    CHECK_OK(vesta_batch_solve(self->batch, b, x, &options));
    for (int64_t k = 0; k < self->systems; k++) {
        const oracle truth = oracle_of(self, damping, k);
        for (int64_t i = k * count; i < (k + 1) * count; i++) {
            const double error =
                oracle_backward_error(&truth, b + i * length, side, x + i * self->columns);
            CHECK_THAT(error < 2e-15, "system %ld has a backward error of %g", (long)k, error);
        }
    }
}

static void check_products(const batch_case *self)
{
    const double *x = random_vector(self->systems * self->columns);
    double *y = SCRATCH(double, self->systems * self->rows);
    double *expected = SCRATCH(double, self->systems * self->rows);
    CHECK_OK(vesta_batch_multiply(self->batch, 1, x, y, VESTA_MEMORY_HOST));
    for (int64_t k = 0; k < self->systems; k++)
        FOR_EACH_ENTRY (entry, &self->samples[k]) {
            if (!entry.used)
                continue;
            expected[k * self->rows + entry.row] +=
                *entry.value * x[k * self->columns + entry.column];
            if (self->samples->symmetry != VESTA_GENERAL && entry.row != entry.column)
                expected[k * self->rows + entry.column] +=
                    *entry.value * x[k * self->columns + entry.row];
        }
    CHECK(relative_difference(self->systems * self->rows, y, expected) < 1e-14);
}

Test(batch, solves_and_multiplies_in_every_layout)
{
    vesta_context *context = test_context();
    for (vesta_symmetry symmetry = VESTA_GENERAL; symmetry <= VESTA_SYMMETRIC_UPPER; symmetry++)
        for (matrix_form form = 0; form < FORMS; form++) {
            if (current_target() == TARGET_EMULATOR && form % 3 != (matrix_form)symmetry)
                continue;
            const batch_case made = open_case(context, draw_systems(mixed_sample(symmetry), 2), 2,
                                              form, VESTA_ORDERING_AUTO);
            const vesta_batch_damping damping = draw_damping(&made);
            check_solutions(&made, &damping, form % 2, 1 + form % 2);
            check_products(&made);
            vesta_batch_destroy(made.batch);
        }
    finish_context(context);
}

Test(batch, solves_trees_of_every_shape)
{
    const graph_recipe recipes[] = {
        {"diagonal", GRAPH_DIAGONAL, 9, .size = {1, 4}},
        {"chain", GRAPH_CHAIN, 20, .size = {6, 6}},
        {"loops", GRAPH_LOOPS, 40, .size = {1, 5}, .scattered = true},
        {"forest", GRAPH_FOREST, 30, 7, .size = {2, 2}},
        {"many children", GRAPH_FAN_IN, 70, 4, .size = {3, 3}},
        {"grid", GRAPH_GRID, 49, 7, .size = {1, 1}},
        {"large fronts", GRAPH_ARROWS, 6, 3, .size = {66, 70}},
    };
    vesta_context *context = test_context();
    for (int i = 0; i < LENGTH(recipes); i++) {
        const sample *jacobian = graph_sample(&recipes[i]);
        const bool general = i % 2;
        const sample *pattern =
            general ? jacobian : sample_symmetric(jacobian, VESTA_SYMMETRIC_LOWER);
        const batch_case made = open_case(context, draw_systems(pattern, 2), 2, FORM_BLOCKS, i % 3);
        const vesta_batch_damping damping = draw_damping(&made);
        check_solutions(&made, general ? &damping : NULL, VESTA_RIGHT_SIDE_RESIDUAL, 1);
        vesta_batch_destroy(made.batch);
    }
    finish_context(context);
}

/* More systems than there are teams, so that teams take several in turn. */
static int64_t many_systems(void)
{
    return current_target() == TARGET_EMULATOR ? 70 : 5000;
}

Test(batch, gives_a_system_the_same_bits_in_any_company_and_without_allocating)
{
    const graph_recipe loops = {"loops", GRAPH_LOOPS, 8, .size = {2, 2}};
    const int64_t systems = many_systems();
    vesta_context *context = test_context();
    const batch_case made = open_case(context, draw_systems(graph_sample(&loops), systems), systems,
                                      FORM_CSR, VESTA_ORDERING_AUTO);
    vesta_batch_damping damping = draw_damping(&made);
    const double *b = random_vector(systems * made.rows);
    double *x = SCRATCH(double, systems *made.columns);
    CHECK_OK(vesta_batch_factor(made.batch, &damping));
    CHECK_OK(vesta_batch_solve(made.batch, b, x, NULL));

    const int64_t last = systems - 1;
    const double *values =
        device_copy(context, made.value_count, made.values + last * made.value_count);
    double *vector = device_copy(context, made.rows, b + last * made.rows);
    damping.vectors = device_copy(context, made.columns, damping.vectors + last * made.columns);
    damping.alphas = device_copy(context, 1, damping.alphas + last);
    damping.betas = device_copy(context, 1, damping.betas + last);
    DECLARE(vesta_batch_solve_options, options);
    damping.memory = options.memory = VESTA_MEMORY_DEVICE;
    const int64_t allocations = memory_usage(context).device_allocations;
    CHECK_OK(vesta_batch_wrap_values(made.batch, 1, values));
    CHECK_OK(vesta_batch_factor(made.batch, &damping));
    CHECK_OK(vesta_batch_solve(made.batch, vector, vector, &options));
    CHECK(memory_usage(context).device_allocations == allocations);
    CHECK(
        same_bits(made.columns, host_copy(context, made.columns, vector), x + last * made.columns));
    vesta_batch_destroy(made.batch);
    finish_context(context);
}

static double *used_entry(const sample *matrix, bool on_diagonal)
{
    FOR_EACH_ENTRY (entry, matrix)
        if (entry.used && (entry.row == entry.column) == on_diagonal)
            return entry.value;
    return NULL;
}

Test(batch, confines_each_failure_to_its_system)
{
    enum {
        SYSTEMS = 9,
        SPOILED_COLUMN = 7
    };
    static const vesta_status expected[SYSTEMS] = {
        VESTA_OK,         VESTA_NOT_POSITIVE_DEFINITE, VESTA_NOT_FINITE, VESTA_NOT_FINITE,
        VESTA_NOT_FINITE, VESTA_INVALID_ARGUMENT,      VESTA_NOT_FINITE, VESTA_NOT_FINITE,
        VESTA_OK};
    vesta_context *context = test_context();
    sample *samples = draw_systems(mixed_sample(VESTA_SYMMETRIC_LOWER), SYSTEMS);
    const int64_t columns = samples->columns;
    const batch_case sound = open_case(context, samples, SYSTEMS, FORM_BLOCKS, VESTA_ORDERING_AUTO);
    double *b = random_vector(SYSTEMS * columns);
    double *x = SCRATCH(double, SYSTEMS *columns);
    CHECK_OK(vesta_batch_factor(sound.batch, NULL));
    CHECK_OK(vesta_batch_solve(sound.batch, b, x, NULL));

    sample_spoil_column(&samples[1], SPOILED_COLUMN);
    *used_entry(&samples[2], false) = NAN;
    *used_entry(&samples[3], true) = INFINITY;
    double *vectors = SCRATCH(double, SYSTEMS *columns);
    vectors[4 * columns + 1] = NAN;
    b[7 * columns] = INFINITY;
    DECLARE(vesta_batch_damping, damping);
    damping.vectors = vectors;
    damping.betas = (const double[SYSTEMS]){[5] = -1, [6] = NAN};
    const batch_case made = open_case(context, samples, SYSTEMS, FORM_BLOCKS, VESTA_ORDERING_AUTO);
    CHECK_FAILS(vesta_batch_factor(made.batch, &damping), VESTA_NOT_POSITIVE_DEFINITE, "6 of 9",
                "system 1 ", "column 7");
    CHECK_FAILS(vesta_batch_solve(made.batch, b, b, NULL), VESTA_NOT_POSITIVE_DEFINITE, "7 of 9");
    vesta_status statuses[SYSTEMS];
    int64_t failed_columns[SYSTEMS];
    CHECK_OK(vesta_batch_statuses(made.batch, statuses, failed_columns));
    for (int64_t k = 0; k < SYSTEMS; k++) {
        CHECK_THAT(statuses[k] == expected[k], "system %ld has status %d", (long)k, statuses[k]);
        CHECK(failed_columns[k] == (k == 1 ? SPOILED_COLUMN : -1));
        for (int64_t j = k * columns; j < (k + 1) * columns; j++)
            CHECK(statuses[k] == VESTA_OK ? b[j] == x[j] : isnan(b[j]));
    }
    vesta_batch_destroy(sound.batch);
    vesta_batch_destroy(made.batch);
    finish_context(context);
}

/* Two columns draw ever closer. The normal equations alone would lose every digit. */
Test(batch, gives_least_squares_six_digits_or_a_failure_at_any_scale)
{
    enum {
        SYSTEMS = 20,
        ROWS = 12,
        COLUMNS = 4
    };
    table tables[SYSTEMS];
    sample samples[SYSTEMS];
    double *b = random_vector((int64_t)SYSTEMS * ROWS);
    for (int64_t k = 0; k < SYSTEMS; k++) {
        const double scale = k % 2 ? 0x1p-480 : 1;
        tables[k] =
            (table){"nearly dependent", ROWS, COLUMNS, random_vector((int64_t)ROWS * COLUMNS)};
        for (int64_t i = 0; i < ROWS; i++) {
            double *row = table_at(tables[k], i, 0);
            row[2] = row[1] + pow(10, -(double)k / 2) * row[2];
        }
        samples[k] = *table_sample(tables[k]);
        FOR_EACH_ENTRY (entry, &samples[k])
            *entry.value *= scale;
    }
    double *scaled_b = scratch_copy((int64_t)SYSTEMS * ROWS, b);
    for (int i = 0; i < SYSTEMS * ROWS; i++)
        scaled_b[i] *= i / ROWS % 2 ? 0x1p-580 : 1;
    vesta_context *context = test_context();
    const batch_case made =
        open_case(context, samples, SYSTEMS, FORM_DENSE_ROWS, VESTA_ORDERING_AUTO);
    double x[SYSTEMS][COLUMNS];
    vesta_status statuses[SYSTEMS];
    CHECK(vesta_batch_factor(made.batch, NULL) == VESTA_NOT_POSITIVE_DEFINITE);
    CHECK(vesta_batch_solve(made.batch, scaled_b, &x[0][0], NULL) != VESTA_OK);
    CHECK_OK(vesta_batch_statuses(made.batch, statuses, NULL));
    for (int64_t k = 0; k < SYSTEMS; k++) {
        describe_case("system %ld, with status %d", (long)k, statuses[k]);
        CHECK(statuses[k] == VESTA_OK ? k < 16 : k > 12);
        for (int j = 0; j < COLUMNS; j++)
            x[k][j] *= k % 2 ? 0x1p100 : 1;
        const double *exact = svd_solve_at_full_rank(tables[k], b + k * ROWS).x;
        CHECK(statuses[k] != VESTA_OK || relative_difference(COLUMNS, x[k], exact) < 1e-7);
    }
    vesta_batch_destroy(made.batch);
    finish_context(context);
}

Test(batch, takes_no_systems_no_vectors_and_empty_matrices)
{
    vesta_context *context = test_context();
    static const int32_t shapes[][2] = {{0, 0}, {3, 0}, {0, 3}, {3, 2}};
    for (int i = 0; i < 2 * LENGTH(shapes); i++) {
        const sample *pattern = dense_sample(shapes[i / 2][0], shapes[i / 2][1]);
        batch_case made = open_case(context, draw_systems(pattern, 2), 2,
                                    i % 2 ? FORM_CSR : FORM_DENSE_COLUMNS, VESTA_ORDERING_AUTO);
        const vesta_batch_damping damping = draw_damping(&made);
        check_solutions(&made, &damping, VESTA_RIGHT_SIDE_RESIDUAL, 0);
        double *x = scratch_filled(6, NAN);
        CHECK_OK(vesta_batch_solve(made.batch, SCRATCH(double, 6), x, NULL));
        for (int64_t j = 0; j < 6; j++)
            CHECK(j < 2 * made.columns ? x[j] == 0 : isnan(x[j]));
        CHECK_OK(vesta_batch_set_values(made.batch, 0, NULL, VESTA_MEMORY_HOST));
        CHECK_OK(vesta_batch_factor(made.batch, &damping));
        CHECK_OK(vesta_batch_solve(made.batch, NULL, NULL, NULL));
        vesta_batch_destroy(made.batch);
    }
    finish_context(context);
}

Test(batch, names_each_misuse_and_stays_usable)
{
    vesta_context *context = test_context();
    const sample *pattern = dense_sample(3, 2);
    vesta_matrix *matrix = sample_matrix(context, pattern, FORM_DENSE_ROWS);
    vesta_batch *batch = NULL;
    double x[3] = {0};
    DECLARE(vesta_batch_options, options);
    DECLARE(vesta_batch_solve_options, sides);
    DECLARE(vesta_batch_report, report);
    options.ordering = 9;
    CHECK_FAILS(vesta_batch_analyze(matrix, &options, &batch), VESTA_INVALID_ARGUMENT, "ordering");
    CHECK_FAILS(vesta_batch_analyze(NULL, NULL, &batch), VESTA_INVALID_ARGUMENT, "pattern");
    CHECK_OK(vesta_batch_analyze(matrix, NULL, &batch));
    CHECK_OK(vesta_batch_get_report(batch, &report));
    CHECK(report.factor_nonzeros == 3 && report.levels == 1 && report.system_bytes == 96);
    CHECK_FAILS(vesta_batch_factor(batch, NULL), VESTA_INVALID_STATE, "vesta_batch_set_values");
    CHECK_FAILS(vesta_batch_set_values(batch, -1, x, VESTA_MEMORY_HOST), VESTA_INVALID_ARGUMENT,
                "negative");
    CHECK_FAILS(vesta_batch_wrap_values(batch, INT64_MAX, x), VESTA_TOO_LARGE, "systems");
    CHECK_FAILS(vesta_batch_wrap_values(batch, 1, NULL), VESTA_INVALID_ARGUMENT, "values");
    for (int round = 0; round < 2; round++) {
        CHECK_OK(vesta_batch_set_values(batch, 1, pattern->values, VESTA_MEMORY_HOST));
        CHECK_FAILS(vesta_batch_solve(batch, x, x, NULL), VESTA_INVALID_STATE,
                    "vesta_batch_factor");
        CHECK_FAILS(vesta_batch_statuses(batch, NULL, NULL), VESTA_INVALID_STATE, "factor");
        CHECK_OK(vesta_batch_factor(batch, NULL));
    }
    CHECK_FAILS(vesta_batch_solve(batch, NULL, x, NULL), VESTA_INVALID_ARGUMENT, "b is NULL");
    CHECK_FAILS(vesta_batch_multiply(batch, 1, x, x, VESTA_MEMORY_HOST), VESTA_INVALID_ARGUMENT,
                "overwrite");
    sides.count = INT64_MAX;
    CHECK_FAILS(vesta_batch_solve(batch, x, x, &sides), VESTA_TOO_LARGE, "b is");
    sides.count = -1;
    CHECK_FAILS(vesta_batch_solve(batch, x, x, &sides), VESTA_INVALID_ARGUMENT, "negative");
    CHECK_OK(vesta_batch_solve(batch, x, (double[2]){0}, NULL));
    vesta_batch_destroy(batch);
    vesta_matrix_destroy(matrix);

    DECLARE(vesta_dense_layout, huge);
    huge.rows = 1;
    huge.columns = 40000;
    CHECK_OK(vesta_matrix_create_dense(context, &huge, &matrix));
    CHECK_FAILS(vesta_batch_analyze(matrix, NULL, &batch), VESTA_TOO_LARGE, "factor", "solver");
    vesta_matrix_destroy(matrix);
    finish_context(context);
}
