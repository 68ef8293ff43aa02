#include "formats/pose_chain.h"

#include <stdlib.h>
#include <string.h>

#include "base/disjoint_sets.h"
#include "formulas/models/poses.h"
#include "support/arrays.h"

enum {
    PREFETCHED_EDGES = 16 /* Following this many takes longer than a miss of the cache. */
};

typedef struct ranked_edge {
    int32_t span; /* How far apart its ends are among the ids. */
    int32_t from;
    int32_t to;
    int32_t pose_size;
    const double *measurement;
} ranked_edge;

/* An arc is 2 k for the kth of the forest's edges taken forwards, and 2 k + 1 for it backwards. */
typedef struct spanning_forest {
    int32_t count;
    ranked_edge *edges; /* [vertices] Of which `count` are in use. */
    int32_t *parents;   /* [vertices] Its components, as disjoint sets. */
    int32_t *first_arc; /* [vertices] Of those that leave the vertex; -1 for none. */
    int32_t *next_arc;  /* [2 * vertices] */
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

static ranked_edge rank_edge(const g2o_graph *graph, int64_t edge)
{
    const int32_t from = graph->ends[2 * edge];
    const int32_t to = graph->ends[2 * edge + 1];
    const int32_t size = g2o_pose_size(graph);
    return (ranked_edge){abs(to - from), from, to, size, graph->measurements + edge * size};
}

static void add_arc(spanning_forest *self, int32_t vertex, int32_t arc)
{
    self->next_arc[arc] = self->first_arc[vertex];
    self->first_arc[vertex] = arc;
}

/* Takes the edge unless it would close a loop. */
static void offer_edge(spanning_forest *self, ranked_edge edge)
{
    if (!sets_join(self->parents, edge.from, edge.to))
        return;
    add_arc(self, edge.from, 2 * self->count);
    add_arc(self, edge.to, 2 * self->count + 1);
    self->edges[self->count++] = edge;
}

/* Edges between neighbours rank first, and compete only for the same pair, so they need no sort. */
static vesta_status offer_odometry(spanning_forest *self, const g2o_graph *graph)
{
    int32_t *best = NULL; /* The edge between each vertex and the next; -1 for none. */
    VESTA_TRY(ALLOCATE_ARRAY(best, graph->vertices));
    memset(best, -1, (size_t)graph->vertices * sizeof *best);
    for (int32_t k = 0; k < graph->edges; k++) {
        const ranked_edge edge = rank_edge(graph, k);
        if (edge.span != 1)
            continue;
        int32_t *holder = &best[edge.from < edge.to ? edge.from : edge.to];
        const ranked_edge held = *holder < 0 ? edge : rank_edge(graph, *holder);
        if (compare_edges(&edge, &held) <= 0)
            *holder = k;
    }
    for (int32_t vertex = 0; vertex < graph->vertices; vertex++) {
        if (best[vertex] >= 0)
            offer_edge(self, rank_edge(graph, best[vertex]));
    }
    free(best);
    return VESTA_OK;
}

/* Only edges that join two components are sorted, and odometry usually leaves none. */
static vesta_status offer_other_edges(spanning_forest *self, const g2o_graph *graph)
{
    ranked_edge *joining = NULL;
    VESTA_TRY(ALLOCATE_ARRAY(joining, graph->edges));
    size_t count = 0;
    for (int64_t k = 0; k < graph->edges; k++) {
        const ranked_edge edge = rank_edge(graph, k);
        if (set_first(self->parents, edge.from) != set_first(self->parents, edge.to))
            joining[count++] = edge;
    }
    qsort(joining, count, sizeof *joining, compare_edges);
    for (size_t k = 0; k < count; k++)
        offer_edge(self, joining[k]);
    free(joining);
    return VESTA_OK;
}

/* Kruskal's algorithm. */
static vesta_status grow_forest(spanning_forest *self, const g2o_graph *graph)
{
    VESTA_TRY(ALLOCATE_ARRAY(self->edges, graph->vertices));
    VESTA_TRY(ALLOCATE_ARRAY(self->parents, graph->vertices));
    VESTA_TRY(ALLOCATE_ARRAY(self->first_arc, graph->vertices));
    VESTA_TRY(ALLOCATE_ARRAY(self->next_arc, 2 * graph->vertices));
    VESTA_TRY(ALLOCATE_ARRAY(self->pending, graph->vertices));
    for (int32_t vertex = 0; vertex < graph->vertices; vertex++) {
        self->parents[vertex] = vertex;
        self->first_arc[vertex] = -1;
    }
    VESTA_TRY(offer_odometry(self, graph));
    return offer_other_edges(self, graph);
}

/* Places the vertex at the arc's head from the one at its tail, and returns it. */
static int32_t follow_arc(const spanning_forest *self, int32_t arc, g2o_graph *graph)
{
    const ranked_edge *edge = &self->edges[arc / 2];
    /* Odometry is followed in the forest's order, but a shuffled file scatters its numbers. */
    if (arc / 2 + PREFETCHED_EDGES < self->count)
        __builtin_prefetch(edge[PREFETCHED_EDGES].measurement);
    const bool backwards = arc % 2 == 1;
    const bool planar = graph->dimension == 2;
    const int64_t tail = backwards ? edge->to : edge->from;
    const int64_t head = backwards ? edge->from : edge->to;
    double inverse[SPATIAL_POSE];
    if (backwards)
        (planar ? planar_between : spatial_between)(edge->measurement, ORIGIN, inverse);
    (planar ? planar_compose : spatial_compose)(graph->poses + tail * edge->pose_size,
                                                backwards ? inverse : edge->measurement,
                                                graph->poses + head * edge->pose_size);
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

void pose_chain_place_points(g2o_graph *graph)
{
    const int64_t dimension = graph->dimension, size = g2o_pose_size(graph);
    for (int64_t i = 0; i < dimension * graph->points.count; i++)
        graph->points.values[i] = NAN;
    const g2o_edges sightings = g2o_edges_of(graph, G2O_LANDMARK);
    for (int64_t e = sightings.count - 1; e >= 0; e--) {
        const int32_t *ends = sightings.ends + e * g2o_form_of(graph, G2O_LANDMARK)->ends;
        const double *pose = graph->poses + size * ends[0];
        double seen[SPATIAL_POSE], sensor[SPATIAL_POSE], placed[SPATIAL_POSE];
        memcpy(seen, ORIGIN, sizeof seen);
        memcpy(seen, sightings.measurements + dimension * e, (size_t)dimension * sizeof *seen);
        if (dimension == 2) {
            planar_compose(pose, seen, placed);
        } else {
            spatial_compose(pose, graph->offsets.values + size * ends[2], sensor);
            spatial_compose(sensor, seen, placed);
        }
        memcpy(graph->points.values + dimension * ends[1], placed,
               (size_t)dimension * sizeof *placed);
    }
}
