/* Pose graphs in g2o's text format, in the plane or in space. */
#pragma once

#include "formats/text.h"

BEGIN_C_LINKAGE

/* A pose is x, y, angle in the plane, and x, y, z, then a unit quaternion x, y, z, w in space. */
typedef struct g2o_graph {
    int32_t dimension; /* 2 or 3 */
    int64_t vertices;
    int64_t edges;
    int64_t *ids;         /* [vertices] Rising. */
    double *poses;        /* [vertices * g2o_pose_size()] */
    uint8_t *fixed;       /* [vertices] Non-zero where a FIX line names the vertex. */
    int32_t *ends;        /* [2 * edges] From and to, as places in `ids`; never the same. */
    double *measurements; /* [edges * g2o_pose_size()] */
    double *information;  /* [edges * g2o_information_size()] Upper triangles, row by row. */
} g2o_graph;

static inline int32_t g2o_pose_size(const g2o_graph *graph)
{
    return graph->dimension == 2 ? 3 : 7;
}

/* The length of a pose's step, and of an edge's error. */
static inline int32_t g2o_step_size(const g2o_graph *graph)
{
    return graph->dimension == 2 ? 3 : 6;
}

static inline int32_t g2o_information_size(const g2o_graph *graph)
{
    return g2o_step_size(graph) * (g2o_step_size(graph) + 1) / 2;
}

/*
 * A file without vertices gets its poses by chaining the edges. On failure these leave `graph`
 * empty, and error_message() has the file, line and cause.
 */
VESTA_NODISCARD vesta_status g2o_read(const char *path, g2o_graph *graph);
VESTA_NODISCARD vesta_status g2o_parse(text *input, g2o_graph *graph);

VESTA_NODISCARD vesta_status g2o_write(const char *path, const g2o_graph *graph);
void g2o_release(g2o_graph *graph);

END_C_LINKAGE
