/* Many right-hand sides, which are solved for as matrix products. */
#include "harness.h"
#include "methods.h"
#include "problems/shapes.h"

#include <math.h>

enum {
    FEW = 13,       /* Enough for products on every back end, and odd. */
    QR_PANELS = 17, /* More than one of those of sparse QR. */
    MANY = 67,      /* More than the widest panel. */
    PADDING = 3
};

static const bundle_recipe BUNDLE = {
    "bundle",           .points = 40,         .cameras = 4,          .intrinsics = 1,
    .row_size = {1, 3}, .point_size = {2, 4}, .camera_size = {6, 9}, .intrinsics_size = {18, 18},
    .track = {2, 3},    .priors = true,       .unused_blocks = true, .scattered = true};

/* Solves in device memory, with padded columns, and returns them packed. */
static double *solve_many(vesta_context *context, const fixture *opened, vesta_right_side side,
                          const double *b, int64_t count)
{
    const int64_t columns = opened->sample->columns;
    DECLARE(vesta_solve_options, options);
    options.count = count;
    options.right_side = side;
    options.b_leading = opened->sample->rows + columns;
    options.x_leading = columns + PADDING;
    options.b_memory = options.x_memory = VESTA_MEMORY_DEVICE;
    const int64_t length = count * options.x_leading;
    double *on_device = device_copy(context, length, scratch_filled(length, NAN));
    CHECK_OK(vesta_solver_solve(opened->solver, device_copy(context, count * options.b_leading, b),
                                on_device, &options));
    double *x = host_copy(context, length, on_device);
    for (int64_t k = 0; k < count; k++) {
        CHECK(isnan(x[k * options.x_leading + columns]));
        for (int64_t j = 0; j < columns; j++)
            x[k * columns + j] = x[k * options.x_leading + j];
    }
    return x;
}

static const double *random_sides(const sample *matrix, int64_t count)
{
    return random_vector(count * (matrix->rows + matrix->columns));
}

static const double *checked_solutions(vesta_context *context, const fixture *opened,
                                       const oracle *truth, vesta_right_side side, const double *b,
                                       int64_t count)
{
    const sample *matrix = opened->sample;
    const double *x = solve_many(context, opened, side, b, count);
    for (int64_t k = 0; k < count; k++)
        check_solution(opened, truth, b + k * (matrix->rows + matrix->columns), side,
                       x + k * matrix->columns);
    return x;
}

static void check_many(vesta_context *context, const sample *matrix, matrix_form form,
                       vesta_solver_options options, int64_t count)
{
    const vesta_damping damping = random_damping(matrix->columns);
    oracle truth = oracle_make(matrix, &damping, options.constant_blocks);
    truth.factor = NULL; /* The backward error is enough, and far cheaper. */
    options.damped = 1;
    fixture opened = fixture_open(context, matrix, form, options);
    CHECK_OK(vesta_solver_factor(opened.solver, &damping));
    const double *b = random_sides(matrix, count);
    checked_solutions(context, &opened, &truth, VESTA_RIGHT_SIDE_RESIDUAL, b, count);
    if (is_qr(options.method))
        checked_solutions(context, &opened, &truth, VESTA_RIGHT_SIDE_NORMAL, b, count);
    fixture_close(&opened);
}

static const sample *symmetric_graph(graph_recipe recipe)
{
    return sample_symmetric(graph_sample(&recipe), VESTA_SYMMETRIC_LOWER);
}

Test(right_sides, are_solved_by_every_cholesky_method)
{
    const sample *matrix = bundle_sample(&BUNDLE);
    uint8_t *constant = SCRATCH(uint8_t, matrix->column_blocks);
    constant[1] = 1;
    vesta_context *context = test_context();
    FOR_EACH_METHOD (method) {
        vesta_solver_options options = method_options(method);
        options.constant_blocks = is_schur(method) ? constant : NULL;
        const bool widest = method->method == VESTA_METHOD_DENSE_SCHUR;
        if (!is_iterative(method->method))
            check_many(context, matrix, takes_dense_layouts(method) ? FORM_CSR : FORM_BLOCKS,
                       options, widest ? MANY : FEW);
    }
    const vesta_solver_options dense =
        solver_options(VESTA_METHOD_DENSE_CHOLESKY, VESTA_PRECISION_DOUBLE);
    check_many(context, dense_sample(30, 7), FORM_PADDED_ROWS, dense, FEW);
    check_many(context, dense_sample(70, 64), FORM_PADDED_COLUMNS, dense, FEW);
    finish_context(context);
}

Test(right_sides, are_solved_by_every_qr_method)
{
    const sample *grid = graph_sample(&(graph_recipe){"grid", GRAPH_GRID, 16, 4, .size = {5, 14}});
    const sample *mixed = mixed_sample(VESTA_GENERAL);
    uint8_t *constant = SCRATCH(uint8_t, mixed->column_blocks);
    constant[1] = 1;
    vesta_context *context = test_context();
    FOR_EACH_QR (method) {
        vesta_solver_options options = method_options(method);
        select_stream_schedule((int)(method - qr_cases()));
        if (method->precision == VESTA_PRECISION_DOUBLE)
            check_many(context, grid, FORM_BLOCKS, options, QR_PANELS);
        options.constant_blocks = constant;
        check_many(context, mixed, FORM_BLOCKS, options, FEW);
    }
    check_many(context, dense_sample(1030, 5), FORM_PADDED_ROWS, method_options(qr_cases()), FEW);
    /* The row of ones is stretched, which adds unknowns. */
    check_many(context, tridiagonal_sample(240, 1), FORM_CSR,
               solver_options(VESTA_METHOD_SPARSE_QR, VESTA_PRECISION_DOUBLE), FEW);
    finish_context(context);
}

/* From host memory, without damping: square, wide, and of deficient rank. */
Test(right_sides, of_qr_agree_with_one_at_a_time)
{
    const sample *samples[] = {dense_sample(9, 9), dense_sample(20, 70),
                               hidden_dependence_sample()};
    vesta_context *context = test_context();
    DECLARE(vesta_solve_options, many);
    many.count = FEW;
    FOR_EACH_QR (method)
        for (int i = 0; i < LENGTH(samples) && method->precision == VESTA_PRECISION_DOUBLE; i++) {
            const int64_t n = samples[i]->columns;
            const double *b = random_vector(FEW * samples[i]->rows);
            double *x = scratch_filled((FEW + 1) * n, NAN);
            fixture opened = fixture_open(context, samples[i], FORM_BLOCKS, method_options(method));
            const vesta_status status = vesta_solver_factor(opened.solver, NULL);
            CHECK(status == (i == 2 ? VESTA_RANK_DEFICIENT : VESTA_OK));
            const vesta_status solved = vesta_solver_solve(opened.solver, b, x, &many);
            for (int64_t k = 0; k < FEW; k += FEW / 4) {
                CHECK(vesta_solver_solve(opened.solver, b + k * samples[i]->rows, x + FEW * n,
                                         NULL) == solved);
                CHECK(relative_difference(n, x + k * n, x + FEW * n) < 1e-11);
            }
            fixture_close(&opened);
        }
    finish_context(context);
}

/* Fronts of several tiles with boundaries of several, deep trees, forests, and wide fan-ins. */
Test(right_sides, pass_through_fronts_of_every_shape_with_the_same_bits)
{
    static const graph_recipe recipes[] = {
        {"1 x 1", GRAPH_DIAGONAL, .poses = 1, .size = {1, 1}},
        {"forest", GRAPH_FOREST, 90, 30, .size = {1, 5}},
        {"fan-in", GRAPH_FAN_IN, 70, 12, .size = {3, 7}},
        {"grid", GRAPH_GRID, 25, 5, .size = {13, 23}},
    };
    vesta_context *context = test_context();
    for (int i = 0; i < LENGTH(recipes); i++) {
        const sample *matrix = symmetric_graph(recipes[i]);
        const oracle truth = {matrix, SCRATCH(bool, matrix->columns),
                              SCRATCH(long double, matrix->columns), NULL, 0};
        vesta_solver_options options =
            solver_options(VESTA_METHOD_SPARSE_CHOLESKY, VESTA_PRECISION_DOUBLE);
        options.ordering = VESTA_ORDERING_NESTED_DISSECTION;
        const double *b = random_sides(matrix, FEW);
        const double *first = NULL;
        for (int schedule = 0; select_front_schedule(schedule); schedule++) {
            select_stream_schedule(i + schedule);
            fixture opened = fixture_open(context, matrix, FORM_BLOCKS, options);
            CHECK_OK(vesta_solver_factor(opened.solver, NULL));
            const double *x =
                checked_solutions(context, &opened, &truth, VESTA_RIGHT_SIDE_NORMAL, b, FEW);
            first = first ? first : x;
            CHECK(same_bits(FEW * matrix->columns, x, first));
            fixture_close(&opened);
        }
    }
    finish_context(context);
}

Test(right_sides, of_a_half_solve_agree_with_one_at_a_time)
{
    const sample *matrix =
        symmetric_graph((graph_recipe){"grid", GRAPH_GRID, 30, 5, .size = {3, 6}});
    const int64_t n = matrix->columns;
    const double *b = random_vector(FEW * n);
    vesta_context *context = test_context();
    DECLARE(vesta_solve_options, many);
    many.count = FEW;
    for (vesta_precision precision = VESTA_PRECISION_DOUBLE; precision <= VESTA_PRECISION_SINGLE;
         precision++) {
        fixture opened = fixture_open(context, matrix, FORM_BLOCKS,
                                      solver_options(VESTA_METHOD_SPARSE_CHOLESKY, precision));
        CHECK_OK(vesta_solver_factor(opened.solver, NULL));
        for (int transposed = 0; transposed < 2; transposed++) {
            __typeof__(&vesta_solver_solve_l) solve =
                transposed ? vesta_solver_solve_lt : vesta_solver_solve_l;
            double *x = scratch_filled((FEW + 1) * n, NAN);
            CHECK_OK(solve(opened.solver, b, x, &many));
            for (int64_t k = 0; k < FEW; k += FEW / 4) {
                CHECK_OK(solve(opened.solver, b + k * n, x + FEW * n, NULL));
                CHECK(relative_difference(n, x + k * n, x + FEW * n) < 1e-13);
            }
        }
        fixture_close(&opened);
    }
    finish_context(context);
}

/* Solves twice in a context of its own. Replaces the budget with the peak. */
static const double *solve_within(const sample *matrix, vesta_method method, const double *b,
                                  int64_t *budget)
{
    vesta_context_options limits = test_context_options();
    limits.memory_budget = *budget;
    vesta_context *context = NULL;
    CHECK_OK(vesta_context_create(&limits, &context));
    fixture opened =
        fixture_open(context, matrix, FORM_BLOCKS, solver_options(method, VESTA_PRECISION_DOUBLE));
    CHECK_OK(vesta_solver_factor(opened.solver, NULL));
    DECLARE(vesta_solve_options, many);
    many.count = MANY;
    double *x = scratch_filled(MANY * matrix->columns, NAN);
    CHECK_OK(vesta_solver_solve(opened.solver, b, x, &many));
    const vesta_memory_usage usage = memory_usage(context);
    CHECK_OK(vesta_solver_solve(opened.solver, b, x, &many));
    CHECK(memory_usage(context).device_allocations == usage.device_allocations);
    *budget = usage.peak_device_bytes;
    fixture_close(&opened);
    finish_context(context);
    return x;
}

Test(right_sides, go_fewer_at_a_time_where_memory_is_short)
{
    const sample *matrix = graph_sample(&(graph_recipe){"chain", GRAPH_CHAIN, 30, .size = {3, 3}});
    const double *b = random_vector(MANY * matrix->rows);
    static const vesta_method methods[] = {VESTA_METHOD_SPARSE_CHOLESKY, VESTA_METHOD_SPARSE_QR};
    for (int i = 0; i < LENGTH(methods); i++) {
        int64_t peak = 0;
        const double *x = solve_within(matrix, methods[i], b, &peak);
        int64_t budget = peak - 1;
        CHECK(same_bits(MANY * matrix->columns, x, solve_within(matrix, methods[i], b, &budget)));
        CHECK(budget <= peak);
    }
}

Test(right_sides, that_are_not_finite_are_refused_and_spoil_no_later_solve)
{
    const sample *matrix = mixed_sample(VESTA_SYMMETRIC_LOWER);
    const int64_t n = matrix->columns;
    double *b = random_vector(FEW * n);
    double *x = scratch_filled(FEW * n * 2, NAN);
    vesta_context *context = test_context();
    fixture opened =
        fixture_open(context, matrix, FORM_BLOCKS,
                     solver_options(VESTA_METHOD_SPARSE_CHOLESKY, VESTA_PRECISION_DOUBLE));
    CHECK_OK(vesta_solver_factor(opened.solver, NULL));
    DECLARE(vesta_solve_options, many);
    many.count = FEW;
    CHECK_OK(vesta_solver_solve(opened.solver, b, x, &many));
    double *spoiled = scratch_copy(FEW * n, b);
    spoiled[FEW * n - 1] = NAN;
    CHECK_FAILS(vesta_solver_solve(opened.solver, spoiled, x + FEW * n, &many), VESTA_NOT_FINITE,
                "right-hand side");
    CHECK_OK(vesta_solver_solve(opened.solver, b, x + FEW * n, &many));
    CHECK(same_bits(FEW * n, x, x + FEW * n));
    fixture_close(&opened);
    finish_context(context);
}
