/* Solver::Options::check_gradients, by the checker that Ceres uses for it. */
#ifndef VESTA_DETAIL_CERES_GRADIENT_CHECK_HPP
#define VESTA_DETAIL_CERES_GRADIENT_CHECK_HPP

#include "vesta/detail/ceres_program.hpp"

#include <ceres/gradient_checker.h>
#include <ceres/solver.h>

namespace vesta
{
namespace detail
{

/* Throws at the first cost function whose Jacobian at `state` disagrees with differences. */
inline void check_gradients(const ceres::Solver::Options &options, const CeresProgram &program,
                            const double *state)
{
    ceres::NumericDiffOptions differences;
    differences.relative_step_size = options.gradient_check_numeric_derivative_relative_step_size;
    for (const CeresProgram::Term &term : program.terms) {
        if (term.cells == 0)
            continue;
        std::vector<const ceres::Manifold *> manifolds;
        std::vector<const double *> parameters;
        for (int32_t i = 0; i < term.arity; i++) {
            const CeresBlock &block = program.argument(term, i);
            manifolds.push_back(block.manifold);
            parameters.push_back(block.constant ? block.values : state + block.state);
        }
        const ceres::GradientChecker checker(term.function, &manifolds, differences);
        ceres::GradientChecker::ProbeResults results;
        if (!checker.Probe(parameters.data(), options.gradient_check_relative_precision, &results))
            throw Failure(VESTA_INVALID_ARGUMENT,
                          "check_gradients found an error in residual block " +
                              std::to_string(&term - program.terms.data()) + ": " +
                              results.error_log);
    }
}

} // namespace detail
} // namespace vesta

#endif
