#pragma once

#include "models/model.h"

/* Releases the Jacobian and the analysis, as a new group must. */
void model_forget_structure(vesta_model *self);
