/*
 * The linear problems of a chordal start. Each has the model's own pattern, so it is posed by
 * giving the model other kinds, weights and constants for a while, and needs no analysis.
 */
#pragma once

#include "models/graph/graph.h"

typedef struct relaxation {
    const pose_graph *graph;
    objective *problem;
    stopping_rule rule;
    arena host, memory;

    /* In host memory. The caller fills the first three before it factors. */
    residual_group *residuals;
    uint32_t *held; /* [blocks] */
    double *values; /* Where the problem is linearized. */
    parameter_group *parameters;
    const double *strengths; /* [residuals] See relaxation_init(). */

    /* In device memory. */
    const double *device_strengths;
    uint32_t *device_held;
    double *zeros;         /* [residuals] */
    double *point, *moved; /* [values] */
    double *descent, *damping, *step;
} relaxation;

/*
 * Also finds each residual's strength: one weight for the rotation of a relative pose or of a prior
 * on a pose. Release `host` and `memory`, after a failure too.
 */
VESTA_NODISCARD vesta_status relaxation_init(relaxation *self, const pose_graph *graph,
                                             objective *problem, stopping_rule rule);

/* Makes `residuals[group]` the model's own without its loss, or else one that is zero. */
void relaxation_keep_group(relaxation *self, int32_t group, bool keep);

/*
 * Finds the `step` from `values` to the minimum. Between a solve and the next that reuses its
 * factor, only the residuals may change, and not their derivatives.
 */
VESTA_NODISCARD vesta_status relaxation_solve(relaxation *self, bool reuses_factor);
