/* The objective of a bundle, which finds inexact steps by conjugate gradients on S. */
#pragma once

#include "models/bundle/scene.h"
#include "nonlinear/objective/objective.h"
#include "solve/iterative/conjugate_gradients.h"

typedef struct bundle_objective {
    objective base;
    const vesta_model *model; /* NULL unless it is in use. */
    const bundle_operations *passes;
    bundle scene;
    bool has_gaps; /* Some columns get no results from the back end. */
    arena memory;
    conjugate_solver conjugate;
    const double *trial; /* The values last evaluated. */
    double *cameras;     /* A camera vector. */

    /* For whoever weighs it against exact steps. */
    int64_t iterations;     /* Counted up by each solve. */
    int64_t exact_patience; /* An exact solve gives up after so many iterations; 0 for never. */
    bool has_overflowed;    /* Some number has left the range of a float. */
    const char *reason;     /* For the summary. */
} bundle_objective;

/* Whether a model's kind, and its present weights, suit it. */
VESTA_NODISCARD vesta_status bundle_objective_serves(const vesta_model *model, bool *serves);

/*
 * Leaves it unused if the model is no bundle, and `other_bytes` of the memory budget free. May stop
 * part-way: bundle_objective_release() accepts that, and zeros.
 */
VESTA_NODISCARD vesta_status bundle_objective_init(bundle_objective *self, const vesta_model *model,
                                                   int64_t other_bytes);

/* Takes up the model's present measurements, weights and loss. */
void bundle_objective_refresh(bundle_objective *self);

void bundle_objective_release(bundle_objective *self);
