#pragma once

#include "models/model.h"
#include "nonlinear/objective/objective.h"

/* Releases the Jacobian and the analysis, as a new group must. */
void model_forget_structure(vesta_model *self);

/*
 * minimize_objective() on the model's values. If it has a pose graph, this is from that graph's
 * start and relative to nearby origins. It is in graph/.
 */
VESTA_NODISCARD vesta_status graph_minimize(vesta_model *model, objective *problem,
                                            objective_hints hints,
                                            const vesta_minimize_options *options, double start,
                                            vesta_minimize_summary *summary);

/* graph_minimize(), once a scene has been moved onto distant priors. It is in alignment/. */
VESTA_NODISCARD vesta_status alignment_minimize(vesta_model *model, objective *problem,
                                                objective_hints hints,
                                                const vesta_minimize_options *options, double start,
                                                vesta_minimize_summary *summary);
