#include "symbolic/graph/graph.h"

#include <string.h>

enum {
    INDUCED_SLICE_ENDS =
        1 << 16 /* Closing the gaps is extra work, which only a large graph repays. */
};

int64_t graph_weight(const graph *self)
{
    int64_t weight = 0;
    for (int32_t vertex = 0; vertex < self->vertices; vertex++)
        weight += self->weights[vertex];
    return weight;
}

int graph_slices(const graph *self)
{
    return slices_for(self->vertices + graph_edge_ends(self), SLICE_ITEMS);
}

vesta_status graph_allocate(int32_t vertices, int64_t edge_ends, arena *memory, graph *self)
{
    self->vertices = vertices;
    VESTA_TRY(ARENA_ARRAY(memory, self->starts, (int64_t)vertices + 1));
    VESTA_TRY(ARENA_ARRAY(memory, self->weights, vertices));
    self->starts[0] = 0;
    /* The spare entry lets a filter store first and decide afterwards, without a branch. */
    return ARENA_ARRAY(memory, self->neighbors, edge_ends + 1);
}

void graph_close_gaps(const graph *self, float *edge_weights, const list_spaces *spaces)
{
    for (int index = 1; index < spaces->count; index++) {
        const int32_t first = spaces->firsts[index];
        const int32_t end = spaces->firsts[index + 1];
        const int64_t from = spaces->starts[index];
        const int64_t to = self->starts[first];
        for (int32_t vertex = first; vertex < end; vertex++)
            self->starts[vertex + 1] -= from - to;
        const size_t count = (size_t)(self->starts[end] - to);
        memmove(self->neighbors + to, self->neighbors + from, count * sizeof *self->neighbors);
        if (edge_weights)
            memmove(edge_weights + to, edge_weights + from, count * sizeof *edge_weights);
    }
}

typedef struct copying {
    const graph *whole;
    const int32_t *members;
    const int32_t *places;
    graph *result;
    list_spaces spaces;
} copying;

static void measure_slice(void *data, slice part)
{
    copying *self = data;
    int64_t ends = 0;
    for (int32_t i = part.first; i < part.end; i++)
        ends += graph_degree(self->whole, self->members[i]);
    self->spaces.firsts[part.index + 1] = part.end;
    self->spaces.starts[part.index + 1] = ends;
}

/* Gives each slice the space of its members' lists, and `spare` entries more. */
static vesta_status allocate_copy(copying *self, int32_t count, int spare, arena *memory)
{
    list_spaces *spaces = &self->spaces;
    for_each_slice(count, spaces->count, measure_slice, self);
    for (int index = 0; index < spaces->count; index++)
        spaces->starts[index + 1] += spaces->starts[index] + spare;
    return graph_allocate(count, spaces->starts[spaces->count], memory, self->result);
}

static void induce_slice(void *data, slice part)
{
    const copying *self = data;
    const graph whole = *self->whole;
    const graph result = *self->result;
    int64_t end = self->spaces.starts[part.index];
    for (int32_t i = part.first; i < part.end; i++) {
        const int32_t vertex = self->members[i];
        const int64_t last = whole.starts[vertex + 1];
        for (int64_t edge = whole.starts[vertex]; edge < last; edge++) {
            const int32_t place = self->places[whole.neighbors[edge]];
            result.neighbors[end] = place;
            end += place >= 0;
        }
        result.starts[i + 1] = end;
        result.weights[i] = whole.weights[vertex];
    }
}

vesta_status graph_induce(const graph *whole, const int32_t *members, int32_t count,
                          const int32_t *places, arena *memory, graph *part)
{
    const int64_t mean_degree = graph_edge_ends(whole) / larger(whole->vertices, 1);
    copying self = {whole,
                    members,
                    places,
                    part,
                    {.count = slices_for(count * (mean_degree + 1), INDUCED_SLICE_ENDS)}};
    VESTA_TRY(allocate_copy(&self, count, 1, memory));
    for_each_slice(count, self.spaces.count, induce_slice, &self);
    graph_close_gaps(part, NULL, &self.spaces);
    return VESTA_OK;
}

typedef struct inversion {
    const int32_t *order;
    int32_t *places;
} inversion;

static void invert_slice(void *data, slice part)
{
    const inversion *self = data;
    for (int32_t i = part.first; i < part.end; i++)
        self->places[self->order[i]] = i;
}

/* Fills each list from both ends. */
static void permute_slice(void *data, slice part)
{
    const copying *self = data;
    const graph whole = *self->whole;
    const graph result = *self->result;
    int64_t end = self->spaces.starts[part.index];
    for (int32_t i = part.first; i < part.end; i++) {
        graph_prefetch(&whole, self->members, i, part.end);
        const int32_t vertex = self->members[i];
        int32_t *earlier = result.neighbors + end;
        end += graph_degree(&whole, vertex);
        int32_t *later = result.neighbors + end;
        const int64_t last = whole.starts[vertex + 1];
        for (int64_t edge = whole.starts[vertex]; edge < last; edge++) {
            const int32_t place = self->places[whole.neighbors[edge]];
            *earlier = later[-1] = place;
            earlier += place < i;
            later -= place > i;
        }
        result.starts[i + 1] = end;
        result.weights[i] = whole.weights[vertex];
    }
}

vesta_status graph_permute(const graph *whole, const int32_t *order, arena *memory, int32_t *places,
                           graph *result)
{
    const int32_t count = whole->vertices;
    copying self = {whole, order, places, result, {.count = graph_slices(whole)}};
    for_each_slice(count, slices_for(count, SLICE_ITEMS), invert_slice,
                   &(inversion){order, places});
    VESTA_TRY(allocate_copy(&self, count, 0, memory));
    for_each_slice(count, self.spaces.count, permute_slice, &self);
    return VESTA_OK;
}
