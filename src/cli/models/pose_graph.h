/* Pose-graph optimization on SE(2) and SE(3), with g2o's error. */
#pragma once

#include "formats/g2o.h"
#include "models/model.h"

BEGIN_C_LINKAGE

/*
 * The column blocks are the vertices. Each edge is a row block with the cells of its two ends, one
 * after the other among the values. The fixed vertices are constant, and so is the first vertex of
 * each connected component that has none.
 */
VESTA_NODISCARD vesta_status pose_graph_create(vesta_context *context, g2o_graph *graph,
                                               robust_loss loss, model **result);

/* How many information matrices were not positive definite; their negative eigenvalues count as 0.
 */
int64_t pose_graph_clamped_edges(const model *self);

END_C_LINKAGE
