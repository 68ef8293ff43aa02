#include "problems/g2o.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "formats/g2o.h"
#include "support/arrays.h"
#include "support/disjoint_sets.h"
#include "vesta/poses.h"

typedef struct graph_problem {
    problem base;
    g2o_graph graph;
    uint8_t *constant; /* [vertices] */
    int32_t *indices;  /* [2][edges] */
} graph_problem;

/* A component with no constant vertex could move as a whole at no cost. */
static vesta_status fix_gauges(graph_problem *self)
{
    const g2o_graph *graph = &self->graph;
    int32_t *components = NULL;
    VESTA_TRY(ALLOCATE_ARRAY(self->constant, graph->vertices));
    VESTA_TRY(ALLOCATE_ARRAY(components, graph->vertices));
    for (int32_t v = 0; v < graph->vertices; v++)
        components[v] = v;
    for (int64_t e = 0; e < graph->edges; e++)
        (void)sets_join(components, graph->ends[2 * e], graph->ends[2 * e + 1]);
    for (int32_t v = 0; v < graph->vertices; v++) {
        const int32_t first = set_first(components, v);
        self->constant[v] = graph->fixed[v] || v == first;
        if (graph->fixed[v] && !graph->fixed[first])
            self->constant[first] = 0;
    }
    free(components);
    return VESTA_OK;
}

static vesta_status build(problem *base, const arguments *asked, vesta_model *model)
{
    const graph_problem *self = (graph_problem *)base;
    const g2o_graph *graph = &self->graph;
    vesta_parameter_group poses;
    vesta_parameter_group_init(&poses, sizeof poses);
    poses.name = "poses";
    poses.count = graph->vertices;
    poses.manifold = graph->dimension == 2 ? VESTA_MANIFOLD_SE2 : VESTA_MANIFOLD_SE3;
    poses.values = graph->poses;
    poses.constant_blocks = self->constant;
    VESTA_TRY(from_library(vesta_model_add_parameters(model, &poses, NULL)));

    vesta_residual_group edges;
    vesta_residual_group_init(&edges, sizeof edges);
    edges.kind = graph->dimension == 2 ? vesta_relative_pose_2d() : vesta_relative_pose_3d();
    edges.count = graph->edges;
    edges.parameter_groups[0] = edges.parameter_groups[1] = 0;
    edges.indices[0] = self->indices;
    edges.indices[1] = self->indices + graph->edges;
    edges.measurements = graph->measurements;
    edges.weighting = VESTA_WEIGHTS_INFORMATION;
    edges.weights = graph->information;
    edges.loss = asked->loss;
    edges.loss_scale = asked->loss_scale;
    return from_library(vesta_model_add_residuals(model, &edges, NULL));
}

static vesta_status take_result(problem *base, vesta_model *model)
{
    const graph_problem *self = (graph_problem *)base;
    return from_library(vesta_model_get_values(model, 0, self->graph.poses, VESTA_MEMORY_HOST));
}

static vesta_status write_graph(const problem *base, const char *path)
{
    return g2o_write(path, &((const graph_problem *)base)->graph);
}

static void destroy(problem *base)
{
    graph_problem *self = (graph_problem *)base;
    g2o_release(&self->graph);
    free(self->constant);
    free(self->indices);
    free(self);
}

static const problem_operations OPERATIONS = {
    .build = build, .take_result = take_result, .write = write_graph, .destroy = destroy};

vesta_status g2o_problem_parse(text *input, problem **result)
{
    *result = NULL;
    graph_problem *self = NULL;
    VESTA_TRY(ALLOCATE_ZEROS(self, 1));
    self->base.operations = &OPERATIONS;
    *result = &self->base;
    const g2o_graph *graph = &self->graph;
    VESTA_TRY(g2o_parse(input, &self->graph));
    self->base.jacobian_values = graph->edges * 2 * g2o_step_size(graph) * g2o_step_size(graph);
    self->base.information_matrices = graph->edges;
    (void)snprintf(self->base.description, sizeof self->base.description,
                   "%d-D pose graph: %" PRId64 " vertices, %" PRId64 " edges", graph->dimension,
                   graph->vertices, graph->edges);
    VESTA_TRY(ALLOCATE_ARRAY(self->indices, 2 * graph->edges));
    for (int64_t end = 0; end < 2 * graph->edges; end++)
        self->indices[end % 2 * graph->edges + end / 2] = graph->ends[end];
    return fix_gauges(self);
}
