/* Moving a model's values by a step. */
#pragma once

#include "models/model.h"

VESTA_NODISCARD vesta_status model_move(const vesta_model *self, const double *values,
                                        const double *step, double *moved);

/* As objective_hints has it. */
VESTA_NODISCARD vesta_status model_column_sizes(const vesta_model *self, const double *values,
                                                double *sizes);
