/* Where the solve of a pose graph starts, as vesta_start says. */
#pragma once

#include "models/graph/graph.h"

/*
 * May replace the model's values. Then it sets `last_start` to CHORDAL, and stores the cost that
 * they had. After a failure they are as they were.
 */
VESTA_NODISCARD vesta_status start_choose(const pose_graph *graph, objective *problem,
                                          const vesta_minimize_options *options,
                                          double *given_cost);
