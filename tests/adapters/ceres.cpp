/* vesta::Solve and vesta::Covariance against Ceres's own. */
#include "ceres_problems.hpp"

#include <ceres/sized_cost_function.h>

Test(ceres, takes_the_same_steps_as_ceres)
{
    fixture test;
    test.options.max_num_iterations = 8;
    test.options.function_tolerance = 0;
    test.options.initial_trust_region_radius = 10;
    test.options.num_threads = 2;
    scene ours, theirs;
    ceres::Solver::Summary expected;
    ceres::Solve(test.options, &theirs.problem, &expected);
    cr_assert(test.solve(ours.problem) == VESTA_OK, "%s", test.summary.message.c_str());

    const ceres::Solver::Summary &summary = test.summary;
    expect_same_lines(summary, expected);
    for (size_t i = 0; i < ours.values().size(); i++)
        expect_near(ours.values()[i], theirs.values()[i], 1e-7);
    cr_expect(expected.fixed_cost > 0 && expected.final_cost < expected.initial_cost / 5);
    expect_near(summary.fixed_cost, expected.fixed_cost, 1e-15);
    expect_near(summary.initial_cost, expected.initial_cost, 1e-13);
    expect_near(summary.final_cost, expected.final_cost, 1e-9);
    cr_expect(summary.termination_type == expected.termination_type);
    using S = ceres::Solver::Summary;
    for (int S::*count : {&S::num_successful_steps, &S::num_unsuccessful_steps, &S::num_residuals,
                          &S::num_residuals_reduced, &S::num_residual_blocks_reduced,
                          &S::num_parameter_blocks_reduced, &S::num_parameters_reduced,
                          &S::num_effective_parameters, &S::num_effective_parameters_reduced})
        cr_expect(summary.*count == expected.*count, "%d, not %d", summary.*count, expected.*count);
    expect_words(summary.FullReport(), "max-iterations");
}

Test(ceres, threads_and_chunks_change_no_bit)
{
    fixture test;
    test.options.max_num_iterations = 3;
    scene whole;
    cr_assert(test.solve(whole.problem) == VESTA_OK);
    for (const int64_t bytes : {1, 1000}) {
        scene pieces;
        test.options.num_threads++;
        test.own.chunk_bytes = bytes;
        cr_assert(test.solve(pieces.problem) == VESTA_OK);
        cr_expect(pieces.values() == whole.values());
    }
}

Test(ceres, dense_qr_stays_a_qr_unless_a_method_is_named)
{
    fixture test;
    test.options.linear_solver_type = ceres::DENSE_QR;
    test.options.max_num_iterations = 1;
    scene orthogonal, normal;
    cr_assert(test.solve(orthogonal.problem) == VESTA_OK, "%s", test.summary.message.c_str());
    cr_expect(test.summary.linear_solver_type_used == ceres::DENSE_QR);
    const double cost = test.summary.final_cost;
    test.own.method = VESTA_METHOD_SPARSE_CHOLESKY;
    cr_assert(test.solve(normal.problem) == VESTA_OK);
    cr_expect(test.summary.linear_solver_type_used == ceres::SPARSE_NORMAL_CHOLESKY);
    expect_near(test.summary.final_cost / cost, 1, 1e-9);
}

Test(ceres, makes_its_own_context_and_steps_around_points_that_fail)
{
    scalar logarithm([](double x) { return std::log(x) + 3; });
    ceres::Solver::Summary summary;
    cr_assert(vesta::Solve({}, &logarithm.problem, &summary) == VESTA_OK);
    cr_expect(summary.termination_type == ceres::CONVERGENCE && summary.num_unsuccessful_steps > 0);
    expect_near(logarithm.x, std::exp(-3), 1e-8);
    expect_words(summary.message, "(cpu, ");
}

Test(ceres, blocks_change_during_the_solve_only_on_request)
{
    fixture test;
    const double *block = nullptr;
    scalar anchored([&](double x) { return x - (*block + 2); });
    block = &anchored.x;
    cr_assert(test.solve(anchored.problem) == VESTA_OK);
    expect_near(anchored.x, 3, 1e-7);

    scalar square([](double x) { return x * x - 4; });
    watcher callback;
    callback.watch = [&](const ceres::IterationSummary &step) {
        expect_near(std::pow(square.x * square.x - 4, 2) / 2, step.cost, 1e-14);
        return step.iteration < 2 ? ceres::SOLVER_CONTINUE : ceres::SOLVER_TERMINATE_SUCCESSFULLY;
    };
    test.options.callbacks = {&callback};
    test.options.update_state_every_iteration = true;
    cr_assert(test.solve(square.problem) == VESTA_OK);
    cr_expect(test.summary.termination_type == ceres::USER_SUCCESS);
    cr_expect(test.summary.iterations.size() == 3 && square.x != 1);

    square.x = 1;
    callback.watch = [](const ceres::IterationSummary &step) {
        return step.iteration < 2 ? ceres::SOLVER_CONTINUE : ceres::SOLVER_ABORT;
    };
    test.expect_failure(square.problem, VESTA_CANCELLED, "iteration 2");
    cr_expect(test.summary.termination_type == ceres::USER_FAILURE && square.x == 1);
}

Test(ceres, calls_the_evaluation_callback_at_each_point)
{
    struct cache : ceres::EvaluationCallback {
        const double *block = nullptr;
        double x = NAN;

        void PrepareForEvaluation(bool /* jacobians */, bool /* new point */) override
        {
            x = *block;
        }
    } cached;
    ceres::Problem::Options options;
    options.evaluation_callback = &cached;
    /* The tangent at the cached point, which stands for x^2 - 4 only if that point is current. */
    scalar square([&](double x) { return cached.x * (2 * x - cached.x) - 4; }, options);
    cached.block = &square.x;
    cr_assert(fixture().solve(square.problem) == VESTA_OK);
    expect_near(square.x, 2, 1e-7);
}

Test(ceres, a_problem_without_variables_is_solved)
{
    fixture test;
    ceres::Problem empty;
    cr_expect(test.solve(empty) == VESTA_OK && test.summary.final_cost == 0);
    scalar held([](double x) { return x - 3; });
    held.problem.SetParameterLowerBound(&held.x, 0, 0);
    held.problem.SetParameterBlockConstant(&held.x);
    cr_expect(test.solve(held.problem) == VESTA_OK && test.summary.final_cost == 2 && held.x == 1);
}

Test(ceres, refuses_what_it_cannot_honour)
{
    fixture test;
    scene bounded;
    const std::vector<double> start = bounded.values();
    bounded.problem.SetParameterUpperBound(bounded.x.points[7], 2, 10);
    bounded.problem.SetParameterLowerBound(bounded.x.points[7], 2, 11);
    test.expect_failure(bounded.problem, VESTA_INVALID_ARGUMENT, "entry 2");
    cr_expect(bounded.values() == start);

    scalar line([](double x) { return x - 3; });
    test.options.function_tolerance = -1;
    test.expect_failure(line.problem, VESTA_INVALID_ARGUMENT, "function_tolerance");
    test.options.function_tolerance = 1e-6;
    test.options.initial_trust_region_radius = 2 * test.options.max_trust_region_radius;
    test.expect_failure(line.problem, VESTA_INVALID_ARGUMENT, "max_trust_region_radius");
    test.options.num_threads = 0;
    test.expect_failure(line.problem, VESTA_INVALID_ARGUMENT, "num_threads");
    test.options.minimizer_type = ceres::LINE_SEARCH;
    test.expect_failure(line.problem, VESTA_UNSUPPORTED, "LINE_SEARCH");
    cr_expect(vesta::Solve({}, nullptr, nullptr) == VESTA_INVALID_ARGUMENT);
}

Test(ceres, reports_a_cost_function_that_fails)
{
    const std::pair<formula, const char *> faults[] = {
        {[](auto, double *) { return false; }, "residual block 48 returned false"},
        {[](auto, double *) { return true; }, "residual block 48 left a residual unset"},
        {[](auto, double *) -> bool { throw std::domain_error("thrown"); }, nullptr}};
    for (const auto &[fault, words] : faults) {
        fixture test;
        test.options.num_threads = 2;
        scene broken;
        broken.problem.AddResidualBlock(new differenced(1, {3}, fault), nullptr,
                                        broken.x.points[5]);
        if (words)
            test.expect_failure(broken.problem, VESTA_NOT_FINITE, words);
        else
            cr_expect_throw(test.solve(broken.problem), std::domain_error);
        cr_expect(broken.values() == scene().values());
    }
}

/* There are terms enough for several segments, and every third has no variable. */
Test(ceres, a_long_problem_with_fixed_terms_is_read_by_several_threads)
{
    struct offset : ceres::SizedCostFunction<1, 1> {
        bool Evaluate(double const *const *at, double *residual, double **jacobians) const override
        {
            if (jacobians)
                **jacobians = 1;
            *residual = **at - 2;
            return true;
        }
    };
    double x[3] = {0, 1, 5};
    ceres::Problem problem;
    auto *shared = new offset;
    for (int i = 0; i < 9000; i++)
        problem.AddResidualBlock(shared, nullptr, &x[i % 3]);
    problem.SetParameterBlockConstant(&x[1]);
    fixture test;
    test.options.num_threads = 2;
    cr_assert(test.solve(problem) == VESTA_OK, "%s", test.summary.message.c_str());
    cr_expect(test.summary.fixed_cost == 1500 && test.summary.initial_cost == 21000);
    expect_near(x[0], 2, 1e-6);
    expect_near(x[2], 2, 1e-6);
}

Test(ceres, covariances_are_those_of_ceres)
{
    const fixture test;
    scene bundle;
    const std::vector<const double *> blocks = {bundle.x.points[7], bundle.x.turns[2],
                                                bundle.x.points[0], bundle.x.shifts[1],
                                                bundle.x.unused,    bundle.x.points[4]};
    for (const auto &[algorithm, with_loss] :
         {std::pair{ceres::SPARSE_QR, true}, {ceres::SPARSE_QR, false}, {ceres::DENSE_SVD, true}}) {
        vesta::Covariance::Options options;
        options.algorithm_type = algorithm;
        options.apply_loss_function = with_loss;
        vesta::Covariance ours(options, test.own);
        ceres::Covariance theirs(options);
        cr_assert(ours.Compute(blocks, &bundle.problem), "%s", ours.message().c_str());
        cr_assert(theirs.Compute(blocks, &bundle.problem));
        const auto compare = [](const auto &get, const auto &first, const auto &second) {
            std::vector<double> values(size_t{21} * 21, -1), expected(values);
            cr_assert(get(first, values.data()) && get(second, expected.data()));
            for (size_t i = 0; i < values.size(); i++)
                expect_near(values[i], expected[i], 1e-7 * (1 + std::fabs(expected[i])));
        };
        compare([&](auto &of, double *to) { return of.GetCovarianceMatrix(blocks, to); }, ours,
                theirs);
        compare(
            [&](auto &of, double *to) { return of.GetCovarianceMatrixInTangentSpace(blocks, to); },
            ours, theirs);
        compare(
            [&](auto &of, double *to) { return of.GetCovarianceBlock(blocks[3], blocks[1], to); },
            ours, theirs);
        compare(
            [&](auto &of, double *to) {
                return of.GetCovarianceBlockInTangentSpace(blocks[1], blocks[3], to);
            },
            ours, theirs);
    }
}

Test(ceres, a_covariance_that_does_not_exist_or_was_not_asked_for_is_false)
{
    const fixture test;
    scene bundle;
    const double *point = bundle.x.points[7];
    double block[9];
    vesta::Covariance covariance({}, test.own);
    cr_expect(!covariance.GetCovarianceBlock(point, point, block));
    const vesta::Covariance::Pairs marginal = {{point, point}};
    cr_assert(covariance.Compute(marginal, &bundle.problem));
    cr_expect(!covariance.GetCovarianceBlock(point, bundle.x.points[8], block));
    cr_expect(!covariance.GetCovarianceBlock(point, block, block));
    cr_expect(!covariance.Compute(vesta::Covariance::Blocks{block}, &bundle.problem));
    expect_words(covariance.message(), "not in the problem");

    /* Two numbers of which only the sum is measured. */
    double pair[2] = {0, 0};
    const formula sum = [](double const *const *at, double *residuals) {
        residuals[0] = residuals[1] = *at[0] + *at[1];
        return true;
    };
    ceres::Problem free_gauge;
    free_gauge.AddResidualBlock(new differenced(2, {1, 1}, sum), nullptr, pair, pair + 1);
    cr_expect(!covariance.Compute(vesta::Covariance::Blocks{pair}, &free_gauge));
    cr_expect(!covariance.message().empty() && !covariance.GetCovarianceBlock(pair, pair, block));
}
