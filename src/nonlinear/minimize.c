/*
 * The loop of Levenberg-Marquardt, as a trust-region method: More, "The Levenberg-Marquardt
 * algorithm: implementation and theory" (1978). The vectors are in linearization.c, the steps in
 * step.c, the strategy in trust_region.c, and the rules for stopping in stopping.c and
 * confirmation.c.
 */
#include "nonlinear/minimize.h"

#include "base/clock.h"
#include "base/sizes.h"
#include "nonlinear/confirmation.h"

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
    self->linear.problem->operations->describe(self->linear.problem, &self->summary);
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
    const bool watches =
        linear->peak_norms && !linear->problem->has_loss && !self->rules.stopped && step->cost > 0;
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

/* Lets a model change its way of finding steps. The radius and all that is known carry over. */
static vesta_status reconsider_objective(minimizer *self)
{
    linearization *linear = &self->linear;
    objective *problem = linear->problem;
    const double start = clock_seconds();
    if (linear->hints.reconsider)
        VESTA_TRY(linear->hints.reconsider(linear->hints.user, &problem));
    if (problem == linear->problem)
        return VESTA_OK;
    VESTA_TRY(linearization_adopt(linear, problem));
    note_solver(self);
    self->summary.analyze_seconds += clock_seconds() - start;
    return linearize(self);
}

static vesta_status try_step(minimizer *self, step_request request, step_result *step)
{
    vesta_status status = VESTA_OK;
    do {
        VESTA_TRY(reconsider_objective(self));
        status = step_try(&self->steps, request, step);
        note_solver(self);
    } while (status == VESTA_NOT_CONVERGED && self->linear.hints.reconsider);
    return status;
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
    VESTA_TRY(try_step(self, request, &step));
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

int64_t minimize_bytes(int64_t parameter_count, int64_t columns,
                       const vesta_minimize_options *options)
{
    return linearization_bytes(parameter_count, columns, options);
}

static vesta_status minimize(minimizer *self, objective *problem, objective_hints hints,
                             double *parameters)
{
    linearization *linear = &self->linear;
    VESTA_TRY(linearization_init(linear, problem, hints, self->options, parameters));
    note_solver(self);
    self->summary.analyze_seconds = clock_seconds() - self->start;
    const vesta_status status = descend(self);
    if (linear->parameters == parameters)
        return status;
    const int64_t bytes = bytes_of_doubles(linear->problem->parameter_count);
    return first_failure(backend_copy(linear->device, parameters, linear->parameters, bytes),
                         status);
}

vesta_status minimize_objective(objective *problem, objective_hints hints,
                                const vesta_minimize_options *options, double *parameters,
                                double start, vesta_minimize_summary *summary)
{
    minimizer self = {.options = options,
                      .progress = {sizeof(vesta_progress), .accepted = 1},
                      .summary = *summary,
                      .start = start};
    const vesta_status status = minimize(&self, problem, hints, parameters);
    linearization_release(&self.linear);
    *summary = self.summary;
    return status;
}
