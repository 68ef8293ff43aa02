/* Levenberg-Marquardt: the decisions. The vectors are in linearization.c. */
#include "base/clock.h"
#include "base/sizes.h"
#include "base/versioned.h"
#include "nonlinear/linearization.h"
#include "solve/solver.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* A step is taken if it achieves this share of the predicted fall in cost. */
static const double least_quality = 1e-3;
/* Outside these, the damping is lost in rounding, or the step is. */
static const double largest_radius = 1e16;
static const double smallest_radius = 1e-32;
/* Below this radius the damping outweighs J'J, and can make any step look like convergence. */
static const double cramping_radius = 1;
/* Quicker than Nielsen's rule, since steps that are too short to judge achieve nothing. */
static const double cramped_growth = 10;
/* Noise in a callback may hide a fall of this share of the cost, and this much of a residual. */
static const double cost_noise = 1e-8;
static const double residual_noise = 16 * DBL_EPSILON;

typedef struct minimizer {
    const vesta_minimize_options *options;
    linearization linear;
    point_numbers point;
    vesta_progress progress;
    vesta_minimize_summary summary;
    double shrink; /* What the radius is divided by at the next rejection. */
    bool promised; /* Some trial has shown that the start is no minimum. */
    bool cramped; /* The radius started below `cramping_radius`, and no rejection has kept it so. */
    bool stopped;
    double start, lap_start;
} minimizer;

void vesta_problem_init(vesta_problem *problem, size_t size)
{
    versioned_init(problem, size, NULL, 0);
}

void vesta_minimize_options_init(vesta_minimize_options *options, size_t size)
{
    const vesta_minimize_options defaults = {.max_iterations = 100,
                                             .jacobi_scaling = 1,
                                             .function_tolerance = 1e-6,
                                             .gradient_tolerance = 1e-10,
                                             .parameter_tolerance = 1e-8,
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

/* Charges the time since the last lap to a phase. Every phase ends by waiting for the device. */
static vesta_status lap(minimizer *self, double *phase_seconds, vesta_status status)
{
    const double now = clock_seconds();
    *phase_seconds += now - self->lap_start;
    self->lap_start = now;
    return status;
}

/* The first rule to apply is the one reported. */
static void stop_if(minimizer *self, bool applies, vesta_stop_reason reason)
{
    if (applies && !self->stopped) {
        self->stopped = true;
        self->summary.stop_reason = reason;
    }
}

static vesta_status linearize(minimizer *self)
{
    const vesta_status status = lap(self, &self->summary.jacobian_seconds,
                                    linearization_update(&self->linear, &self->point));
    if (status != VESTA_OK)
        return VESTA_FAIL(status, "at iteration %d, %s", self->summary.iterations,
                          vesta_error_message());
    self->summary.final_cost = self->point.cost;
    return VESTA_OK;
}

static void note_method(minimizer *self)
{
    const vesta_solver_report *report = &self->linear.solver->report;
    self->summary.method = report->method;
    memcpy(self->summary.method_reason, report->method_reason, sizeof self->summary.method_reason);
}

static vesta_status solve_for_step(minimizer *self)
{
    const vesta_minimize_options *options = self->options;
    vesta_minimize_summary *summary = &self->summary;
    vesta_status status = lap(self, &summary->factor_seconds,
                              linearization_factor(&self->linear, self->progress.radius));
    summary->failed_factorizations += status == VESTA_NOT_POSITIVE_DEFINITE;
    VESTA_TRY(status);
    status = linearization_solve(&self->linear, options->forcing_tolerance,
                                 options->max_linear_iterations, &self->progress.linear_iterations);
    summary->linear_iterations += self->progress.linear_iterations;
    return lap(self, &summary->solve_seconds, status);
}

/* `rejection` takes the failures that more damping may cure. Any other is returned. */
static vesta_status propose_step(minimizer *self, trial_numbers *trial, vesta_status *rejection)
{
    const vesta_status status = solve_for_step(self);
    if (status == VESTA_NOT_POSITIVE_DEFINITE || status == VESTA_NOT_FINITE) {
        *rejection = status;
        return VESTA_OK;
    }
    VESTA_TRY(status);
    VESTA_TRY(lap(self, &self->summary.cost_seconds, linearization_try_step(&self->linear, trial)));
    if (!isfinite(trial->cost))
        *rejection = VESTA_FAIL(VESTA_NOT_FINITE, "the trial cost is not finite");
    return VESTA_OK;
}

/* Nielsen's rule: smooth growth after a good step, and ever faster shrinking after bad ones. */
static void resize_region(minimizer *self, bool held_back)
{
    vesta_progress *progress = &self->progress;
    if (held_back) {
        progress->radius *= cramped_growth;
    } else if (progress->accepted) {
        const double excess = 2 * progress->step_quality - 1;
        progress->radius /= fmax(1.0 / 3, 1 - excess * excess * excess);
        progress->radius = fmin(progress->radius, largest_radius);
        self->shrink = 2;
    } else {
        progress->radius /= self->shrink;
        self->shrink *= 2;
        self->cramped = false;
    }
    self->cramped &= progress->radius < cramping_radius;
}

static double predicted_fall(const trial_numbers *trial)
{
    return trial->slope - trial->curvature / 2;
}

static bool is_short(const minimizer *self, const trial_numbers *trial)
{
    const double tolerance = self->options->parameter_tolerance;
    return sqrt(trial->step_squares) <=
           tolerance * (sqrt(self->point.parameter_squares) + tolerance);
}

/* Whether the model expects more of a step than the tolerances and rounding make negligible. */
static bool is_promising(const minimizer *self, const trial_numbers *trial)
{
    const point_numbers *point = &self->point;
    const double cost = fabs(point->cost);
    const double error = residual_noise * sqrt(point->largest_column * point->parameter_squares);
    const double negligible = fmax(self->options->function_tolerance, cost_noise) * cost +
                              error * (sqrt(2 * cost) + error);
    return predicted_fall(trial) > negligible && !is_short(self, trial);
}

/* Returns whether only the initial radius may have made the step negligible. */
static bool judge_step(minimizer *self, const trial_numbers *trial)
{
    const vesta_minimize_options *options = self->options;
    vesta_progress *progress = &self->progress;
    const double predicted = predicted_fall(trial);
    const double achieved = self->point.cost - trial->cost;
    progress->step_norm = sqrt(trial->step_squares);
    progress->step_quality = predicted > 0 ? achieved / predicted : 0;
    progress->accepted = progress->step_quality > least_quality;

    /* A rejected step can land on an equal cost far from the minimum, so the model must agree. */
    const double negligible = options->function_tolerance * fabs(self->point.cost);
    if (self->cramped && (fabs(achieved) <= negligible || !is_promising(self, trial)))
        return true;
    stop_if(self,
            fabs(achieved) <= negligible && (progress->accepted || fabs(predicted) <= negligible),
            VESTA_STOP_FUNCTION_TOLERANCE);
    stop_if(self, !self->linear.counts_constants && is_short(self, trial),
            VESTA_STOP_PARAMETER_TOLERANCE);
    return false;
}

static void note_precision(minimizer *self, bool solved)
{
    const vesta_solver_report *report = &self->linear.solver->report;
    self->summary.precision = report->precision;
    self->summary.fallback = report->fallback;
    self->summary.refinement_steps += solved ? report->refinement_steps : 0;
}

static vesta_status iterate(minimizer *self)
{
    vesta_progress *progress = &self->progress;
    progress->iteration = ++self->summary.iterations;
    progress->accepted = 0;
    progress->linear_iterations = 0;
    progress->step_norm = progress->step_quality = 0;

    trial_numbers trial = {0};
    vesta_status rejection = VESTA_OK;
    const vesta_status status = propose_step(self, &trial, &rejection);
    note_precision(self, status == VESTA_OK && rejection == VESTA_OK);
    VESTA_TRY(status);
    const bool held_back = rejection == VESTA_OK && judge_step(self, &trial);
    self->promised |= is_promising(self, &trial);
    resize_region(self, held_back);

    if (progress->accepted) {
        linearization_accept(&self->linear);
        self->summary.accepted_steps++;
        self->summary.final_cost = trial.cost;
        return linearize(self);
    }
    if (held_back)
        return VESTA_OK;
    if (progress->radius < smallest_radius && rejection != VESTA_OK)
        return VESTA_FAIL(VESTA_NOT_CONVERGED, "no damping gives a usable step: %s",
                          vesta_error_message());
    stop_if(self, progress->radius < smallest_radius, VESTA_STOP_PARAMETER_TOLERANCE);
    /* Rejections alone shrink the step until it meets any tolerance. */
    if (self->stopped && self->promised && self->summary.accepted_steps == 0)
        return VESTA_FAIL(VESTA_NOT_CONVERGED,
                          "no damping gives a usable step: the Jacobian may be wrong, or the cost "
                          "not finite near the start");
    return VESTA_OK;
}

static vesta_status finish_iteration(minimizer *self)
{
    const vesta_minimize_options *options = self->options;
    vesta_progress *progress = &self->progress;
    progress->cost = self->point.cost;
    progress->gradient_norm = self->point.gradient_norm;
    progress->seconds = clock_seconds() - self->start;
    if (options->progress && options->progress(options->progress_user, progress) != 0)
        return VESTA_FAIL(VESTA_CANCELLED, "cancelled after iteration %d", progress->iteration);
    self->lap_start = clock_seconds();
    stop_if(self, progress->gradient_norm <= options->gradient_tolerance,
            VESTA_STOP_GRADIENT_TOLERANCE);
    stop_if(self, progress->iteration >= options->max_iterations, VESTA_STOP_MAX_ITERATIONS);
    stop_if(self, options->max_seconds > 0 && progress->seconds >= options->max_seconds,
            VESTA_STOP_MAX_SECONDS);
    return VESTA_OK;
}

static vesta_status descend(minimizer *self)
{
    VESTA_TRY(linearize(self));
    self->summary.initial_cost = self->point.cost;
    VESTA_TRY(finish_iteration(self));
    while (!self->stopped) {
        VESTA_TRY(iterate(self));
        VESTA_TRY(finish_iteration(self));
    }
    return VESTA_OK;
}

static vesta_status minimize(minimizer *self, const vesta_problem *problem, double *parameters,
                             vesta_memory memory)
{
    vesta_context *context = problem->jacobian->context;
    backend *device = context->device;
    const int64_t bytes = bytes_of_doubles(problem->parameter_count);
    VESTA_TRY(linearization_init(&self->linear, problem, self->options));
    note_method(self);
    note_precision(self, false);
    VESTA_TRY(lap(self, &self->summary.analyze_seconds,
                  context_write(context, self->linear.parameters, parameters, memory, bytes)));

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
    VESTA_REQUIRE(options->function_tolerance >= 0, "function_tolerance is negative or NaN");
    VESTA_REQUIRE(options->gradient_tolerance >= 0, "gradient_tolerance is negative or NaN");
    VESTA_REQUIRE(options->parameter_tolerance >= 0, "parameter_tolerance is negative or NaN");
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

    minimizer self = {
        .options = &settings,
        .progress = {sizeof(vesta_progress), .accepted = 1, .radius = settings.initial_radius},
        .summary = blank,
        .shrink = 2,
        .cramped = settings.initial_radius < cramping_radius};
    self.start = self.lap_start = clock_seconds();
    const vesta_status status = minimize_in_context(&self, &task, parameters, memory);
    if (status != VESTA_OK)
        self.summary.stop_reason =
            status == VESTA_CANCELLED ? VESTA_STOP_CANCELLED : VESTA_STOP_FAILURE;
    self.summary.total_seconds = clock_seconds() - self.start;
    if (summary)
        VESTA_TRY(VESTA_EXPORT(vesta_minimize_summary, &self.summary, summary));
    return status;
}
