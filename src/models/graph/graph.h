/* The pose graph inside a model: which groups belong to it, and their arrays in host memory. */
#pragma once

#include "models/model.h"
#include "nonlinear/objective/objective.h"

/* What a residual group says. Its first argument is a pose, except in a prior on a point. */
typedef enum graph_role {
    ROLE_FOREIGN, /* Nothing is known about its kind. */
    ROLE_RELATIVE_POSE,
    ROLE_LANDMARK,
    ROLE_BEARING,
    ROLE_POSE_PRIOR,
    ROLE_POSITION_PRIOR
} graph_role;

/* One argument of a residual group. */
typedef struct graph_end {
    const parameter_group *group;
    const int32_t *indices;
} graph_end;

typedef struct graph_edges {
    const residual_group *group;
    graph_role role;
    int32_t end_count; /* 2, 1 for a prior, 0 if it is foreign. Any further argument is a sensor. */
    graph_end ends[2];
} graph_edges;

typedef struct pose_graph {
    vesta_model *model;
    graph_edges *edges; /* [residual groups] NULL if nothing in the model relates two vertices. */
    arena host;
} pose_graph;

#define FOR_EACH_GROUP(each, graph)                                                                \
    for (const graph_edges *(each) = (graph)->edges;                                               \
         (each) < (graph)->edges + (graph)->model->residual_groups; (each)++)

/* Release `host` afterwards, after a failure too. */
VESTA_NODISCARD vesta_status pose_graph_find(vesta_model *model, pose_graph *self);

/* [blocks] Disjoint sets of one block each. */
VESTA_NODISCARD vesta_status pose_graph_create_sets(const pose_graph *self, arena *host,
                                                    int32_t **parents);

/* The cost at values in device memory. Waits. */
VESTA_NODISCARD vesta_status graph_cost(objective *problem, const double *values, double *cost);

/* Residual i's block among all of the model's, and its place among the values. */
static inline int32_t block_at(graph_end end, int64_t i)
{
    return (int32_t)(end.group->first_block + end.indices[i]);
}

static inline int64_t value_at(graph_end end, int64_t i)
{
    return end.group->first_value + (int64_t)end.indices[i] * end.group->blocks.size;
}

static inline bool holds_poses(const parameter_group *group)
{
    return group->blocks.manifold == VESTA_MANIFOLD_SE2 ||
           group->blocks.manifold == VESTA_MANIFOLD_SE3;
}

/* Of poses or of points. A block's values and its step both start with that many of position. */
static inline int32_t dimension_of(const parameter_group *group)
{
    return group->blocks.manifold == VESTA_MANIFOLD_SE2 || group->blocks.size == 2 ? 2 : 3;
}

/* The entries of a pose's step that turn it. */
static inline uint32_t turning_coordinates(const parameter_group *group)
{
    return all_coordinates(&group->blocks) >> dimension_of(group) << dimension_of(group);
}
