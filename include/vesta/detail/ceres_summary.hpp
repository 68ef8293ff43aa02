/* What a ceres::Solver::Summary says of the problem and of the methods. */
#ifndef VESTA_DETAIL_CERES_SUMMARY_HPP
#define VESTA_DETAIL_CERES_SUMMARY_HPP

#include "vesta/detail/ceres_options.hpp"

namespace vesta
{
namespace detail
{

inline void summarize_sizes(const CeresProgram &program, ceres::Solver::Summary &summary)
{
    summary.num_parameter_blocks = program.blocks.count();
    summary.num_residual_blocks = static_cast<int>(program.term_count());
    summary.num_parameters = summary.num_effective_parameters = 0;
    for (int32_t i = 0; i < program.blocks.count(); i++) {
        summary.num_parameters += program.blocks[i].size;
        summary.num_effective_parameters += program.blocks[i].tangent_size;
    }
    summary.num_residuals = static_cast<int>(program.sizes.rows + program.sizes.fixed_rows);
    summary.num_parameter_blocks_reduced = static_cast<int>(program.variables.size());
    summary.num_parameters_reduced = program.state_size;
    summary.num_effective_parameters_reduced = program.columns;
    summary.num_residual_blocks_reduced = static_cast<int>(program.sizes.row_blocks);
    summary.num_residuals_reduced = static_cast<int>(program.sizes.rows);
    summary.is_constrained = !program.lower_bounds.empty();
}

inline void start_summary(const ceres::Solver::Options &options, ceres::Solver::Summary &summary)
{
    summary.num_threads_given = options.num_threads;
    summary.linear_solver_type_given = options.linear_solver_type;
    summary.preconditioner_type_given = options.preconditioner_type;
    summary.trust_region_strategy_type = options.trust_region_strategy_type;
    summary.dogleg_type = options.dogleg_type;
    summary.inner_iterations_given = options.use_inner_iterations;
    if (options.linear_solver_ordering)
        for (const auto &group : options.linear_solver_ordering->group_to_elements())
            summary.linear_solver_ordering_given.push_back(static_cast<int>(group.second.size()));
    summary.num_successful_steps = summary.num_unsuccessful_steps = summary.num_linear_solves = 0;
    summary.num_residual_evaluations = summary.num_jacobian_evaluations = 0;
    summary.num_line_search_steps = 0;
    for (double *seconds :
         {&summary.minimizer_time_in_seconds, &summary.linear_solver_time_in_seconds,
          &summary.jacobian_evaluation_time_in_seconds,
          &summary.residual_evaluation_time_in_seconds, &summary.inner_iteration_time_in_seconds,
          &summary.postprocessor_time_in_seconds, &summary.line_search_total_time_in_seconds,
          &summary.line_search_cost_evaluation_time_in_seconds,
          &summary.line_search_gradient_evaluation_time_in_seconds,
          &summary.line_search_polynomial_minimization_time_in_seconds})
        *seconds = 0;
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
    summary.linear_solver_type_used = nearest_ceres_solver(result.method);
    if (is_iterative(result.method))
        summary.preconditioner_type_used =
            result.method == VESTA_METHOD_CGNR ? ceres::JACOBI : ceres::SCHUR_JACOBI;
    auto device = initialized(vesta_device_properties_init);
    check(vesta_context_get_properties(context, &device));
    for (const char *part :
         {" (", vesta_backend_name(device.backend), ", ", vesta_method_name(result.method), ", ",
          vesta_precision_name(result.precision), ")."})
        summary.message += part;
}

} // namespace detail
} // namespace vesta

#endif
