/* vesta::Solve against ceres::Solve. */
#include "vesta/ceres.hpp"

#include "context.hpp"

#include <ceres/evaluation_callback.h>
#include <ceres/rotation.h>

#include <array>
#include <random>

namespace
{

using formula = std::function<bool(double const *const *x, double *residuals)>;

/* Takes central differences, which compile far sooner than Jets. */
class differenced : public ceres::CostFunction
{
  public:
    differenced(int rows, std::vector<int32_t> sizes, formula function)
        : residuals_at(std::move(function))
    {
        set_num_residuals(rows);
        *mutable_parameter_block_sizes() = std::move(sizes);
    }

    bool Evaluate(double const *const *x, double *residuals, double **jacobians) const override
    {
        for (size_t block = 0; jacobians && block < parameter_block_sizes().size(); block++)
            if (jacobians[block])
                differentiate(x, block, jacobians[block]);
        return residuals_at(x, residuals);
    }

  private:
    void differentiate(double const *const *x, size_t block, double *jacobian) const
    {
        const double step = 0x1p-17;
        const int size = parameter_block_sizes()[block];
        std::vector<const double *> at(x, x + parameter_block_sizes().size());
        std::vector<double> moved(x[block], x[block] + size), ahead(num_residuals()), behind(ahead);
        at[block] = moved.data();
        for (int j = 0; j < size; j++) {
            moved[j] = x[block][j] + step;
            residuals_at(at.data(), ahead.data());
            moved[j] = x[block][j] - step;
            residuals_at(at.data(), behind.data());
            moved[j] = x[block][j];
            for (int i = 0; i < num_residuals(); i++)
                jacobian[i * size + j] = (ahead[i] - behind[i]) / (2 * step);
        }
    }

    formula residuals_at;
};

/* Cameras with quaternions and one shared lens, which see noisy points through every loss. */
struct scene {
    static constexpr int CAMERAS = 4, POINTS = 12;
    struct {
        double turns[CAMERAS][4], shifts[CAMERAS][3], points[POINTS][3], lens[2], unused[5];
    } x{};
    ceres::Problem problem;
    std::mt19937 random{7};

    double noise(double size)
    {
        return std::uniform_real_distribution<double>(-size, size)(random);
    }

    static void project(double const *const *at, double *pixel)
    {
        double seen[3];
        ceres::QuaternionRotatePoint(at[0], at[2], seen);
        for (int i = 0; i < 2; i++)
            pixel[i] = at[3][0] * (seen[i] + at[1][i]) / (seen[2] + at[1][2]) + at[3][1];
    }

    static ceres::LossFunction *loss(int kind)
    {
        if (kind == 0)
            return new ceres::HuberLoss(0.01);
        if (kind == 1)
            return new ceres::CauchyLoss(0.05);
        /* The only one that curves upwards, and so needs the whole of Triggs's correction. */
        return kind == 2 ? new ceres::TolerantLoss(1e-3, 1e-2) : nullptr;
    }

    void observe(int camera, int point)
    {
        const std::vector<double *> blocks = {x.turns[camera], x.shifts[camera], x.points[point],
                                              x.lens};
        std::array<double, 2> seen{};
        project(blocks.data(), seen.data());
        seen = {seen[0] + noise(0.02), seen[1] + noise(0.02)};
        const formula error = [seen](double const *const *at, double *residuals) {
            project(at, residuals);
            residuals[0] -= seen[0];
            residuals[1] -= seen[1];
            return true;
        };
        problem.AddResidualBlock(new differenced(2, {4, 3, 3, 2}, error),
                                 loss((camera + point) % 4), blocks);
    }

    scene()
    {
        x.lens[0] = 4;
        for (auto &point : x.points)
            for (double &coordinate : point)
                coordinate = noise(1);
        for (int camera = 0; camera < CAMERAS; camera++) {
            const double axis[3] = {noise(0.8), noise(0.8), noise(0.8)};
            ceres::AngleAxisToQuaternion(axis, x.turns[camera]);
            x.shifts[camera][2] = 4;
            problem.AddParameterBlock(x.turns[camera], 4, new ceres::QuaternionManifold);
            for (int point = 0; point < POINTS; point++)
                observe(camera, point);
        }
        for (int point = 3; point < POINTS; point++)
            x.points[point][point % 3] += noise(0.5);

        /* With these, some residual blocks have no variable at all. */
        problem.SetManifold(x.lens, new ceres::SubsetManifold(2, {0, 1}));
        problem.SetManifold(x.shifts[1], new ceres::SubsetManifold(3, {1}));
        for (double *block : {x.turns[0], x.shifts[0], x.points[0], x.points[1], x.points[2]})
            problem.SetParameterBlockConstant(block);
        problem.AddParameterBlock(x.unused, 5);
    }

    std::vector<double> values() const
    {
        std::vector<double> all(sizeof x / sizeof(double));
        std::memcpy(all.data(), &x, sizeof x);
        return all;
    }
};

/* One residual of one number, which starts at 1. */
struct scalar {
    double x = 1;
    ceres::Problem problem;

    explicit scalar(const std::function<double(double)> &function,
                    const ceres::Problem::Options &options = {})
        : problem(options)
    {
        const formula residual = [function](double const *const *at, double *result) {
            return !std::isnan(*result = function(**at));
        };
        problem.AddResidualBlock(new differenced(1, {1}, residual), nullptr, &x);
    }
};

struct watcher : ceres::IterationCallback {
    std::function<ceres::CallbackReturnType(const ceres::IterationSummary &)> watch;

    ceres::CallbackReturnType operator()(const ceres::IterationSummary &step) override
    {
        return watch(step);
    }
};

struct fixture {
    vesta::detail::Context context = test_context();
    vesta::CeresOptions own{context.get()};
    ceres::Solver::Options options;
    ceres::Solver::Summary summary;

    vesta_status solve(ceres::Problem &problem)
    {
        const vesta_status status = vesta::Solve(options, &problem, &summary, own);
        cr_expect((status == VESTA_OK) == summary.IsSolutionUsable());
        return status;
    }

    void expect_failure(ceres::Problem &problem, vesta_status status, const char *words)
    {
        cr_expect(solve(problem) == status, "%s", summary.message.c_str());
        expect_words(summary.message, words);
    }
};

void expect_near(double value, double expected, double tolerance)
{
    cr_expect(std::fabs(value - expected) <= tolerance, "%.15g is not %.15g", value, expected);
}

} // namespace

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
    cr_assert(summary.iterations.size() == expected.iterations.size());
    for (size_t i = 0; i < summary.iterations.size(); i++)
        expect_near(summary.iterations[i].cost / expected.iterations[i].cost, 1, 1e-7);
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
    test.expect_failure(bounded.problem, VESTA_UNSUPPORTED, "bounds, but entry 2");
    cr_expect(bounded.values() == start);

    scalar line([](double x) { return x - 3; });
    test.options.function_tolerance = -1;
    test.expect_failure(line.problem, VESTA_INVALID_ARGUMENT, "function_tolerance");
    test.options.num_threads = 0;
    test.expect_failure(line.problem, VESTA_INVALID_ARGUMENT, "num_threads");
    test.options.trust_region_strategy_type = ceres::DOGLEG;
    test.expect_failure(line.problem, VESTA_UNSUPPORTED, "DOGLEG");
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
