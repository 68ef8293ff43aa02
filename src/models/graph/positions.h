/* The second stage of a chordal start. Values are in host memory. */
#pragma once

#include "models/graph/rotations.h"

/*
 * Takes the relaxation's `values`, whose rotations are new, and replaces their positions. `given`
 * has the values from before the first stage.
 */
VESTA_NODISCARD vesta_status positions_relax(relaxation *linear, rotation_components components,
                                             const double *given);
