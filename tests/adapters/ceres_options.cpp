/* How vesta::Solve honours the fields of ceres::Solver::Options. */
#include "ceres_collection.hpp"

namespace
{

using options_type = ceres::Solver::Options;

struct variation {
    const char *name;
    void (*apply)(options_type &options);
    bool bounded = false;
};

void use_dogleg(options_type &options)
{
    options.trust_region_strategy_type = ceres::DOGLEG;
}

void use_subspace(options_type &options)
{
    use_dogleg(options);
    options.dogleg_type = ceres::SUBSPACE_DOGLEG;
}

std::vector<variation> variations()
{
    using O = options_type &;
    return {
        {"bounds", [](O o) { o.linear_solver_type = ceres::DENSE_QR; }, true},
        {"dogleg", use_dogleg},
        {"non-monotonic steps", [](O o) { o.use_nonmonotonic_steps = true; }},
        {"subspace dogleg", use_subspace},
        {"small radii",
         [](O o) { o.initial_trust_region_radius = 0.1, o.max_trust_region_radius = 20; }},
        {"bounds and dogleg", use_dogleg, true},
        {"min_relative_decrease", [](O o) { o.min_relative_decrease = 0.6; }},
        {"limits on the diagonal", [](O o) { o.min_lm_diagonal = 0.9, o.max_lm_diagonal = 2; }},
        {"bounds and non-monotonic steps", [](O o) { o.use_nonmonotonic_steps = true; }, true},
        {"dynamic_sparsity", [](O o) { o.dynamic_sparsity = true; }},
        {"gradient_tolerance", [](O o) { o.gradient_tolerance = 1e-3, o.jacobi_scaling = false; }},
        {"non-monotonic subspace dogleg",
         [](O o) { use_subspace(o), o.use_nonmonotonic_steps = true; }},
        {"bounds and bisection", [](O o) { o.line_search_interpolation_type = ceres::BISECTION; },
         true}};
}

void expect_the_end_of_ceres(const char *name, const variation &varied, ceres::Problem &ours,
                             ceres::Problem &theirs)
{
    fixture test;
    test.options.logging_type = ceres::SILENT;
    varied.apply(test.options);
    const ceres::Solver::Summary expected = test.solve_both(ours, theirs);
    const ceres::Solver::Summary &summary = test.summary;
    cr_assert(expected.IsSolutionUsable() && expected.final_cost < expected.initial_cost);
    const auto steps = static_cast<int>(summary.iterations.size());
    const auto their_steps = static_cast<int>(expected.iterations.size());
    /* Ceres's final_cost may be that of a step which it rejected. */
    double cost = 0, their_cost = 0;
    cr_assert(ours.Evaluate({}, &cost, nullptr, nullptr, nullptr) &&
              theirs.Evaluate({}, &their_cost, nullptr, nullptr, nullptr));
    expect_near(summary.final_cost, cost, 1e-12 * cost);
    const double tolerance = 1e-5 * their_cost + 1e-15 * expected.initial_cost;
    cr_expect(std::abs(steps - their_steps) <= 1 && std::fabs(cost - their_cost) <= tolerance,
              "%s with %s: %.9g after %d, not %.9g after %d", name, varied.name, cost, steps,
              their_cost, their_steps);
}

} // namespace

/* Each problem meets three variations, and on the CPU all of them. */
Test(ceres_options, varied_problems_end_as_in_ceres)
{
    const std::vector<variation> all = variations();
    const size_t each = vesta_context_stream(test_context().get()) ? 3 : all.size();
    size_t turn = 0;
    const auto compare = [&](const char *name, const auto &build) {
        for (size_t i = 0; i < each; i++) {
            const variation &varied = all[turn++ % all.size()];
            instance ours, theirs;
            build(ours, varied.bounded);
            build(theirs, varied.bounded);
            expect_the_end_of_ceres(name, varied, ours.problem, theirs.problem);
        }
    };
    for (const small_problem &small : small_problems())
        compare(small.name, [&](instance &into, bool bounded) { small.build(into, bounded); });
    compare("positioning", build_positioning);
    compare("polyline", build_polyline);
    for (size_t i = 0; i < each; i++) {
        scene ours, theirs;
        for (scene *bundle : {&ours, &theirs})
            if (all[i].bounded)
                bundle->problem.SetParameterUpperBound(bundle->x.shifts[1], 2, 3.99);
        expect_the_end_of_ceres("scene", all[i], ours.problem, theirs.problem);
    }
}

/* As GLOMAP does, with the scales eliminated first and the points next. */
Test(ceres_options, takes_bounded_positioning_with_its_ordering)
{
    instance ours, theirs;
    fixture test;
    test.options.linear_solver_type = ceres::SPARSE_SCHUR;
    const auto prepare = [&](instance &scales_last) {
        build_positioning(scales_last, true);
        test.options.linear_solver_ordering = std::make_shared<ceres::ParameterBlockOrdering>();
        for (size_t i = 0; i < scales_last.x.size(); i += i < 48 ? 3 : 1)
            test.options.linear_solver_ordering->AddElementToGroup(&scales_last.x[i],
                                                                   (i < 48) + (i < 12));
    };
    ceres::Solver::Summary expected;
    prepare(theirs);
    ceres::Solve(test.options, &theirs.problem, &expected);
    prepare(ours);
    cr_assert(test.solve(ours.problem) == VESTA_OK, "%s", test.summary.message.c_str());
    expect_near(test.summary.final_cost / expected.final_cost, 1, 1e-5);
    cr_expect(test.summary.is_constrained && test.summary.linear_solver_ordering_used.size() == 3);
    cr_expect(*std::min_element(ours.x.begin() + 48, ours.x.end()) >= 1e-5);
    test.options.linear_solver_ordering->Remove(&ours.x[3]);
    cr_expect(test.solve(ours.problem) == VESTA_OK);
    expect_words(test.summary.message, "replaced linear_solver_ordering, since it lacks");
}

Test(ceres_options, takes_the_options_of_blenders_tracker_and_says_how)
{
    fixture test;
    test.options.linear_solver_type = ceres::ITERATIVE_SCHUR;
    test.options.use_nonmonotonic_steps = test.options.use_inner_iterations = true;
    test.options.function_tolerance = 1e-9;
    scene ours, theirs;
    const ceres::Solver::Summary expected = test.solve_both(ours.problem, theirs.problem);
    expect_near(test.summary.final_cost / expected.final_cost, 1, 1e-4);
    expect_words(test.summary.message, "use_inner_iterations was met");
    expect_words(test.summary.message, "The preconditioner was SCHUR_JACOBI");
    cr_expect(test.summary.inner_iterations_given && !test.summary.inner_iterations_used);
}

Test(ceres_options, a_pattern_that_changes_costs_no_evaluation_and_changes_no_line)
{
    fixture test;
    test.options.dynamic_sparsity = true;
    instance ours, theirs;
    build_polyline(ours, false);
    build_polyline(theirs, false);
    const ceres::Solver::Summary expected = test.solve_both(ours.problem, theirs.problem);
    expect_same_lines(test.summary, expected);
    cr_expect(test.summary.num_jacobian_evaluations == expected.num_jacobian_evaluations);
}

Test(ceres_options, eta_and_the_least_iterations_stop_conjugate_gradients_as_in_ceres)
{
    for (const auto &[eta, least] : {std::pair{1.0, 0}, {5.0, 0}, {5.0, 3}}) {
        fixture test;
        test.options.linear_solver_type = ceres::CGNR;
        test.options.eta = eta;
        test.options.min_linear_solver_iterations = least;
        test.options.max_num_iterations = 3;
        scene ours, theirs;
        const ceres::Solver::Summary expected = test.solve_both(ours.problem, theirs.problem);
        expect_near(test.summary.final_cost / expected.final_cost, 1, 1e-7);
        cr_expect(test.summary.iterations[1].linear_solver_iterations ==
                  expected.iterations[1].linear_solver_iterations);
    }
}

Test(ceres_options, check_gradients_names_the_residual_block_that_is_wrong)
{
    fixture test;
    test.options.check_gradients = true;
    scalar line([](double x) { return x - 3; });
    cr_expect(test.solve(line.problem) == VESTA_OK, "%s", test.summary.message.c_str());
    /* It wiggles too fast for the differences that stand for its Jacobian. */
    line.x = 1;
    const formula wiggle = [](double const *const *at, double *residual) {
        *residual = std::sin(1e5 * **at);
        return true;
    };
    line.problem.AddResidualBlock(new differenced(1, {1}, wiggle), nullptr, &line.x);
    test.expect_failure(line.problem, VESTA_INVALID_ARGUMENT, "error in residual block 1");
    cr_expect(test.summary.termination_type == ceres::FAILURE && line.x == 1);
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
    expect_words(test.summary.message, "min-radius");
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
