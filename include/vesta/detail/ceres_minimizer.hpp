/* vesta_minimize() in Ceres's terms: its options, its callbacks and its summary. */
#ifndef VESTA_DETAIL_CERES_MINIMIZER_HPP
#define VESTA_DETAIL_CERES_MINIMIZER_HPP

#include "vesta/detail/ceres_evaluator.hpp"
#include "vesta/detail/ceres_options.hpp"
#include "vesta/detail/ceres_stopping.hpp"

#include <ceres/solver.h>

#include <chrono>
#include <cstdio>
#include <optional>

namespace vesta
{
namespace detail
{

class Stopwatch
{
  public:
    double seconds() const
    {
        return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
    }

  private:
    std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

class CeresMinimizer
{
  public:
    CeresMinimizer(const ceres::Solver::Options &options, const CeresProgram &program,
                   CeresEvaluator &evaluator, const Stopwatch &clock,
                   ceres::Solver::Summary &summary)
        : options_(options), program_(program), evaluator_(evaluator), clock_(clock),
          summary_(summary), stopping_(options, evaluator.state())
    {
    }

    /* As in Ceres, the caller's blocks end with their first values unless the result is usable. */
    vesta_minimize_summary run(const vesta_solver_options &solver)
    {
        const vesta_problem problem = describe_problem();
        const vesta_minimize_options settings = describe_options(solver);
        const std::vector<double> start = evaluator_.state();
        std::vector<double> parameters = start;
        auto result = initialized(vesta_minimize_summary_init);
        const vesta_status status =
            vesta_minimize(&problem, &settings, parameters.data(), VESTA_MEMORY_HOST, &result);
        const std::string message = vesta_error_message();
        if (!converged_by_)
            converged_by_ = stopping_.excuse(status, result);
        summary_.termination_type = termination(result.stop_reason);
        const bool usable = summary_.IsSolutionUsable();
        evaluator_.publish(usable ? stopping_.best() : start);
        record(result);
        if (thrown_)
            std::rethrow_exception(thrown_);
        if (!usable && failure_ && status == VESTA_CANCELLED)
            throw Failure(*failure_);
        if (!usable)
            throw Failure(status, failure_ ? message + ": " + failure_->what() : message);
        summary_.message =
            std::string("Vesta stopped on ") +
            (converged_by_ ? converged_by_ : vesta_stop_reason_name(result.stop_reason));
        return result;
    }

  private:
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
            (request->jacobian ? self.summary_.num_jacobian_evaluations
                               : self.summary_.num_residual_evaluations)++;
            self.failure_.reset();
            const bool moved = self.evaluator_.move_to(*request);
            const bool is_trial = !request->jacobian, is_start = self.summary_.iterations.empty();
            if (is_trial)
                self.stopping_.note_trial(self.evaluator_.state());
            self.evaluator_.evaluate(*request, moved || is_trial || is_start);
        });
    }

    static vesta_status plus(void *user, const double *parameters, const double *step,
                             double *result, void * /* stream */)
    {
        return guarded(user, [=](CeresMinimizer &self) {
            self.stopping_.note_step();
            self.evaluator_.plus(parameters, step, result);
        });
    }

    static int32_t progress(void *user, const vesta_progress *step)
    {
        const CeresMinimizer &self = *static_cast<CeresMinimizer *>(user);
        return guarded(user, [step](CeresMinimizer &same) { same.report(*step); }) != VESTA_OK ||
               self.verdict_ != ceres::SOLVER_CONTINUE || self.converged_by_;
    }

    vesta_problem describe_problem()
    {
        auto problem = initialized(vesta_problem_init);
        problem.jacobian = program_.jacobian.get();
        problem.parameter_count = program_.state_size;
        problem.cost_terms = 1;
        problem.evaluate = evaluate;
        problem.plus = program_.plus_jacobian_size > 0 ? plus : nullptr;
        problem.user = this;
        problem.memory = VESTA_MEMORY_DEVICE;
        return problem;
    }

    vesta_minimize_options describe_options(const vesta_solver_options &solver)
    {
        auto settings = initialized(vesta_minimize_options_init);
        settings.solver = &solver;
        settings.max_iterations = options_.max_num_iterations;
        settings.jacobi_scaling = options_.jacobi_scaling;
        /* Zero would mean no limit. */
        settings.max_seconds = std::max(options_.max_solver_time_in_seconds - clock_.seconds(),
                                        std::numeric_limits<double>::min());
        settings.function_tolerance = options_.function_tolerance;
        settings.gradient_tolerance = options_.gradient_tolerance;
        settings.parameter_tolerance = 0; /* CeresStopping has this rule. */
        settings.initial_radius = options_.initial_trust_region_radius;
        /* Where an exact step was asked for and no factor fits, iteration comes as near as it can.
         */
        settings.forcing_tolerance = 0;
        if (allows_inexact_steps(options_, solver.method)) {
            settings.forcing_tolerance = options_.eta;
            settings.max_linear_iterations = std::max(options_.max_linear_solver_iterations, 1);
        }
        settings.progress = progress;
        settings.progress_user = this;
        return settings;
    }

    ceres::IterationSummary describe_step(const vesta_progress &step) const
    {
        ceres::IterationSummary line;
        line.iteration = step.iteration;
        line.step_is_successful = step.accepted != 0;
        line.step_is_valid = line.step_is_successful || stopping_.has_step();
        line.cost = step.cost + summary_.fixed_cost;
        line.gradient_max_norm = step.gradient_norm;
        line.step_norm = stopping_.step_norm();
        line.relative_decrease = step.step_quality;
        line.trust_region_radius = step.radius;
        line.linear_solver_iterations = static_cast<int>(step.linear_iterations);
        line.iteration_time_in_seconds = line.cumulative_time_in_seconds = clock_.seconds();
        if (!summary_.iterations.empty()) {
            line.cost_change = summary_.iterations.back().cost - line.cost;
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

    void report(const vesta_progress &step)
    {
        const ceres::IterationSummary line = describe_step(step);
        const char *rule = stopping_.finish_iteration(step, evaluator_.state());
        summary_.iterations.push_back(line);
        (step.accepted ? summary_.num_successful_steps : summary_.num_unsuccessful_steps)++;
        if (options_.minimizer_progress_to_stdout && options_.logging_type != ceres::SILENT)
            print(line);
        /* After a rejection too, since an EvaluationCallback leaves the trial point there. */
        if (options_.update_state_every_iteration)
            evaluator_.publish(stopping_.best());
        for (ceres::IterationCallback *callback : options_.callbacks)
            if (verdict_ == ceres::SOLVER_CONTINUE)
                verdict_ = (*callback)(line);
        if (verdict_ == ceres::SOLVER_CONTINUE)
            converged_by_ = rule;
        else
            failure_.reset();
    }

    ceres::TerminationType termination(vesta_stop_reason reason) const
    {
        if (converged_by_)
            return ceres::CONVERGENCE;
        if (verdict_ != ceres::SOLVER_CONTINUE)
            return verdict_ == ceres::SOLVER_ABORT ? ceres::USER_FAILURE : ceres::USER_SUCCESS;
        switch (reason) {
        case VESTA_STOP_FAILURE:
        case VESTA_STOP_CANCELLED:
            return ceres::FAILURE;
        case VESTA_STOP_MAX_ITERATIONS:
        case VESTA_STOP_MAX_SECONDS:
            return ceres::NO_CONVERGENCE;
        default:
            return ceres::CONVERGENCE;
        }
    }

    void record(const vesta_minimize_summary &result)
    {
        if (!summary_.iterations.empty()) {
            summary_.initial_cost = summary_.iterations.front().cost;
            summary_.final_cost = summary_.IsSolutionUsable() ? summary_.iterations.back().cost
                                                              : summary_.initial_cost;
        }
        summary_.num_linear_solves = result.iterations;
        summary_.preprocessor_time_in_seconds += result.analyze_seconds;
        summary_.minimizer_time_in_seconds = result.total_seconds - result.analyze_seconds;
        summary_.linear_solver_time_in_seconds = result.factor_seconds + result.solve_seconds;
        summary_.jacobian_evaluation_time_in_seconds = result.jacobian_seconds;
        summary_.residual_evaluation_time_in_seconds = result.cost_seconds;
    }

    const ceres::Solver::Options &options_;
    const CeresProgram &program_;
    CeresEvaluator &evaluator_;
    const Stopwatch &clock_;
    ceres::Solver::Summary &summary_;
    CeresStopping stopping_;
    ceres::CallbackReturnType verdict_ = ceres::SOLVER_CONTINUE;
    const char *converged_by_ = nullptr; /* A rule of stopping_. */
    std::optional<Failure> failure_;     /* Of a callback, since the last evaluation began. */
    std::exception_ptr thrown_;
};

} // namespace detail
} // namespace vesta

#endif
