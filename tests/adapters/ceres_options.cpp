/* How vesta::Solve honours or refuses the fields of ceres::Solver::Options. */
#include "ceres_problems.hpp"

Test(ceres_options, refuses_each_option_that_would_change_the_result)
{
    using O = ceres::Solver::Options;
    const std::tuple<double O::*, double, const char *> changes[] = {
        {&O::max_trust_region_radius, 1e5, "max_trust_region_radius"},
        {&O::min_trust_region_radius, 1e-40, "min_trust_region_radius"},
        {&O::min_relative_decrease, 0.5, "min_relative_decrease"},
        {&O::min_lm_diagonal, 1, "min_lm_diagonal"},
        {&O::max_lm_diagonal, 1, "max_lm_diagonal"}};
    for (const auto &[field, value, name] : changes) {
        fixture test;
        test.options.*field = value;
        scalar line([](double x) { return x - 3; });
        test.expect_failure(line.problem, VESTA_UNSUPPORTED, name);
        cr_expect(line.x == 1);
    }
}

Test(ceres_options, takes_the_options_of_colmaps_bundle_adjuster)
{
    for (const auto type : {ceres::DENSE_SCHUR, ceres::SPARSE_SCHUR, ceres::ITERATIVE_SCHUR}) {
        fixture test;
        test.options.linear_solver_type = type;
        test.options.preconditioner_type = ceres::SCHUR_JACOBI;
        test.options.function_tolerance = test.options.parameter_tolerance = 0;
        test.options.gradient_tolerance = 1e-4;
        test.options.max_linear_solver_iterations = 200;
        test.options.max_num_consecutive_invalid_steps = 10;
        test.options.max_consecutive_nonmonotonic_steps = 10;
        scene ours, theirs;
        const ceres::Solver::Summary expected = test.solve_both(ours.problem, theirs.problem);
        expect_near(test.summary.final_cost / expected.final_cost, 1, 1e-3);
    }
}

Test(ceres_options, iterates_only_as_asked)
{
    const std::tuple<ceres::LinearSolverType, ceres::PreconditionerType, bool> requests[] = {
        {ceres::SPARSE_NORMAL_CHOLESKY, ceres::JACOBI, false},
        {ceres::SPARSE_SCHUR, ceres::CLUSTER_TRIDIAGONAL, false},
        {ceres::ITERATIVE_SCHUR, ceres::CLUSTER_JACOBI, false},
        {ceres::ITERATIVE_SCHUR, ceres::JACOBI, true},
        {ceres::CGNR, ceres::JACOBI, true}};
    for (const auto &[type, preconditioner, iterates] : requests) {
        fixture test;
        test.options.linear_solver_type = type;
        test.options.preconditioner_type = preconditioner;
        test.options.max_num_iterations = 1;
        test.options.max_linear_solver_iterations = 2;
        scene bundle;
        cr_assert(test.solve(bundle.problem) == VESTA_OK, "%s", test.summary.message.c_str());
        cr_expect(test.summary.iterations[1].linear_solver_iterations == (iterates ? 2 : 0));
        cr_expect(!iterates || test.summary.linear_solver_type_used == type);

        /* One block leaves no Schur complement to iterate on. */
        scalar line([](double x) { return x - 3; });
        cr_assert(test.solve(line.problem) == VESTA_OK, "%s", test.summary.message.c_str());
        expect_near(line.x, 3, 1e-3);
    }
}

Test(ceres_options, an_ordering_shapes_inexact_steps_as_in_ceres)
{
    fixture test;
    test.options.linear_solver_type = ceres::ITERATIVE_SCHUR;
    test.options.preconditioner_type = ceres::SCHUR_JACOBI;
    test.options.max_num_iterations = test.options.max_linear_solver_iterations = 1;
    const auto eliminate_turns = [&](scene &bundle, int others) {
        std::vector<double *> blocks;
        bundle.problem.GetParameterBlocks(&blocks);
        test.options.linear_solver_ordering = std::make_shared<ceres::ParameterBlockOrdering>();
        for (double *block : blocks)
            test.options.linear_solver_ordering->AddElementToGroup(
                block, bundle.problem.ParameterBlockSize(block) == 4 ? 0 : others);
    };
    scene ours, theirs, in_one_group;
    ceres::Solver::Summary expected;
    eliminate_turns(theirs, 1);
    ceres::Solve(test.options, &theirs.problem, &expected);
    eliminate_turns(ours, 1);
    cr_assert(test.solve(ours.problem) == VESTA_OK, "%s", test.summary.message.c_str());
    cr_expect(expected.final_cost < expected.initial_cost);
    expect_near(test.summary.final_cost / expected.final_cost, 1, 1e-9);
    eliminate_turns(in_one_group, 0);
    cr_expect(test.solve(in_one_group.problem) == VESTA_OK, "%s", test.summary.message.c_str());
}

/* A winding path of poses with few loops, whose x, y and yaw are separate blocks. */
Test(ceres_options, a_pose_graph_gets_exact_steps)
{
    constexpr int poses = 200;
    const auto build = [](ceres::Problem &problem, std::vector<double> &x, unsigned seed) {
        std::mt19937 random(seed);
        std::normal_distribution<double> noise;
        for (int i = 0; i < poses; i++)
            x.insert(x.end(), {i + noise(random), noise(random), 0.1 * noise(random)});
        for (int i = 1; i < poses; i++)
            for (int back = 1; back <= std::min(i, 7); back += i % 10 == 0 ? 6 : 7) {
                const double ahead = back + 0.1 * noise(random), turn = 0.01 * noise(random);
                const formula edge = [=](double const *const *at, double *residuals) {
                    const double dx = *at[3] - *at[0], dy = *at[4] - *at[1], yaw = *at[2];
                    residuals[0] = std::cos(yaw) * dx + std::sin(yaw) * dy - ahead;
                    residuals[1] = std::cos(yaw) * dy - std::sin(yaw) * dx;
                    residuals[2] = 10 * (*at[5] - yaw - turn);
                    return true;
                };
                double *to = &x[size_t{3} * i], *from = to - ptrdiff_t{3} * back;
                problem.AddResidualBlock(new differenced(3, {1, 1, 1, 1, 1, 1}, edge), nullptr,
                                         from, from + 1, from + 2, to, to + 1, to + 2);
            }
    };
    for (unsigned seed = 1; seed <= 2; seed++) {
        fixture test;
        test.options.max_num_iterations = 3;
        ceres::Problem ours, theirs;
        std::vector<double> x, y;
        build(ours, x, seed);
        build(theirs, y, seed);
        const ceres::Solver::Summary expected = test.solve_both(ours, theirs);
        expect_near(test.summary.final_cost / expected.final_cost, 1, 1e-6);
    }
}

Test(ceres_options, stops_at_the_least_radius)
{
    fixture test;
    test.options.min_trust_region_radius = 1000;
    const auto logarithm = [](double x) { return std::log(x) + 3; };
    scalar ours(logarithm), theirs(logarithm);
    const ceres::Solver::Summary expected = test.solve_both(ours.problem, theirs.problem);
    cr_expect(test.summary.iterations.size() == expected.iterations.size() && ours.x == theirs.x);
    expect_words(test.summary.message, "min-trust-region-radius");
}

/* J'J is singular, and the damping is lost in its rounding until the radius has shrunk. */
Test(ceres_options, gives_up_after_the_allowed_number_of_invalid_steps)
{
    fixture test;
    test.options.initial_trust_region_radius = 1e16;
    test.own.precision = VESTA_PRECISION_SINGLE;
    double x[2] = {0, 0};
    ceres::Problem problem;
    const formula sum = [](double const *const *at, double *residual) {
        *residual = at[0][0] + at[0][1] - 1;
        return true;
    };
    problem.AddResidualBlock(new differenced(1, {2}, sum), nullptr, x);
    test.options.max_num_consecutive_invalid_steps = 3;
    test.expect_failure(problem, VESTA_NOT_CONVERGED, "max_num_consecutive_invalid_steps");
    cr_expect(test.summary.termination_type == ceres::FAILURE && x[0] == 0);
    cr_expect(test.summary.iterations.size() == 3 && !test.summary.iterations[2].step_is_valid);
    test.options.max_num_consecutive_invalid_steps = 20;
    cr_assert(test.solve(problem) == VESTA_OK, "%s", test.summary.message.c_str());
    expect_near(x[0] + x[1], 1, 1e-6);
}

Test(ceres_options, a_tiny_first_radius_is_not_taken_for_convergence)
{
    fixture test;
    test.options.initial_trust_region_radius = 1e-12;
    scalar line([](double x) { return x - 3; });
    cr_assert(test.solve(line.problem) == VESTA_OK);
    expect_near(line.x, 3, 1e-6);
}
