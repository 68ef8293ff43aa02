/* vesta_minimize() in Ceres's terms: its callbacks, its iterations and its outcome. */
#ifndef VESTA_DETAIL_CERES_MINIMIZER_HPP
#define VESTA_DETAIL_CERES_MINIMIZER_HPP

#include "vesta/detail/ceres_evaluator.hpp"
#include "vesta/detail/ceres_gradient_check.hpp"

#include <cstdio>

namespace vesta
{
namespace detail
{

class CeresMinimizer
{
  public:
    CeresMinimizer(const ceres::Solver::Options &options, const CeresProgram &program,
                   CeresEvaluator &evaluator, const Stopwatch &clock,
                   ceres::Solver::Summary &summary)
        : options_(options), program_(program), evaluator_(evaluator), clock_(clock),
          summary_(summary)
    {
    }

    /* As in Ceres, the caller's blocks end with their first values unless the result is usable. */
    vesta_minimize_summary run(const vesta_minimize_options &settings)
    {
        const CeresEvaluator::State start = evaluator_.state();
        auto result = initialized(vesta_minimize_summary_init);
        try {
            minimize(settings, start, result);
            while (interrupted_ || widen(settings, result))
                minimize(resumed(settings),
                         evaluator_.has_outgrown_matrix() ? evaluator_.state() : best_, result);
        } catch (...) {
            summary_.termination_type =
                verdict_ == ceres::SOLVER_ABORT ? ceres::USER_FAILURE : ceres::FAILURE;
            summary_.final_cost = summary_.initial_cost;
            evaluator_.publish(start);
            throw;
        }
        evaluator_.publish(best_);
        conclude(result.stop_reason);
        return result;
    }

  private:
    /* Until the end or until the Jacobian outgrows its matrix. */
    void minimize(vesta_minimize_options settings, CeresEvaluator::State parameters,
                  vesta_minimize_summary &result)
    {
        const Matrix jacobian = evaluator_.create_jacobian();
        const vesta_problem problem = describe_problem(jacobian.get());
        const bool is_first = !interrupted_;
        if (is_first)
            summary_.preprocessor_time_in_seconds = clock_.seconds();
        /* Zero would mean no limit. */
        settings.max_seconds = std::max(options_.max_solver_time_in_seconds - clock_.seconds(),
                                        std::numeric_limits<double>::min());
        settings.progress = progress;
        settings.progress_user = this;
        const vesta_status status =
            vesta_minimize(&problem, &settings, parameters.data(), VESTA_MEMORY_HOST, &result);
        record(result, is_first);
        if (thrown_)
            std::rethrow_exception(thrown_);
        if (status == VESTA_CANCELLED && failure_)
            throw Failure(*failure_);
        if (status == VESTA_OK || (status == VESTA_CANCELLED && verdict_ != ceres::SOLVER_ABORT))
            return;
        std::string message = vesta_error_message();
        if (const size_t name = message.find("max_invalid_steps"); name != std::string::npos)
            message.insert(name + std::strlen("max_"), "num_consecutive_");
        throw Failure(status, failure_ ? message + ": " + failure_->what() : message);
    }

    static bool has_dropped_step(const vesta_minimize_summary &result)
    {
        return result.stop_reason == VESTA_STOP_FUNCTION_TOLERANCE ||
               result.stop_reason == VESTA_STOP_PARAMETER_TOLERANCE;
    }

    /*
     * Below a radius of 1 the damping outweighs J'J. A step that is short only because the caller
     * started there shows no minimum, so it counts as rejected, and the radius grows.
     */
    bool widen(const vesta_minimize_options &settings, const vesta_minimize_summary &result)
    {
        const double wide = std::min(1.0, settings.max_radius);
        if (!has_dropped_step(result) || settings.strategy != VESTA_STRATEGY_LEVENBERG_MARQUARDT ||
            settings.initial_radius >= wide || summary_.num_unsuccessful_steps > 0 ||
            summary_.iterations.back().trust_region_radius >= wide)
            return false;
        vesta_progress &step = interrupted_.emplace();
        step.iteration = summary_.iterations.back().iteration + 1;
        step.valid = 1;
        step.cost = step.trial_cost = best_cost_;
        step.radius = wide;
        return true;
    }

    vesta_minimize_options resumed(vesta_minimize_options settings)
    {
        earlier_iterations_ = interrupted_->iteration;
        settings.max_iterations -= earlier_iterations_;
        settings.initial_radius = std::max(interrupted_->radius, settings.min_radius);
        return settings;
    }

    /* No exception may pass through C, so one is kept until vesta_minimize() has returned. */
    template <typename Function>
    static vesta_status guarded(void *user, Function function) noexcept
    {
        CeresMinimizer &self = *static_cast<CeresMinimizer *>(user);
        try {
            function(self);
            return VESTA_OK;
        } catch (const Failure &failure) {
            self.failure_ = failure;
            return failure.status;
        } catch (...) {
            self.thrown_ = std::current_exception();
            return VESTA_CALLBACK_FAILED;
        }
    }

    static vesta_status evaluate(void *user, const vesta_evaluation *request)
    {
        return guarded(user, [request](CeresMinimizer &self) {
            if (!self.evaluator_.has_outgrown_matrix())
                (request->jacobian ? self.summary_.num_jacobian_evaluations
                                   : self.summary_.num_residual_evaluations)++;
            self.failure_.reset();
            const bool moved = self.evaluator_.move_to(request->parameters);
            const bool is_trial = !request->jacobian, is_start = self.summary_.iterations.empty();
            self.evaluator_.evaluate(*request, moved || is_trial || is_start);
        });
    }

    static vesta_status plus(void *user, const double *parameters, const double *step,
                             double *result, void * /* stream */)
    {
        return guarded(
            user, [=](CeresMinimizer &self) { self.evaluator_.plus(parameters, step, result); });
    }

    static int32_t progress(void *user, const vesta_progress *step)
    {
        const CeresMinimizer &self = *static_cast<CeresMinimizer *>(user);
        return guarded(user, [step](CeresMinimizer &same) { same.finish(*step); }) != VESTA_OK ||
               self.verdict_ != ceres::SOLVER_CONTINUE || self.interrupted_;
    }

    vesta_problem describe_problem(vesta_matrix *jacobian)
    {
        auto problem = initialized(vesta_problem_init);
        problem.jacobian = jacobian;
        problem.parameter_count = program_.state_size;
        problem.cost_terms = 1;
        problem.evaluate = evaluate;
        problem.plus = program_.plus_jacobian_size > 0 ? plus : nullptr;
        problem.user = this;
        problem.memory = VESTA_MEMORY_DEVICE;
        if (!program_.lower_bounds.empty()) {
            problem.lower_bounds = program_.lower_bounds.data();
            problem.upper_bounds = program_.upper_bounds.data();
        }
        return problem;
    }

    /* An interrupted iteration lacks its gradient, which the next start gives. */
    void finish(vesta_progress step)
    {
        failure_.reset();
        step.iteration += earlier_iterations_;
        if (interrupted_) {
            interrupted_->gradient_norm = step.gradient_norm;
            interrupted_->gradient_length = step.gradient_length;
            step = *std::exchange(interrupted_, std::nullopt);
        }
        if (evaluator_.has_outgrown_matrix())
            interrupted_ = step;
        else
            report(step);
    }

    /* As in Ceres, a rejected step's line has the cost at its end. */
    ceres::IterationSummary describe_step(const vesta_progress &step) const
    {
        ceres::IterationSummary line;
        line.iteration = step.iteration;
        line.step_is_successful = step.accepted != 0;
        line.step_is_valid = step.accepted || step.valid;
        double cost = step.cost;
        if (!step.accepted && step.valid)
            cost = std::isfinite(step.trial_cost) ? step.trial_cost
                                                  : std::numeric_limits<double>::max();
        line.cost = cost + summary_.fixed_cost;
        line.gradient_max_norm = step.gradient_norm;
        line.gradient_norm = step.gradient_length;
        line.step_norm = step.step_norm;
        line.relative_decrease = step.step_quality;
        line.trust_region_radius = step.radius;
        line.eta = options_.eta;
        line.line_search_iterations = step.line_search_steps;
        line.linear_solver_iterations = static_cast<int>(step.linear_iterations);
        line.iteration_time_in_seconds = line.cumulative_time_in_seconds = clock_.seconds();
        if (step.iteration > 0) {
            line.step_is_nonmonotonic = step.accepted && step.cost >= best_cost_;
            line.cost_change = cost_ - cost;
            line.iteration_time_in_seconds -= summary_.iterations.back().cumulative_time_in_seconds;
        }
        return line;
    }

    static void print(const ceres::IterationSummary &line)
    {
        if (line.iteration == 0)
            std::printf("%4s %13s %10s %10s %10s %10s %10s %9s\n", "step", "cost", "fall",
                        "gradient", "length", "quality", "radius", "seconds");
        std::printf("%4d %13.6e %10.2e %10.2e %10.2e %10.2e %10.2e %9.3f\n", line.iteration,
                    line.cost, line.cost_change, line.gradient_max_norm, line.step_norm,
                    line.relative_decrease, line.trust_region_radius,
                    line.cumulative_time_in_seconds);
    }

    /* After a step that was taken, the evaluator's state is its end. */
    void report(const vesta_progress &step)
    {
        const ceres::IterationSummary line = describe_step(step);
        cost_ = step.cost;
        if (step.iteration == 0)
            summary_.initial_cost = line.cost;
        if (step.accepted && !line.step_is_nonmonotonic) {
            best_ = evaluator_.state();
            best_cost_ = step.cost;
            summary_.final_cost = line.cost;
        }
        summary_.iterations.push_back(line);
        (step.accepted ? summary_.num_successful_steps : summary_.num_unsuccessful_steps)++;
        if (options_.minimizer_progress_to_stdout && options_.logging_type != ceres::SILENT)
            print(line);
        if (options_.check_gradients && step.accepted)
            check_gradients(options_, program_, evaluator_.state().data());
        /* After a rejection too, since an EvaluationCallback leaves the trial point there. */
        if (options_.update_state_every_iteration)
            evaluator_.publish(best_);
        for (ceres::IterationCallback *callback : options_.callbacks)
            if (verdict_ == ceres::SOLVER_CONTINUE)
                verdict_ = (*callback)(line);
    }

    void conclude(vesta_stop_reason reason)
    {
        summary_.termination_type = ceres::CONVERGENCE;
        if (reason == VESTA_STOP_MAX_ITERATIONS || reason == VESTA_STOP_MAX_SECONDS)
            summary_.termination_type = ceres::NO_CONVERGENCE;
        if (reason == VESTA_STOP_CANCELLED)
            summary_.termination_type = ceres::USER_SUCCESS;
        summary_.message = "Vesta stopped on ";
        summary_.message += reason == VESTA_STOP_CANCELLED ? "a callback's request"
                                                           : vesta_stop_reason_name(reason);
    }

    void record(const vesta_minimize_summary &result, bool is_first)
    {
        if (is_first)
            summary_.preprocessor_time_in_seconds += result.analyze_seconds;
        summary_.minimizer_time_in_seconds =
            clock_.seconds() - summary_.preprocessor_time_in_seconds;
        summary_.num_linear_solves += result.iterations + has_dropped_step(result);
        summary_.num_line_search_steps += static_cast<int>(result.line_search_steps);
        summary_.linear_solver_time_in_seconds += result.factor_seconds + result.solve_seconds;
        summary_.jacobian_evaluation_time_in_seconds += result.jacobian_seconds;
        summary_.residual_evaluation_time_in_seconds += result.cost_seconds;
    }

    const ceres::Solver::Options &options_;
    const CeresProgram &program_;
    CeresEvaluator &evaluator_;
    const Stopwatch &clock_;
    ceres::Solver::Summary &summary_;
    CeresEvaluator::State best_;
    double cost_ = 0, best_cost_ = 0;           /* After the last iteration, and at best_. */
    std::optional<vesta_progress> interrupted_; /* Not yet reported. */
    int32_t earlier_iterations_ = 0;            /* Before the last start. */
    ceres::CallbackReturnType verdict_ = ceres::SOLVER_CONTINUE;
    std::optional<Failure> failure_; /* Of a callback, since the last evaluation or iteration. */
    std::exception_ptr thrown_;
};

} // namespace detail
} // namespace vesta

#endif
