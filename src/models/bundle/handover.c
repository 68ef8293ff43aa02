#include "models/bundle/handover.h"

#include <math.h>

enum {
    TYPICAL_ITERATIONS = 20, /* Of a step on real files, until the cost is near its least. */
    /* Steps take more iterations as the damping falls, so this many more like the last are likely.
     */
    STEPS_AHEAD = 2
};

handover handover_start(const cost_model *costs, int64_t observations)
{
    const bundle_costs *bundle = &costs->bundle;
    const double count = (double)observations;
    return (handover){.iteration_seconds =
                          bundle->launch_seconds + bundle->iteration_seconds * count,
                      .analysis_seconds = bundle->analysis_seconds * count,
                      .exact_seconds = bundle->exact_seconds * count,
                      .prefers_exact = count < bundle->least_observations};
}

bool handover_is_due_at_once(handover *self)
{
    self->last_seconds = TYPICAL_ITERATIONS * self->iteration_seconds;
    return self->prefers_exact ||
           self->last_seconds - self->exact_seconds >= self->analysis_seconds;
}

bool handover_is_due(handover *self, int64_t iterations)
{
    if (iterations == 0)
        return false;
    self->last_seconds = self->iteration_seconds * (double)iterations;
    const double loss = self->last_seconds - self->exact_seconds;
    self->excess_seconds = fmax(self->excess_seconds + loss, 0);
    return loss > 0 && self->excess_seconds + STEPS_AHEAD * loss >= self->analysis_seconds;
}

bool handover_accepts(handover *self, double exact_seconds)
{
    const bool accepts =
        isfinite(exact_seconds) && (self->prefers_exact || exact_seconds < self->last_seconds);
    self->exact_seconds = fmax(self->exact_seconds, exact_seconds);
    self->excess_seconds = 0;
    self->prefers_exact = true;
    return accepts;
}

int64_t handover_patience(const handover *self)
{
    const double seconds =
        fmax(self->analysis_seconds - self->excess_seconds, 0) + self->exact_seconds;
    const double iterations = seconds / self->iteration_seconds;
    return iterations < INT32_MAX ? (int64_t)iterations + 1 : 0;
}

const char *handover_reason(const handover *self)
{
    return isfinite(self->exact_seconds)
               ? "a large bundle takes inexact steps while they cost less than exact ones"
               : "no direct method fits in memory";
}
