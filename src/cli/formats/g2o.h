/* Pose graphs in g2o's text format, in the plane or in space. */
#pragma once

#include "formats/text.h"

BEGIN_C_LINKAGE

/* What an edge can name. Each sort has its own ids, since GTSAM counts each from zero. */
typedef enum g2o_sort {
    G2O_POSES,
    G2O_POINTS,
    G2O_OFFSETS, /* The poses of sensors on the body, which are constants. */
    G2O_SORTS
} g2o_sort;

typedef enum g2o_edge_type {
    G2O_RELATIVE_POSE,
    G2O_LANDMARK,
    G2O_BEARING,
    G2O_POSE_PRIOR,
    G2O_POSITION_PRIOR,
    G2O_POINT_PRIOR,
    G2O_POINT_PRIOR_ON_POSE, /* How RTAB-Map writes a prior on a position. */
    G2O_EDGE_TYPES
} g2o_edge_type;

typedef struct g2o_edge_form {
    const char *tag; /* NULL if the type does not exist in this dimension. */
    int32_t ends;    /* How many ids it starts with. */
    g2o_sort sorts[3];
    int32_t numbers; /* Of the measurement. */
    int32_t rows;    /* Of the error. */
} g2o_edge_form;

/* For the plane, then for space. */
extern const char *const G2O_BLOCK_TAGS[2][G2O_SORTS];
extern const g2o_edge_form G2O_EDGE_FORMS[2][G2O_EDGE_TYPES];

typedef struct g2o_blocks {
    int64_t count;
    int64_t *ids;   /* [count] Rising. */
    double *values; /* [count * g2o_block_size()] */
    uint8_t *fixed; /* [count] Non-zero where a FIX line names the vertex. */
} g2o_blocks;

typedef struct g2o_edges {
    int64_t count;
    int32_t *ends;        /* [count][the form's] Places among the ids; no block twice. */
    double *measurements; /* [count][the form's numbers] */
    double *information;  /* Upper triangles, row by row. */
} g2o_edges;

/* An edge in the order of the file. */
typedef struct g2o_edge_line {
    uint8_t type;
    int8_t link_type; /* The column that RTAB-Map appends, or -1. */
} g2o_edge_line;

/* A pose is x, y, angle in the plane, and x, y, z, then a unit quaternion x, y, z, w in space. */
typedef struct g2o_graph {
    int32_t dimension; /* 2 or 3 */
    /* The poses and the relative poses, which are all that most graphs have. */
    int64_t vertices;
    int64_t edges;
    int64_t *ids;
    double *poses;
    uint8_t *fixed;
    int32_t *ends;
    double *measurements;
    double *information;

    g2o_blocks points, offsets;
    g2o_edges other_edges[G2O_EDGE_TYPES - 1];
    g2o_edge_line *lines; /* [g2o_all_edges()] May be NULL if there are only relative poses. */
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

static inline int32_t g2o_block_size(const g2o_graph *graph, g2o_sort sort)
{
    return sort == G2O_POINTS ? graph->dimension : g2o_pose_size(graph);
}

static inline const g2o_edge_form *g2o_form_of(const g2o_graph *graph, g2o_edge_type type)
{
    return &G2O_EDGE_FORMS[graph->dimension == 3][type];
}

static inline int32_t g2o_triangle_size(const g2o_edge_form *form)
{
    return form->rows * (form->rows + 1) / 2;
}

/* These give every sort and type in one form. The graph owns the arrays. */
g2o_blocks g2o_blocks_of(const g2o_graph *graph, g2o_sort sort);
g2o_edges g2o_edges_of(const g2o_graph *graph, g2o_edge_type type);
int64_t g2o_all_edges(const g2o_graph *graph);

/*
 * A file without poses gets them by chaining the edges, and one without points by sighting them. On
 * failure these leave `graph` empty, and error_message() has the file, line and cause.
 */
VESTA_NODISCARD vesta_status g2o_read(const char *path, g2o_graph *graph);
VESTA_NODISCARD vesta_status g2o_parse(text *input, g2o_graph *graph);

VESTA_NODISCARD vesta_status g2o_write(const char *path, const g2o_graph *graph);
void g2o_release(g2o_graph *graph);

END_C_LINKAGE
