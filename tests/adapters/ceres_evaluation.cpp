/* How vesta::Solve calls the caller's code, and what it makes of code that fails, against Ceres. */
#include "ceres_problems.hpp"

#include <ceres/sized_cost_function.h>

namespace
{

/* x exp(step), whose PlusJacobian fails above `most`. */
struct scaling : ceres::Manifold {
    double most = INFINITY;

    int AmbientSize() const override
    {
        return 1;
    }

    int TangentSize() const override
    {
        return 1;
    }

    bool Plus(const double *x, const double *step, double *moved) const override
    {
        *moved = *x * std::exp(*step);
        return true;
    }

    bool PlusJacobian(const double *x, double *jacobian) const override
    {
        *jacobian = *x;
        return *x <= most;
    }

    bool Minus(const double *, const double *, double *) const override
    {
        return false;
    }

    bool MinusJacobian(const double *, double *) const override
    {
        return false;
    }
};

struct scaled_scalar : scalar {
    scaling *manifold = new scaling;

    using scalar::scalar;

    void start_at(double start)
    {
        x = start;
        problem.SetManifold(&x, manifold);
    }
};

/* log(x) + 3, which writes down every call with what the caller's block held at the time. */
struct recorder : ceres::EvaluationCallback, ceres::IterationCallback {
    struct call {
        std::string kind;
        double x;
    };
    std::vector<call> calls;
    double constant = 5;
    scalar logarithm{[](double x) { return std::log(x) + 3; }, with_this()};

    ceres::Problem::Options with_this()
    {
        ceres::Problem::Options options;
        options.evaluation_callback = this;
        return options;
    }

    explicit recorder(bool with_fixed_cost)
    {
        const formula watch = [this](double const *const *, double *residual) {
            if (calls.back().kind != "evaluate")
                calls.push_back({"evaluate", logarithm.x});
            *residual = 0;
            return true;
        };
        /* Residual blocks are evaluated in order, up to the first that fails. */
        logarithm.problem.AddResidualBlock(new differenced(1, {1}, watch), nullptr, &logarithm.x);
        if (with_fixed_cost) {
            logarithm.problem.AddResidualBlock(new differenced(1, {1}, watch), nullptr, &constant);
            logarithm.problem.SetParameterBlockConstant(&constant);
        }
    }

    void PrepareForEvaluation(bool jacobians, bool new_point) override
    {
        calls.push_back({std::string(jacobians ? "Jacobian" : "cost") + " at the " +
                             (new_point ? "new point" : "same point"),
                         logarithm.x});
    }

    ceres::CallbackReturnType operator()(const ceres::IterationSummary &step) override
    {
        calls.push_back({step.step_is_successful ? "success" : "rejection", logarithm.x});
        return ceres::SOLVER_CONTINUE;
    }
};

/* The square up to `most`, and `beyond` after that. */
struct broken_loss : ceres::LossFunction {
    double most;
    std::array<double, 3> beyond;

    broken_loss(double limit, std::array<double, 3> values) : most(limit), beyond(values)
    {
    }

    void Evaluate(double square, double *loss) const override
    {
        const std::array<double, 3> values = square <= most ? std::array{square, 1.0, 0.0} : beyond;
        std::copy(values.begin(), values.end(), loss);
    }
};

void add_term(scalar &to, const std::function<double(double)> &function, ceres::LossFunction *loss)
{
    const formula residual = [function](double const *const *at, double *result) {
        *result = function(**at);
        return true;
    };
    to.problem.AddResidualBlock(new differenced(1, {1}, residual), loss, &to.x);
}

double nothing(double /* x */)
{
    return 0;
}

} // namespace

Test(ceres_evaluation, the_callbacks_see_what_they_see_in_ceres)
{
    for (const bool update_state : {false, true})
        for (const bool with_fixed_cost : {false, true}) {
            fixture test;
            recorder ours(with_fixed_cost), theirs(with_fixed_cost);
            test.options.update_state_every_iteration = update_state;
            test.options.max_num_iterations = 8;
            test.options.callbacks = {&theirs};
            ceres::Solver::Summary expected;
            ceres::Solve(test.options, &theirs.logarithm.problem, &expected);
            cr_assert(expected.num_unsuccessful_steps > 0 && expected.num_successful_steps > 1);
            test.options.callbacks = {&ours};
            cr_assert(test.solve(ours.logarithm.problem) == VESTA_OK);

            cr_assert(ours.calls.size() == theirs.calls.size());
            for (size_t i = 0; i < ours.calls.size(); i++) {
                cr_expect(ours.calls[i].kind == theirs.calls[i].kind, "call %zu is for the %s", i,
                          ours.calls[i].kind.c_str());
                expect_near(ours.calls[i].x, theirs.calls[i].x, 1e-9);
            }
            expect_near(ours.logarithm.x, theirs.logarithm.x, 1e-9);
        }
}

Test(ceres_evaluation, the_blocks_end_at_the_best_point_after_a_rejection)
{
    fixture test;
    test.options.max_num_iterations = 1;
    recorder rejected(false);
    cr_assert(test.solve(rejected.logarithm.problem) == VESTA_OK);
    cr_expect(rejected.calls.back().x < 0 && rejected.logarithm.x == 1);
}

Test(ceres_evaluation, a_block_that_is_not_finite_fails_even_if_constant_or_unused)
{
    const std::function<double *(scene &)> entries[] = {
        [](scene &in) { return &in.x.turns[1][0]; }, [](scene &in) { return &in.x.turns[2][3]; },
        [](scene &in) { return &in.x.turns[0][1]; }, [](scene &in) { return &in.x.points[5][2]; },
        [](scene &in) { return &in.x.unused[4]; }};
    fixture test;
    for (const auto &entry : entries)
        for (const double value : {NAN, INFINITY}) {
            scene broken;
            *entry(broken) = value;
            test.expect_failure(broken.problem, VESTA_NOT_FINITE, "of a parameter block");
            cr_expect(test.summary.termination_type == ceres::FAILURE);
        }
}

Test(ceres_evaluation, a_constant_block_outside_its_bounds_fails)
{
    scene ours, theirs;
    for (scene *each : {&ours, &theirs})
        each->problem.SetParameterLowerBound(each->x.points[0], 1, 10);
    fixture test;
    test.solve_both(ours.problem, theirs.problem);
    expect_words(test.summary.message, "outside its bounds");
}

Test(ceres_evaluation, a_step_on_which_a_manifold_overflows_is_rejected)
{
    const auto far = [](double x) { return x - 1e4; };
    scaled_scalar ours(far), theirs(far);
    ours.start_at(1);
    theirs.start_at(1);
    fixture test;
    const ceres::Solver::Summary expected = test.solve_both(ours.problem, theirs.problem);
    cr_expect(test.summary.num_unsuccessful_steps == expected.num_unsuccessful_steps);
    expect_near(ours.x, 1e4, 1e-3);
}

Test(ceres_evaluation, a_point_without_a_plus_jacobian_is_rejected_or_fails_the_start)
{
    const auto line = [](double x) { return x - 3; };
    for (const double most : {2.0, 0.5}) {
        scaled_scalar ours(line), theirs(line);
        for (scaled_scalar *each : {&ours, &theirs}) {
            each->start_at(1);
            each->manifold->most = most;
        }
        fixture test;
        test.solve_both(ours.problem, theirs.problem);
        cr_expect(test.summary.IsSolutionUsable() == (most > 1));
        expect_near(ours.x, theirs.x, 1e-5);
    }
}

/* A step of 1 is tiny beside x, but it moves x by more than its own size. */
Test(ceres_evaluation, the_parameter_tolerance_measures_how_far_the_parameters_moved)
{
    const auto line = [](double x) { return 1e-9 * x - 2; };
    double x = 1e9;
    struct exact_line : ceres::SizedCostFunction<1, 1> {
        bool Evaluate(double const *const *at, double *residual, double **jacobians) const override
        {
            if (jacobians)
                **jacobians = 1e-9;
            *residual = 1e-9 * **at - 2;
            return true;
        }
    };
    ceres::Problem problem;
    problem.AddResidualBlock(new exact_line, nullptr, &x);
    problem.SetManifold(&x, new scaling);
    cr_assert(fixture().solve(problem) == VESTA_OK);
    expect_near(line(x), 0, 1e-7);
}

Test(ceres_evaluation, a_minimum_at_the_edge_of_a_cost_functions_domain_is_kept)
{
    struct one_sided : ceres::SizedCostFunction<1, 1> {
        bool Evaluate(double const *const *at, double *residual, double **jacobians) const override
        {
            if (jacobians)
                **jacobians = 1;
            *residual = **at + 1;
            return **at >= 0;
        }
    };
    for (const double tolerance : {1e-8, 0.0}) {
        fixture test;
        test.options.parameter_tolerance = tolerance;
        test.options.function_tolerance = 0;
        test.options.max_num_iterations = 500;
        double x = 1, y = 1;
        ceres::Problem ours, theirs;
        ours.AddResidualBlock(new one_sided, nullptr, &x);
        theirs.AddResidualBlock(new one_sided, nullptr, &y);
        test.solve_both(ours, theirs);
        expect_near(x, 0, 1e-7);
    }
}

Test(ceres_evaluation, a_jacobian_of_the_wrong_sign_is_no_convergence)
{
    struct reversed : ceres::SizedCostFunction<1, 1> {
        bool Evaluate(double const *const *at, double *residual, double **jacobians) const override
        {
            if (jacobians)
                **jacobians = -1;
            *residual = **at - 3;
            return true;
        }
    };
    double x = 1;
    ceres::Problem problem;
    problem.AddResidualBlock(new reversed, nullptr, &x);
    fixture test;
    test.expect_failure(problem, VESTA_NOT_CONVERGED, "the Jacobian may be wrong");
    cr_expect(x == 1);
}

/* Ceres stops before it would ask for that Jacobian. */
Test(ceres_evaluation, the_jacobian_may_fail_after_the_last_step_only)
{
    struct kinked : ceres::SizedCostFunction<2, 1> {
        double offset, kink;

        kinked(double constant, double width) : offset(constant), kink(width)
        {
        }

        bool Evaluate(double const *const *at, double *residuals, double **jacobians) const override
        {
            residuals[0] = **at - 3;
            residuals[1] = offset;
            if (jacobians) {
                jacobians[0][0] = std::fabs(residuals[0]) < kink ? NAN : 1;
                jacobians[0][1] = 0;
            }
            return true;
        }
    };
    const std::tuple<double, double, bool> cases[] = {
        {0, 1e-10, true}, {1, 1e-6, true}, {0, 1e-2, false}};
    for (const auto &[offset, kink, usable] : cases) {
        fixture test;
        double x = 1, y = 1;
        ceres::Problem ours, theirs;
        ours.AddResidualBlock(new kinked(offset, kink), nullptr, &x);
        theirs.AddResidualBlock(new kinked(offset, kink), nullptr, &y);
        test.solve_both(ours, theirs);
        cr_expect(test.summary.IsSolutionUsable() == usable);
        expect_near(x, y, 1e-12);
    }
}

Test(ceres_evaluation, a_bounded_loss_takes_a_residual_whose_square_overflows)
{
    const auto line = [](double x) { return x - 3; };
    scalar ours(line), theirs(line);
    for (scalar *each : {&ours, &theirs})
        add_term(
            *each, [](double) { return 1e200; }, new ceres::TukeyLoss(1));
    fixture().solve_both(ours.problem, theirs.problem);
    expect_near(ours.x, theirs.x, 1e-12);
    expect_near(ours.x, 3, 1e-3);
}

/* Ceres aborts on some of these, and on others reports convergence at a cost of NaN. */
Test(ceres_evaluation, a_loss_that_is_not_finite_or_falls_is_named)
{
    const std::array<double, 3> faults[] = {{NAN, 1, 0}, {INFINITY, 1, 0}, {1, NAN, 0},
                                            {1, 1, NAN}, {1, -1, 0},       {1, 0, 1}};
    fixture test;
    for (const std::array<double, 3> &fault : faults) {
        scalar broken(nothing);
        add_term(
            broken, [](double x) { return x - 3; }, new broken_loss(0, fault));
        test.expect_failure(broken.problem, VESTA_NOT_FINITE, "loss function of residual block 1");
        cr_expect(broken.x == 1);
    }

    /* The first step overshoots to where the loss is NaN, and is only rejected. */
    scalar steep(nothing);
    add_term(
        steep, [](double x) { return std::pow(x, 5) - 32; }, new broken_loss(1e4, faults[0]));
    cr_assert(test.solve(steep.problem) == VESTA_OK);
    expect_near(steep.x, 2, 1e-7);
}
