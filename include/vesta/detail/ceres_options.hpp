/* ceres::Solver::Options in the terms of vesta_minimize(). */
#ifndef VESTA_DETAIL_CERES_OPTIONS_HPP
#define VESTA_DETAIL_CERES_OPTIONS_HPP

#include "vesta/detail/ceres_context.hpp"
#include "vesta/detail/ceres_program.hpp"

#include <ceres/solver.h>

namespace vesta
{
namespace detail
{

/* Ceres's own check would also refuse a linear algebra library that it was built without. */
inline void refuse_invalid_options(const ceres::Solver::Options &options)
{
    if (options.minimizer_type != ceres::TRUST_REGION)
        throw Failure(VESTA_UNSUPPORTED, "Vesta does not support minimizer_type = LINE_SEARCH");
    const std::pair<bool, const char *> requirements[] = {
        {options.num_threads > 0, "num_threads must be positive"},
        {options.max_num_iterations >= 0, "max_num_iterations is negative"},
        {options.max_solver_time_in_seconds >= 0, "max_solver_time_in_seconds is negative or NaN"},
        {options.function_tolerance >= 0, "function_tolerance is negative or NaN"},
        {options.gradient_tolerance >= 0, "gradient_tolerance is negative or NaN"},
        {options.parameter_tolerance >= 0, "parameter_tolerance is negative or NaN"},
        {options.max_num_consecutive_invalid_steps >= 0,
         "max_num_consecutive_invalid_steps is negative"},
        {options.min_trust_region_radius > 0, "min_trust_region_radius must be positive"},
        {options.min_trust_region_radius <= options.initial_trust_region_radius,
         "initial_trust_region_radius must be at least min_trust_region_radius"},
        {options.initial_trust_region_radius <= options.max_trust_region_radius,
         "initial_trust_region_radius must be at most max_trust_region_radius"},
        {options.min_relative_decrease >= 0, "min_relative_decrease is negative or NaN"},
        {options.min_lm_diagonal >= 0 && options.min_lm_diagonal <= options.max_lm_diagonal,
         "min_lm_diagonal must be from 0 to max_lm_diagonal"},
        {!options.use_nonmonotonic_steps || options.max_consecutive_nonmonotonic_steps > 0,
         "max_consecutive_nonmonotonic_steps must be positive"},
        {!options.check_gradients ||
             (options.gradient_check_relative_precision > 0 &&
              options.gradient_check_numeric_derivative_relative_step_size > 0),
         "the precision and the step size of check_gradients must be positive"},
        {options.eta > 0, "eta must be positive"},
        {options.min_linear_solver_iterations >= 0 &&
             options.min_linear_solver_iterations <= options.max_linear_solver_iterations,
         "min_linear_solver_iterations must be from 0 to max_linear_solver_iterations"}};
    for (const auto &[holds, complaint] : requirements)
        if (!holds)
            throw Failure(VESTA_INVALID_ARGUMENT, complaint);
}

inline bool asks_to_iterate(const ceres::Solver::Options &options)
{
    return options.linear_solver_type == ceres::ITERATIVE_SCHUR ||
           options.linear_solver_type == ceres::CGNR;
}

/* Whether conjugate gradients as Vesta has them, with block Jacobi, are what the options mean. */
inline bool can_iterate(const ceres::Solver::Options &options)
{
#if CERES_VERSION_MAJOR > 2 || CERES_VERSION_MINOR >= 2
    if (options.linear_solver_type == ceres::ITERATIVE_SCHUR && options.use_spse_initialization)
        return false;
#endif
    return (options.preconditioner_type == ceres::JACOBI ||
            options.preconditioner_type == ceres::SCHUR_JACOBI) &&
           options.trust_region_strategy_type == ceres::LEVENBERG_MARQUARDT;
}

/*
 * The method for linear_solver_type. An iteration that Vesta does not have is replaced by the exact
 * step, which is what every preconditioner tries to approach.
 */
inline vesta_method method_for(const ceres::Solver::Options &options, const CeresOptions &own)
{
    if (own.method != VESTA_METHOD_AUTO)
        return own.method;
    if (options.linear_solver_type == ceres::DENSE_QR)
        return VESTA_METHOD_DENSE_QR;
    const bool needs_factor =
        own.precision != VESTA_PRECISION_AUTO && own.precision != VESTA_PRECISION_DOUBLE;
    if (needs_factor || !asks_to_iterate(options) || !can_iterate(options))
        return VESTA_METHOD_AUTO;
    return options.linear_solver_type == ceres::CGNR ? VESTA_METHOD_CGNR
                                                     : VESTA_METHOD_ITERATIVE_SCHUR;
}

inline bool is_iterative(vesta_method method)
{
    return method == VESTA_METHOD_ITERATIVE_SCHUR || method == VESTA_METHOD_CGNR;
}

/* A cubic needs Jacobians at trial points, for which a dynamic pattern may have no place. */
inline vesta_line_search line_search_for(const ceres::Solver::Options &options)
{
    vesta_interpolation interpolation = VESTA_INTERPOLATION_QUADRATIC;
    if (options.line_search_interpolation_type == ceres::BISECTION)
        interpolation = VESTA_INTERPOLATION_BISECTION;
    if (options.line_search_interpolation_type == ceres::CUBIC && !options.dynamic_sparsity)
        interpolation = VESTA_INTERPOLATION_CUBIC;
    return {
        options.max_num_line_search_step_size_iterations, interpolation,
        options.line_search_sufficient_function_decrease, options.max_line_search_step_contraction,
        options.min_line_search_step_contraction,         options.min_line_search_step_size};
}

inline vesta_minimize_options settings_for(const ceres::Solver::Options &options,
                                           const vesta_solver_options &solver, bool bounded)
{
    auto settings = initialized(vesta_minimize_options_init);
    settings.solver = &solver;
    settings.follow_ceres = 1;
    settings.max_iterations = options.max_num_iterations;
    settings.function_tolerance = options.function_tolerance;
    settings.gradient_tolerance = options.gradient_tolerance;
    settings.parameter_tolerance = options.parameter_tolerance;
    if (options.trust_region_strategy_type == ceres::DOGLEG)
        settings.strategy = options.dogleg_type == ceres::SUBSPACE_DOGLEG
                                ? VESTA_STRATEGY_SUBSPACE_DOGLEG
                                : VESTA_STRATEGY_DOGLEG;
    if (options.use_nonmonotonic_steps)
        settings.nonmonotonic_steps = options.max_consecutive_nonmonotonic_steps;
    settings.initial_radius = options.initial_trust_region_radius;
    settings.min_radius = options.min_trust_region_radius;
    settings.max_radius = options.max_trust_region_radius;
    settings.min_step_quality = options.min_relative_decrease;
    settings.jacobi_scaling = options.jacobi_scaling;
    settings.min_diagonal = options.min_lm_diagonal;
    settings.max_diagonal = options.max_lm_diagonal;
    settings.max_invalid_steps = std::max(options.max_num_consecutive_invalid_steps, 1);
    if (bounded)
        settings.line_search = line_search_for(options);
    /* Where an exact step was asked for and no factor fits, iteration comes as near as it can. */
    settings.forcing_tolerance = 0;
    if (asks_to_iterate(options) || is_iterative(solver.method)) {
        settings.forcing_tolerance = options.eta;
        settings.min_linear_iterations = options.min_linear_solver_iterations;
        settings.max_linear_iterations = std::max(options.max_linear_solver_iterations, 1);
    }
    return settings;
}

/* Whether a Schur complement can eliminate the lowest group: no two of its blocks share a term. */
inline bool can_eliminate(const std::vector<int32_t> &groups, int32_t lowest,
                          const CeresProgram &program, Workers &workers)
{
    const auto count_clashes = [&](int64_t first, int64_t end) {
        int64_t clashes = 0;
        for (int64_t i = first; i < end; i++) {
            int eliminated = 0;
            for (int32_t j = 0; j < program.terms[i].arity; j++) {
                const int32_t column_block = program.argument(program.terms[i], j).column_block;
                eliminated += column_block >= 0 && groups[column_block] == lowest;
            }
            clashes += eliminated > 1;
        }
        return clashes;
    };
    return workers.prefix_sums<int64_t>(program.term_count(), count_clashes).back() == 0;
}

/*
 * The group of each column block in linear_solver_ordering. It is empty where Vesta chooses: as in
 * Ceres when there is just one group, and otherwise with the reason added to the `notes`.
 */
inline std::vector<int32_t> elimination_groups(const ceres::Solver::Options &options,
                                               vesta_method method, const CeresProgram &program,
                                               Workers &workers, std::string &notes)
{
    const ceres::ParameterBlockOrdering *ordering = options.linear_solver_ordering.get();
    if (!ordering || ordering->NumGroups() < 2 || method == VESTA_METHOD_DENSE_QR ||
        method == VESTA_METHOD_CGNR)
        return {};
    std::vector<int32_t> groups(program.variables.size());
    program.for_each_variable(workers, [&](const CeresBlock &block) {
        groups[block.column_block] = ordering->GroupId(block.values);
    });
    const auto [lowest, highest] = std::minmax_element(groups.begin(), groups.end());
    const bool must_eliminate = method == VESTA_METHOD_ITERATIVE_SCHUR ||
                                method == VESTA_METHOD_DENSE_SCHUR ||
                                method == VESTA_METHOD_SPARSE_SCHUR;
    const char *obstacle = nullptr;
    if (*lowest < 0)
        obstacle = "it lacks a parameter block";
    else if (*lowest == *highest)
        return {};
    else if (options.dynamic_sparsity)
        obstacle = "the sparsity is dynamic";
    else if (must_eliminate && !can_eliminate(groups, *lowest, program, workers))
        obstacle = "two blocks of its lowest group share a residual block";
    if (!obstacle)
        return groups;
    notes +=
        std::string(" Vesta's ordering replaced linear_solver_ordering, since ") + obstacle + ".";
    return {};
}

/* Says how the requests were met that Vesta does not carry out to the letter. */
inline void note_substitutes(const ceres::Solver::Options &options, const CeresOptions &own,
                             vesta_method method, std::string &notes)
{
    const std::pair<bool, const char *> substitutes[] = {
        {options.use_inner_iterations,
         " use_inner_iterations was met by trust-region steps alone."},
        {asks_to_iterate(options) && !is_iterative(method),
         " Exact steps took the place of the iterative solver."},
        {method == VESTA_METHOD_ITERATIVE_SCHUR &&
             options.preconditioner_type != ceres::SCHUR_JACOBI,
         " The preconditioner was SCHUR_JACOBI."},
        {method == VESTA_METHOD_ITERATIVE_SCHUR && options.use_explicit_schur_complement,
         " use_explicit_schur_complement was met by the same products, without forming it."},
        {options.use_mixed_precision_solves && own.precision == VESTA_PRECISION_AUTO,
         " use_mixed_precision_solves was met by the precision predicted to be fastest."},
        {!options.trust_region_minimizer_iterations_to_dump.empty(),
         " No iterations were dumped."}};
    for (const auto &[applies, note] : substitutes)
        if (applies)
            notes += note;
}

} // namespace detail
} // namespace vesta

#endif
