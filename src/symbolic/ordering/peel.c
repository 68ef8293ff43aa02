/*
 * Shrinks a graph before it is ordered. Dense rows are set aside to go last, as in AMD. Then
 * independent sets of vertices of low degree, such as the points of a bundle adjustment, are
 * eliminated in rounds, and their fill is added to the graph. On a path this is cyclic reduction.
 */
#include "symbolic/ordering/peel.h"

#include "base/sizes.h"

#include <math.h>
#include <string.h>

enum {
    CHAIN_DEGREE = 3,    /* Eliminating such a vertex adds no more edges than it removes. */
    SATELLITE_RATIO = 4, /* Minimum degree too would start with one so far below its neighbors. */
    HUB_DEGREE = 32,     /* Neighbors with shorter lists than this do not slow an ordering down. */
    WORTHWHILE_SHARE = 16, /* A round copies the graph, so it must remove one in this many. */
    DENSE_FACTOR = 10,     /* AMD's rule: a dense row has this many times sqrt(n) entries... */
    DENSE_RATIO = 4        /* ...and here it must also stand out from the mean. */
};

typedef struct peeling {
    const int32_t *groups;
    bool chains;
    int32_t *order;
    int32_t *places; /* [vertices] in the next graph; -1 for a vertex that leaves */
    int32_t *kept;   /* [vertices] the inverse */
    int32_t *marks;  /* [vertices] */
    graph_core *core;
} peeling;

/* Only the vertices before this one have been decided. */
static bool can_leave(const peeling *self, int32_t vertex, int64_t highest_degree)
{
    const graph *current = &self->core->graph;
    const int32_t *originals = self->core->originals;
    const int64_t degree = graph_degree(current, vertex);
    const bool on_chain = self->chains && degree <= CHAIN_DEGREE;
    const int64_t hub_degree = SATELLITE_RATIO * degree + HUB_DEGREE;
    if (!on_chain && degree > 0 && highest_degree < hub_degree)
        return false;
    for (int64_t edge = current->starts[vertex]; edge < current->starts[vertex + 1]; edge++) {
        const int32_t other = current->neighbors[edge];
        if (!on_chain && graph_degree(current, other) < hub_degree)
            return false;
        if (other < vertex && self->places[other] < 0)
            return false;
        if (self->groups && self->groups[originals[other]] < self->groups[originals[vertex]])
            return false;
    }
    return true;
}

/* Chooses vertices of which no two are adjacent, and returns how many others there are. */
static int32_t choose_round(const peeling *self)
{
    const graph *current = &self->core->graph;
    int64_t highest_degree = 0;
    for (int32_t vertex = 0; vertex < current->vertices; vertex++)
        highest_degree = larger(highest_degree, graph_degree(current, vertex));
    int32_t count = 0;
    for (int32_t vertex = 0; vertex < current->vertices; vertex++) {
        self->places[vertex] = can_leave(self, vertex, highest_degree) ? -1 : count;
        if (self->places[vertex] >= 0)
            self->kept[count++] = vertex;
    }
    return count;
}

/* Counts the neighbors of a kept vertex once the others are eliminated; `list` may be NULL. */
static int32_t reach(const peeling *self, int32_t place, int32_t *list)
{
    const graph *current = &self->core->graph;
    const int32_t vertex = self->kept[place];
    int32_t count = 0;
    self->marks[place] = place;
    for (int64_t edge = current->starts[vertex]; edge < current->starts[vertex + 1]; edge++) {
        const int32_t other = current->neighbors[edge];
        const bool leaves = self->places[other] < 0;
        const int64_t end = leaves ? current->starts[other + 1] : edge + 1;
        for (int64_t far = leaves ? current->starts[other] : edge; far < end; far++) {
            const int32_t reached = self->places[current->neighbors[far]];
            if (list)
                list[count] = reached;
            count += self->marks[reached] != place;
            self->marks[reached] = place;
        }
    }
    return count;
}

/* Enough for the next graph's lists. They are counted only where cliques could make them long. */
static int64_t edge_ends_after(const peeling *self, int32_t count)
{
    const graph *current = &self->core->graph;
    int64_t ends = graph_edge_ends(current);
    const int64_t affordable = 2 * ends;
    for (int32_t vertex = 0; vertex < current->vertices && ends <= affordable; vertex++) {
        const int64_t degree = self->places[vertex] < 0 ? graph_degree(current, vertex) : 0;
        ends += degree * (degree - 1) - 2 * degree;
    }
    if (ends <= affordable)
        return ends;
    ends = 0;
    memset(self->marks, -1, (size_t)count * sizeof *self->marks);
    for (int32_t place = 0; place < count; place++)
        ends += reach(self, place, NULL);
    return ends;
}

static vesta_status eliminate(const peeling *self, int32_t count, arena *memory, graph *next)
{
    VESTA_TRY(graph_allocate(count, edge_ends_after(self, count), memory, next));
    memset(self->marks, -1, (size_t)count * sizeof *self->marks);
    for (int32_t place = 0; place < count; place++) {
        next->starts[place + 1] =
            next->starts[place] + reach(self, place, next->neighbors + next->starts[place]);
        next->weights[place] = self->core->graph.weights[self->kept[place]];
    }
    return VESTA_OK;
}

/* Makes `next` the core, and writes the vertices that left it to the order from `step` on. */
static void shrink_core(const peeling *self, const graph *next, int32_t step)
{
    graph_core *core = self->core;
    for (int32_t vertex = 0; vertex < core->graph.vertices; vertex++) {
        if (self->places[vertex] < 0)
            self->order[step++] = core->originals[vertex];
        else
            core->originals[self->places[vertex]] = core->originals[vertex];
    }
    core->graph = *next;
}

static vesta_status peel_low_degrees(const peeling *self, arena *memory)
{
    graph_core *core = self->core;
    while (core->graph.vertices > 0) {
        const int32_t count = choose_round(self);
        const int32_t leaving = core->graph.vertices - count;
        if (leaving <= core->graph.vertices / WORTHWHILE_SHARE)
            break;
        graph next;
        VESTA_TRY(eliminate(self, count, memory, &next));
        shrink_core(self, &next, core->first_step);
        core->first_step += leaving;
    }
    return VESTA_OK;
}

static vesta_status set_dense_aside(const peeling *self, arena *memory)
{
    const graph *current = &self->core->graph;
    const int64_t mean = graph_edge_ends(current) / larger(current->vertices, 1);
    const int64_t limit =
        larger((int64_t)(DENSE_FACTOR * sqrt(current->vertices)), DENSE_RATIO * mean);
    int32_t count = 0;
    for (int32_t vertex = 0; vertex < current->vertices; vertex++) {
        self->places[vertex] = graph_degree(current, vertex) > limit ? -1 : count;
        if (self->places[vertex] >= 0)
            self->kept[count++] = vertex;
    }
    if (count == current->vertices)
        return VESTA_OK;
    graph next;
    VESTA_TRY(graph_induce(current, self->kept, count, self->places, memory, &next));
    shrink_core(self, &next, self->core->first_step + count);
    return VESTA_OK;
}

vesta_status peel_graph(const graph *whole, const int32_t *groups, bool chains, arena *memory,
                        int32_t *order, graph_core *core)
{
    *core = (graph_core){.graph = *whole};
    peeling self = {.groups = groups, .chains = chains, .core = core};
    self.order = order;
    VESTA_TRY(ARENA_ARRAY(memory, core->originals, whole->vertices));
    VESTA_TRY(ARENA_ARRAY(memory, self.places, whole->vertices));
    VESTA_TRY(ARENA_ARRAY(memory, self.kept, whole->vertices));
    VESTA_TRY(ARENA_ARRAY(memory, self.marks, whole->vertices));
    for (int32_t vertex = 0; vertex < whole->vertices; vertex++)
        core->originals[vertex] = vertex;
    VESTA_TRY(set_dense_aside(&self, memory));
    VESTA_TRY(peel_low_degrees(&self, memory));
    /* Peeling can leave a row dense among the few that remain. */
    return core->first_step > 0 ? set_dense_aside(&self, memory) : VESTA_OK;
}
