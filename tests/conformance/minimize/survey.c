/* Levenberg-Marquardt reaches a known answer, over every method and kind of callback. */
#include "problems/survey.h"
#include "harness.h"
#include "methods.h"

#include <math.h>

static void check_summary(const survey *problem, const vesta_minimize_summary *summary,
                          const double *solution)
{
    const double initial = survey_cost(problem, problem->start);
    CHECK(fabs(summary->initial_cost - initial) <= 1e-13 * initial);
    CHECK(fabs(summary->final_cost - survey_cost(problem, solution)) <= 1e-13 * initial);
    CHECK(summary->accepted_steps > 0 && summary->accepted_steps <= summary->iterations);
    CHECK(summary->stop_reason >= VESTA_STOP_FUNCTION_TOLERANCE &&
          summary->stop_reason <= VESTA_STOP_PARAMETER_TOLERANCE);
    const double phases[] = {summary->analyze_seconds, summary->jacobian_seconds,
                             summary->factor_seconds, summary->solve_seconds,
                             summary->cost_seconds};
    double sum = 0;
    for (int i = 0; i < LENGTH(phases); i++) {
        CHECK(phases[i] > 0);
        sum += phases[i];
    }
    CHECK(sum <= summary->total_seconds);
}

static const double *solve_survey(const survey *problem, const method_case *method,
                                  vesta_memory memory)
{
    const vesta_solver_options solver = method_options(method);
    DECLARE(vesta_minimize_options, options);
    options.solver = &solver;
    DECLARE(vesta_minimize_summary, summary);
    double *x = memory == VESTA_MEMORY_DEVICE
                    ? device_copy(problem->context, SURVEY_PARAMETERS, problem->start)
                    : scratch_copy(SURVEY_PARAMETERS, problem->start);
    CHECK_OK(vesta_minimize(&problem->problem, &options, x, memory, &summary));
    if (memory == VESTA_MEMORY_DEVICE)
        x = host_copy(problem->context, SURVEY_PARAMETERS, x);
    CHECK(method->method == VESTA_METHOD_AUTO || summary.method == method->method);
    check_summary(problem, &summary, x);
    CHECK(same_bits(4, x, problem->start));
    return x;
}

/* With no constant pose J'J is singular, and the first dampings are lost in its rounding. */
static void check_free_gauge(const survey *problem, const method_case *method)
{
    vesta_problem unanchored = problem->problem;
    unanchored.constant_blocks = NULL;
    const vesta_solver_options solver = method_options(method);
    DECLARE(vesta_minimize_options, options);
    options.solver = &solver;
    options.initial_radius = method->precision == VESTA_PRECISION_SINGLE ? 1e9 : 1e18;
    double *x = scratch_copy(SURVEY_PARAMETERS, problem->start);
    CHECK_OK(vesta_minimize(&unanchored, &options, x, VESTA_MEMORY_HOST, NULL));
    CHECK(survey_cost(problem, x) < 1e-10);
}

Test(minimize, converges_on_a_manifold_with_host_and_device_callbacks)
{
    vesta_context *context = test_context();
    FOR_EACH_METHOD (method)
        for (vesta_memory memory = VESTA_MEMORY_HOST; memory <= VESTA_MEMORY_DEVICE; memory++) {
            describe_case("%s, callbacks in memory %d", vesta_method_name(method->method), memory);
            const survey *problem = survey_create(context, memory);
            const double *x = solve_survey(problem, method, VESTA_MEMORY_HOST);
            CHECK(relative_difference(SURVEY_PARAMETERS, x, problem->truth) < 1e-7);
            CHECK(same_bits(SURVEY_PARAMETERS, x,
                            solve_survey(problem, method, VESTA_MEMORY_DEVICE)));
            if (memory == VESTA_MEMORY_HOST)
                check_free_gauge(problem, method);
            vesta_matrix_destroy(problem->problem.jacobian);
        }
    finish_context(context);
}

Test(minimize, resists_outliers_with_robust_cost_terms)
{
    const method_case automatic = {VESTA_METHOD_AUTO, VESTA_PRECISION_AUTO};
    vesta_context *context = test_context();
    for (vesta_memory memory = VESTA_MEMORY_HOST; memory <= VESTA_MEMORY_DEVICE; memory++) {
        survey *problem = survey_create(context, memory);
        for (int i = 3; i < SURVEY_SIGHTINGS; i += 17)
            problem->sightings[i][0] += 10;
        const double *plain = solve_survey(problem, &automatic, VESTA_MEMORY_HOST);
        CHECK(relative_difference(SURVEY_PARAMETERS, plain, problem->truth) > 0.1);

        problem->problem.cost_terms = SURVEY_SIGHTINGS;
        problem->cauchy_scale = 0.2;
        const double *robust = solve_survey(problem, &automatic, VESTA_MEMORY_HOST);
        CHECK(relative_difference(SURVEY_PARAMETERS, robust, problem->truth) < 0.01);
        for (int schedule = 0; select_stream_schedule(schedule); schedule++)
            CHECK(same_bits(SURVEY_PARAMETERS, robust,
                            solve_survey(problem, &automatic, VESTA_MEMORY_HOST)));
        vesta_matrix_destroy(problem->problem.jacobian);
    }
    finish_context(context);
}

Test(qr, is_a_method_for_minimizing)
{
    vesta_context *context = test_context();
    FOR_EACH_QR (method) {
        describe_case("%s", vesta_method_name(method->method));
        const survey *problem = survey_create(context, VESTA_MEMORY_HOST);
        const double *x = solve_survey(problem, method, VESTA_MEMORY_HOST);
        CHECK(relative_difference(SURVEY_PARAMETERS, x, problem->truth) < 1e-7);
        check_free_gauge(problem, method);
        vesta_matrix_destroy(problem->problem.jacobian);
    }
    finish_context(context);
}
