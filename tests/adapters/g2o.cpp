/* The solvers of vesta/g2o.hpp against g2o's own with CSparse. */
#include "vesta/g2o.hpp"

#include "context.hpp"

#include <g2o/core/factory.h>
#include <g2o/core/optimization_algorithm_dogleg.h>
#include <g2o/core/optimization_algorithm_gauss_newton.h>
#include <g2o/core/optimization_algorithm_levenberg.h>
#include <g2o/solvers/csparse/linear_solver_csparse.h>

#include <fstream>
#include <sstream>
#include <unistd.h>

G2O_USE_TYPE_GROUP(slam2d)

namespace
{

using their_solver = g2o::BlockSolverX;
using csparse = g2o::LinearSolverCSparse<g2o::MatrixX>;
using our_linear = vesta::LinearSolver<g2o::MatrixX>;
using marginals = g2o::SparseBlockMatrix<g2o::MatrixX>;

constexpr int POSES = 12, LANDMARKS = 9, FIRST_LANDMARK = 100;

enum strategy {
    LEVENBERG,
    GAUSS_NEWTON,
    DOGLEG
};

/* A noisy drive past landmarks, with edges in both directions, and two between the same poses. */
std::string drive()
{
    std::ostringstream text;
    int draws = 0;
    const auto noise = [&](double size) { return size * std::sin(++draws * 12.9898); };
    const auto odometry = [&](int from, int to) {
        text << "EDGE_SE2 " << from << ' ' << to << ' ' << to - from + noise(0.1) << ' '
             << noise(0.1) << ' ' << noise(0.1) << " 4 1 0 5 0 9\n";
    };
    for (int i = 0; i < POSES; i++)
        text << "VERTEX_SE2 " << i << ' ' << i + noise(0.4) << ' ' << noise(0.4) << ' '
             << noise(0.4) << '\n';
    for (int k = 0; k < LANDMARKS; k++)
        text << "VERTEX_XY " << FIRST_LANDMARK + k << ' ' << k + noise(1) << ' ' << 2 + noise(1)
             << '\n';
    for (int i = 1; i < POSES; i++)
        odometry(i - 1, i);
    odometry(5, 4);
    odometry(POSES - 1, 1);
    for (int k = 0; k < LANDMARKS; k++)
        for (int i = k; i < k + 3; i++)
            text << "EDGE_SE2_XY " << i << ' ' << FIRST_LANDMARK + k << ' ' << k - i + noise(0.1)
                 << ' ' << 2 + noise(0.1) << " 3 1 2\n";
    return text.str();
}

struct graph : g2o::SparseOptimizer {
    graph(std::unique_ptr<g2o::BlockSolverBase> linear, strategy kind, bool marginalizes,
          const char *more = "FIX 0\n")
    {
        std::istringstream text(drive() + more);
        cr_assert(load(text));
        for (int k = 0; k < LANDMARKS; k++)
            vertex(FIRST_LANDMARK + k)->setMarginalized(marginalizes);
        if (kind == LEVENBERG)
            setAlgorithm(new g2o::OptimizationAlgorithmLevenberg(std::move(linear)));
        else if (kind == GAUSS_NEWTON)
            setAlgorithm(new g2o::OptimizationAlgorithmGaussNewton(std::move(linear)));
        else
            setAlgorithm(new g2o::OptimizationAlgorithmDogleg(std::move(linear)));
        initializeOptimization();
    }

    double chi2_after(int iterations, bool online = false)
    {
        cr_assert(optimize(iterations, online) == iterations);
        computeActiveErrors();
        return activeChi2();
    }
};

std::unique_ptr<their_solver> with_csparse()
{
    return std::make_unique<their_solver>(std::make_unique<csparse>());
}

std::unique_ptr<their_solver> with_our_linear(vesta_context *context)
{
    return std::make_unique<their_solver>(std::make_unique<our_linear>(context));
}

void expect_near(double value, double expected)
{
    cr_expect(std::fabs(value - expected) <= 1e-10 * (1 + std::fabs(expected)),
              "%.15g is not %.15g", value, expected);
}

void expect_near(const g2o::MatrixX *block, const g2o::MatrixX *expected)
{
    cr_assert(block && block->rows() == expected->rows() && block->cols() == expected->cols());
    for (int k = 0; k < block->size(); k++)
        expect_near(block->data()[k], expected->data()[k]);
}

} // namespace

Test(g2o, each_algorithm_takes_the_steps_that_it_takes_with_csparse)
{
    const auto context = test_context();
    auto schur = vesta::detail::initialized(vesta_solver_options_init);
    schur.method = VESTA_METHOD_SPARSE_SCHUR;
    for (const strategy kind : {LEVENBERG, GAUSS_NEWTON, DOGLEG})
        for (const bool marginalizes : {false, true}) {
            /* g2o's own solver gives the dogleg only the poses' part of the Hessian. */
            const bool in_theirs = marginalizes && kind != DOGLEG;
            graph theirs(with_csparse(), kind, in_theirs);
            graph linear(with_our_linear(context.get()), kind, in_theirs);
            graph ours(std::make_unique<vesta::BlockSolver>(context.get(),
                                                            marginalizes ? &schur : nullptr),
                       kind, marginalizes);
            for (const int iterations : {1, 2}) {
                const double expected = theirs.chi2_after(iterations);
                expect_near(linear.chi2_after(iterations), expected);
                expect_near(ours.chi2_after(iterations), expected);
            }
        }
}

Test(g2o, marginals_are_those_of_the_whole_hessian)
{
    const auto context = test_context();
    const std::vector<std::pair<int, int>> pairs = {{0, 0},     {2, 9},         {9, 2},
                                                    {3, POSES}, {POSES, POSES}, {POSES, POSES + 6}};
    graph theirs(with_csparse(), LEVENBERG, false);
    graph linear(with_our_linear(context.get()), LEVENBERG, false);
    graph ours(std::make_unique<vesta::BlockSolver>(context.get()), LEVENBERG, true);
    marginals expected, found;
    theirs.chi2_after(2);
    cr_assert(theirs.computeMarginals(expected, pairs));
    for (graph *each : {&linear, &ours}) {
        each->chi2_after(2);
        cr_assert(each->computeMarginals(found, pairs));
        cr_expect(found.nonZeroBlocks() == pairs.size());
        for (const auto &pair : pairs)
            expect_near(found.block(pair.first, pair.second),
                        expected.block(pair.first, pair.second));
        cr_expect(!each->computeMarginals(found, {{0, POSES + LANDMARKS}}));
    }
}

Test(g2o, the_linear_solver_follows_a_pattern_that_changes)
{
    const int ends[] = {1, 2};
    marginals a(ends, ends, 2, 2);
    (*a.block(0, 0, true))(0) = 2;
    (*a.block(1, 1, true))(0) = 4;
    our_linear solver;
    double x[] = {2, 8};
    cr_assert(solver.solve(a, x, x));
    expect_near(x[1], 2);

    (*a.block(0, 1, true))(0) = 2;
    double **blocks = nullptr;
    cr_assert(solver.solveBlocks(blocks, a));
    for (int k = 0; k < 2; k++) {
        expect_near(*blocks[k], k == 0 ? 1 : 0.5);
        delete[] blocks[k];
    }
    delete[] blocks;

    (*a.block(1, 1))(0) = 1;
    cr_expect(!solver.solve(a, x, x) && solver.status() == VESTA_NOT_POSITIVE_DEFINITE);
}

Test(g2o, saves_the_hessian_as_g2o_does)
{
    const std::string path = P_tmpdir "/vesta-hessian-" + std::to_string(getpid()) + ".txt";
    const auto saved = [&](std::unique_ptr<g2o::BlockSolverBase> linear) {
        const g2o::Solver *solver = linear.get();
        graph each(std::move(linear), GAUSS_NEWTON, false);
        each.chi2_after(1);
        cr_assert(solver->saveHessian(path));
        std::ostringstream text;
        text << std::ifstream(path).rdbuf();
        std::remove(path.c_str());
        return text.str();
    };
    const std::string expected = saved(with_csparse());
    cr_expect(!expected.empty() && saved(std::make_unique<vesta::BlockSolver>()) == expected);
}

Test(g2o, a_graph_may_grow_online)
{
    const auto context = test_context();
    graph theirs(with_csparse(), GAUSS_NEWTON, false);
    graph ours(std::make_unique<vesta::BlockSolver>(context.get()), GAUSS_NEWTON, false);
    const auto grow = [](graph &each) {
        g2o::HyperGraph::VertexSet last = {each.vertex(POSES - 1)};
        g2o::HyperGraph::EdgeSet later = each.vertex(POSES - 1)->edges(), earlier = each.edges();
        for (g2o::HyperGraph::Edge *edge : later)
            earlier.erase(edge);
        each.initializeOptimization(earlier);
        each.chi2_after(1);
        cr_assert(each.updateInitialization(last, later));
        return each.chi2_after(1, true);
    };
    expect_near(grow(ours), grow(theirs));
}

/* g2o's Schur complement cannot take an edge between two marginalized vertices. */
Test(g2o, an_edge_may_join_three_vertices_of_which_two_are_marginalized)
{
    const auto context = test_context();
    const char *more = "FIX 0\nEDGE_SE2_TWOPOINTSXY 3 104 102 1 2 -1 2 1 0 0 0 1 0 0 1 0 1\n";
    graph theirs(with_csparse(), LEVENBERG, false, more);
    graph ours(std::make_unique<vesta::BlockSolver>(context.get()), LEVENBERG, true, more);
    cr_assert(ours.activeEdges().back()->vertices().size() == 3);
    /* That edge takes differences, whose noise would set two runs apart in a second step. */
    expect_near(ours.chi2_after(1), theirs.chi2_after(1));
}

Test(g2o, a_failure_names_its_cause_and_moves_nothing)
{
    const auto context = test_context();
    auto *solver = new vesta::BlockSolver(context.get());
    graph ours(std::unique_ptr<vesta::BlockSolver>(solver), GAUSS_NEWTON, true, "");
    marginals found;
    cr_expect(!solver->computeMarginals(found, {{0, 0}}) &&
              solver->status() == VESTA_INVALID_STATE);
    ours.computeActiveErrors();
    const double before = ours.activeChi2();
    cr_expect(ours.optimize(1) == 0 && solver->status() == VESTA_NOT_POSITIVE_DEFINITE);
    expect_words(solver->lastErrorMessage(), "block");
    ours.computeActiveErrors();
    expect_near(ours.activeChi2(), before);

    ours.vertex(0)->setFixed(true);
    ours.initializeOptimization();
    cr_expect(ours.chi2_after(1) < before && solver->lastErrorMessage().empty());
    const vesta_solver *analyzed = solver->handle();
    ours.chi2_after(1);
    cr_expect(solver->handle() == analyzed);

    auto options = vesta::detail::initialized(vesta_solver_options_init);
    options.method = VESTA_METHOD_SPARSE_QR;
    solver = new vesta::BlockSolver(context.get(), &options);
    graph refused(std::unique_ptr<vesta::BlockSolver>(solver), LEVENBERG, true);
    cr_expect(refused.optimize(1) == 0 && solver->status() == VESTA_UNSUPPORTED);
    refused.optimize(1, true);
    cr_expect(solver->status() == VESTA_UNSUPPORTED);
}
