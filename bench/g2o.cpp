#include "vesta/g2o.hpp"
#include "common/dataset.h"
#include "common/record.h"

#include <g2o/core/factory.h>
#include <g2o/core/optimization_algorithm_levenberg.h>
#include <g2o/solvers/csparse/linear_solver_csparse.h>
#include <g2o/types/sba/types_six_dof_expmap.h>

G2O_USE_TYPE_GROUP(slam3d)

namespace
{

const char USAGE[] =
    "usage: bench_g2o [OPTION]... FILE...\n"
    "Times ten iterations of g2o's Levenberg-Marquardt on a g2o file of 3D poses, or on a BAL\n"
    "file with its intrinsics and first camera fixed. Each solver must end at the chi2 of the "
    "first.\n"
    "  --solvers A,B     of csparse, linear (vesta::LinearSolver) and block (vesta::BlockSolver)\n"
    "  --backend B, --method M, --precision P   for Vesta, as for the tool\n";

constexpr int ITERATIONS = 10;

/* Rounding differs between the solvers, and ten steps magnify it. */
constexpr double CHI2_TOLERANCE = 1e-6;

using fixed_solver = g2o::BlockSolver_6_3;
using pose_block = fixed_solver::PoseMatrixType;

/* g2o's pinhole camera has no distortion, so it is taken out of the pixels, by iteration. */
g2o::Vector2 undistorted(const double *camera, const double *pixel)
{
    const g2o::Vector2 seen(pixel[0], pixel[1]);
    double zoom = 1;
    for (int k = 0; k < 20; k++) {
        const double square = seen.squaredNorm() / std::pow(camera[6] * zoom, 2);
        zoom = 1 + square * (camera[7] + square * camera[8]);
    }
    return seen / zoom;
}

void add_bundle(const bal_problem &data, g2o::SparseOptimizer &graph)
{
    using point_vertex = g2o::EdgeSE3ProjectXYZ::VertexXiType;
    const int cameras = static_cast<int>(data.cameras);
    for (int i = 0; i < cameras; i++) {
        const double *camera = data.parameters + int64_t{BAL_CAMERA_SIZE} * i;
        const g2o::Vector3 turn(camera);
        auto *vertex = new g2o::VertexSE3Expmap;
        vertex->setId(i);
        vertex->setEstimate({g2o::Quaternion(Eigen::AngleAxisd(turn.norm(), turn.normalized())),
                             g2o::Vector3(camera + 3)});
        graph.addVertex(vertex);
    }
    for (int i = 0; i < data.points; i++) {
        auto *vertex = new point_vertex;
        vertex->setId(cameras + i);
        vertex->setEstimate(g2o::Vector3(bal_points(&data) + int64_t{BAL_POINT_SIZE} * i));
        vertex->setMarginalized(true);
        graph.addVertex(vertex);
    }
    for (int64_t i = 0; i < data.observations; i++) {
        const double *camera = data.parameters + int64_t{BAL_CAMERA_SIZE} * data.camera_of[i];
        auto *edge = new g2o::EdgeSE3ProjectXYZ;
        edge->setVertex(0, graph.vertex(cameras + data.point_of[i]));
        edge->setVertex(1, graph.vertex(data.camera_of[i]));
        edge->setMeasurement(undistorted(camera, data.pixels + 2 * i));
        edge->setInformation(g2o::Matrix2::Identity());
        edge->fx = edge->fy = -camera[6]; /* A BAL camera looks down its negative z axis. */
        edge->cx = edge->cy = 0;
        graph.addEdge(edge);
    }
}

void load(const char *path, g2o::SparseOptimizer &graph)
{
    if (!has_extension(path, ".g2o")) {
        bal_problem data{};
        require_tool(bal_read(path, &data));
        add_bundle(data, graph);
        bal_release(&data);
    } else if (!graph.load(path) || !graph.vertex(0))
        fail("%s: g2o cannot read it, or it has no vertex 0", path);
    graph.vertex(0)->setFixed(true);
}

std::unique_ptr<g2o::Solver> make_solver(const std::string &name, const settings &chosen,
                                         vesta_context *context)
{
    if (name == "block")
        return std::make_unique<vesta::BlockSolver>(context, &chosen.solver);
    if (name == "linear")
        return std::make_unique<fixed_solver>(
            std::make_unique<vesta::LinearSolver<pose_block>>(context, &chosen.solver));
    return std::make_unique<fixed_solver>(std::make_unique<g2o::LinearSolverCSparse<pose_block>>());
}

/* Returns the final chi2. */
double measure(const settings &chosen, const char *path, const std::string &name,
               vesta_context *context)
{
    g2o::SparseOptimizer graph;
    load(path, graph);
    graph.setComputeBatchStatistics(true);
    graph.initializeOptimization();
    series total{}, linear{}, step{};
    double chi2 = 0;
    int solves = 0;
    while (settings_want_more(&chosen, &total)) {
        /* Each run has a new solver, and so analyzes. The graph owns only the last. */
        const std::unique_ptr<g2o::OptimizationAlgorithm> earlier(graph.solver());
        graph.setAlgorithm(
            new g2o::OptimizationAlgorithmLevenberg(make_solver(name, chosen, context)));
        graph.push();
        const double start = now_milliseconds();
        if (graph.optimize(ITERATIONS) != ITERATIONS)
            fail("%s: %s stopped early", path, name.c_str());
        series_add(&total, now_milliseconds() - start);
        double seconds = 0, later_seconds = 0;
        solves = 0;
        for (const g2o::G2OBatchStatistics &each : graph.batchStatistics()) {
            solves += each.levenbergIterations;
            /* Only vesta::BlockSolver analyzes outside g2o's own clock for the linear solves. */
            seconds +=
                each.timeLinearSolution + (name == "block" ? each.timeSymbolicDecomposition : 0);
            later_seconds += each.iteration > 0 ? each.timeLinearSolution : 0;
        }
        series_add(&linear, 1e3 * seconds);
        series_add(&step,
                   1e3 * later_seconds / (solves - graph.batchStatistics()[0].levenbergIterations));
        graph.computeActiveErrors();
        chi2 = graph.activeChi2();
        graph.pop();
    }
    record_begin(&chosen, "g2o", path,
                 (name == "csparse" ? name : solver_label(context) + ("-" + name)).c_str());
    record_device(context);
    record_count("iterations", solves);
    record_number("final_cost", chi2 / 2);
    record_series("total", &total);
    record_series("linear", &linear);
    record_series("step", &step);
    record_end();
    return chi2;
}

} // namespace

int main(int argument_count, char **arguments)
{
    const settings chosen = settings_parse(argument_count, arguments, USAGE);
    vesta_context *context = settings_context(&chosen, chosen.backend);
    for (int i = 0; i < chosen.input_count; i++) {
        double first = -1;
        for (const char *name : {"csparse", "linear", "block"}) {
            if (!settings_include(&chosen, name))
                continue;
            const double chi2 = measure(chosen, chosen.inputs[i], name, context);
            first = first < 0 ? chi2 : first;
            if (!(std::fabs(chi2 - first) <= CHI2_TOLERANCE * first))
                fail("%s: %s ends at a chi2 of %.10g, not %.10g", chosen.inputs[i], name, chi2,
                     first);
        }
    }
    vesta_context_destroy(context);
    return EXIT_SUCCESS;
}
