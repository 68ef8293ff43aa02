/* A model as a vesta_problem: a stored Jacobian, and the callbacks that fill it. */
#pragma once

#include "models/model.h"

typedef struct model_jacobian {
    vesta_problem problem;
    arena host, memory;
    vesta_evaluation last; /* The arrays of model_linearize(), once it has run. */
} model_jacobian;

/* Makes the model's `jacobian` if it has none, and brings it up to date with the losses. */
VESTA_NODISCARD vesta_status model_prepare_jacobian(vesta_model *self);

/* Also fills it, and its `last.residuals`, at the model's values. */
VESTA_NODISCARD vesta_status model_linearize(vesta_model *self);

void model_release_jacobian(vesta_model *self);

/* Releases the analysis too, as a new group must. */
void model_forget_structure(vesta_model *self);
