/*
 * Non-monotonic steps may climb the side of a narrow valley, as long as the way from an earlier
 * point has paid as a whole: Conn, Gould and Toint, "Trust-region methods" (2000), section 10.1.
 */
#include "nonlinear/acceptance.h"

#include <math.h>

/* A check that achieves this share of its prediction has shown a gain, whatever the options. */
static const double check_quality = 1e-3;

acceptance acceptance_start(const vesta_minimize_options *options, double cost)
{
    return (acceptance){.min_quality = options->min_step_quality,
                        .patience = options->nonmonotonic_steps,
                        .best_cost = cost,
                        .reference = {cost, 0},
                        .candidate = {cost, 0}};
}

void acceptance_judge(const acceptance *self, bool is_check, step_result *step)
{
    step->merit = step_quality(step);
    if (self->patience > 0 && step->usable && step->predicted > 0)
        step->merit = fmax(step->merit, (self->reference.cost - step->cost) /
                                            (self->reference.promised + step->predicted));
    step->accepted = step->merit > (is_check ? check_quality : self->min_quality);
}

void acceptance_follow(acceptance *self, const step_result *step)
{
    const bool is_best = step->cost < self->best_cost;
    self->reference.promised += step->predicted;
    self->candidate.promised += step->predicted;
    self->best_cost = fmin(self->best_cost, step->cost);
    self->waited = is_best ? 0 : self->waited + 1;
    if (is_best || step->cost > self->candidate.cost)
        self->candidate = (milestone){step->cost, 0};
    if (self->waited == self->patience)
        self->reference = self->candidate;
}

void acceptance_end_patience(acceptance *self)
{
    self->patience = 0;
}
