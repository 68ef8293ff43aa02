/* Seeing a model as a bundle, and putting its observations in order. */
#pragma once

#include "backend/bundle.h"
#include "models/model.h"

/* Fills in the groups of a model whose only residuals are those of a lens family, if it is one. */
bool scene_recognize(const vesta_model *model, bundle *scene);

/* The group of those residuals. */
const residual_group *scene_observations(const vesta_model *model);

typedef struct scene_findings {
    bool has_second_lens;   /* Some pose has two, so this is no bundle after all. */
    bool has_unseen_points; /* The back end leaves their entries alone. */
} scene_findings;

/* Upper bounds for what scene_order() makes, in device memory. */
typedef struct scene_sizes {
    int32_t segments;
    int64_t bytes, sorting_bytes; /* The second are released again. */
} scene_sizes;

scene_sizes scene_bound_sizes(const bundle *scene);

/* Fills in the three orders, whose arrays `memory` owns, but not their records. */
VESTA_NODISCARD vesta_status scene_order(const vesta_model *model, bundle *scene, arena *memory,
                                         scene_findings *findings);
