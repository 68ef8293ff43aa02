/* The records of the format, and a graph's arrays. */
#include "formats/g2o.h"

#include <stdlib.h>

const char *const G2O_BLOCK_TAGS[2][G2O_SORTS] = {
    {"VERTEX_SE2", "VERTEX_XY", "PARAMS_SE2OFFSET"},
    {"VERTEX_SE3:QUAT", "VERTEX_TRACKXYZ", "PARAMS_SE3OFFSET"}};

const g2o_edge_form G2O_EDGE_FORMS[2][G2O_EDGE_TYPES] = {
    {[G2O_RELATIVE_POSE] = {"EDGE_SE2", 2, {G2O_POSES, G2O_POSES}, 3, 3},
     [G2O_LANDMARK] = {"EDGE_SE2_XY", 2, {G2O_POSES, G2O_POINTS}, 2, 2},
     [G2O_BEARING] = {"EDGE_BEARING_SE2_XY", 2, {G2O_POSES, G2O_POINTS}, 1, 1},
     [G2O_POSE_PRIOR] = {"EDGE_PRIOR_SE2", 1, {G2O_POSES}, 3, 3},
     [G2O_POSITION_PRIOR] = {"EDGE_PRIOR_SE2_XY", 1, {G2O_POSES}, 2, 2},
     [G2O_POINT_PRIOR] = {"EDGE_PRIOR_XY", 1, {G2O_POINTS}, 2, 2}},
    {[G2O_RELATIVE_POSE] = {"EDGE_SE3:QUAT", 2, {G2O_POSES, G2O_POSES}, 7, 6},
     [G2O_LANDMARK] = {"EDGE_SE3_TRACKXYZ", 3, {G2O_POSES, G2O_POINTS, G2O_OFFSETS}, 3, 3},
     [G2O_POSE_PRIOR] = {"EDGE_SE3_PRIOR", 2, {G2O_POSES, G2O_OFFSETS}, 7, 6},
     [G2O_POSITION_PRIOR] = {"EDGE_SE3_XYZ_PRIOR", 2, {G2O_POSES, G2O_OFFSETS}, 3, 3},
     [G2O_POINT_PRIOR] = {"EDGE_POINTXYZ_PRIOR", 1, {G2O_POINTS}, 3, 3},
     [G2O_POINT_PRIOR_ON_POSE] = {"EDGE_POINTXYZ_PRIOR", 1, {G2O_POSES}, 3, 3}}};

g2o_blocks g2o_blocks_of(const g2o_graph *graph, g2o_sort sort)
{
    if (sort == G2O_POSES)
        return (g2o_blocks){graph->vertices, graph->ids, graph->poses, graph->fixed};
    return sort == G2O_POINTS ? graph->points : graph->offsets;
}

g2o_edges g2o_edges_of(const g2o_graph *graph, g2o_edge_type type)
{
    if (type == G2O_RELATIVE_POSE)
        return (g2o_edges){graph->edges, graph->ends, graph->measurements, graph->information};
    return graph->other_edges[type - 1];
}

int64_t g2o_all_edges(const g2o_graph *graph)
{
    int64_t count = 0;
    for (g2o_edge_type type = 0; type < G2O_EDGE_TYPES; type++)
        count += g2o_edges_of(graph, type).count;
    return count;
}

void g2o_release(g2o_graph *graph)
{
    for (g2o_sort sort = 0; sort < G2O_SORTS; sort++) {
        const g2o_blocks blocks = g2o_blocks_of(graph, sort);
        free(blocks.ids);
        free(blocks.values);
        free(blocks.fixed);
    }
    for (g2o_edge_type type = 0; type < G2O_EDGE_TYPES; type++) {
        const g2o_edges edges = g2o_edges_of(graph, type);
        free(edges.ends);
        free(edges.measurements);
        free(edges.information);
    }
    free(graph->lines);
    *graph = (g2o_graph){0};
}
