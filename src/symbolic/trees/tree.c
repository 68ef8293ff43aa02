/*
 * Symbolic Cholesky on a weighted graph: the elimination tree, its postorder, the column counts and
 * the fundamental supernodes, in time nearly linear in the edges. See Liu, "The role of elimination
 * trees in sparse factorization", SIAM J. Matrix Anal. Appl. 11, 1990, and Gilbert, Ng and Peyton,
 * "An efficient algorithm to compute row and column counts for sparse Cholesky factorization",
 * ibid. 15, 1994.
 *
 * A dissection orders each piece as a range of steps, so a slice of the steps consists mostly of
 * whole subtrees. Slices are worked on at once, and defer to one thread what reaches outside them.
 */
#include "symbolic/trees/tree.h"

#include "base/tasks.h"

#include <math.h>
#include <string.h>

/* Arrays have an entry for each vertex, or for each step of the postorder. */
typedef struct elimination {
    supernode_tree *tree;
    int slices;
    bool *deferred;
    int32_t *ancestors; /* parents, with path compression */

    int32_t *vertex_parents;
    int32_t *vertex_sizes; /* of the subtrees, in vertices */
    int32_t *steps;

    int32_t *parents;
    int32_t *sizes;
    int32_t *weights;
    int32_t *last_seen;
    int64_t *rows;

    int64_t nonzeros[MAX_SLICES];
    double flops[MAX_SLICES];
} elimination;

static int32_t find_root(int32_t *ancestors, int32_t vertex)
{
    while (ancestors[vertex] != vertex) {
        ancestors[vertex] = ancestors[ancestors[vertex]];
        vertex = ancestors[vertex];
    }
    return vertex;
}

/*
 * A step of Liu's algorithm: the vertex becomes the parent of the trees of its earlier neighbors.
 * It is deferred if one lies before `first`, or has a deferred root, which may yet get another
 * parent.
 */
static inline void adopt_roots(const elimination *self, int32_t vertex, int32_t first)
{
    const graph *whole = &self->tree->graph;
    bool deferred = false;
    self->deferred[vertex] = false;
    const int64_t last = whole->starts[vertex + 1];
    for (int64_t edge = whole->starts[vertex]; edge < last && whole->neighbors[edge] < vertex;
         edge++) {
        const int32_t other = whole->neighbors[edge];
        const int32_t root = other < first ? -1 : find_root(self->ancestors, other);
        if (root < 0 || self->deferred[root])
            deferred = true;
        else
            self->ancestors[root] = self->vertex_parents[root] = vertex;
    }
    self->vertex_parents[vertex] = -1;
    self->deferred[vertex] = deferred;
}

static void find_slice_parents(void *data, slice part)
{
    const elimination *self = data;
    for (int32_t vertex = part.first; vertex < part.end; vertex++) {
        self->ancestors[vertex] = vertex;
        self->vertex_sizes[vertex] = 1;
        adopt_roots(self, vertex, part.first);
    }
}

static void find_parents(elimination *self)
{
    const int32_t count = self->tree->graph.vertices;
    for_each_slice(count, self->slices, find_slice_parents, self);
    for (int32_t vertex = 0; vertex < count; vertex++)
        if (self->deferred[vertex])
            adopt_roots(self, vertex, 0);
}

static void renumber_slice(void *data, slice part)
{
    const elimination *self = data;
    for (int32_t vertex = part.first; vertex < part.end; vertex++) {
        const int32_t step = self->steps[vertex];
        const int32_t parent = self->vertex_parents[vertex];
        self->tree->order[step] = vertex;
        self->parents[step] = parent < 0 ? -1 : self->steps[parent];
        self->sizes[step] = self->vertex_sizes[vertex];
        self->weights[step] = self->tree->graph.weights[vertex];
    }
}

/*
 * Numbers the steps in postorder, so that each subtree is a range. Each parent divides its own
 * range among its children, which needs no depth-first search and no stack.
 */
static void take_postorder(elimination *self)
{
    const int32_t count = self->tree->graph.vertices;
    const int32_t *parents = self->vertex_parents;
    int32_t *sizes = self->vertex_sizes;
    int32_t *free_ends = self->ancestors;
    for (int32_t vertex = 0; vertex < count; vertex++)
        if (parents[vertex] >= 0)
            sizes[parents[vertex]] += sizes[vertex];
    int32_t roots_end = count;
    for (int32_t vertex = count - 1; vertex >= 0; vertex--) {
        int32_t *end = parents[vertex] < 0 ? &roots_end : &free_ends[parents[vertex]];
        self->steps[vertex] = free_ends[vertex] = *end - 1;
        *end -= sizes[vertex];
    }
    for_each_slice(count, self->slices, renumber_slice, self);
}

/* The first ancestor of `below` that is not before `step`. Steps must ascend from call to call. */
static int32_t common_ancestor(int32_t *ancestors, int32_t below, int32_t step)
{
    while (below < step) {
        if (ancestors[below] < step)
            ancestors[below] = ancestors[ancestors[below]];
        below = ancestors[below];
    }
    return below;
}

/*
 * Gilbert, Ng and Peyton's counts, with weights. A row of L is a subtree of the elimination tree.
 * Adding the row's weight at its leaves, and taking it away where their paths meet and above its
 * root, makes the sum over any vertex's descendants the length of that vertex's first column.
 *
 * This does so for one column: in the rows whose subtrees lie `inside` its slice, or in the others.
 * Returns whether it has left a row out.
 */
static inline bool mark_rows(const elimination *self, int32_t step, slice part, bool inside)
{
    const graph *whole = &self->tree->graph;
    const int32_t vertex = self->tree->order[step];
    const int32_t first_descendant = step - self->sizes[step] + 1;
    const int64_t first = whole->starts[vertex];
    bool left_out = false;
    for (int64_t edge = whole->starts[vertex + 1] - 1;
         edge >= first && whole->neighbors[edge] > vertex; edge--) {
        const int32_t row = self->steps[whole->neighbors[edge]];
        if ((row < part.end && row - self->sizes[row] + 1 >= part.first) != inside) {
            left_out = true;
            continue;
        }
        const int32_t previous = self->last_seen[row];
        self->last_seen[row] = step;
        if (previous >= first_descendant)
            continue;
        self->rows[step] += self->weights[row];
        if (previous >= 0)
            self->rows[common_ancestor(self->ancestors, previous, step)] -= self->weights[row];
    }
    return left_out;
}

static void mark_slice_rows(void *data, slice part)
{
    const elimination *self = data;
    for (int32_t step = part.first; step < part.end; step++) {
        self->ancestors[step] = self->parents[step];
        self->last_seen[step] = -1;
        self->rows[step] = self->sizes[step] == 1 ? self->weights[step] : 0;
    }
    for (int32_t step = part.first; step < part.end; step++)
        self->deferred[step] = mark_rows(self, step, part, true);
    /* The deferred rows start from the first step again. */
    memcpy(self->ancestors + part.first, self->parents + part.first,
           (size_t)(part.end - part.first) * sizeof *self->parents);
}

/* Also numbers the supernodes. */
static void count_rows(elimination *self)
{
    supernode_tree *tree = self->tree;
    const int32_t count = tree->graph.vertices;
    for_each_slice(count, self->slices, mark_slice_rows, self);
    for (int index = 0; index < self->slices; index++) {
        const slice part = slice_of(count, self->slices, index);
        for (int32_t step = part.first; step < part.end; step++)
            if (self->deferred[step])
                mark_rows(self, step, part, false);
    }
    int32_t supernodes = 0;
    int32_t last_size = -1;
    int64_t last_boundary = 0;
    for (int32_t step = 0; step < count; step++) {
        supernodes += (self->sizes[step] - 1 != last_size) | (self->rows[step] != last_boundary);
        tree->supernode_of_step[step] = supernodes - 1;
        last_size = self->sizes[step];
        last_boundary = self->rows[step] - self->weights[step];
        if (self->parents[step] >= 0)
            self->rows[self->parents[step]] += last_boundary;
    }
    tree->count = supernodes;
}

/* Forms those that begin in the slice. */
static void form_supernodes(void *data, slice part)
{
    elimination *self = data;
    const supernode_tree *tree = self->tree;
    const int32_t *owners = tree->supernode_of_step;
    int64_t nonzeros = 0;
    double flops = 0;
    for (int32_t first = part.first; first < part.end; first++) {
        if (first > 0 && owners[first] == owners[first - 1])
            continue;
        int32_t last = first;
        int32_t pivots = self->weights[first];
        while (last + 1 < tree->graph.vertices && owners[last + 1] == owners[first])
            pivots += self->weights[++last];
        const int32_t parent = self->parents[last];
        tree->supernodes[owners[first]] =
            (supernode){.pivots = pivots,
                        .rows = (int32_t)self->rows[first],
                        .parent = parent < 0 ? -1 : owners[parent],
                        .first_descendant = owners[last - self->sizes[last] + 1]};
        nonzeros += pivots * self->rows[first] - (int64_t)pivots * (pivots - 1) / 2;
        flops += rint(panel_flops(pivots, (double)self->rows[first]));
    }
    self->nonzeros[part.index] = nonzeros;
    self->flops[part.index] = flops;
}

static vesta_status build(arena *scratch, arena *memory, supernode_tree *tree)
{
    const int32_t count = tree->graph.vertices;
    elimination self = {.tree = tree, .slices = graph_slices(&tree->graph)};
    VESTA_TRY(ARENA_ARRAY(scratch, self.deferred, count));
    VESTA_TRY(ARENA_ARRAY(scratch, self.ancestors, count));
    VESTA_TRY(ARENA_ARRAY(scratch, self.vertex_sizes, count));
    VESTA_TRY(ARENA_ARRAY(scratch, self.steps, count));
    VESTA_TRY(ARENA_ARRAY(scratch, self.parents, count));
    VESTA_TRY(ARENA_ARRAY(scratch, self.sizes, count));
    VESTA_TRY(ARENA_ARRAY(scratch, self.weights, count));
    VESTA_TRY(ARENA_ARRAY(scratch, self.rows, count));
    VESTA_TRY(ARENA_ARRAY(memory, tree->order, count));
    VESTA_TRY(ARENA_ARRAY(memory, tree->supernode_of_step, count));
    /* Two arrays serve twice, since fresh pages cost more than these passes over them. */
    self.vertex_parents = tree->supernode_of_step;
    self.last_seen = self.vertex_sizes;
    find_parents(&self);
    take_postorder(&self);
    count_rows(&self);
    VESTA_TRY(ARENA_ARRAY(memory, tree->supernodes, tree->count));
    for_each_slice(count, self.slices, form_supernodes, &self);
    for (int index = 0; index < self.slices; index++) {
        tree->nonzeros += self.nonzeros[index];
        tree->flops += self.flops[index];
    }
    return VESTA_OK;
}

vesta_status supernode_tree_create(const graph *whole, const int32_t *order, arena *memory,
                                   supernode_tree *self)
{
    *self = (supernode_tree){0};
    VESTA_TRY(ARENA_ARRAY(memory, self->renumbered, whole->vertices));
    VESTA_TRY(graph_permute(whole, order, memory, self->renumbered, &self->graph));
    arena scratch = {0};
    const vesta_status status = build(&scratch, memory, self);
    arena_release(&scratch);
    return status;
}
