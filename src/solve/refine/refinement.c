/*
 * Iterative refinement with residuals in double-double arithmetic, as in Carson and Higham,
 * "Accelerating the solution of linear systems by iterative refinement in three precisions" (2018).
 *
 * Every step solves with the factor once, and takes the true residual of x + step. While that falls
 * fast it is the next x. Otherwise the two residuals differ by H step, which is all that conjugate
 * gradients need: so they cost no further product, and convergence is never judged by a recurrence.
 */
#include "solve/refine/refinement.h"

#include "base/sizes.h"
#include "formulas/guards.h"

#include <float.h>

enum {
    /* About as many as an FP64 factorization costs on a large problem, where FP64 is fast. */
    FEW_STEPS = 20,
    MANY_STEPS = 60,
    STEPS_PER_PATIENCE = 6 /* Progress is judged over this fraction of the steps allowed. */
};

/* With the rounding of x, this keeps the backward error below 1e-15. */
static const double system_tolerance = 2 * DBL_EPSILON;
/* A least-squares misfit may be far smaller than J x, so go on until rounding x matters most. */
static const double least_squares_tolerance = DBL_EPSILON / 32;
/* Entries of x down to 1e-8 of the largest are then right to the last digit. */
static const double extra_aim = 1e-24;
/* When a plain step shrinks the residual this much, conjugate directions add little. */
static const double fast_fall = 1e-3;
/* Rounding x may change H x by at most this fraction of g. */
static const double most_rounding = 1e-3;
/* Underflow changes a scaled residual by 1e-161 at most, which is nothing beside this. */
static const double least_safe_residual = 1e-120;

/*
 * The chance that a probe has too little of a null vector for its residual to show it. A lower one
 * takes more steps, which only a small matrix can afford.
 */
static const double largest_probe_chance = 1e-3;
static const double probe_chance_per_column = 1e-7;

typedef enum error_measure {
    ERROR_BACKWARD, /* The residual, relative to x. */
    ERROR_FORWARD,  /* The last step, relative to x. */
    ERROR_RESIDUAL  /* The residual, relative to the right-hand side. */
} error_measure;

typedef struct goal {
    error_measure measure;
    double enough;
    double aim; /* At most `enough`; pursued for as long as each step halves the error. */
    int most_steps;
} goal;

/* One solve in progress. */
typedef struct progress {
    linear_method *method;
    const residual_workspace *residuals;
    refinement_vectors vectors;
    right_side side;
    goal goal;
    int steps;
    double errors[MANY_STEPS]; /* The least so far, after each step. */
    double backward_error;
    double side_size, solution_size;
    double residual_size, fall; /* The last true residual, and its ratio to the one before. */
    double unit;                /* `step` and `image` are divided by this power of two. */
    double curvature;           /* p'H p; 0 when there is no p, and the residual is a true one. */
    double stretch; /* The most that a conjugate step was longer than its plain one, or 1. */
} progress;

static int steps_allowed(const linear_method *method)
{
    return has_slow_doubles(method->device) ? MANY_STEPS : FEW_STEPS;
}

/* QR promises more than a small residual of the normal equations, so it is held to its steps. */
static goal goal_for(const linear_method *method, refinement_target target)
{
    if (target.extra)
        return (goal){ERROR_FORWARD, DBL_EPSILON / 4, extra_aim, MANY_STEPS};
    if (method->precision != VESTA_PRECISION_MIXED)
        return (goal){ERROR_FORWARD, GUARDED_TOLERANCE, GUARDED_AIM, MANY_STEPS};
    const bool forward =
        method_prefers_residuals(method) || (target.digits && target.tolerance == 0);
    const bool normal_equations = method->matrix->symmetry == VESTA_GENERAL && !forward;
    const double tolerance =
        fmax(target.tolerance, normal_equations ? least_squares_tolerance : system_tolerance);
    return (goal){forward ? ERROR_FORWARD : ERROR_BACKWARD, tolerance, tolerance,
                  steps_allowed(method)};
}

/* y = a x + b y */
static vesta_status combine(const progress *self, double a, const double *x, double b, double *y)
{
    backend *device = self->method->device;
    return device->vectors->combine(device, self->method->matrix->columns, a, NULL, x, b, y);
}

static vesta_status dot(const progress *self, const double *x, const double *y, double *result)
{
    const vesta_matrix *matrix = self->method->matrix;
    return context_reduce(matrix->context, REDUCE_DOT, matrix->columns, x, y, 1, result);
}

/* y = x + a step */
static vesta_status move(const progress *self, const double_double *x, double a, const double *step,
                         double_double *y)
{
    backend *device = self->method->device;
    return device->double_double->add(device, self->method->matrix->columns, x, a, step, y);
}

/* Scaling the residual to about 1 keeps it in FP32's range, and every product below in FP64's. */
static vesta_status solve_for_step(progress *self)
{
    linear_method *method = self->method;
    double *step = self->vectors.step;
    self->unit = ldexp(1, ilogb(fmax(self->residual_size, DBL_MIN)));
    if (self->steps == 0 && self->side.b && method_prefers_residuals(method)) {
        VESTA_TRY(method_apply_factor(method, self->side.b, step));
        return combine(self, ldexp(1 / self->unit, self->side.exponent), step, 0, step);
    }
    VESTA_TRY(combine(self, 1 / self->unit, self->vectors.residual, 0, step));
    return method_apply_factor(method, NULL, step);
}

/* The error is not finite if anything overflowed, or an iterative method gave up. */
static vesta_status try_step(progress *self, double *error)
{
    const refinement_vectors *vectors = &self->vectors;
    double largest[MEASURES];
    VESTA_TRY(solve_for_step(self));
    VESTA_TRY(
        move(self, self->steps > 0 ? vectors->x : NULL, self->unit, vectors->step, vectors->trial));
    VESTA_TRY(residual_compute(self->residuals, self->side, vectors->trial, vectors->step,
                               vectors->trial_residual, largest));
    const double size = largest[MEASURE_SOLUTION];
    self->fall = largest[MEASURE_RESIDUAL] / self->residual_size;
    self->residual_size = largest[MEASURE_RESIDUAL];
    self->solution_size = size;
    self->backward_error = self->residual_size / size;
    const double errors[] = {[ERROR_BACKWARD] = self->backward_error,
                             [ERROR_FORWARD] = self->unit * largest[MEASURE_STEP] / size,
                             [ERROR_RESIDUAL] = self->residual_size / self->side_size};
    *error = errors[self->goal.measure];
    if (!isfinite(size) || !isfinite(self->residual_size) || self->method->unconverged)
        *error = HUGE_VAL;
    self->errors[self->steps] =
        self->steps > 0 ? fmin(*error, self->errors[self->steps - 1]) : *error;
    self->steps++;
    return VESTA_OK;
}

/* Where the factor makes steps too short, they understate the error by as much. */
static double enough(const progress *self)
{
    return self->goal.enough / (self->goal.measure == ERROR_FORWARD ? self->stretch : 1);
}

/* A step measures the error only if it came from a true residual. */
static bool has_arrived(const progress *self, double error)
{
    if (!(error <= enough(self)) || (self->goal.measure == ERROR_FORWARD && self->curvature != 0))
        return false;
    return error <= self->goal.aim || self->steps == self->goal.most_steps ||
           (self->steps > 1 && error > self->errors[self->steps - 2] / 2);
}

/* Any x that is large enough has a small backward error, if H is singular. */
static bool is_suspiciously_large(const progress *self)
{
    const double growth = self->solution_size / self->side_size;
    if (self->goal.measure == ERROR_RESIDUAL) /* No FP32 factor can vouch for more. */
        return FLT_EPSILON * growth > 1;
    return self->goal.measure == ERROR_BACKWARD && DBL_EPSILON * growth > most_rounding;
}

/* Whether the steps that are left would be too few at the recent rate. */
static bool is_hopeless(const progress *self)
{
    const int patience = self->goal.most_steps / STEPS_PER_PATIENCE;
    if (self->steps <= patience)
        return false;
    const double least = self->errors[self->steps - 1];
    const double rate = log(self->errors[self->steps - 1 - patience] / least) / patience;
    const int steps_left = self->goal.most_steps - self->steps;
    return steps_left == 0 || log(least / enough(self)) > rate * steps_left;
}

static void take_plain_step(progress *self)
{
    const refinement_vectors before = self->vectors;
    self->vectors.x = before.trial;
    self->vectors.trial = before.x;
    self->vectors.residual = before.trial_residual;
    self->vectors.trial_residual = before.residual;
    self->curvature = 0;
}

/*
 * Rounding makes the factor's solve slightly nonlinear, so the new direction is made conjugate to
 * the last one explicitly (flexible CG). Leaves `curvature` not positive if H is not definite.
 */
static vesta_status take_conjugate_step(progress *self)
{
    const refinement_vectors *vectors = &self->vectors;
    double *step_image = vectors->trial_residual;
    double memory = 0;
    double slope = 0;
    VESTA_TRY(combine(self, 1 / self->unit, vectors->residual, -1 / self->unit, step_image));
    if (self->curvature > 0) {
        VESTA_TRY(dot(self, vectors->step, vectors->image, &memory));
        memory /= -self->curvature;
    }
    VESTA_TRY(combine(self, 1, vectors->step, memory, vectors->direction));
    VESTA_TRY(combine(self, 1, step_image, memory, vectors->image));
    VESTA_TRY(dot(self, vectors->direction, vectors->image, &self->curvature));
    VESTA_TRY(dot(self, vectors->direction, vectors->residual, &slope));
    const double length = slope / self->curvature;
    self->stretch = fmax(self->stretch, length / self->unit);
    VESTA_TRY(
        move(self, self->steps > 1 ? vectors->x : NULL, length, vectors->direction, vectors->x));
    return combine(self, -length, vectors->image, 1, vectors->residual);
}

/* Leaves the solution in `trial`. */
static vesta_status iterate(progress *self, bool *reached)
{
    for (;;) {
        double error = 0;
        VESTA_TRY(try_step(self, &error));
        const bool arrived = has_arrived(self, error);
        *reached = arrived && !is_suspiciously_large(self);
        if (arrived || !isfinite(error) || is_hopeless(self))
            return VESTA_OK;
        if (self->fall < fast_fall || error <= enough(self)) {
            take_plain_step(self);
            continue;
        }
        VESTA_TRY(take_conjugate_step(self));
        if (!(self->curvature > 0))
            return VESTA_OK;
    }
}

/* No precision helps with a right-hand side that is not finite. */
static vesta_status check_side(const linear_method *method, right_side side)
{
    const vesta_matrix *matrix = method->matrix;
    bool finite = false;
    VESTA_TRY(context_all_finite(matrix->context, side.b ? matrix->rows : matrix->columns,
                                 side.b ? side.b : side.g, &finite));
    return finite ? VESTA_OK : method_fail_not_finite();
}

/* Takes the residual of x = 0. Its size is infinite if the diagonal is. */
static vesta_status measure_side(progress *self)
{
    double largest[MEASURES];
    VESTA_TRY(
        residual_compute(self->residuals, self->side, NULL, NULL, self->vectors.residual, largest));
    self->side_size = isfinite(largest[MEASURE_SOLUTION]) ? largest[MEASURE_RESIDUAL] : HUGE_VAL;
    self->residual_size = self->side_size;
    return VESTA_OK;
}

/* A residual that underflows would pass for convergence, so a tiny side is scaled up to about 1. */
static vesta_status start(progress *self)
{
    const vesta_matrix *matrix = self->method->matrix;
    VESTA_TRY(measure_side(self));
    double size = self->side_size;
    if (size >= least_safe_residual)
        return VESTA_OK;
    if (self->side.b)
        VESTA_TRY(context_reduce(matrix->context, REDUCE_ABSOLUTE_MAX, matrix->rows, self->side.b,
                                 NULL, 1, &size));
    if (!(size > 0 && size < 1))
        return VESTA_OK;
    self->side.exponent = -ilogb(fmax(size, DBL_MIN));
    return measure_side(self);
}

static vesta_status store_solution(const progress *self, double *x)
{
    backend *device = self->method->device;
    VESTA_TRY(device->double_double->round(device, self->method->matrix->columns,
                                           self->vectors.trial, x));
    return self->side.exponent ? combine(self, ldexp(1, -self->side.exponent), x, 0, x) : VESTA_OK;
}

vesta_status refinement_solve(refinement *self, refinement_target target, right_side side,
                              double *x, refinement_outcome *outcome)
{
    linear_method *method = self->method;
    progress run = {method, &self->residuals,         self->vectors,
                    side,   goal_for(method, target), .stretch = 1};
    VESTA_TRY(start(&run));
    *outcome = (refinement_outcome){.reached = run.side_size == 0};
    if (outcome->reached)
        return method->device->vectors->fill(method->device, method->matrix->columns, 0, x);
    if (!isfinite(run.side_size)) {
        VESTA_TRY(check_side(method, side));
        /* J'J is out of FP64's range. QR does without it, and so gives what DOUBLE promises. */
        outcome->reached = method_prefers_residuals(method) && !target.extra &&
                           method->precision == VESTA_PRECISION_DOUBLE;
        outcome->backward_error = NAN;
        return outcome->reached ? method_apply_factor(method, side.b, x) : VESTA_OK;
    }
    VESTA_TRY(iterate(&run, &outcome->reached));
    outcome->steps = run.steps;
    outcome->backward_error = run.backward_error;
    return outcome->reached ? store_solution(&run, x) : VESTA_OK;
}

/*
 * No step changes the residual along a null vector v, so it stays as large as the probe's share of
 * v, which is about 1. Of that, some entry has at least 1 / sqrt(columns).
 */
vesta_status refinement_solves_probe(refinement *self, bool extra, bool *reached)
{
    linear_method *method = self->method;
    backend *device = method->device;
    const int64_t columns = method->matrix->columns;
    const damped_diagonal terms = {self->residuals.diagonal, method->shift, method->free_columns};
    const double chance = fmin(largest_probe_chance, probe_chance_per_column * (double)columns);
    const double tolerance = chance / sqrt((double)columns);
    const goal small_residual = {ERROR_RESIDUAL, tolerance, tolerance, steps_allowed(method)};
    progress run = {method,
                    &self->residuals,
                    self->vectors,
                    {.g = method->given},
                    extra ? goal_for(method, (refinement_target){.extra = true}) : small_residual,
                    .stretch = 1};
    VESTA_TRY(device->vectors->draw_probe(device, columns, terms, NULL, 0, method->given));
    VESTA_TRY(measure_side(&run));
    return iterate(&run, reached);
}
