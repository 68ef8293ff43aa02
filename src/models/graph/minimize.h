#pragma once

#include "models/model.h"
#include "nonlinear/objective/objective.h"

/*
 * minimize_objective() on the model's values. If it has a pose graph, this is from that graph's
 * start and relative to nearby origins.
 */
VESTA_NODISCARD vesta_status graph_minimize(vesta_model *model, objective *problem,
                                            objective_hints hints,
                                            const vesta_minimize_options *options, double start,
                                            vesta_minimize_summary *summary);
