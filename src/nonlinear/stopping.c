/*
 * The rules that a caller sets. They look at the last step alone, as Ceres's do, after Madsen,
 * Nielsen and Tingleff, "Methods for non-linear least squares problems" (2004). A negative
 * tolerance is not set, and no comparison with it holds.
 */
#include "nonlinear/stopping.h"

#include <float.h>
#include <math.h>

/* Noise in a callback may hide this much of a residual. */
static const double residual_noise = 16 * DBL_EPSILON;

bool stopping_confirms(const vesta_minimize_options *options)
{
    return options->function_tolerance < 0 || options->gradient_tolerance < 0 ||
           options->parameter_tolerance < 0;
}

void stop_if(stopping *self, bool applies, vesta_stop_reason reason)
{
    if (applies && !self->stopped) {
        self->stopped = true;
        self->reason = reason;
    }
}

static bool is_short(const stopping *self, const step_result *step)
{
    const double tolerance = self->options->parameter_tolerance;
    return tolerance >= 0 &&
           step->norm <= tolerance * (sqrt(self->point->parameter_squares) + tolerance);
}

static bool is_small(const stopping *self, double fall)
{
    const double tolerance = self->options->function_tolerance;
    return tolerance >= 0 && fabs(fall) <= tolerance * fabs(self->point->cost);
}

/* Whether the model expects more of a step than the tolerances and rounding make negligible. */
static bool is_promising(const stopping *self, const step_result *step)
{
    const point_numbers *point = self->point;
    const double cost = fabs(point->cost);
    const double error = residual_noise * sqrt(point->largest_column * point->parameter_squares);
    const double negligible = fmax(self->options->function_tolerance, cost_noise) * cost +
                              error * (sqrt(2 * cost) + error);
    return step->predicted > negligible && !is_short(self, step);
}

bool stopping_is_in_doubt(const stopping *self, const step_result *step)
{
    return step->usable && (is_small(self, step->achieved) || !is_promising(self, step));
}

void stopping_judge_step(stopping *self, const step_result *step)
{
    self->promised |= is_promising(self, step);
    if (!step->usable || step->blocked)
        return;
    /* A rejected step can land on an equal cost far from the minimum, so the model must agree. */
    stop_if(self,
            is_small(self, step->achieved) && (step->accepted || is_small(self, step->predicted)),
            VESTA_STOP_FUNCTION_TOLERANCE);
    stop_if(self, !self->counts_constants && is_short(self, step), VESTA_STOP_PARAMETER_TOLERANCE);
}

void stopping_judge_as_ceres(stopping *self, const step_result *step, bool has_moved)
{
    self->promised |= is_promising(self, step);
    stop_if(self, step->valid && has_moved && !self->counts_constants && is_short(self, step),
            VESTA_STOP_PARAMETER_TOLERANCE);
    stop_if(self, step->valid && is_small(self, step->achieved), VESTA_STOP_FUNCTION_TOLERANCE);
}

void stopping_judge_limits(stopping *self, const vesta_progress *progress)
{
    const vesta_minimize_options *options = self->options;
    stop_if(self, progress->iteration >= options->max_iterations, VESTA_STOP_MAX_ITERATIONS);
    stop_if(self, options->max_seconds > 0 && progress->seconds >= options->max_seconds,
            VESTA_STOP_MAX_SECONDS);
}

void stopping_judge_progress(stopping *self, const vesta_progress *progress)
{
    const vesta_minimize_options *options = self->options;
    if (options->follow_ceres)
        stopping_judge_limits(self, progress);
    /* Where the gradient is zero, so is the step at every damping. */
    stop_if(self, progress->gradient_norm <= fmax(options->gradient_tolerance, 0),
            VESTA_STOP_GRADIENT_TOLERANCE);
    stopping_judge_limits(self, progress);
    stop_if(self,
            progress->radius <= options->min_radius &&
                (options->follow_ceres || options->min_radius > smallest_radius),
            VESTA_STOP_MIN_RADIUS);
}
