/*
 * Those of Ceres's stopping rules that vesta_minimize() does not have. Its parameter tolerance is
 * among them: Ceres measures how far the parameters moved, and on a manifold the length of the step
 * says little about that.
 */
#ifndef VESTA_DETAIL_CERES_STOPPING_HPP
#define VESTA_DETAIL_CERES_STOPPING_HPP

#include "vesta/detail/handles.hpp"

#include <ceres/solver.h>

#include <cmath>
#include <utility>
#include <vector>

namespace vesta
{
namespace detail
{

/* Each rule returns its name if the minimization has converged by it, and otherwise null. */
class CeresStopping
{
  public:
    CeresStopping(const ceres::Solver::Options &options, std::vector<double> start)
        : options_(options), best_(std::move(start))
    {
    }

    /* The point of the last successful iteration. */
    const std::vector<double> &best() const
    {
        return best_;
    }

    /* The linear solver gave a step in this iteration, whatever then became of it. */
    void note_step()
    {
        current_.has_step = true;
    }

    void note_trial(const std::vector<double> &trial)
    {
        double step_squares = 0, squares = 0;
        for (size_t i = 0; i < trial.size(); i++) {
            step_squares += (trial[i] - best_[i]) * (trial[i] - best_[i]);
            squares += best_[i] * best_[i];
        }
        const double tolerance = options_.parameter_tolerance;
        current_.has_step = true;
        current_.step_norm = std::sqrt(step_squares);
        current_.is_short = std::isfinite(squares) &&
                            current_.step_norm <= tolerance * (std::sqrt(squares) + tolerance);
    }

    bool has_step() const
    {
        return current_.has_step;
    }

    double step_norm() const
    {
        return current_.step_norm;
    }

    /* `point` is the one evaluated last. Throws if too many steps in a row were invalid. */
    const char *finish_iteration(const vesta_progress &step, const std::vector<double> &point)
    {
        const Iteration finished = std::exchange(current_, {});
        invalid_steps_ = step.iteration == 0 || finished.has_step ? 0 : invalid_steps_ + 1;
        if (invalid_steps_ > 0 && invalid_steps_ >= options_.max_num_consecutive_invalid_steps)
            throw Failure(VESTA_NOT_CONVERGED,
                          "the linear solver gave no step " + std::to_string(invalid_steps_) +
                              " times in a row, which reaches max_num_consecutive_invalid_steps");
        if (step.accepted && step.iteration > 0) {
            best_ = point;
            has_moved_ = true;
        }
        radius_limits_steps_ &= radius_ < step.radius && step.radius <= 1;
        radius_ = step.radius;
        cost_ = step.cost;
        /* Rejections alone shorten a step until it meets any tolerance. */
        if (finished.is_short && !radius_limits_steps_ && (has_moved_ || step.iteration == 1))
            return "parameter-tolerance";
        return step.radius <= options_.min_trust_region_radius ? "min-trust-region-radius"
                                                               : nullptr;
    }

    /* For an iteration in which vesta_minimize() failed, but Ceres would have stopped at best(). */
    const char *excuse(vesta_status status, const vesta_minimize_summary &result) const
    {
        if (!current_.has_step)
            return nullptr;
        if (status == VESTA_NOT_CONVERGED && has_moved_)
            return "min-trust-region-radius";
        if (status != VESTA_NOT_FINITE)
            return nullptr;
        /* Ceres never asks for the Jacobian after the last step, where a norm may have none. */
        if (current_.is_short)
            return "parameter-tolerance";
        const double fall = cost_ - result.final_cost;
        return fall > 0 && fall <= options_.function_tolerance * cost_ ? "function-tolerance"
                                                                       : nullptr;
    }

  private:
    struct Iteration {
        bool has_step = false, is_short = false;
        double step_norm = 0;
    };

    const ceres::Solver::Options &options_;
    std::vector<double> best_;
    Iteration current_;
    double cost_ = 0, radius_ = 0; /* After the last iteration. */
    int invalid_steps_ = 0;
    bool has_moved_ = false;
    /* The radius is still growing from a start below 1, where the damping outweighs J'J. */
    bool radius_limits_steps_ = true;
};

} // namespace detail
} // namespace vesta

#endif
