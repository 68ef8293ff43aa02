#pragma once

#include "models/model.h"
#include "nonlinear/objective/objective.h"

/* graph_minimize(), once a scene has been moved onto distant priors. */
VESTA_NODISCARD vesta_status alignment_minimize(vesta_model *model, objective *problem,
                                                objective_hints hints,
                                                const vesta_minimize_options *options, double start,
                                                vesta_minimize_summary *summary);
