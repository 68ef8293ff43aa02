/*
 * An ordinary step is one factorization and one solve. A careful step adds two remedies for stiff
 * problems, which both reuse the factor:
 *
 * - J'J squares the condition number, and so loses the slope of a line over time stamps, or the
 *   common motion of two poses on a stiff edge. Conjugate gradients that multiply by J and by J'
 *   recover such directions, with the factor of a more damped J'J as their preconditioner.
 * - A straight step leaves the floor of a narrow valley that curves. Corrections bring it back,
 *   each solving again for the residuals at the trial point: Fletcher, "Second order
 *   corrections for non-differentiable optimization" (1982).
 *
 * Damping that scales with each column lets a parameter whose column is nearly zero run away. So a
 * step far longer than the parameters competes with one that has Levenberg's uniform damping too.
 */
#include "nonlinear/step.h"

#include "base/clock.h"
#include "base/sizes.h"
#include "solve/method/method.h"

#include <math.h>

enum {
    MOST_RESOLVING_ITERATIONS = 20, /* About one is needed for each direction that J'J has lost. */
    MOST_CORRECTIONS = 30,
    MOST_MULTIPLICITY = 6,    /* Of a root that extrapolation reaches at once. */
    EXACT_STEP_ALLOWANCE = 10 /* An exact step may take the iterations of this many others. */
};

/* A careful step whose factorization breaks down tries again with this much more damping. */
static const double breakdown_damping = 1e3;
/* Corrections go on while each leaves at most this share of the cost above the prediction. */
static const double least_contraction = 0.5;
/* At a multiple root, Newton's step expects no cost to remain, and leaves 1/16 to 1/e^2 of it. */
static const double most_expected = 0.01;
static const double least_left = 0.05, most_left = 0.15;
/* MINPACK's bound on the first step, as a multiple of the parameters. */
static const double runaway_length = 100;
/* Uniform damping adds this share of the largest squared column norm, as Ceres's floor does. */
static const double uniform_share = 1e-6;
/* A step with uniform damping is preferred if it gains this share of what the long one does. */
static const double uniform_gain = 0.1;
/* A step that removes this share of the cost must owe as much of its fall to fitting residuals. */
static const double suspect_share = 0.5;

/* One step in progress. */
typedef struct attempt {
    step_solver *owner;
    linearization *linear;
    step_request request;
    double least_norm; /* For uniform damping; else 0. */
    double factored_radius;
    bool resolved; /* The weak directions were, or did not need to be. */
    step_result *result;
} attempt;

static vesta_status factor_at(attempt *self, double radius)
{
    vesta_minimize_summary *summary = self->owner->summary;
    const double start = clock_seconds();
    self->factored_radius = radius;
    VESTA_TRY(linearization_damp(self->linear, radius, self->least_norm));
    objective *problem = self->linear->problem;
    const vesta_status status = problem->operations->factor(problem, self->linear->damping);
    summary->failed_factorizations += status == VESTA_NOT_POSITIVE_DEFINITE;
    summary->factor_seconds += clock_seconds() - start;
    return status;
}

static vesta_status factor_carefully(attempt *self)
{
    vesta_status status = factor_at(self, fmin(self->request.radius, self->owner->careful_radius));
    while (status == VESTA_NOT_POSITIVE_DEFINITE && self->factored_radius > breakdown_damping) {
        self->owner->careful_radius = self->factored_radius / breakdown_damping;
        status = factor_at(self, self->owner->careful_radius);
    }
    return status;
}

static vesta_status solve(const attempt *self, bool for_step, const double *b, double *x)
{
    const vesta_minimize_options *options = self->owner->options;
    stopping_rule rule = {EXACT_TOLERANCE, options->forcing_tolerance,
                          options->max_linear_iterations};
    /* No eigenvalue is below the damping, so this residual hides less than has been found. */
    if (self->request.exact)
        rule = (stopping_rule){1 / sqrt(fmax(self->factored_radius, breakdown_damping)), 0,
                               size_product(rule.max_iterations, EXACT_STEP_ALLOWANCE)};
    objective *problem = self->linear->problem;
    solve_outcome outcome = {0};
    const vesta_status status =
        problem->operations->solve(problem, (solve_request){for_step, rule}, b, x, &outcome);
    self->result->linear_iterations += outcome.iterations;
    self->result->cut_short |= outcome.cut_short;
    self->owner->summary->refinement_steps += outcome.refinement_steps;
    return status;
}

static vesta_status precondition(void *user, const double *r, double *z)
{
    return solve(user, false, r, z);
}

/* y = a D^2 x */
static vesta_status apply_damping(const linearization *linear, double a, const double *x, double *y)
{
    backend *device = linear->device;
    VESTA_TRY(device->vectors->combine(device, linear->columns, 1, linear->damping, x, 0, y));
    return device->vectors->combine(device, linear->columns, a, linear->damping, y, 0, y);
}

/* y = (J'J + D^2) x */
static vesta_status multiply(void *user, const double *x, double *y)
{
    const linearization *linear = ((const attempt *)user)->linear;
    VESTA_TRY(apply_damping(linear, 1, x, y));
    return linear->problem->operations->add_normal_product(linear->problem, x, y);
}

/*
 * Takes the step from the radius that was factored on to the one that was asked for. That can
 * multiply a fall in cost by no more than their ratio, which tells how far to iterate. Going
 * further would only move a free gauge by magnified rounding errors.
 */
static vesta_status resolve_weak_directions(attempt *self)
{
    linearization *linear = self->linear;
    const int64_t columns = linear->columns;
    const double target =
        resolved_share * self->request.negligible * (self->factored_radius / self->request.radius);
    double slope = 0;
    VESTA_TRY(context_reduce(linear->context, REDUCE_DOT, columns, linear->step, linear->descent, 1,
                             &slope));
    if (slope <= target)
        return VESTA_OK;
    const linear_operator system = {multiply, precondition, self, INT32_MAX};
    const stopping_rule rule = {sqrt(target / slope), 0, MOST_RESOLVING_ITERATIONS};
    conjugate_outcome outcome;
    VESTA_TRY(linearization_damp(linear, self->request.radius, self->least_norm));
    VESTA_TRY(
        backend_copy(linear->device, linear->step, linear->descent, bytes_of_doubles(columns)));
    VESTA_TRY(conjugate_solve(&linear->conjugate, &system, rule, linear->step, &outcome));
    self->resolved = outcome.verdict != VERDICT_OUT_OF_ITERATIONS;
    return outcome.verdict == VERDICT_NOT_FINITE ? method_fail_not_finite() : VESTA_OK;
}

static vesta_status solve_for_step(attempt *self)
{
    const linearization *linear = self->linear;
    self->resolved = true;
    const double start = clock_seconds();
    vesta_status status = solve(self, true, linear->descent, linear->step);
    if (status == VESTA_OK && self->factored_radius < self->request.radius &&
        !self->result->cut_short && linear->problem->operations->add_normal_product)
        status = resolve_weak_directions(self);
    self->owner->summary->solve_seconds += clock_seconds() - start;
    return status;
}

static vesta_status find_step(attempt *self)
{
    step_solver *owner = self->owner;
    const double radius = self->request.radius;
    if (!self->request.careful) {
        VESTA_TRY(factor_at(self, radius));
        owner->ordinary_radius = radius;
        return solve_for_step(self);
    }
    /* Less damping than so far could make mixed precision fall back for this one step. */
    if (owner->summary->precision == VESTA_PRECISION_MIXED && owner->ordinary_radius > 0 &&
        self->linear->problem->operations->add_normal_product) {
        VESTA_TRY(factor_at(self, fmin(radius, owner->ordinary_radius)));
        VESTA_TRY(solve_for_step(self));
        if (self->resolved)
            return VESTA_OK;
    }
    VESTA_TRY(factor_carefully(self));
    return solve_for_step(self);
}

static bool is_numerical_failure(vesta_status status)
{
    return status == VESTA_NOT_POSITIVE_DEFINITE || status == VESTA_NOT_FINITE;
}

/* Adds a multiple of a vector to the step, and evaluates the new trial point. */
static vesta_status move_trial(attempt *self, double multiple, const double *vector)
{
    linearization *linear = self->linear;
    VESTA_TRY(linear->device->vectors->combine(linear->device, linear->columns, multiple, NULL,
                                               vector, 1, linear->step));
    return linearization_try_cost(linear, &self->result->cost);
}

/* The last evaluation was at the end of the step. */
static vesta_status correct_for_curvature(attempt *self, double start_cost)
{
    linearization *linear = self->linear;
    step_result *result = self->result;
    double *correction = linear->scratch;
    const double goal = start_cost - good_quality * result->predicted;
    const double model = start_cost - result->predicted;
    for (int i = 0; i < MOST_CORRECTIONS && result->cost > goal; i++) {
        const double before = result->cost;
        result->corrected = true;
        VESTA_TRY(apply_damping(linear, -1, linear->step, correction));
        VESTA_TRY(linear->problem->operations->add_trial_descent(linear->problem, correction));
        const vesta_status status = precondition(self, correction, correction);
        if (status != VESTA_OK)
            return is_numerical_failure(status) ? VESTA_OK : status;
        VESTA_TRY(move_trial(self, 1, correction));
        if (result->cost - model <= least_contraction * (before - model))
            continue;
        return result->cost <= before ? VESTA_OK : move_trial(self, -1, correction);
    }
    return VESTA_OK;
}

/* A root of multiplicity k is k of Newton's steps away. This tries each k while the cost falls. */
static vesta_status extrapolate(attempt *self)
{
    const linearization *linear = self->linear;
    double *first = linear->scratch;
    VESTA_TRY(backend_copy(linear->device, first, linear->step, bytes_of_doubles(linear->columns)));
    for (int multiple = 2; multiple <= MOST_MULTIPLICITY; multiple++) {
        const double before = self->result->cost;
        VESTA_TRY(move_trial(self, 1, first));
        if (!(self->result->cost < before))
            return move_trial(self, -1, first);
    }
    return VESTA_OK;
}

/*
 * A camera that jumps past its points, or a scene that is mirrored along a free gauge, has no image
 * and so no cost. No later step could come back from there.
 */
static vesta_status refuse_dropping(attempt *self, double cost)
{
    const linearization *linear = self->linear;
    const double fall = cost - self->result->cost;
    if (!linear->hints.dropped_cost || fall <= suspect_share * cost)
        return VESTA_OK;
    double dropped = 0;
    VESTA_TRY(linear->hints.dropped_cost(linear->hints.user, linear->parameters, linear->trial,
                                         &dropped));
    self->result->usable = dropped <= suspect_share * fall;
    if (!self->result->usable)
        (void)VESTA_FAIL(VESTA_NOT_CONVERGED, "the step leaves points without an image");
    return VESTA_OK;
}

static vesta_status evaluate_step(attempt *self)
{
    const double cost = self->owner->point->cost;
    step_result *result = self->result;
    trial_numbers trial;
    VESTA_TRY(linearization_try_step(self->linear, &trial));
    result->norm = sqrt(trial.step_squares);
    result->largest_change = trial.largest_change;
    result->predicted = trial.slope - trial.curvature / 2;
    result->damped_share = trial.slope > 0 ? 1 - trial.curvature / trial.slope : 0;
    result->cost = trial.cost;
    result->undershot = cost - result->predicted < most_expected * cost &&
                        trial.cost > least_left * cost && trial.cost < most_left * cost;
    if (result->undershot && self->request.extrapolates)
        VESTA_TRY(extrapolate(self));
    else if (self->request.careful && isfinite(trial.cost) &&
             self->linear->problem->operations->add_trial_descent &&
             result->predicted > self->request.negligible)
        VESTA_TRY(correct_for_curvature(self, cost));
    result->usable = isfinite(result->cost);
    if (result->usable)
        VESTA_TRY(refuse_dropping(self, cost));
    else
        (void)VESTA_FAIL(VESTA_NOT_FINITE, "the trial cost is not finite");
    if (result->usable)
        result->achieved = cost - result->cost;
    return VESTA_OK;
}

static vesta_status try_once(step_solver *self, step_request request, double least_norm,
                             step_result *result)
{
    *result = (step_result){.radius = request.radius, .achieved = NAN};
    attempt run = {self, self->linear, request, least_norm, .result = result};
    vesta_status status = find_step(&run);
    if (status == VESTA_OK) {
        const double start = clock_seconds();
        status = evaluate_step(&run);
        self->summary->cost_seconds += clock_seconds() - start;
    } else if (is_numerical_failure(status)) {
        status = VESTA_OK;
    }
    self->summary->linear_iterations += result->linear_iterations;
    return status;
}

/* Whether a step is far longer than the parameters, and owes its length to small columns. */
static bool may_run_away(const step_solver *self, step_request request, const step_result *step)
{
    const point_numbers *point = self->point;
    const bool is_long = step->largest_change > runaway_length * point->largest_parameter;
    return self->linear->peak_norms && (self->has_runaway || (is_long && !request.exact)) &&
           uniform_share * point->largest_column * step->norm * step->norm > step->predicted;
}

/* A shorter step that neither gains nor promises as much would hide that the point is no minimum.
 */
static bool can_replace(const step_result *shorter, const step_result *step, double negligible)
{
    if (!shorter->usable || shorter->norm * runaway_length > step->norm)
        return false;
    return shorter->predicted >= step->predicted / 2 ||
           shorter->achieved > fmax(negligible, uniform_gain * step->achieved);
}

vesta_status step_try_backward(step_solver *self, double *cost)
{
    linearization *linear = self->linear;
    VESTA_TRY(linear->device->vectors->combine(linear->device, linear->columns, -1, NULL,
                                               linear->step, 0, linear->step));
    return linearization_try_cost(linear, cost);
}

vesta_status step_try(step_solver *self, step_request request, step_result *result)
{
    VESTA_TRY(try_once(self, request, 0, result));
    if (!may_run_away(self, request, result))
        return VESTA_OK;
    linearization *linear = self->linear;
    const int64_t bytes = bytes_of_doubles(linear->columns);
    VESTA_TRY(backend_copy(linear->device, linear->spare, linear->step, bytes));
    step_result shorter;
    VESTA_TRY(try_once(self, request, uniform_share * self->point->largest_column, &shorter));
    shorter.linear_iterations = result->linear_iterations += shorter.linear_iterations;
    if (can_replace(&shorter, result, request.negligible)) {
        self->has_runaway = true;
        *result = shorter;
        return VESTA_OK;
    }
    double same_cost = 0;
    VESTA_TRY(backend_copy(linear->device, linear->step, linear->spare, bytes));
    return linearization_try_cost(linear, &same_cost);
}
