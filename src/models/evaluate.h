/* A model at some values: its residuals and their derivatives. */
#pragma once

#include "models/model.h"

/*
 * Queues the weighted residuals, and the costs and the Jacobian if they are asked for. A group's
 * derivatives follow those of the group before, with all its cells of one argument together.
 */
VESTA_NODISCARD vesta_status model_evaluate(const vesta_model *self, const vesta_evaluation *at);

/* What the observations that have no image at `trial` cost at `values`. */
VESTA_NODISCARD vesta_status model_dropped_cost(const vesta_model *self, const double *values,
                                                const double *trial, double *cost);

/* The device memory that this takes while it runs. */
int64_t model_dropped_cost_bytes(const vesta_model *self);

bool model_has_loss(const vesta_model *self);

/* VESTA_NOT_FINITE, naming the first weighted residual that is not, if there is one. */
VESTA_NODISCARD vesta_status model_check_finite(const vesta_model *self);
