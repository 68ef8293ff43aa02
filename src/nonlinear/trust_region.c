/*
 * The radius grows smoothly after a good step, and shrinks ever faster after bad ones: Nielsen,
 * "Damping parameter in Marquardt's method" (1999). The same history of steps tells when they need
 * the remedies of step.c.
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

/* A step is taken if it achieves this share of the predicted fall in cost. */
static const double least_quality = 1e-3;
/* Ceres's limits. Outside them the damping is lost in rounding, or the step is. */
static const double largest_radius = 1e16;
static const double smallest_radius = 1e-32;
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

trust_region trust_region_start(double radius, bool may_be_careful)
{
    return (trust_region){.radius = radius,
                          .shrink = 2,
                          .may_be_careful = may_be_careful,
                          .started_small = radius < small_radius};
}

bool trust_region_accepts(const step_result *step)
{
    return step_quality(step) > least_quality;
}

bool trust_region_extrapolates(const trust_region *self)
{
    return self->may_be_careful && self->undershot_steps >= UNDERSHOT_STEPS;
}

static void note_difficulty(trust_region *self, const step_result *step)
{
    self->poor_steps += step_quality(step) < good_quality;
    self->undershot_steps += step->undershot;
    /* If the least damping that J'J can hold is too much, then J'J has lost a direction. */
    const bool is_stiff = step->radius >= resolved_radius && step->damped_share > held_back_share;
    self->careful |= self->may_be_careful && (is_stiff || self->poor_steps >= CRAWLING_STEPS);
}

static double radius_limit(const trust_region *self, const step_result *step)
{
    if (self->careful)
        return step->damped_share > resolved_share ? utmost_radius
                                                   : fmax(step->radius, undamped_radius);
    return self->may_be_careful ? resolved_radius : largest_radius;
}

void trust_region_follow(trust_region *self, const step_result *step)
{
    note_difficulty(self, step);
    if (!trust_region_accepts(step)) {
        self->radius = step->radius / self->shrink;
        self->shrink *= 2;
        self->started_small = false;
        return;
    }
    const double excess = 2 * step_quality(step) - 1;
    const double growth = self->careful && !step->corrected ? quick_growth : usual_growth;
    self->radius = fmin(step->radius / fmax(1 / growth, 1 - excess * excess * excess),
                        radius_limit(self, step));
    self->shrink = 2;
    self->started_small &= self->radius < small_radius;
}

void trust_region_widen(trust_region *self)
{
    self->radius *= quick_growth;
    self->started_small = self->radius < small_radius;
}

void trust_region_adopt(trust_region *self, const step_result *step)
{
    self->careful = true;
    trust_region_follow(self, step);
}

/* A radius so small that its steps are lost in rounding would stall where a larger one gains. */
void trust_region_resume(trust_region *self, const step_result *last_check)
{
    self->radius = fmax(self->radius, fmin(last_check->radius, resumed_radius));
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
    self->started_small = false;
    return true;
}

bool trust_region_has_collapsed(const trust_region *self)
{
    return self->radius < smallest_radius;
}
