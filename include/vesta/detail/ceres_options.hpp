/* ceres::Solver::Options as Vesta reads them: those it refuses, and the linear solver they name. */
#ifndef VESTA_DETAIL_CERES_OPTIONS_HPP
#define VESTA_DETAIL_CERES_OPTIONS_HPP

#include "vesta/detail/ceres_program.hpp"

#include <ceres/solver.h>
#include <ceres/version.h>

namespace vesta
{
namespace detail
{

/* Each of these would change the result, so none may be ignored. */
inline void refuse_unsupported_options(const ceres::Solver::Options &options)
{
    const ceres::Solver::Options usual;
    const std::pair<bool, const char *> unsupported[] = {
        {options.minimizer_type != ceres::TRUST_REGION, "minimizer_type = LINE_SEARCH"},
        {options.trust_region_strategy_type != ceres::LEVENBERG_MARQUARDT,
         "trust_region_strategy_type = DOGLEG"},
        {options.use_nonmonotonic_steps, "use_nonmonotonic_steps"},
        {options.use_inner_iterations, "use_inner_iterations"},
        {options.check_gradients, "check_gradients"},
        {options.max_trust_region_radius != usual.max_trust_region_radius,
         "a max_trust_region_radius other than the default"},
        {options.min_trust_region_radius < usual.min_trust_region_radius,
         "a min_trust_region_radius below the default"},
        {options.min_relative_decrease != usual.min_relative_decrease,
         "a min_relative_decrease other than the default"},
        {options.min_lm_diagonal != usual.min_lm_diagonal,
         "a min_lm_diagonal other than the default"},
        {options.max_lm_diagonal != usual.max_lm_diagonal,
         "a max_lm_diagonal other than the default"}};
    for (const auto &[asked, name] : unsupported)
        if (asked)
            throw Failure(VESTA_UNSUPPORTED, std::string("Vesta does not support ") + name);
}

/* vesta_minimize() checks the options that are passed on to it as they are. */
inline void refuse_invalid_options(const ceres::Solver::Options &options)
{
    const std::pair<bool, const char *> requirements[] = {
        {options.num_threads > 0, "num_threads must be positive"},
        {options.max_solver_time_in_seconds >= 0, "max_solver_time_in_seconds is negative or NaN"},
        {options.function_tolerance >= 0, "function_tolerance is negative or NaN"},
        {options.gradient_tolerance >= 0, "gradient_tolerance is negative or NaN"},
        {options.parameter_tolerance >= 0, "parameter_tolerance is negative or NaN"},
        {options.max_num_consecutive_invalid_steps >= 0,
         "max_num_consecutive_invalid_steps is negative"},
        {options.min_trust_region_radius <= options.initial_trust_region_radius,
         "initial_trust_region_radius must be at least min_trust_region_radius"},
        {options.initial_trust_region_radius <= options.max_trust_region_radius,
         "initial_trust_region_radius must be at most max_trust_region_radius"},
        {options.eta > 0, "eta must be positive"},
        {options.min_linear_solver_iterations >= 0 &&
             options.min_linear_solver_iterations <= options.max_linear_solver_iterations,
         "min_linear_solver_iterations must be from 0 to max_linear_solver_iterations"}};
    for (const auto &[holds, complaint] : requirements)
        if (!holds)
            throw Failure(VESTA_INVALID_ARGUMENT, complaint);
}

/* Whether the options ask for conjugate gradients as Vesta has them. */
inline bool wants_block_jacobi_iteration(const ceres::Solver::Options &options)
{
    const bool schur = options.linear_solver_type == ceres::ITERATIVE_SCHUR;
#if CERES_VERSION_MAJOR > 2 || CERES_VERSION_MINOR >= 2
    if (schur && options.use_spse_initialization)
        return false;
#endif
    return (schur || options.linear_solver_type == ceres::CGNR) &&
           (options.preconditioner_type == ceres::JACOBI ||
            options.preconditioner_type == ceres::SCHUR_JACOBI) &&
           options.min_linear_solver_iterations <= 1 && options.eta < 1;
}

/*
 * The method for linear_solver_type. An iteration that Vesta does not have is replaced by the exact
 * step, which is what every preconditioner and every further iteration tries to approach.
 */
inline vesta_method method_for(const ceres::Solver::Options &options, vesta_precision precision)
{
    if (options.linear_solver_type == ceres::DENSE_QR)
        return VESTA_METHOD_DENSE_QR;
    const bool needs_factor =
        precision != VESTA_PRECISION_AUTO && precision != VESTA_PRECISION_DOUBLE;
    if (needs_factor || !wants_block_jacobi_iteration(options))
        return VESTA_METHOD_AUTO;
    return options.linear_solver_type == ceres::CGNR ? VESTA_METHOD_CGNR
                                                     : VESTA_METHOD_ITERATIVE_SCHUR;
}

inline bool allows_inexact_steps(const ceres::Solver::Options &options, vesta_method method)
{
    return (options.linear_solver_type == ceres::ITERATIVE_SCHUR ||
            options.linear_solver_type == ceres::CGNR || method == VESTA_METHOD_ITERATIVE_SCHUR ||
            method == VESTA_METHOD_CGNR) &&
           options.eta < 1;
}

/*
 * The group of each column block in linear_solver_ordering. Empty, so that Vesta chooses, unless
 * every variable has a group and the lowest group can be eliminated.
 */
inline std::vector<int32_t> elimination_groups(const ceres::Solver::Options &options,
                                               const CeresProgram &program)
{
    if (!options.linear_solver_ordering)
        return {};
    std::vector<int32_t> groups;
    groups.reserve(program.variables.size());
    for (const int32_t index : program.variables)
        groups.push_back(options.linear_solver_ordering->GroupId(program.blocks[index].values));
    const int32_t lowest = *std::min_element(groups.begin(), groups.end());
    if (lowest < 0)
        return {};
    for (int64_t row_block = 0; row_block < program.row_blocks; row_block++) {
        const CeresProgram::Term &term = program.terms[row_block];
        int eliminated = 0;
        for (int32_t i = 0; i < term.arity; i++) {
            const int32_t column_block = program.argument(term, i).column_block;
            eliminated += column_block >= 0 && groups[column_block] == lowest;
        }
        if (eliminated > 1)
            return {};
    }
    return groups;
}

} // namespace detail
} // namespace vesta

#endif
