/**
 * Minimizes a ceres::Problem with Vesta: write vesta::Solve in place of ceres::Solve.
 *
 * Needs Ceres 2.1 or later. docs/ceres.md lists the options that are honoured and refused.
 */
#ifndef VESTA_CERES_HPP
#define VESTA_CERES_HPP

#include "vesta/detail/ceres_minimizer.hpp"

namespace vesta
{

/** What ceres::Solver::Options has no field for. */
struct CeresOptions {
    /** Null makes one for the call. Keep one to start CUDA once for many problems. */
    vesta_context *context = nullptr;
    /** AUTO follows linear_solver_type. Any other method takes its place. */
    vesta_method method = VESTA_METHOD_AUTO;
    vesta_precision precision = VESTA_PRECISION_AUTO;
    /** How much of the Jacobian travels to the device at a time. Twice this is pinned. */
    int64_t chunk_bytes = int64_t{16} << 20;
};

namespace detail
{

inline void start_summary(const ceres::Solver::Options &options, const ceres::Problem &problem,
                          const CeresProgram &program, ceres::Solver::Summary &summary)
{
    summary.num_parameter_blocks = problem.NumParameterBlocks();
    summary.num_residual_blocks = problem.NumResidualBlocks();
    summary.num_parameters = summary.num_effective_parameters = summary.num_residuals = 0;
    for (const CeresProgram::Block &block : program.blocks) {
        summary.num_parameters += block.size;
        summary.num_effective_parameters += block.tangent_size;
    }
    summary.num_residuals = static_cast<int>(program.rows);
    for (auto term = program.terms.begin() + program.row_blocks; term < program.terms.end(); ++term)
        summary.num_residuals += term->rows;
    summary.num_parameter_blocks_reduced = static_cast<int>(program.variables.size());
    summary.num_parameters_reduced = static_cast<int>(program.state_size);
    summary.num_effective_parameters_reduced = static_cast<int>(program.columns);
    summary.num_residual_blocks_reduced = static_cast<int>(program.row_blocks);
    summary.num_residuals_reduced = static_cast<int>(program.rows);
    summary.num_threads_given = options.num_threads;
    summary.linear_solver_type_given = options.linear_solver_type;
    summary.num_successful_steps = summary.num_unsuccessful_steps = summary.num_linear_solves = 0;
    summary.num_residual_evaluations = summary.num_jacobian_evaluations = 0;
    summary.num_line_search_steps = 0;
    summary.postprocessor_time_in_seconds = 0;
}

inline ceres::LinearSolverType nearest_ceres_solver(vesta_method method)
{
    switch (method) {
    case VESTA_METHOD_DENSE_CHOLESKY:
        return ceres::DENSE_NORMAL_CHOLESKY;
    case VESTA_METHOD_DENSE_QR:
        return ceres::DENSE_QR;
    case VESTA_METHOD_DENSE_SCHUR:
        return ceres::DENSE_SCHUR;
    case VESTA_METHOD_SPARSE_SCHUR:
        return ceres::SPARSE_SCHUR;
    case VESTA_METHOD_ITERATIVE_SCHUR:
        return ceres::ITERATIVE_SCHUR;
    case VESTA_METHOD_CGNR:
        return ceres::CGNR;
    default:
        return ceres::SPARSE_NORMAL_CHOLESKY;
    }
}

inline void finish_summary(const vesta_minimize_summary &result, const vesta_context *context,
                           ceres::Solver::Summary &summary)
{
    auto device = initialized(vesta_device_properties_init);
    check(vesta_context_get_properties(context, &device));
    summary.linear_solver_type_used = nearest_ceres_solver(result.method);
    summary.message += std::string(" (") + vesta_backend_name(device.backend) + ", " +
                       vesta_method_name(result.method) + ", " +
                       vesta_precision_name(result.precision) + ")";
}

inline void solve_ceres_problem(const ceres::Solver::Options &options,
                                const ceres::Problem &problem, const CeresOptions &own,
                                const Stopwatch &clock, ceres::Solver::Summary &summary)
{
    refuse_unsupported_options(options);
    refuse_invalid_options(options);
    if (own.chunk_bytes < 1)
        throw Failure(VESTA_INVALID_ARGUMENT, "chunk_bytes must be positive");
    const auto cores = static_cast<int>(std::thread::hardware_concurrency());
    Workers workers(cores > 0 ? std::min(options.num_threads, cores) : options.num_threads);
    auto settings = initialized(vesta_context_options_init);
    settings.threads = summary.num_threads_used = workers.threads();
    const Context made = own.context ? nullptr : create<Context>(vesta_context_create, &settings);
    vesta_context *context = own.context ? own.context : made.get();

    const CeresProgram program(problem, workers, context);
    start_summary(options, problem, program, summary);
    CeresEvaluator evaluator(program, workers, context, own.chunk_bytes);
    summary.fixed_cost = evaluator.fixed_cost();
    summary.preprocessor_time_in_seconds = clock.seconds();
    if (program.row_blocks == 0) {
        summary.termination_type = ceres::CONVERGENCE;
        summary.message = "No residual block depends on a variable parameter block";
        summary.initial_cost = summary.final_cost = summary.fixed_cost;
        return;
    }

    auto solver = initialized(vesta_solver_options_init);
    solver.method =
        own.method == VESTA_METHOD_AUTO ? method_for(options, own.precision) : own.method;
    solver.precision = own.precision;
    /* The ordering changes only the rounding of an exact step, but it shapes an inexact one. */
    std::vector<int32_t> groups;
    if (solver.method == VESTA_METHOD_ITERATIVE_SCHUR)
        groups = elimination_groups(options, program);
    solver.elimination_groups = groups.empty() ? nullptr : groups.data();
    CeresMinimizer minimizer(options, program, evaluator, clock, summary);
    finish_summary(minimizer.run(solver), context, summary);
}

} // namespace detail

/**
 * Minimizes with Levenberg-Marquardt, evaluating the problem on `options.num_threads` threads.
 *
 * Returns VESTA_OK exactly when summary->IsSolutionUsable(). Otherwise summary->message says why,
 * and the parameter blocks hold what they held before. An exception from the caller's own code is
 * passed on.
 *
 * @retval VESTA_UNSUPPORTED  The problem has bounds, or an option cannot be honoured.
 */
inline vesta_status Solve(const ceres::Solver::Options &options, ceres::Problem *problem,
                          ceres::Solver::Summary *summary, const CeresOptions &own = {})
{
    const detail::Stopwatch clock;
    ceres::Solver::Summary result;
    vesta_status status = VESTA_OK;
    try {
        if (!problem)
            throw detail::Failure(VESTA_INVALID_ARGUMENT, "the problem is null");
        detail::solve_ceres_problem(options, *problem, own, clock, result);
    } catch (const detail::Failure &failure) {
        status = failure.status;
        result.message = failure.what();
    }
    result.total_time_in_seconds = clock.seconds();
    if (summary)
        *summary = std::move(result);
    return status;
}

} // namespace vesta

#endif
