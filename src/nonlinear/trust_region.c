/*
 * The radius grows smoothly after a good step, and shrinks ever faster after bad ones: Nielsen,
 * "Damping parameter in Marquardt's method" (1999). The same history of steps tells when they need
 * the remedies of steps/step.c.
 *
 * A dogleg's length follows Ceres's rules. The radius is kept up meanwhile, so that damped steps
 * can take over where the problem needs those remedies, or a minimum is to be confirmed.
 */
#include "nonlinear/trust_region.h"

#include <float.h>
#include <math.h>

enum {
    /* So many steps short of their predictions mean a crawl along a valley that curves. */
    CRAWLING_STEPS = 20,
    /* So many steps that undershoot alike mean a multiple root. */
    UNDERSHOT_STEPS = 4,
    /* Where the residuals have a kink, a step may be right to go as far as it does. */
    MOST_RETREATS = 12
};

/* Ceres's limit. Above it the damping is lost in rounding. */
static const double largest_radius = 1e16;
/* Ceres's least damping for the Newton step of a dogleg, and how it changes after a step. */
static const double largest_newton_radius = 1e8;
static const double newton_growth = 5, newton_shrinkage = 10;
/* A dogleg that is taken below this quality still halves the length. */
static const double poor_quality = 0.25;
/* Below this radius the damping outweighs J'J, and shortens a step in proportion. */
static const double small_radius = 1;
/* After checks, the radius goes back up to at most the default start. */
static const double resumed_radius = 1e4;
/* The most that one step multiplies the radius by: Nielsen's, and where the radius is far off. */
static const double usual_growth = 3;
static const double quick_growth = 10;
/* A retreat shortens the step by this factor, since its length may be off by many powers of ten. */
static const double retreat_factor = 100;
/* A step is held back by its damping if that has this share in it. */
static const double held_back_share = 0.5;

trust_region trust_region_start(const vesta_minimize_options *options, bool may_be_careful)
{
    const bool is_damped = options->strategy == VESTA_STRATEGY_LEVENBERG_MARQUARDT;
    const double radius = options->initial_radius;
    return (trust_region){.options = options,
                          .radius = radius,
                          .length = is_damped ? 0 : radius,
                          .newton_radius = largest_newton_radius,
                          .shrink = 2,
                          .may_be_careful = may_be_careful,
                          .started_small =
                              radius < small_radius && is_damped && !options->follow_ceres};
}

step_request trust_region_request(const trust_region *self)
{
    if (self->length > 0)
        return (step_request){.radius = self->newton_radius, .length = self->length};
    return (step_request){.radius = self->radius,
                          .careful = self->careful,
                          .extrapolates =
                              self->may_be_careful && self->undershot_steps >= UNDERSHOT_STEPS};
}

double trust_region_size(const trust_region *self)
{
    return self->length > 0 ? self->length : self->radius;
}

static double within_max_radius(const trust_region *self, double radius)
{
    return self->options->max_radius > 0 ? fmin(radius, self->options->max_radius) : radius;
}

static void note_difficulty(trust_region *self, const step_result *step)
{
    self->poor_steps += step_quality(step) < good_quality;
    self->undershot_steps += step->undershot;
    /* If the least damping that J'J can hold is too much, then J'J has lost a direction. */
    const double least_damped = self->length > 0 ? largest_newton_radius / 2 : resolved_radius;
    const bool is_stiff = step->radius >= least_damped && step->damped_share > held_back_share;
    self->careful |= self->may_be_careful && (is_stiff || self->poor_steps >= CRAWLING_STEPS);
}

static double radius_limit(const trust_region *self, const step_result *step)
{
    if (self->careful)
        return step->damped_share > resolved_share ? utmost_radius
                                                   : fmax(step->radius, undamped_radius);
    if (self->may_be_careful)
        return resolved_radius;
    return fmax(self->options->max_radius, largest_radius);
}

/* Ceres tries a rejected step again for as long as half of the length still holds it. */
static void follow_dogleg(trust_region *self, const step_result *step)
{
    const bool follows_ceres = self->options->follow_ceres;
    if (!step->valid) {
        self->newton_radius = fmin(step->newton_radius, self->newton_radius) / newton_shrinkage;
        self->length /= follows_ceres ? 1 : 2;
    } else if (!step->accepted || step->merit < poor_quality) {
        self->length = (follows_ceres ? self->length : step->length) / 2;
    } else if (step->merit > good_quality) {
        self->length = fmax(self->length, usual_growth * step->length);
    }
    if (step->accepted)
        self->newton_radius = fmin(newton_growth * step->newton_radius, largest_newton_radius);
    if (!follows_ceres)
        self->length = self->careful ? 0 : within_max_radius(self, self->length);
}

void trust_region_follow(trust_region *self, const step_result *step)
{
    note_difficulty(self, step);
    if (self->length > 0)
        follow_dogleg(self, step);
    if (!step->accepted) {
        self->radius = step->radius / self->shrink;
        self->shrink *= 2;
        self->started_small = false;
        return;
    }
    const double excess = 2 * step->merit - 1;
    const double growth = self->careful && !step->corrected ? quick_growth : usual_growth;
    self->radius = fmin(step->radius / fmax(1 / growth, 1 - excess * excess * excess),
                        within_max_radius(self, radius_limit(self, step)));
    self->shrink = 2;
    self->started_small &= self->radius < small_radius;
}

void trust_region_widen(trust_region *self)
{
    const double wanted = self->radius * quick_growth;
    self->radius = within_max_radius(self, wanted);
    self->started_small = self->radius < small_radius && self->radius == wanted;
}

void trust_region_adopt(trust_region *self, const step_result *step)
{
    self->careful = true;
    self->length = 0;
    trust_region_follow(self, step);
}

/* A radius so small that its steps are lost in rounding would stall where a larger one gains. */
void trust_region_resume(trust_region *self, const step_result *last_check)
{
    self->length = 0;
    self->radius =
        within_max_radius(self, fmax(self->radius, fmin(last_check->radius, resumed_radius)));
}

bool trust_region_retreat(trust_region *self, const step_result *step)
{
    /* From this radius down, the damping shortens the step in proportion. */
    const double damping_radius =
        fmax(step->radius * step->damped_share, fmin(step->radius, small_radius));
    const double radius = damping_radius / retreat_factor;
    if (self->retreats == MOST_RETREATS || radius < DBL_EPSILON)
        return false;
    self->retreats++;
    self->radius = radius;
    self->length = fmin(self->length, step->length / retreat_factor);
    self->started_small = false;
    return true;
}

bool trust_region_has_collapsed(const trust_region *self)
{
    return trust_region_size(self) < self->options->min_radius || self->newton_radius < DBL_EPSILON;
}
