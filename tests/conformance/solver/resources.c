/* Memory is predicted, allocated once and given back; results repeat. */
#include "harness.h"
#include "methods.h"
#include "problems/shapes.h"

#include <stdlib.h>
#include <string.h>

static const bundle_recipe BUNDLE = {"2x3x9",
                                     .points = 60,
                                     .cameras = 9,
                                     .row_size = {2, 2},
                                     .point_size = {3, 3},
                                     .camera_size = {9, 9},
                                     .track = {2, 6}};

static int64_t allocations(const vesta_context *context)
{
    int64_t count = memory_usage(context).device_allocations;
#ifdef VESTA_EMULATED
    const emulator_counters counters = emulator_read_counters();
    count += counters.device_allocations + counters.pinned_allocations;
#else
    count += memory_usage(context).pinned_bytes;
#endif
    return count;
}

/* The first round uses the fewest features and the second the most. */
static void check_memory(vesta_context *context, const sample *matrix, matrix_form form,
                         vesta_solver_options options)
{
    vesta_damping damping = random_damping(matrix->columns);
    const double *vector = damping.vector;
    const double *b = random_vector(matrix->rows);
    const double *device_b = device_copy(context, matrix->rows, b);
    double *device_x = device_copy(context, matrix->columns, vector);
    const int64_t idle = memory_usage(context).device_bytes;
    fixture opened = {matrix, options, sample_matrix(context, matrix, form), NULL};
    describe_case("%s as %s; %s", matrix->name, form_name(form), vesta_method_name(options.method));
    const int64_t with_matrix = memory_usage(context).device_bytes;
    vesta_context_reset_peak_memory(context);
    CHECK_OK(vesta_solver_analyze(opened.matrix, &options, &opened.solver));
    const int64_t predicted = fixture_report(&opened).predicted_peak_bytes;

    DECLARE(vesta_solve_options, on_device);
    on_device.b_memory = on_device.x_memory = VESTA_MEMORY_DEVICE;
    damping.vector = NULL;
    damping.beta = 1;
    CHECK_OK(vesta_solver_factor(opened.solver, &damping));
    CHECK_OK(vesta_solver_solve(opened.solver, device_b, device_x, &on_device));
    const int64_t after_first = allocations(context);

    if (form == FORM_BLOCKS)
        CHECK_OK(vesta_matrix_set_values(opened.matrix, matrix->values, VESTA_MEMORY_HOST));
    damping.vector = vector;
    damping.alpha = 1;
    CHECK_OK(vesta_solver_factor(opened.solver, &damping));
    fixture_solve(&opened, b);
    double logarithm = 0;
    if (!is_iterative(options.method))
        CHECK_OK(vesta_solver_log_determinant(opened.solver, &logarithm));
    CHECK(allocations(context) == after_first);
    const int64_t peak = memory_usage(context).peak_device_bytes - with_matrix;
    CHECK_THAT(peak <= predicted, "%ld bytes were predicted and %ld used", (long)predicted,
               (long)peak);
    fixture_close(&opened);
    CHECK(memory_usage(context).device_bytes == idle);
}

Test(solver, predicts_its_memory_and_allocates_only_once)
{
    vesta_context *context = test_context();
    FOR_EACH_METHOD (method) {
        const vesta_solver_options options = method_options(method);
        check_memory(context, bundle_sample(&BUNDLE), FORM_BLOCKS, options);
        check_memory(context, mixed_sample(VESTA_GENERAL), FORM_BLOCKS, options);
        check_memory(context, mixed_sample(VESTA_SYMMETRIC_LOWER), FORM_BLOCKS, options);
        check_memory(context, mixed_sample(VESTA_SYMMETRIC_UPPER), FORM_CSR, options);
        if (takes_dense_layouts(method))
            check_memory(context, dense_sample(90, 40), FORM_PADDED_COLUMNS, options);
    }
    finish_context(context);
}

Test(solver, gives_the_same_bits_in_every_context_and_stream_order)
{
    const sample *samples[] = {bundle_sample(&BUNDLE), mixed_sample(VESTA_GENERAL),
                               mixed_sample(VESTA_SYMMETRIC_LOWER)};
    vesta_context *first_context = test_context();
    vesta_context *other_context = test_context();
    FOR_EACH_METHOD (method)
        for (int i = 0; i < LENGTH(samples); i++) {
            const vesta_damping damping = random_damping(samples[i]->columns);
            const double *b = random_vector(samples[i]->rows);
            const vesta_solver_options options = method_options(method);
            fixture first = fixture_open(first_context, samples[i], FORM_BLOCKS, options);
            CHECK_OK(vesta_solver_factor(first.solver, &damping));
            const double *x = fixture_solve(&first, b);
            CHECK_OK(vesta_solver_factor(first.solver, &damping));
            CHECK(same_bits(samples[i]->columns, x, fixture_solve(&first, b)));
            for (int schedule = 0; select_stream_schedule(schedule); schedule++) {
                fixture other = fixture_open(other_context, samples[i], FORM_BLOCKS, options);
                CHECK_OK(vesta_solver_factor(other.solver, &damping));
                CHECK(same_bits(samples[i]->columns, x, fixture_solve(&other, b)));
                fixture_close(&other);
            }
            fixture_close(&first);
        }
    finish_context(first_context);
    finish_context(other_context);
}

/* Every solver is made and factored before any solves, so none may keep state in the context. */
Test(solver, shares_its_matrix_and_context_with_others)
{
    const sample *matrix = bundle_sample(&BUNDLE);
    vesta_context *context = test_context();
    vesta_matrix *shared = sample_matrix(context, matrix, FORM_BLOCKS);
    const method_case *methods = method_cases();
    int count = 0;
    while (methods[count].method != VESTA_METHOD_AUTO)
        count++;
    fixture *solvers = SCRATCH(fixture, count);
    oracle *truths = SCRATCH(oracle, count);
    for (int i = 0; i < count; i++) {
        solvers[i] = (fixture){matrix, method_options(&methods[i]), shared, NULL};
        CHECK_OK(vesta_solver_analyze(shared, &solvers[i].options, &solvers[i].solver));
        const vesta_damping damping = random_damping(matrix->columns);
        truths[i] = oracle_make(matrix, &damping, NULL);
        CHECK_OK(vesta_solver_factor(solvers[i].solver, &damping));
    }
    for (int i = 0; i < count; i++) {
        describe_case("%s", vesta_method_name(methods[i].method));
        check_factor(&solvers[i], &truths[i]);
        vesta_solver_destroy(solvers[i].solver);
    }
    vesta_matrix_destroy(shared);
    finish_context(context);
}

Test(qr, predicts_its_memory_and_allocates_only_once)
{
    vesta_context *context = test_context();
    FOR_EACH_QR (method) {
        check_memory(context, mixed_sample(VESTA_GENERAL), FORM_BLOCKS, method_options(method));
        if (takes_dense_layouts(method))
            check_memory(context, dense_sample(1100, 9), FORM_PADDED_COLUMNS,
                         method_options(method));
    }
    finish_context(context);
}

/* Replaces the budget with the one that an error asks for, or else with the peak. */
static vesta_status factor_within(const sample *matrix, vesta_method method, int64_t *budget)
{
    vesta_context_options options = test_context_options();
    options.memory_budget = *budget;
    vesta_context *context = NULL;
    CHECK_OK(vesta_context_create(&options, &context));
    const method_case fixed = {method, VESTA_PRECISION_DOUBLE};
    fixture opened = fixture_open(context, matrix, FORM_BLOCKS, method_options(&fixed));
    const vesta_status status = vesta_solver_factor(opened.solver, NULL);
    const char *words = status == VESTA_OK ? NULL : strstr(vesta_error_message(), "needs ");
    *budget = words ? strtoll(words + strlen("needs "), NULL, 10)
                    : memory_usage(context).peak_device_bytes;
    fixture_close(&opened);
    finish_context(context);
    return status;
}

Test(solver, names_a_budget_that_is_enough)
{
    static const vesta_method methods[] = {VESTA_METHOD_DENSE_CHOLESKY, VESTA_METHOD_DENSE_QR};
    const sample *matrix = mixed_sample(VESTA_GENERAL);
    for (int i = 0; i < LENGTH(methods); i++) {
        int64_t budget = 0;
        CHECK_OK(factor_within(matrix, methods[i], &budget));
        budget--;
        CHECK(factor_within(matrix, methods[i], &budget) == VESTA_OUT_OF_DEVICE_MEMORY);
        CHECK_OK(factor_within(matrix, methods[i], &budget));
    }
}
