/*
 * A step that gains little may only have been damped heavily, or cut short. So it stops nothing,
 * but asks for checks: careful, exact steps at larger radii. A check that gains shows that the
 * point was no minimum. Otherwise the point is one if
 *
 * - the undamped step is predicted to gain little too, which is the usual end; or
 * - the gradient is small, and a step that is predicted to gain somewhat more fails to. The linear
 *   model promises much that is not there where J is singular at the minimum, where a bundle's
 *   points recede to infinity, and where the residuals are rounding errors.
 *
 * Only falls in cost are compared, so the units of the residuals and the parameters do not matter.
 */
#include "nonlinear/confirmation.h"

#include <float.h>
#include <math.h>

enum {
    /*
     * A failed check looks the same on a plateau that a whole model is crossing, as in NIST's MGH10
     * and Eckerle4. Up to this many columns, steps are cheap enough to go on until none helps.
     */
    FEW_COLUMNS = 50,
    /* So many failures in a row, each with less radius, are not due to the length of the steps. */
    ROUNDED_STEPS = 8
};

/* A check aims at the first number of visible falls, and its failure counts up to the second. */
static const double aimed_falls = 16;
static const double most_falls = 100;
/* Or up to this many times the estimate of rounding in the cost. */
static const double rounding_margin = 16;
/* A step below this quality has not kept the model's promise. */
static const double poor_quality = 0.25;
/* Above this quality, the cost is concave along a step that minimizes the model. */
static const double concave_quality = 2;
/* With the damping's share in a step above this, the undamped step is likely to be far too long. */
static const double damped_share = 0.25;
/* Radii closer than this ratio give much the same step. */
static const double distinct_radii = 4;
/* Rounding is readily blamed for residuals of up to this share of the way from the start. */
static const double rounded_share = 1e-12;
/* Residuals that tend to zero with the parameters meet no rounding. They end at this share. */
static const double vanished_share = 1e-20;
/* A callback that cannot show a fall of this share of the cost has reached its own rounding. */
static const double unresolved_share = 1e-6;

confirmation confirmation_start(stopping *rules, linearization *linear)
{
    return (confirmation){.rules = rules,
                          .linear = linear,
                          .initial_cost = rules->point->cost,
                          .unconfirmed_cost = INFINITY};
}

void confirmation_forget_point(confirmation *self)
{
    self->check_radius = self->unseen_fall = 0;
    self->unconfirmed_cost = INFINITY;
    self->refuted = false;
}

static double cost_of(const confirmation *self)
{
    return fabs(self->rules->point->cost);
}

double confirmation_negligible_fall(const confirmation *self)
{
    return fmax(fabs(self->rules->options->function_tolerance), DBL_EPSILON) * cost_of(self);
}

/* The least fall that matters, and that a callback can be trusted to show. */
static double visible_fall(const confirmation *self)
{
    return fmax(confirmation_negligible_fall(self), cost_noise * cost_of(self));
}

/*
 * What the sizes of the parameters mean for the cost. A distant origin or one large parameter can
 * make the estimate of rounding far too high for the rest. So until many steps in a row have
 * failed, it is trusted only as far as it is small beside the way from the start.
 */
typedef struct resolution {
    double floor;       /* What rounding the parameters adds to the cost at a minimum, */
    double noise;       /* and how much that changes it elsewhere. */
    double whole_noise; /* The same, whatever the way from the start. */
    double vanished;    /* A cost that is nothing beside that way. */
} resolution;

static vesta_status find_resolution(const confirmation *self, resolution *result)
{
    weighted_sizes sizes;
    VESTA_TRY(linearization_weigh(self->linear, self->rules->point, &sizes));
    const double way = sqrt(sizes.travel);
    const double whole_error = DBL_EPSILON * sqrt(sizes.parameters);
    const double error =
        self->blames_rounding ? whole_error : fmin(whole_error, rounded_share * way);
    const double mean_residual = sqrt(2 * cost_of(self) / (double)self->linear->jacobian->rows);
    *result = (resolution){.floor = error * error,
                           .noise = error * (error + mean_residual),
                           .whole_noise = whole_error * (whole_error + mean_residual),
                           .vanished = vanished_share * vanished_share * sizes.travel};
    return VESTA_OK;
}

static bool gains(const confirmation *self, const step_result *step, const resolution *limits)
{
    const double quality = step_quality(step);
    /* Beside a saddle the gains are small, but grow. */
    if (quality > concave_quality &&
        step->predicted > fmax(limits->noise, cost_noise * cost_of(self)))
        return true;
    const bool by_chance = step->predicted <= limits->floor && quality < poor_quality;
    return trust_region_accepts(step) && !by_chance &&
           step->achieved > confirmation_negligible_fall(self);
}

/*
 * Plans the check after a step that was too short to tell anything. The part of a fall that the
 * damping holds back grows about in proportion to the radius.
 */
static void lengthen(confirmation *self, const step_result *step, const resolution *limits)
{
    const double aim = fmax(aimed_falls * visible_fall(self), rounding_margin / 2 * limits->noise);
    const double held_back = step->damped_share * step->predicted;
    const double growth = held_back > 0 ? fmax(aim / held_back, distinct_radii) : INFINITY;
    self->too_short = step->radius;
    self->aimed_radius = fmin(step->radius * growth, undamped_radius);
    self->check_radius = step->damped_share > damped_share ? self->aimed_radius : undamped_radius;
}

vesta_status confirmation_judge_step(confirmation *self, const step_result *step)
{
    const double cost = cost_of(self);
    const double negligible = confirmation_negligible_fall(self);
    if (trust_region_accepts(step))
        self->unseen_fall = 0;
    else if (step->achieved == 0)
        self->unseen_fall = fmax(self->unseen_fall, step->predicted);
    const bool may_vanish = cost <= DBL_EPSILON * DBL_EPSILON * fabs(self->initial_cost);
    const bool surely_gains = step->achieved > negligible && step_quality(step) >= poor_quality;
    if (surely_gains)
        self->rounded_steps = 0;
    if (!step->usable || (surely_gains && !may_vanish))
        return VESTA_OK;

    resolution limits;
    VESTA_TRY(find_resolution(self, &limits));
    self->rounded_steps += !surely_gains && step->predicted <= limits.whole_noise;
    self->blames_rounding |= self->rounded_steps >= ROUNDED_STEPS;
    stop_if(self->rules, may_vanish && cost <= limits.vanished, VESTA_STOP_FUNCTION_TOLERANCE);
    /* A rejected step that promised more than twice the negligible fall was merely too long. */
    if (gains(self, step, &limits) || step->predicted > fmax(2 * negligible, limits.floor))
        return VESTA_OK;
    /* This bounds the fall at a radius of 1, which measures the gradient. */
    self->is_level = step->predicted / fmin(step->radius, 1) <=
                     fmax(most_falls * visible_fall(self), rounding_margin * limits.whole_noise);
    if (self->rules->point->cost < self->unconfirmed_cost - negligible) {
        self->too_long = INFINITY;
        lengthen(self, step, &limits);
    }
    return VESTA_OK;
}

/* Ordinary steps go on. There are no more checks until they have made progress. */
static void end_checks(confirmation *self, bool refuted)
{
    self->check_radius = 0;
    self->unconfirmed_cost = self->rules->point->cost;
    self->refuted = refuted;
}

/* Bisects for a radius whose step is long enough to show a gain, and short enough to deserve one.
 */
static void narrow_checks(confirmation *self, const step_result *step, const resolution *limits,
                          bool too_long)
{
    if (too_long)
        self->too_long = step->radius;
    else
        lengthen(self, step, limits);
    if (self->check_radius >= self->too_long)
        self->check_radius = fmin(self->aimed_radius, sqrt(self->too_short * self->too_long));
    if (self->too_long < distinct_radii * self->too_short || self->too_short >= undamped_radius)
        end_checks(self, false);
}

vesta_status confirmation_judge_check(confirmation *self, const step_result *step, bool *progress)
{
    resolution limits;
    VESTA_TRY(find_resolution(self, &limits));
    *progress = gains(self, step, &limits);
    if (*progress) {
        confirmation_forget_point(self);
        return VESTA_OK;
    }
    const double visible = visible_fall(self);
    const double most = fmax(most_falls * visible, rounding_margin * limits.noise);
    const bool too_long = !step->usable || step->predicted > most;
    const bool undamped = step->radius >= undamped_radius && !step->cut_short;
    const bool failed =
        step->predicted > fmax(visible, limits.noise) && step_quality(step) < poor_quality;
    if (too_long || !(undamped || failed)) {
        narrow_checks(self, step, &limits, too_long);
        return VESTA_OK;
    }
    const bool is_large = self->linear->jacobian->columns > FEW_COLUMNS;
    const bool at_rounding = step->predicted > most_falls * visible;
    stop_if(self->rules, undamped || (is_large && self->is_level),
            at_rounding ? VESTA_STOP_PARAMETER_TOLERANCE : VESTA_STOP_FUNCTION_TOLERANCE);
    end_checks(self, true);
    return VESTA_OK;
}

bool confirmation_has_stalled(const confirmation *self, const step_result *step)
{
    return step->usable && step->predicted <= DBL_EPSILON * cost_of(self);
}

void confirmation_judge_stall(confirmation *self)
{
    stop_if(self->rules, self->refuted && self->is_level, VESTA_STOP_FUNCTION_TOLERANCE);
    stop_if(self->rules, self->unseen_fall > unresolved_share * cost_of(self),
            VESTA_STOP_PARAMETER_TOLERANCE);
}
