/* Whole solves by the solver that generate.py has Caspar write. */
#include "common/dataset.h"
#include "common/record.h"
#include "formulas/models/poses.h"

#include <solver.h>
#include <version.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <vector>

namespace
{

const char USAGE[] =
    "usage: bench_caspar [OPTION]... FILE=COST...\n"
    "Times Caspar on each BAL file, from FP32 arrays in host memory to parameters in host memory\n"
    "within 0.1% of the known COST.\n"
    "  --solvers A,B     of repaired, repaired-long, shipped-bold and shipped (all)\n";

/* A set-up is given up after this long, or after PATIENCE times the best so far. */
constexpr double MOST_SECONDS = 2;
constexpr double PATIENCE = 2;

/* Caspar stops by its FP32 sum of the cost. It is forgiven this share above that in FP64. */
constexpr double FP32_MARGIN = 1.0001;

constexpr int CAMERA_FLOATS = 10; /* A quaternion, t, f, k1 and k2. */

struct setup {
    const char *name;
    bool repaired;
    double first_damping;
    int most_cg_iterations;
    double cg_tolerance;
};

/* The last has Caspar's defaults. */
constexpr std::array<setup, 4> SETUPS = {{{"repaired", true, 1e-4, 20, 1e-4},
                                          {"repaired-long", true, 1e-4, 100, 1e-3},
                                          {"shipped-bold", false, 1e-4, 20, 1e-4},
                                          {"shipped", false, 1, 20, 1e-4}}};

struct parameters {
    std::vector<float> cameras, points;
};

/* A bundle in the form that Caspar takes. Making it is not timed. */
struct scene {
    parameters start;
    std::vector<unsigned> camera_of, point_of;
    std::vector<float> pixels;
};

scene scene_of(const bal_problem &bundle)
{
    const double *points = bal_points(&bundle);
    scene made{{{}, {points, points + BAL_POINT_SIZE * bundle.points}},
               {bundle.camera_of, bundle.camera_of + bundle.observations},
               {bundle.point_of, bundle.point_of + bundle.observations},
               {bundle.pixels, bundle.pixels + 2 * bundle.observations}};
    for (const double *camera = bundle.parameters; camera < points; camera += BAL_CAMERA_SIZE) {
        std::array<double, CAMERA_FLOATS> values{};
        quaternion_of_vector(camera, values.data());
        std::copy(camera + 3, camera + BAL_CAMERA_SIZE, values.begin() + 4);
        made.start.cameras.insert(made.start.cameras.end(), values.begin(), values.end());
    }
    return made;
}

double cost_of(const parameters &result, dataset &data, vesta_context *host)
{
    double *next = data.solution;
    for (auto camera = result.cameras.begin(); camera != result.cameras.end();
         camera += CAMERA_FLOATS) {
        std::array<double, 4> rotation = {camera[0], camera[1], camera[2], camera[3]};
        quaternion_normalize(rotation.data());
        vector_of_quaternion(rotation.data(), next);
        next = std::copy(camera + 4, camera + CAMERA_FLOATS, next + 3);
    }
    std::copy(result.points.begin(), result.points.end(), next);
    return dataset_solution_cost(&data, host);
}

struct outcome {
    double milliseconds;
    bool reached;
    int steps;
    int64_t device_bytes;
};

outcome solve_once(const scene &input, const setup &candidate, double target, double most_seconds,
                   parameters &result)
{
    caspar::SolverParams<double> options;
    options.diag_init = candidate.first_damping;
    options.pcg_iter_max = candidate.most_cg_iterations;
    options.pcg_rel_error_exit = candidate.cg_tolerance;
    options.solver_iter_max = INT32_MAX;
    options.score_exit_value = target;
    const size_t cameras = result.cameras.size() / CAMERA_FLOATS;
    const size_t points = result.points.size() / BAL_POINT_SIZE;
    const size_t observations = input.camera_of.size();

    const double start = now_milliseconds();
    caspar::GraphSolver solver(options, cameras, points, observations);
    solver.repaired = candidate.repaired;
    solver.max_seconds = most_seconds;
    solver.SetCameraNodesFromStackedHost(input.start.cameras.data(), 0, cameras);
    solver.SetPointNodesFromStackedHost(input.start.points.data(), 0, points);
    solver.SetReprojectionCameraIndicesFromHost(input.camera_of.data(), observations);
    solver.SetReprojectionPointIndicesFromHost(input.point_of.data(), observations);
    solver.SetReprojectionPixelDataFromStackedHost(input.pixels.data(), 0, observations);
    solver.finish_indices();
    const caspar::SolveResult summary = solver.solve();
    solver.GetCameraNodesToStackedHost(result.cameras.data(), 0, cameras);
    solver.GetPointNodesToStackedHost(result.points.data(), 0, points);
    const double milliseconds = now_milliseconds() - start;
    if (const cudaError_t error = cudaGetLastError(); error != cudaSuccess)
        fail("Caspar: %s", cudaGetErrorString(error));
    return {milliseconds, summary.final_score <= static_cast<float>(target),
            summary.iteration_count + 1, static_cast<int64_t>(solver.get_allocation_size())};
}

/* Its sums are atomic, so runs differ. The time is that of those that reach the cost. Returns
 * their median in seconds, or infinity. */
double measure_setup(const settings &chosen, int file, dataset &data, const scene &input,
                     const setup &candidate, double most_seconds, vesta_context *host)
{
    const double target = COST_MARGIN * chosen.known_costs[file];
    parameters result;
    series total{};
    outcome credited{};
    for (int misses = 0; misses <= total.count && settings_want_more(&chosen, &total);) {
        parameters attempt = input.start;
        const outcome run = solve_once(input, candidate, target, most_seconds, attempt);
        if (run.reached)
            series_add(&total, run.milliseconds);
        else
            misses++;
        if (run.reached || total.count == 0) {
            credited = run;
            result = std::move(attempt);
        }
    }
    const double cost = cost_of(result, data, host);
    record_begin(&chosen, "whole", chosen.inputs[file], "caspar");
    record_text("version", SYMFORCE_VERSION);
    record_text("method", candidate.name);
    record_count("iterations", credited.steps);
    record_number("final_cost", cost);
    record_count("peak_device_bytes", credited.device_bytes);
    const bool reached = credited.reached && cost <= FP32_MARGIN * target;
    if (reached)
        record_series("total", &total);
    else
        record_text("missed", "never");
    record_end();
    return reached ? series_median(&total) / 1e3 : INFINITY;
}

void measure_file(const settings &chosen, int file, dataset &data, vesta_context *host)
{
    if (data.is_graph || chosen.known_costs[file] == 0)
        fail("%s: give a BAL file and its known cost", chosen.inputs[file]);
    const scene input = scene_of(data.bundle);
    parameters warm_up = input.start;
    solve_once(input, SETUPS[0], 0, 0, warm_up);
    double most_seconds = MOST_SECONDS;
    for (const setup &candidate : SETUPS)
        if (settings_include(&chosen, candidate.name))
            most_seconds =
                std::min(most_seconds, PATIENCE * measure_setup(chosen, file, data, input,
                                                                candidate, most_seconds, host));
}

} // namespace

int main(int argument_count, char **arguments)
{
    const settings chosen = settings_parse(argument_count, arguments, USAGE);
    dataset *all = dataset_read_all(chosen.input_count, chosen.inputs);
    vesta_context *host = settings_context(&chosen, VESTA_BACKEND_CPU);
    if (const cudaError_t error = cudaFree(nullptr); error != cudaSuccess)
        fail("CUDA does not start: %s", cudaGetErrorString(error));
    for (int file = 0; file < chosen.input_count; file++) {
        measure_file(chosen, file, all[file], host);
        dataset_release(&all[file]);
    }
    std::free(all);
    vesta_context_destroy(host);
    return EXIT_SUCCESS;
}
