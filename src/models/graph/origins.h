/*
 * A graph in map coordinates is solved relative to nearby origins. An edge's error takes only
 * differences, so a distant origin harms nothing but the resolution of the positions, which a stiff
 * edge needs.
 */
#pragma once

#include "models/graph/graph.h"

typedef struct graph_origins {
    double *offsets;           /* [values] What has been subtracted; NULL if nothing. */
    residual_group *residuals; /* The model's own, while it has copies with moved priors. */
    arena host, memory;
} graph_origins;

/* Moves the model's values and priors. After a failure they are as they were. */
VESTA_NODISCARD vesta_status origins_localize(const pose_graph *graph, graph_origins *self);

/* Undoes that, and releases `self`. Call it after a failure too. */
VESTA_NODISCARD vesta_status origins_restore(vesta_model *model, graph_origins *self);
