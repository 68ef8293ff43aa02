#include "vesta/ceres.hpp"
#include "common/record.h"
#include "formats/bal.h"

#include <ceres/ceres.h>
#include <ceres/rotation.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <functional>
#include <limits>
#include <memory>
#include <string>
#include <vector>

namespace
{

const char USAGE[] =
    "usage: bench_ceres [OPTION]... FILE=COST\n"
    "Times Ceres on a BAL file to within 0.1% of the known COST, from the start of Solve().\n"
    "A set-up is given up, and not recorded, once it has taken much longer than the best so far.\n"
    "The set-up \"vesta\" gives the same ceres::Problem to vesta::Solve() instead.\n"
    "  --solvers A,B     of vesta, dense-schur, dense-schur-eigen, sparse-schur, iterative-schur\n"
    "                    and iterative-schur-jacobi (all)\n"
    "                    Or \"small\" alone: times both on each camera with its points constant.\n"
    "  --backend B, --method M, --precision P   for vesta, as for the tool\n";

/* A set-up whose first run is this much slower than the best will not win by being repeated. */
constexpr double PATIENCE = 1.5;

/* Past this many cameras one dense factorization takes longer than a sparse whole solve. */
constexpr int64_t MOST_DENSE_CAMERAS = 2000;

struct setup {
    const char *name;
    ceres::LinearSolverType solver;
    ceres::DenseLinearAlgebraLibraryType dense_library;
    ceres::PreconditionerType preconditioner;
};

constexpr std::array<setup, 5> SETUPS = {{
    {"iterative-schur", ceres::ITERATIVE_SCHUR, ceres::EIGEN, ceres::SCHUR_JACOBI},
    {"iterative-schur-jacobi", ceres::ITERATIVE_SCHUR, ceres::EIGEN, ceres::JACOBI},
    {"sparse-schur", ceres::SPARSE_SCHUR, ceres::EIGEN, ceres::JACOBI},
    {"dense-schur", ceres::DENSE_SCHUR, ceres::LAPACK, ceres::JACOBI},
    {"dense-schur-eigen", ceres::DENSE_SCHUR, ceres::EIGEN, ceres::JACOBI},
}};

struct pixel_error {
    const double *seen;

    template <typename T>
    bool operator()(const T *camera, const T *point, T *error) const
    {
        std::array<T, 3> turned;
        ceres::AngleAxisRotatePoint(camera, point, turned.data());
        const T depth = -(turned[2] + camera[5]);
        const T u = (turned[0] + camera[3]) / depth;
        const T v = (turned[1] + camera[4]) / depth;
        const T square = u * u + v * v;
        const T zoom = camera[6] * (1.0 + square * (camera[7] + square * camera[8]));
        error[0] = zoom * u - seen[0];
        error[1] = zoom * v - seen[1];
        return true;
    }
};

class stop_at_cost : public ceres::IterationCallback
{
  public:
    explicit stop_at_cost(double cost) : target(cost)
    {
    }

    ceres::CallbackReturnType operator()(const ceres::IterationSummary &step) override
    {
        return step.step_is_successful && step.cost <= target ? ceres::SOLVER_TERMINATE_SUCCESSFULLY
                                                              : ceres::SOLVER_CONTINUE;
    }

  private:
    double target;
};

using solve_function =
    std::function<void(ceres::Solver::Options &, ceres::Problem *, ceres::Solver::Summary *)>;

/* Adds an observation's residual block, and returns its camera and its point. */
std::pair<double *, double *> observe(const bal_problem &data, int64_t i,
                                      std::vector<double> &parameters, ceres::Problem &problem)
{
    using cost_function =
        ceres::AutoDiffCostFunction<pixel_error, 2, BAL_CAMERA_SIZE, BAL_POINT_SIZE>;
    double *camera = &parameters[int64_t{BAL_CAMERA_SIZE} * data.camera_of[i]];
    double *point =
        &parameters[BAL_CAMERA_SIZE * data.cameras + int64_t{BAL_POINT_SIZE} * data.point_of[i]];
    problem.AddResidualBlock(new cost_function(new pixel_error{data.pixels + 2 * i}), nullptr,
                             camera, point);
    return {camera, point};
}

/* Building the problem is not timed, though Vesta's model is. */
ceres::Solver::Summary solve_once(const settings &chosen, const bal_problem &data,
                                  const solve_function &solve, double most_seconds)
{
    std::vector<double> parameters(data.parameters, data.parameters + bal_parameter_count(&data));
    ceres::Problem problem;
    auto ordering = std::make_shared<ceres::ParameterBlockOrdering>();
    for (int64_t i = 0; i < data.observations; i++) {
        const auto [camera, point] = observe(data, i, parameters, problem);
        ordering->AddElementToGroup(point, 0);
        ordering->AddElementToGroup(camera, 1);
    }

    stop_at_cost stop(COST_MARGIN * chosen.known_costs[0]);
    ceres::Solver::Options options;
    options.linear_solver_ordering = ordering;
    options.num_threads = chosen.threads;
    options.max_num_iterations = 100;
    options.max_solver_time_in_seconds = most_seconds;
    options.logging_type = ceres::SILENT;
    options.callbacks.push_back(&stop);
    ceres::Solver::Summary summary;
    solve(options, &problem, &summary);

    /* Ceres evaluates afresh at the parameters that came back, so as not to rely on the summary. */
    ceres::Problem::EvaluateOptions check;
    check.num_threads = chosen.threads;
    if (summary.termination_type == ceres::USER_SUCCESS &&
        !(problem.Evaluate(check, &summary.final_cost, nullptr, nullptr, nullptr) &&
          summary.final_cost <= COST_MARGIN * chosen.known_costs[0]))
        fail("%s: the parameters do not have the reported cost", chosen.inputs[0]);
    return summary;
}

/* Returns the median seconds, or infinity if the set-up did not reach the cost in time. */
double measure_setup(const settings &chosen, const bal_problem &data, const setup &candidate,
                     double most_seconds)
{
    const auto solve = [&](auto &options, auto *problem, auto *summary) {
        options.linear_solver_type = candidate.solver;
        options.dense_linear_algebra_library_type = candidate.dense_library;
        options.preconditioner_type = candidate.preconditioner;
        ceres::Solve(options, problem, summary);
    };
    series total{};
    series step{};
    ceres::Solver::Summary summary;
    while (settings_want_more(&chosen, &total)) {
        summary = solve_once(chosen, data, solve,
                             total.count == 0 ? most_seconds : std::numeric_limits<double>::max());
        if (summary.termination_type != ceres::USER_SUCCESS)
            return std::numeric_limits<double>::infinity();
        series_add(&total, 1e3 * summary.total_time_in_seconds);
        series_add(&step, 1e3 * summary.linear_solver_time_in_seconds /
                              std::max(summary.num_linear_solves, 1));
    }
    record_begin(&chosen, "whole", chosen.inputs[0], "ceres");
    record_text("version", CERES_VERSION_STRING);
    record_text("method", candidate.name);
    record_count("iterations", summary.num_linear_solves);
    record_number("final_cost", summary.final_cost);
    record_series("total", &total);
    if (candidate.solver != ceres::ITERATIVE_SCHUR)
        record_number("step_ms", series_median(&step));
    record_end();
    return series_median(&total) / 1e3;
}

std::string spelled_as_option(ceres::LinearSolverType solver)
{
    std::string name = ceres::LinearSolverTypeToString(solver);
    for (char &letter : name)
        letter = letter == '_' ? '-' : static_cast<char>(std::tolower(letter));
    return name;
}

void measure_header(const settings &chosen, const bal_problem &data)
{
    const vesta::CeresOptions own{settings_context(&chosen, chosen.backend), chosen.solver.method,
                                  chosen.solver.precision};
    const auto solve = [&](auto &options, auto *problem, auto *summary) {
        vesta::Solve(options, problem, summary, own);
    };
    series total{}, analyze{}, jacobian{}, linear{}, cost{};
    ceres::Solver::Summary summary;
    while (settings_want_more(&chosen, &total)) {
        summary = solve_once(chosen, data, solve, std::numeric_limits<double>::max());
        if (summary.termination_type != ceres::USER_SUCCESS)
            fail("%s: the cost was not reached: %s", chosen.inputs[0], summary.message.c_str());
        series_add(&total, 1e3 * summary.total_time_in_seconds);
        series_add(&analyze, 1e3 * summary.preprocessor_time_in_seconds);
        series_add(&jacobian, 1e3 * summary.jacobian_evaluation_time_in_seconds);
        series_add(&linear, 1e3 * summary.linear_solver_time_in_seconds);
        series_add(&cost, 1e3 * summary.residual_evaluation_time_in_seconds);
    }
    record_begin(&chosen, "whole", chosen.inputs[0],
                 (std::string(solver_label(own.context)) + "-header").c_str());
    record_device(own.context);
    record_text("method", spelled_as_option(summary.linear_solver_type_used).c_str());
    record_count("iterations", summary.num_linear_solves);
    record_number("final_cost", summary.final_cost);
    record_count("peak_device_bytes", peak_device_bytes(own.context));
    record_series("total", &total);
    record_series("analyze", &analyze);
    record_series("jacobian", &jacobian);
    record_series("factor", &linear);
    record_series("cost", &cost);
    record_end();
    vesta_context_destroy(own.context);
}

/* One camera against points that stay where they are, as a mapper refines a new image's pose. */
ceres::Solver::Summary refine_camera(const bal_problem &data, int64_t index,
                                     ceres::Solver::Options options, const solve_function &solve)
{
    std::vector<double> parameters(data.parameters, data.parameters + bal_parameter_count(&data));
    ceres::Problem problem;
    for (int64_t i = 0; i < data.observations; i++)
        if (data.camera_of[i] == index)
            problem.SetParameterBlockConstant(observe(data, i, parameters, problem).second);
    ceres::Solver::Summary summary;
    solve(options, &problem, &summary);
    if (!summary.IsSolutionUsable())
        fail("a camera was not refined: %s", summary.message.c_str());
    return summary;
}

/* Records the time of one solve, with no context given to Vesta. */
void measure_small(const settings &chosen, const bal_problem &data, const char *solver,
                   const solve_function &solve)
{
    ceres::Solver::Options options;
    options.linear_solver_type = ceres::DENSE_QR;
    options.num_threads = chosen.threads;
    options.logging_type = ceres::SILENT;
    series total{};
    double cost = 0;
    while (settings_want_more(&chosen, &total)) {
        double seconds = cost = 0;
        for (int64_t camera = 0; camera < data.cameras; camera++) {
            const ceres::Solver::Summary summary = refine_camera(data, camera, options, solve);
            seconds += summary.total_time_in_seconds;
            cost += summary.final_cost;
        }
        series_add(&total, 1e3 * seconds / static_cast<double>(data.cameras));
    }
    record_begin(&chosen, "small", chosen.inputs[0], solver);
    record_number("final_cost", cost);
    record_series("total", &total);
    record_end();
}

} // namespace

int main(int argument_count, char **arguments)
{
    const settings chosen = settings_parse(argument_count, arguments, USAGE);
    if (chosen.input_count != 1 || chosen.known_costs[0] == 0)
        fail("give one file and its known cost");
    bal_problem data{};
    require_tool(bal_read(chosen.inputs[0], &data));
    if (chosen.solvers && settings_include(&chosen, "small")) {
        measure_small(chosen, data, "ceres", [](auto &options, auto *problem, auto *summary) {
            ceres::Solve(options, problem, summary);
        });
        measure_small(chosen, data, "vesta-header",
                      [](auto &options, auto *problem, auto *summary) {
                          vesta::Solve(options, problem, summary);
                      });
        bal_release(&data);
        return EXIT_SUCCESS;
    }
    const bool header = settings_include(&chosen, "vesta");
    if (header)
        measure_header(chosen, data);
    bool tried = false;
    double best = std::numeric_limits<double>::infinity();
    for (const setup &candidate : SETUPS)
        if (settings_include(&chosen, candidate.name) &&
            (candidate.solver != ceres::DENSE_SCHUR || data.cameras <= MOST_DENSE_CAMERAS)) {
            tried = true;
            best = std::min(best, measure_setup(chosen, data, candidate, PATIENCE * best));
        }
    bal_release(&data);
    if (std::isinf(best) && (tried || !header))
        fail("%s: no set-up of Ceres reached the cost", chosen.inputs[0]);
    return EXIT_SUCCESS;
}
