/*
 * A model turns arrays in host memory into a vesta_problem that is evaluated where the context
 * computes. It borrows the arrays and the context.
 *
 * When a function of a model fails, error_message() says why.
 */
#pragma once

#include "models/loss.h"
#include "support/status.h"
#include "vesta/minimize.h"

BEGIN_C_LINKAGE

typedef struct model model;

/* Pays what the first evaluation on a CUDA context otherwise would, to load the kernels. */
VESTA_NODISCARD vesta_status model_load_kernels(vesta_context *context);

/* Its `jacobian`, `constant_blocks` and `parameter_count` are filled in. */
const vesta_problem *model_problem(const model *self);

/* The borrowed host array of parameters: a bal_problem's `parameters`, or a g2o_graph's `poses`. */
double *model_parameters(const model *self);

/*
 * Runs vesta_minimize() on model_parameters(), in place, and relative to nearby origins. Returns
 * its status. The final cost is that of the parameters as they are left. Call it once for a model.
 */
VESTA_NODISCARD vesta_status model_minimize(model *self, const vesta_minimize_options *options,
                                            vesta_minimize_summary *summary);

/*
 * Evaluates at model_parameters() into the problem's Jacobian, and waits.
 *
 * @param residuals  Receives [rows] residuals in device memory, which the model owns.
 * @param cost       May be NULL.
 */
VESTA_NODISCARD vesta_status model_evaluate(model *self, const double **residuals, double *cost);

void model_destroy(model *self);

END_C_LINKAGE
