/* When a minimization stops: by the caller's tolerances, or at a minimum that is confirmed. */
#pragma once

#include "nonlinear/steps/step.h"

/* The default of min_radius. Below it any step is lost in rounding. */
static const double smallest_radius = 1e-32;
/* Noise in a callback may hide a fall of this share of the cost. */
static const double cost_noise = 1e-8;

typedef struct stopping {
    const vesta_minimize_options *options;
    const point_numbers *point; /* The present one, from which each step starts. */
    bool counts_constants;      /* As in the linearization. */
    bool promised;              /* Some trial has shown that the start is no minimum. */
    bool stopped;
    vesta_stop_reason reason;
} stopping;

/* Whether the caller has left any tolerance to the confirmed stop. */
bool stopping_confirms(const vesta_minimize_options *options);

/* The first rule to apply is the one reported. */
void stop_if(stopping *self, bool applies, vesta_stop_reason reason);

/* Whether a step would meet a tolerance that is set, or nearly, if the radius were to be trusted.
 */
bool stopping_is_in_doubt(const stopping *self, const step_result *step);

/* Applies the function and parameter tolerances, where they are set. */
void stopping_judge_step(stopping *self, const step_result *step);

/* The same for follow_ceres, where the model has no say. */
void stopping_judge_as_ceres(stopping *self, const step_result *step, bool has_moved);

/* Applies the limits on steps and on time. */
void stopping_judge_limits(stopping *self, const vesta_progress *progress);

/* Applies those, the least radius, and the gradient tolerance where it is set. */
void stopping_judge_progress(stopping *self, const vesta_progress *progress);
