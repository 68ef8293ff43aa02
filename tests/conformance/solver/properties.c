/*
 * Random structures, layouts and options, crossed with every method. A case follows from its seed
 * alone, which a failure prints.
 */
#include "harness.h"
#include "methods.h"
#include "problems/shapes.h"

#include <stdio.h>

static bool one_in(int64_t count)
{
    return random_integer(1, count) == 1;
}

/* Often a single size, for which there are kernels of their own. */
static size_range random_sizes(int32_t most)
{
    const int32_t least = (int32_t)random_integer(1, most);
    return (size_range){least, one_in(2) ? least : (int32_t)random_integer(least, most)};
}

/* Rows of up to four cells, anywhere: some rows are empty, and some columns. */
static sample *shapeless_sample(const char *name, int32_t most_blocks)
{
    const int64_t columns = random_integer(1, most_blocks);
    const int64_t rows = random_integer(1, 3 * columns);
    const size_range heights = random_sizes(5);
    const size_range widths = random_sizes(7);
    sample *self = sample_begin(name, 3 * columns, 4 * rows);
    self->singular = true;
    for (int64_t column = 0; column < columns; column++)
        sample_add_column(self, (int32_t)random_integer(widths.least, widths.most));
    for (int64_t row = 0; row < rows; row++) {
        sample_add_row(self, (int32_t)random_integer(heights.least, heights.most));
        for (int64_t cells = random_integer(0, 4); cells > 0; cells--)
            sample_add_cell(self, random_integer(0, columns - 1));
    }
    sample_finish(self, one_in(2));
    return self;
}

static sample *random_bundle(const char *name, int32_t most_blocks)
{
    bundle_recipe recipe = {name, .priors = true};
    recipe.points = (int32_t)random_integer(1, most_blocks);
    recipe.cameras = (int32_t)random_integer(1, 1 + most_blocks / 4);
    recipe.intrinsics = one_in(4);
    recipe.row_size = random_sizes(3);
    recipe.point_size = random_sizes(4);
    recipe.camera_size = random_sizes(9);
    recipe.track = (size_range){0, (int32_t)random_integer(1, 5)};
    recipe.unused_blocks = one_in(4);
    recipe.scattered = one_in(2);
    return bundle_sample(&recipe);
}

static sample *random_graph(const char *name, int32_t most_blocks)
{
    graph_recipe recipe = {name, .shape = (graph_shape)random_integer(0, GRAPH_FAN_IN)};
    recipe.poses = (int32_t)random_integer(1, most_blocks);
    recipe.width = (int32_t)random_integer(1, recipe.poses);
    recipe.size = random_sizes(7);
    recipe.scattered = one_in(2);
    return graph_sample(&recipe);
}

static const sample *random_sample(int seed)
{
    static sample *(*const makers[])(const char *, int32_t) = {shapeless_sample, random_bundle,
                                                               random_graph};
    const int bytes = sizeof "seed -2147483648";
    char *name = scratch_bytes(bytes);
    (void)snprintf(name, bytes, "seed %d", seed);
    const sample *jacobian = makers[seed % LENGTH(makers)](name, one_in(8) ? 32 : 8);
    if (!one_in(3))
        return jacobian;
    return sample_symmetric(jacobian, one_in(2) ? VESTA_SYMMETRIC_LOWER : VESTA_SYMMETRIC_UPPER);
}

static const vesta_damping *some_damping(const sample *matrix)
{
    if (!matrix->singular && one_in(2))
        return NULL;
    vesta_damping *damping = SCRATCH(vesta_damping, 1);
    *damping = random_damping(matrix->columns);
    if (one_in(2)) {
        damping->vector = one_in(2) ? damping->vector : NULL;
        damping->alpha = random_real(0, 1);
        damping->beta = random_real(0.5, 1);
    }
    return damping;
}

static const uint8_t *some_constants(const sample *matrix)
{
    uint8_t *constant = SCRATCH(uint8_t, matrix->column_blocks);
    for (int64_t block = 0; block < matrix->column_blocks; block++)
        constant[block] = one_in(4);
    return constant;
}

static void check_case(vesta_context *context, const oracle *truth, const vesta_damping *damping,
                       matrix_form form, vesta_solver_options options)
{
    describe_fixture(truth->matrix, form, options);
    fixture opened = {truth->matrix, options, sample_matrix(context, truth->matrix, form), NULL};
    vesta_context_reset_peak_memory(context);
    const int64_t before = memory_usage(context).device_bytes;
    const vesta_status status = vesta_solver_analyze(opened.matrix, &options, &opened.solver);
    if (!must_serve(&options, truth->matrix->symmetry != VESTA_GENERAL,
                    form >= FORM_DENSE_COLUMNS)) {
        CHECK(status == VESTA_UNSUPPORTED);
    } else {
        CHECK_OK(status);
        CHECK_OK(vesta_solver_factor(opened.solver, damping));
        check_factor(&opened, truth);
        const double *g = random_vector(truth->matrix->columns);
        double *x = SCRATCH(double, truth->matrix->columns);
        DECLARE(vesta_solve_options, normal);
        normal.right_side = VESTA_RIGHT_SIDE_NORMAL;
        CHECK_OK(vesta_solver_solve(opened.solver, g, x, &normal));
        check_solution(&opened, truth, g, VESTA_RIGHT_SIDE_NORMAL, x);
        const vesta_solver_report report = fixture_report(&opened);
        CHECK(memory_usage(context).peak_device_bytes - before <=
              (report.fallback ? report.predicted_fallback_bytes : report.predicted_peak_bytes));
    }
    fixture_close(&opened);
}

static void check_seed(vesta_context *context, int seed)
{
    random_restart(seed);
    const sample *matrix = random_sample(seed);
    const matrix_form form = one_in(2) ? FORM_BLOCKS : (matrix_form)random_integer(0, FORMS - 1);
    const vesta_damping *damping = some_damping(matrix);
    const uint8_t *constant = form == FORM_BLOCKS && one_in(3) ? some_constants(matrix) : NULL;
    const int32_t *groups = form == FORM_BLOCKS && one_in(2) ? matrix->groups : NULL;
    const vesta_ordering ordering = (vesta_ordering)random_integer(0, VESTA_ORDERING_NATURAL);
    const oracle truth = oracle_make(matrix, damping, constant);
    for (const method_case *method = every_method(); method->method >= 0; method++) {
        vesta_solver_options options = method_options(method);
        options.ordering = ordering;
        options.damped = damping != NULL;
        options.constant_blocks = constant;
        options.elimination_groups = groups;
        check_case(context, &truth, damping, form, options);
    }
}

Test(properties, every_method_agrees_with_dense_algebra_within_its_predicted_memory)
{
    static const int seeds[] = {[TARGET_CPU] = 300, [TARGET_EMULATOR] = 12, [TARGET_CARD] = 60};
    vesta_context *context = test_context();
    for (int seed = 0; seed < seeds[current_target()] * thoroughness(); seed++)
        check_seed(context, seed);
    finish_context(context);
}
