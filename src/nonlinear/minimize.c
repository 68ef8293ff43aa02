/*
 * The loop of Levenberg-Marquardt, as a trust-region method: More, "The Levenberg-Marquardt
 * algorithm: implementation and theory" (1978). The vectors are in linearization.c, the steps in
 * step.c, the strategy in trust_region.c, and the rules for stopping in stopping.c and
 * confirmation.c.
 */
#include "base/clock.h"
#include "base/sizes.h"
#include "base/versioned.h"
#include "nonlinear/confirmation.h"
#include "solve/solver.h"

#include <math.h>
#include <string.h>

typedef struct minimizer {
    const vesta_minimize_options *options;
    linearization linear;
    point_numbers point;
    step_solver steps;
    trust_region region;
    stopping rules;
    confirmation confirmation;
    vesta_progress progress;
    vesta_minimize_summary summary;
    double start;
} minimizer;

void vesta_problem_init(vesta_problem *problem, size_t size)
{
    versioned_init(problem, size, NULL, 0);
}

void vesta_minimize_options_init(vesta_minimize_options *options, size_t size)
{
    const vesta_minimize_options defaults = {.max_iterations = 100,
                                             .jacobi_scaling = -1,
                                             .function_tolerance = -1e-6,
                                             .gradient_tolerance = -1,
                                             .parameter_tolerance = -1,
                                             .initial_radius = 1e4,
                                             .forcing_tolerance = 0.1,
                                             .max_linear_iterations = 500,
                                             .refinement_tolerance = 1e-10};
    versioned_init(options, size, &defaults, sizeof defaults);
}

void vesta_minimize_summary_init(vesta_minimize_summary *summary, size_t size)
{
    versioned_init(summary, size, NULL, 0);
}

const char *vesta_stop_reason_name(vesta_stop_reason reason)
{
    static const char *const names[] = {
        "failure",        "function-tolerance", "gradient-tolerance", "parameter-tolerance",
        "max-iterations", "max-seconds",        "cancelled"};
    return NAME_IN(names, reason);
}

static vesta_status linearize(minimizer *self)
{
    const double start = clock_seconds();
    const vesta_status status = linearization_update(&self->linear, &self->point);
    self->summary.jacobian_seconds += clock_seconds() - start;
    if (status != VESTA_OK)
        return VESTA_FAIL(status, "at iteration %d, %s", self->summary.iterations,
                          vesta_error_message());
    self->summary.final_cost = self->point.cost;
    return VESTA_OK;
}

static void note_solver(minimizer *self)
{
    const vesta_solver_report report = solver_report(self->linear.solver);
    self->summary.method = report.method;
    self->summary.precision = report.precision;
    self->summary.fallback = report.fallback;
    memcpy(self->summary.method_reason, report.method_reason, sizeof self->summary.method_reason);
}

/* Ends a minimization in which no step can lower the cost any more, at a point in doubt. */
static vesta_status explain_stall(const minimizer *self, const step_result *step)
{
    if (!step->usable)
        return VESTA_FAIL(VESTA_NOT_CONVERGED, "no damping gives a usable step: %s",
                          vesta_error_message());
    if (self->summary.accepted_steps == 0)
        return VESTA_FAIL(VESTA_NOT_CONVERGED,
                          "no damping gives a usable step: the Jacobian may be wrong, or the cost "
                          "not finite near the start");
    return VESTA_FAIL(VESTA_NOT_CONVERGED,
                      "no damping gives a usable step, but no minimum is confirmed: the Jacobian "
                      "may be wrong, the cost not smooth, or the linear iterations too few");
}

/* Rejections alone shrink the step until it meets any tolerance. */
static bool is_stuck_at_start(const minimizer *self)
{
    return self->rules.promised && self->summary.accepted_steps == 0;
}

/* A start at a kink, or at the callback's rounding, is a minimum. A wrong Jacobian points uphill.
 */
static vesta_status check_start(minimizer *self, const step_result *step)
{
    double cost = 0;
    VESTA_TRY(step_try_backward(&self->steps, &cost));
    return cost >= self->point.cost ? VESTA_OK : explain_stall(self, step);
}

/* After a rejection that met no tolerance: ends the minimization if no shorter step can help. */
static vesta_status check_for_stall(minimizer *self, const step_result *step)
{
    confirmation *checks = &self->confirmation;
    const bool confirms = stopping_confirms(self->options);
    const bool stalled = trust_region_has_collapsed(&self->region) ||
                         (confirms && confirmation_has_stalled(checks, step));
    if (!stalled || checks->check_radius > 0)
        return VESTA_OK;
    if (confirms)
        confirmation_judge_stall(checks);
    else
        stop_if(&self->rules, step->usable && !is_stuck_at_start(self),
                VESTA_STOP_PARAMETER_TOLERANCE);
    return self->rules.stopped ? VESTA_OK : explain_stall(self, step);
}

static vesta_status judge_step(minimizer *self, const step_result *step)
{
    if (self->region.started_small && stopping_is_in_doubt(&self->rules, step)) {
        trust_region_widen(&self->region);
        return VESTA_OK;
    }
    const bool rejected = !trust_region_accepts(step);
    trust_region_follow(&self->region, step);
    stopping_judge_step(&self->rules, step);
    if (self->rules.stopped)
        return rejected && is_stuck_at_start(self) ? check_start(self, step) : VESTA_OK;
    if (stopping_confirms(self->options))
        VESTA_TRY(confirmation_judge_step(&self->confirmation, step));
    return rejected && !self->rules.stopped ? check_for_stall(self, step) : VESTA_OK;
}

static vesta_status judge_check(minimizer *self, const step_result *step)
{
    bool progress = false;
    VESTA_TRY(confirmation_judge_check(&self->confirmation, step, &progress));
    if (progress)
        trust_region_adopt(&self->region, step);
    else if (self->confirmation.check_radius == 0)
        trust_region_resume(&self->region, step);
    return VESTA_OK;
}

/*
 * A step may let a parameter fly so far that the residuals no longer depend on it, as exp(-b t) on
 * a large b, and no later step could bring it back. So such a step is undone. A robust loss may
 * drop a column on purpose.
 */
static vesta_status take_step(minimizer *self, const step_result *step)
{
    linearization *linear = &self->linear;
    const bool watches = linear->peak_norms && linear->evaluator.problem->cost_terms == 0 &&
                         !self->rules.stopped && step->cost > 0;
    if (watches)
        VESTA_TRY(linearization_remember_columns(linear));
    self->summary.accepted_steps++;
    self->summary.final_cost = step->cost;
    const double fall = step->cost / self->point.cost;
    VESTA_TRY(linearization_accept(linear));
    VESTA_TRY(linearize(self));
    bool lost = false;
    if (watches)
        VESTA_TRY(linearization_has_lost_column(linear, fall, &lost));
    if (!lost || !trust_region_retreat(&self->region, step))
        return VESTA_OK;
    self->summary.accepted_steps--;
    self->progress.accepted = 0;
    VESTA_TRY(linearization_go_back(linear));
    VESTA_TRY(linearize(self));
    confirmation_postpone(&self->confirmation);
    return VESTA_OK;
}

static vesta_status iterate(minimizer *self)
{
    const bool checks = self->confirmation.check_radius > 0;
    const step_request request = {.radius = self->progress.radius,
                                  .careful = checks || self->region.careful,
                                  .exact = checks,
                                  .extrapolates = trust_region_extrapolates(&self->region),
                                  .negligible = confirmation_negligible_fall(&self->confirmation)};
    vesta_progress *progress = &self->progress;
    progress->iteration = ++self->summary.iterations;
    step_result step;
    const vesta_status status = step_try(&self->steps, request, &step);
    note_solver(self);
    VESTA_TRY(status);
    progress->accepted = trust_region_accepts(&step);
    progress->step_norm = step.usable ? step.norm : 0;
    progress->step_quality = step_quality(&step);
    progress->linear_iterations = step.linear_iterations;

    VESTA_TRY(checks ? judge_check(self, &step) : judge_step(self, &step));
    if (!progress->accepted)
        return VESTA_OK;
    return take_step(self, &step);
}

static vesta_status finish_iteration(minimizer *self)
{
    const vesta_minimize_options *options = self->options;
    const double check_radius = self->confirmation.check_radius;
    vesta_progress *progress = &self->progress;
    progress->radius = check_radius > 0 ? check_radius : self->region.radius;
    progress->cost = self->point.cost;
    progress->gradient_norm = self->point.gradient_norm;
    progress->seconds = clock_seconds() - self->start;
    if (options->progress && options->progress(options->progress_user, progress) != 0)
        return VESTA_FAIL(VESTA_CANCELLED, "cancelled after iteration %d", progress->iteration);
    stopping_judge_progress(&self->rules, progress);
    return VESTA_OK;
}

static vesta_status descend(minimizer *self)
{
    const vesta_minimize_options *options = self->options;
    VESTA_TRY(linearize(self));
    self->summary.initial_cost = self->point.cost;
    self->steps = (step_solver){&self->linear, &self->point, options, &self->summary,
                                .careful_radius = resolved_radius};
    self->region = trust_region_start(options->initial_radius, stopping_confirms(options));
    self->rules =
        (stopping){options, &self->point, .counts_constants = self->linear.counts_constants};
    self->confirmation = confirmation_start(&self->rules, &self->linear);
    VESTA_TRY(finish_iteration(self));
    while (!self->rules.stopped) {
        VESTA_TRY(iterate(self));
        VESTA_TRY(finish_iteration(self));
    }
    self->summary.stop_reason = self->rules.reason;
    return VESTA_OK;
}

static vesta_status minimize(minimizer *self, const vesta_problem *problem, double *parameters,
                             vesta_memory memory)
{
    vesta_context *context = problem->jacobian->context;
    backend *device = context->device;
    const int64_t bytes = bytes_of_doubles(problem->parameter_count);
    VESTA_TRY(linearization_init(&self->linear, problem, self->options));
    note_solver(self);
    VESTA_TRY(context_write(context, self->linear.parameters, parameters, memory, bytes));
    self->summary.analyze_seconds = clock_seconds() - self->start;

    vesta_status status = descend(self);
    if (self->summary.accepted_steps > 0)
        status =
            first_failure(backend_copy(device, parameters, self->linear.parameters, bytes), status);
    return first_failure(device->runtime->synchronize(device), status);
}

static vesta_status minimize_in_context(minimizer *self, const vesta_problem *problem,
                                        double *parameters, vesta_memory memory)
{
    vesta_context *context = problem->jacobian->context;
    const context_scope scope = context_enter(context, "vesta_minimize");
    VESTA_TRY(scope.status);
    const vesta_status status = minimize(self, problem, parameters, memory);
    linearization_release(&self->linear);
    context_leave(context, scope);
    return status;
}

/* Settles a parameter_count of 0. */
static vesta_status check_problem(vesta_problem *problem)
{
    VESTA_REQUIRE(problem->jacobian, "the problem has no jacobian");
    VESTA_REQUIRE(problem->evaluate, "the problem has no evaluate callback");
    VESTA_REQUIRE(problem->jacobian->symmetry == VESTA_GENERAL,
                  "the Jacobian must be a general matrix, not a symmetric one");
    VESTA_REQUIRE(problem->parameter_count >= 0 && problem->cost_terms >= 0,
                  "the problem's parameter_count or cost_terms is negative");
    VESTA_REQUIRE(problem->reserved == 0, "the problem's reserved field is not zero");
    const int64_t columns = problem->jacobian->columns;
    if (problem->parameter_count == 0)
        problem->parameter_count = columns;
    VESTA_REQUIRE(problem->plus || problem->parameter_count == columns,
                  "%" PRId64 " parameters for %" PRId64 " columns need a plus callback",
                  problem->parameter_count, columns);
    return check_memory(problem->memory);
}

static vesta_status check_options(const vesta_minimize_options *options)
{
    VESTA_REQUIRE(options->max_iterations >= 0, "max_iterations is negative");
    VESTA_REQUIRE(options->max_seconds >= 0, "max_seconds is negative or NaN");
    VESTA_REQUIRE(!isnan(options->function_tolerance), "function_tolerance is NaN");
    VESTA_REQUIRE(!isnan(options->gradient_tolerance), "gradient_tolerance is NaN");
    VESTA_REQUIRE(!isnan(options->parameter_tolerance), "parameter_tolerance is NaN");
    VESTA_REQUIRE(options->initial_radius > 0 && isfinite(options->initial_radius),
                  "initial_radius must be positive and finite");
    VESTA_REQUIRE(options->forcing_tolerance >= 0 && options->forcing_tolerance < 1,
                  "forcing_tolerance must be at least 0 and below 1");
    VESTA_REQUIRE(options->max_linear_iterations > 0, "max_linear_iterations must be positive");
    VESTA_REQUIRE(options->refinement_tolerance >= 0 && options->refinement_tolerance < 1,
                  "refinement_tolerance must be at least 0 and below 1");
    return VESTA_OK;
}

vesta_status vesta_minimize(const vesta_problem *problem, const vesta_minimize_options *options,
                            double *parameters, vesta_memory memory,
                            vesta_minimize_summary *summary)
{
    /* Refuses an uninitialized summary before the work, and leaves no earlier result in one. */
    const vesta_minimize_summary blank = {.initial_cost = NAN, .final_cost = NAN};
    if (summary)
        VESTA_TRY(VESTA_EXPORT(vesta_minimize_summary, &blank, summary));
    VESTA_REQUIRE_POINTER(problem);
    VESTA_IMPORT(vesta_problem, task, problem);
    VESTA_IMPORT(vesta_minimize_options, settings, options);
    VESTA_TRY(check_problem(&task));
    VESTA_TRY(check_options(&settings));
    VESTA_TRY(check_memory(memory));
    if (task.parameter_count > 0)
        VESTA_REQUIRE_POINTER(parameters);

    minimizer self = {.options = &settings,
                      .progress = {sizeof(vesta_progress), .accepted = 1},
                      .summary = blank,
                      .start = clock_seconds()};
    const vesta_status status = minimize_in_context(&self, &task, parameters, memory);
    if (status != VESTA_OK)
        self.summary.stop_reason =
            status == VESTA_CANCELLED ? VESTA_STOP_CANCELLED : VESTA_STOP_FAILURE;
    self.summary.total_seconds = clock_seconds() - self.start;
    if (summary)
        VESTA_TRY(VESTA_EXPORT(vesta_minimize_summary, &self.summary, summary));
    return status;
}
