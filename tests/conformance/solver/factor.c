/* The Cholesky factor as users see it: L, its permutation, and the half solves. */
#include "harness.h"
#include "methods.h"
#include "problems/shapes.h"

#include <math.h>

typedef struct triangle {
    int64_t order, *permutation, *starts;
    int32_t *rows;
    double *values;
} triangle;

static triangle exported(const fixture *opened)
{
    triangle l = {0};
    int64_t entries = 0;
    CHECK_OK(vesta_solver_factor_size(opened->solver, &l.order, &entries));
    l.permutation = SCRATCH(int64_t, l.order);
    l.starts = SCRATCH(int64_t, l.order + 1);
    l.rows = SCRATCH(int32_t, entries);
    l.values = SCRATCH(double, entries);
    CHECK_OK(vesta_solver_permutation(opened->solver, l.permutation));
    CHECK_OK(vesta_solver_export_factor(opened->solver, l.starts, l.rows, l.values));
    CHECK(l.starts[0] == 0 && l.starts[l.order] <= entries);
    for (int64_t j = 0; j < l.order; j++) {
        CHECK(l.rows[l.starts[j]] == j && l.values[l.starts[j]] > 0);
        for (int64_t k = l.starts[j] + 1; k < l.starts[j + 1]; k++)
            CHECK(l.rows[k] > l.rows[k - 1] && l.rows[k] < l.order && l.values[k] != 0);
    }
    return l;
}

static double *times(const triangle *l, bool transposed, const double *x)
{
    double *y = SCRATCH(double, l->order);
    for (int64_t j = 0; j < l->order; j++)
        for (int64_t k = l->starts[j]; k < l->starts[j + 1]; k++)
            y[transposed ? j : l->rows[k]] += l->values[k] * x[transposed ? l->rows[k] : j];
    return y;
}

/* For a random x, P' L L' P x must be the right-hand side to which x is the solution. */
static void check_product(const fixture *opened, const oracle *truth, const triangle *l)
{
    const int64_t columns = opened->sample->columns;
    const double *permuted = random_vector(l->order);
    const double *product = times(l, false, times(l, true, permuted));
    double *x = SCRATCH(double, columns);
    double *g = SCRATCH(double, columns);
    for (int64_t i = 0; i < l->order; i++) {
        CHECK(x[l->permutation[i]] == 0);
        x[l->permutation[i]] = permuted[i];
        g[l->permutation[i]] = product[i];
    }
    for (int64_t j = 0; j < columns; j++)
        CHECK(truth->constant[j] == (x[j] == 0));
    check_solution(opened, truth, g, VESTA_RIGHT_SIDE_NORMAL, x);
}

/* From the host to the device with a gap between the columns, and one vector in place. */
static void check_half_solves(vesta_context *context, const fixture *opened, const triangle *l,
                              int64_t count)
{
    DECLARE(vesta_solve_options, options);
    options.count = count;
    options.x_leading = l->order + 1;
    options.x_memory = VESTA_MEMORY_DEVICE;
    const int64_t length = count * options.x_leading;
    const double *b = random_vector(count * l->order);
    double *on_device = device_copy(context, length, scratch_filled(length, NAN));
    for (int transposed = 0; transposed < 2; transposed++) {
        __auto_type solve = transposed ? vesta_solver_solve_lt : vesta_solver_solve_l;
        CHECK_OK(solve(opened->solver, b, on_device, &options));
        const double *x = host_copy(context, length, on_device);
        for (int64_t k = 0; k < count; k++) {
            const double *column = x + k * options.x_leading;
            const double error =
                relative_difference(l->order, times(l, transposed, column), b + k * l->order);
            CHECK_THAT(error < 1e-12 && isnan(column[l->order]), "an error of %g", error);
        }
        double *in_place = scratch_copy(l->order, b);
        CHECK_OK(solve(opened->solver, in_place, in_place, NULL));
        CHECK(relative_difference(l->order, in_place, x) < 1e-12);
    }
}

static void check_triangle(vesta_context *context, const sample *matrix, matrix_form form,
                           vesta_solver_options options, int64_t count)
{
    const vesta_damping damping = random_damping(matrix->columns);
    const oracle truth = oracle_make(matrix, &damping, options.constant_blocks);
    fixture opened = fixture_open(context, matrix, form, options);
    CHECK_OK(vesta_solver_factor(opened.solver, &damping));
    const triangle l = exported(&opened);
    check_product(&opened, &truth, &l);
    check_half_solves(context, &opened, &l, count);
    check_factor(&opened, &truth);
    CHECK(options.precision != VESTA_PRECISION_MIXED ||
          fixture_report(&opened).fallback == VESTA_FALLBACK_FACTOR_NEEDED);
    fixture_close(&opened);
}

Test(factor, is_that_of_the_permuted_damped_matrix_without_its_constant_blocks)
{
    vesta_context *context = test_context();
    for (vesta_symmetry symmetry = VESTA_GENERAL; symmetry <= VESTA_SYMMETRIC_LOWER; symmetry++) {
        const sample *matrix = mixed_sample(symmetry);
        uint8_t *constant = SCRATCH(uint8_t, matrix->column_blocks);
        constant[1] = constant[matrix->column_blocks - 2] = 1;
        FOR_EACH_METHOD (method) {
            vesta_solver_options options = method_options(method);
            options.constant_blocks = symmetry == VESTA_GENERAL ? constant : NULL;
            if (!is_iterative(method->method))
                check_triangle(context, matrix, FORM_BLOCKS, options, 2);
        }
    }
    finish_context(context);
}

Test(factor, leaves_out_the_constant_columns_of_a_dense_matrix)
{
    vesta_context *context = test_context();
    uint8_t constant[70] = {[0] = 1, [33] = 1, [69] = 1};
    vesta_solver_options options =
        solver_options(VESTA_METHOD_DENSE_CHOLESKY, VESTA_PRECISION_MIXED);
    options.constant_blocks = constant;
    check_triangle(context,
                   graph_sample(&(graph_recipe){"loops", GRAPH_LOOPS, 70, 0, {1, 1}, false}),
                   FORM_DENSE_ROWS, options, 9);
    finish_context(context);
}

Test(factor, spans_many_fronts_and_long_tracks)
{
    vesta_context *context = test_context();
    const sample *grid =
        sample_symmetric(graph_sample(&(graph_recipe){"grid", GRAPH_GRID, 100, 10, {2, 4}, true}),
                         VESTA_SYMMETRIC_UPPER);
    for (int schedule = 0; select_front_schedule(schedule); schedule++)
        check_triangle(context, grid, FORM_CSC,
                       solver_options(VESTA_METHOD_SPARSE_CHOLESKY, VESTA_PRECISION_DOUBLE),
                       current_target() == TARGET_EMULATOR ? 2 : 35);
    const bundle_recipe tracks = {"long tracks",      .points = 20,         .cameras = 40,
                                  .row_size = {2, 2}, .point_size = {3, 3}, .camera_size = {1, 3},
                                  .track = {2, 120},  .scattered = true};
    const sample *bundle = bundle_sample(&tracks);
    vesta_solver_options options =
        solver_options(VESTA_METHOD_SPARSE_SCHUR, VESTA_PRECISION_DOUBLE);
    options.elimination_groups = bundle->groups;
    check_triangle(context, bundle, FORM_BLOCKS, options, 1);
    finish_context(context);
}

Test(factor, is_refused_where_there_is_none)
{
    vesta_context *context = test_context();
    const sample *matrix = mixed_sample(VESTA_GENERAL);
    double *x = scratch_filled(matrix->columns, NAN);
    int64_t order = 0;
    int64_t entries = 0;
    static const vesta_method others[] = {VESTA_METHOD_SPARSE_QR, VESTA_METHOD_CGNR};
    for (int i = 0; i < LENGTH(others); i++) {
        fixture other = fixture_open(context, matrix, FORM_BLOCKS, solver_options(others[i], 0));
        CHECK_FAILS(vesta_solver_factor_size(other.solver, &order, &entries), VESTA_UNSUPPORTED,
                    vesta_method_name(others[i]));
        fixture_close(&other);
    }
    fixture opened =
        fixture_open(context, matrix, FORM_BLOCKS, solver_options(VESTA_METHOD_SPARSE_CHOLESKY, 0));
    CHECK_FAILS(vesta_solver_solve_l(opened.solver, x, x, NULL), VESTA_INVALID_STATE, "factor");
    CHECK_OK(vesta_solver_factor(opened.solver, NULL));
    CHECK_FAILS(vesta_solver_solve_lt(opened.solver, x, x, NULL), VESTA_NOT_FINITE, "NaN");
    CHECK_FAILS(vesta_solver_solve_l(opened.solver, NULL, x, NULL), VESTA_INVALID_ARGUMENT, "b");
    CHECK_FAILS(vesta_solver_export_factor(opened.solver, &order, NULL, x), VESTA_INVALID_ARGUMENT,
                "rows");
    CHECK_OK(vesta_matrix_set_values(opened.matrix, matrix->values, VESTA_MEMORY_HOST));
    CHECK_FAILS(vesta_solver_permutation(opened.solver, &order), VESTA_INVALID_STATE, "values");
    fixture_close(&opened);
    finish_context(context);
}
