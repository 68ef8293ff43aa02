#include "formats/pose_chain.h"

#include <stdlib.h>
#include <string.h>

#include "support/arrays.h"
#include "support/disjoint_sets.h"
#include "support/poses.h"

typedef struct ranked_edge {
    int32_t span; /* How far apart its ends are among the ids. */
    int32_t from;
    int32_t to;
    int32_t pose_size;
    const double *measurement;
} ranked_edge;

/* An arc is 2 k for the kth ranked edge taken forwards, and 2 k + 1 for it taken backwards. */
typedef struct spanning_forest {
    ranked_edge *edges; /* [edges] */
    int32_t *parents;   /* [vertices] Its components, as disjoint sets. */
    int32_t *first_arc; /* [vertices] Of those that leave the vertex; -1 for none. */
    int32_t *next_arc;  /* [2 * edges] */
    int32_t *pending;   /* [vertices] Arcs to follow. */
} spanning_forest;

static const double ORIGIN[SPATIAL_POSE] = {0, 0, 0, 0, 0, 0, 1};

static int compare_edges(const void *left, const void *right)
{
    const ranked_edge *a = left;
    const ranked_edge *b = right;
    if (a->span != b->span)
        return a->span - b->span;
    if (a->from != b->from)
        return a->from - b->from;
    if (a->to != b->to)
        return a->to - b->to;
    for (int i = 0; i < a->pose_size; i++) {
        if (a->measurement[i] != b->measurement[i])
            return a->measurement[i] < b->measurement[i] ? -1 : 1;
    }
    return 0;
}

static void add_arc(spanning_forest *self, int32_t vertex, int32_t arc)
{
    self->next_arc[arc] = self->first_arc[vertex];
    self->first_arc[vertex] = arc;
}

/* Kruskal's algorithm. */
static vesta_status grow_forest(spanning_forest *self, const g2o_graph *graph)
{
    RETURN_ON_FAILURE(ALLOCATE_ARRAY(self->edges, graph->edges));
    RETURN_ON_FAILURE(ALLOCATE_ARRAY(self->parents, graph->vertices));
    RETURN_ON_FAILURE(ALLOCATE_ARRAY(self->first_arc, graph->vertices));
    RETURN_ON_FAILURE(ALLOCATE_ARRAY(self->next_arc, 2 * graph->edges));
    RETURN_ON_FAILURE(ALLOCATE_ARRAY(self->pending, graph->vertices));
    const int32_t size = g2o_pose_size(graph);
    for (int64_t edge = 0; edge < graph->edges; edge++) {
        const int32_t from = graph->ends[2 * edge];
        const int32_t to = graph->ends[2 * edge + 1];
        self->edges[edge] =
            (ranked_edge){abs(to - from), from, to, size, graph->measurements + edge * size};
    }
    qsort(self->edges, (size_t)graph->edges, sizeof *self->edges, compare_edges);
    for (int32_t vertex = 0; vertex < graph->vertices; vertex++) {
        self->parents[vertex] = vertex;
        self->first_arc[vertex] = -1;
    }
    for (int32_t k = 0; k < graph->edges; k++) {
        if (sets_join(self->parents, self->edges[k].from, self->edges[k].to)) {
            add_arc(self, self->edges[k].from, 2 * k);
            add_arc(self, self->edges[k].to, 2 * k + 1);
        }
    }
    return VESTA_OK;
}

/* Places the vertex at the arc's head from the one at its tail, and returns it. */
static int32_t follow_arc(const spanning_forest *self, int32_t arc, g2o_graph *graph)
{
    const ranked_edge *edge = &self->edges[arc / 2];
    const bool backwards = arc % 2 == 1;
    const int64_t tail = backwards ? edge->to : edge->from;
    const int64_t head = backwards ? edge->from : edge->to;
    const double *known = graph->poses + tail * edge->pose_size;
    double *placed = graph->poses + head * edge->pose_size;
    double inverse[SPATIAL_POSE];
    if (graph->dimension == 2) {
        planar_between(edge->measurement, ORIGIN, inverse);
        planar_compose(known, backwards ? inverse : edge->measurement, placed);
    } else {
        spatial_between(edge->measurement, ORIGIN, inverse);
        spatial_compose(known, backwards ? inverse : edge->measurement, placed);
    }
    return (int32_t)head;
}

static void place_component(spanning_forest *self, int32_t root, g2o_graph *graph)
{
    const int64_t size = g2o_pose_size(graph);
    memcpy(graph->poses + root * size, ORIGIN, (size_t)size * sizeof *ORIGIN);
    int64_t waiting = 0;
    int32_t vertex = root;
    int32_t way_back = -1;
    for (;;) {
        for (int32_t arc = self->first_arc[vertex]; arc >= 0; arc = self->next_arc[arc]) {
            if (arc != way_back)
                self->pending[waiting++] = arc;
        }
        if (waiting == 0)
            return;
        const int32_t arc = self->pending[--waiting];
        vertex = follow_arc(self, arc, graph);
        way_back = arc ^ 1;
    }
}

vesta_status pose_chain_place_vertices(g2o_graph *graph)
{
    spanning_forest forest = {0};
    const vesta_status status = grow_forest(&forest, graph);
    for (int32_t vertex = 0; status == VESTA_OK && vertex < graph->vertices; vertex++) {
        if (forest.parents[vertex] == vertex)
            place_component(&forest, vertex, graph);
    }
    free(forest.edges);
    free(forest.parents);
    free(forest.first_arc);
    free(forest.next_arc);
    free(forest.pending);
    return status;
}
