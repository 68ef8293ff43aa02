#include "models/pose_graph.h"

#include <stdlib.h>

#include "models/information.h"
#include "models/model_base.h"
#include "support/arrays.h"
#include "support/disjoint_sets.h"

typedef struct pose_graph {
    model base;
    graph_data data;
    double *roots;     /* In host memory. */
    uint8_t *constant; /* [vertices] */
    int32_t *firsts;   /* [vertices] The first vertex of the same connected component. */
    int32_t dimension;
    double *origins; /* [dimension vertices] Of each component, at its first vertex. */
    int64_t clamped_edges;
} pose_graph;

static vesta_status evaluate(void *user, const vesta_evaluation *at)
{
    const pose_graph *self = user;
    const graph_data *data = &self->data;
    if (self->base.on_device)
        return kernels_evaluate_graph(model_launch_site(&self->base, at->stream), data, at);
    const int64_t n = data->step_size;
#pragma omp parallel for schedule(static) num_threads(model_threads(&self->base, data->edges))
    for (int64_t e = 0; e < data->edges; e++) {
        double *cells = at->jacobian ? at->jacobian + 2 * n * n * e : NULL;
        if (n == PLANAR_STEP)
            edge_evaluate(PLANAR_STEP, data, at, e, cells);
        else
            edge_evaluate(SPATIAL_STEP, data, at, e, cells);
    }
    return VESTA_OK;
}

static vesta_status plus(void *user, const double *poses, const double *steps, double *results,
                         void *stream)
{
    const pose_graph *self = user;
    const graph_data *data = &self->data;
    if (self->base.on_device)
        return kernels_move_vertices(model_launch_site(&self->base, stream), data, poses, steps,
                                     results);
#pragma omp parallel for schedule(static) num_threads(model_threads(&self->base, data->vertices))
    for (int64_t v = 0; v < data->vertices; v++)
        vertex_move(data->step_size, v, poses, steps, results);
    return VESTA_OK;
}

static void release(model *base)
{
    pose_graph *self = (pose_graph *)base;
    free(self->roots);
    free(self->constant);
    free(self->firsts);
    free(self->origins);
}

static vesta_status take_roots(pose_graph *self, const g2o_graph *graph)
{
    const int n = g2o_step_size(graph);
    const int64_t size = g2o_information_size(graph);
    VESTA_TRY(ALLOCATE_ARRAY(self->roots, graph->edges * size));
    int64_t clamped = 0;
#pragma omp parallel for schedule(static) num_threads(model_threads(&self->base, graph->edges)) reduction(+ : clamped)
    for (int64_t e = 0; e < graph->edges; e++)
        clamped += !information_root(n, graph->information + e * size, self->roots + e * size);
    self->clamped_edges = clamped;

    /* On one thread, since not every LAPACK can be called from several. */
    for (int64_t e = 0; clamped > 0 && e < graph->edges; e++) {
        const double *information = graph->information + e * size;
        if (!information_root(n, information, self->roots + e * size))
            VESTA_TRY(information_clamped_root(n, information, self->roots + e * size));
    }
    return VESTA_OK;
}

/* A component with no constant vertex could move as a whole at no cost. */
static vesta_status fix_gauges(pose_graph *self, const g2o_graph *graph)
{
    VESTA_TRY(ALLOCATE_ARRAY(self->constant, graph->vertices));
    VESTA_TRY(ALLOCATE_ARRAY(self->firsts, graph->vertices));
    int32_t *components = self->firsts;
    for (int32_t v = 0; v < graph->vertices; v++)
        components[v] = v;
    for (int64_t e = 0; e < graph->edges; e++)
        (void)sets_join(components, graph->ends[2 * e], graph->ends[2 * e + 1]);
    for (int32_t v = 0; v < graph->vertices; v++) {
        const int32_t first = components[v] = set_first(components, v);
        self->constant[v] = graph->fixed[v] || v == first;
        if (graph->fixed[v] && !graph->fixed[first])
            self->constant[first] = 0;
    }
    return VESTA_OK;
}

/* Adds each component's origin, times `sign`, to its positions. */
static void shift_positions(const pose_graph *self, double sign)
{
    const int64_t size = pose_size(self->data.step_size);
    for (int64_t v = 0; v < self->data.vertices; v++)
        for (int64_t k = 0; k < self->dimension; k++) {
            const double origin = self->origins[(int64_t)self->dimension * self->firsts[v] + k];
            if (origin != 0)
                self->base.parameters[size * v + k] += sign * origin;
        }
}

/*
 * An edge's error takes only differences, so a distant origin harms nothing but the resolution of
 * the positions, which a stiff edge needs. A component's coordinate is counted from its first
 * vertex if all lie within a factor of 2 of that. Then the subtraction is exact (Sterbenz's lemma),
 * and so is the way back for every vertex that has not moved.
 */
static vesta_status localize(model *base)
{
    pose_graph *self = (pose_graph *)base;
    const int64_t size = pose_size(self->data.step_size);
    VESTA_TRY(ALLOCATE_ZEROS(self->origins, self->dimension * self->data.vertices));
    for (int64_t v = 0; v < self->data.vertices; v++)
        for (int64_t k = 0; k < self->dimension; k++) {
            double *origin = &self->origins[(int64_t)self->dimension * self->firsts[v] + k];
            const double position = base->parameters[size * v + k];
            if (v == self->firsts[v])
                *origin = position;
            else if (*origin != 0 && !(position / *origin > 0.5 && position / *origin < 2))
                *origin = 0;
        }
    shift_positions(self, -1);
    return VESTA_OK;
}

static bool globalize(model *base)
{
    const pose_graph *self = (pose_graph *)base;
    shift_positions(self, 1);
    bool shifted = false;
    for (int64_t k = 0; k < self->dimension * self->data.vertices; k++)
        shifted |= self->origins[k] != 0;
    return shifted;
}

static vesta_status create_jacobian(model *self, const g2o_graph *graph)
{
    int32_t *sizes = NULL;
    VESTA_TRY(ALLOCATE_ARRAY(sizes, graph->vertices));
    for (int64_t v = 0; v < graph->vertices; v++)
        sizes[v] = g2o_step_size(graph);
    vesta_block_sparse_layout layout;
    vesta_block_sparse_layout_init(&layout, sizeof layout);
    layout.row_blocks = graph->edges;
    layout.column_blocks = graph->vertices;
    layout.column_block_sizes = sizes;
    layout.cell_columns = graph->ends;
    const vesta_status status = model_create_jacobian(self, layout, g2o_step_size(graph));
    free(sizes);
    return status;
}

static vesta_status pose_graph_init(pose_graph *self, vesta_context *context, g2o_graph *graph,
                                    robust_loss loss)
{
    model *base = &self->base;
    const int64_t edges = graph->edges;
    self->dimension = graph->dimension;
    base->release = release;
    base->localize = localize;
    base->globalize = globalize;
    VESTA_TRY(model_init(base, context, graph->poses, graph->vertices * g2o_pose_size(graph)));
    VESTA_TRY(take_roots(self, graph));
    VESTA_TRY(fix_gauges(self, graph));
    base->problem.evaluate = evaluate;
    base->problem.plus = plus;
    base->problem.constant_blocks = self->constant;
    base->problem.cost_terms = loss.kind == LOSS_NONE ? 0 : edges;

    const void *ends = NULL;
    const void *measurements = NULL;
    const void *roots = NULL;
    const int64_t number_for_each = edges * (int64_t)sizeof(double);
    VESTA_TRY(model_share(base, graph->ends, 2 * edges * (int64_t)sizeof(int32_t), &ends));
    VESTA_TRY(model_share(base, graph->measurements, g2o_pose_size(graph) * number_for_each,
                          &measurements));
    VESTA_TRY(
        model_share(base, self->roots, g2o_information_size(graph) * number_for_each, &roots));
    self->data =
        (graph_data){g2o_step_size(graph), graph->vertices, edges, ends, measurements, roots, loss};
    return create_jacobian(base, graph);
}

vesta_status pose_graph_create(vesta_context *context, g2o_graph *graph, robust_loss loss,
                               model **result)
{
    *result = NULL;
    pose_graph *self = NULL;
    VESTA_TRY(ALLOCATE_ZEROS(self, 1));
    const vesta_status status = pose_graph_init(self, context, graph, loss);
    if (status == VESTA_OK)
        *result = &self->base;
    else
        model_destroy(&self->base);
    return status;
}

int64_t pose_graph_clamped_edges(const model *self)
{
    return ((const pose_graph *)self)->clamped_edges;
}
