#include "models/bundle/handover.h"

#include <math.h>

handover handover_start(const cost_model *costs, int64_t observations)
{
    const bundle_costs *bundle = &costs->bundle;
    const double count = (double)observations;
    return (handover){.iteration_seconds =
                          bundle->launch_seconds + bundle->iteration_seconds * count,
                      .analysis_seconds = bundle->analysis_seconds * count,
                      .exact_seconds = bundle->exact_seconds * count};
}

bool handover_starts_inexact(const cost_model *costs, int64_t observations)
{
    return (double)observations >= costs->bundle.least_observations;
}

bool handover_is_due(handover *self, int64_t iterations)
{
    self->last_seconds = self->iteration_seconds * (double)iterations;
    self->excess_seconds = fmax(self->excess_seconds + self->last_seconds - self->exact_seconds, 0);
    return self->excess_seconds >= self->analysis_seconds;
}

bool handover_accepts(handover *self, double exact_seconds)
{
    const bool accepts =
        isfinite(exact_seconds) && (self->is_analyzed || exact_seconds < self->last_seconds);
    self->exact_seconds = fmax(self->exact_seconds, exact_seconds);
    self->excess_seconds = 0;
    self->is_analyzed = true;
    return accepts;
}

int64_t handover_patience(const handover *self)
{
    const double iterations =
        (self->analysis_seconds - self->excess_seconds + self->exact_seconds) /
        self->iteration_seconds;
    return iterations < INT32_MAX ? (int64_t)iterations + 1 : 0;
}
