/*
 * Symbolic Cholesky on a weighted graph: the elimination tree, its postorder, the column counts and
 * the fundamental supernodes, in time nearly linear in the edges. See Liu, "The role of elimination
 * trees in sparse factorization", SIAM J. Matrix Anal. Appl. 11, 1990, and Gilbert, Ng and Peyton,
 * "An efficient algorithm to compute row and column counts for sparse Cholesky factorization",
 * ibid. 15, 1994.
 */
#include "symbolic/trees/tree.h"

#include <math.h>
#include <string.h>

/* All arrays have an entry for each step, but `steps`, which gives the step of each vertex. */
typedef struct elimination {
    const graph *graph;
    int32_t *steps;
    int32_t *parents;
    int32_t *sizes;     /* of the subtrees, in vertices */
    int32_t *ancestors; /* a disjoint-set forest, with path compression */
    int32_t *spare;
    int64_t *rows;
} elimination;

/* The elimination tree, by Liu's algorithm. */
static void find_parents(const elimination *self, const int32_t *order)
{
    const graph *whole = self->graph;
    for (int32_t step = 0; step < whole->vertices; step++)
        self->steps[order[step]] = step;
    for (int32_t step = 0; step < whole->vertices; step++) {
        const int32_t vertex = order[step];
        self->parents[step] = -1;
        self->ancestors[step] = step;
        for (int64_t edge = whole->starts[vertex]; edge < whole->starts[vertex + 1]; edge++) {
            for (int32_t below = self->steps[whole->neighbors[edge]]; below < step;) {
                const int32_t next = self->ancestors[below];
                self->ancestors[below] = step;
                if (next == below) {
                    self->parents[below] = step;
                    break;
                }
                below = next;
            }
        }
    }
}

/*
 * Renumbers the steps in postorder, so that each subtree is a range. Each parent divides its own
 * range among its children, which needs no depth-first search and no stack.
 */
static void take_postorder(const elimination *self, const int32_t *order, int32_t *postorder)
{
    const int32_t count = self->graph->vertices;
    int32_t *renumbered = self->ancestors;
    int32_t *free_ends = self->spare;
    memset(self->sizes, 0, (size_t)count * sizeof *self->sizes);
    for (int32_t step = 0; step < count; step++) {
        self->sizes[step]++;
        if (self->parents[step] >= 0)
            self->sizes[self->parents[step]] += self->sizes[step];
    }
    int32_t roots_end = count;
    for (int32_t step = count - 1; step >= 0; step--) {
        int32_t *end = self->parents[step] < 0 ? &roots_end : &free_ends[self->parents[step]];
        renumbered[step] = free_ends[step] = *end - 1;
        *end -= self->sizes[step];
    }
    for (int32_t step = 0; step < count; step++) {
        const int32_t parent = self->parents[step];
        postorder[renumbered[step]] = order[step];
        self->steps[order[step]] = renumbered[step];
        self->spare[renumbered[step]] = parent < 0 ? -1 : renumbered[parent];
    }
    memcpy(self->parents, self->spare, (size_t)count * sizeof *self->parents);
    for (int32_t step = 0; step < count; step++)
        self->spare[renumbered[step]] = self->sizes[step];
    memcpy(self->sizes, self->spare, (size_t)count * sizeof *self->sizes);
}

static int32_t find_root(int32_t *ancestors, int32_t step)
{
    while (ancestors[step] != step) {
        ancestors[step] = ancestors[ancestors[step]];
        step = ancestors[step];
    }
    return step;
}

/*
 * Gilbert, Ng and Peyton's counts, with weights. A row of L is a subtree of the elimination tree.
 * Adding the row's weight at its leaves, and taking it away where their paths meet and above its
 * root, makes the sum over any vertex's descendants the length of that vertex's first column.
 */
static void count_rows(const elimination *self, const int32_t *order)
{
    const graph *whole = self->graph;
    int32_t *last_seen = self->spare;
    for (int32_t step = 0; step < whole->vertices; step++) {
        self->ancestors[step] = step;
        last_seen[step] = -1;
        self->rows[step] = self->sizes[step] == 1 ? whole->weights[order[step]] : 0;
    }
    for (int32_t step = 0; step < whole->vertices; step++) {
        const int32_t vertex = order[step];
        const int32_t first_descendant = step - self->sizes[step] + 1;
        for (int64_t edge = whole->starts[vertex]; edge < whole->starts[vertex + 1]; edge++) {
            const int32_t row = self->steps[whole->neighbors[edge]];
            if (row < step)
                continue;
            const int32_t previous = last_seen[row];
            last_seen[row] = step;
            if (previous >= first_descendant)
                continue;
            const int32_t weight = whole->weights[whole->neighbors[edge]];
            self->rows[step] += weight;
            if (previous >= 0)
                self->rows[find_root(self->ancestors, previous)] -= weight;
        }
        if (self->parents[step] >= 0) {
            self->ancestors[step] = self->parents[step];
            self->rows[self->parents[step]] += self->rows[step] - whole->weights[vertex];
        }
    }
}

static vesta_status form_supernodes(const elimination *self, arena *memory, supernode_tree *tree)
{
    const graph *whole = self->graph;
    for (int32_t step = 0; step < whole->vertices; step++) {
        const bool continues =
            step > 0 && self->sizes[step] == self->sizes[step - 1] + 1 &&
            self->rows[step] == self->rows[step - 1] - whole->weights[tree->order[step - 1]];
        tree->count += !continues;
        tree->supernode_of_step[step] = tree->count - 1;
    }
    VESTA_TRY(ARENA_ARRAY(memory, tree->supernodes, tree->count));
    for (int32_t step = 0; step < whole->vertices; step++) {
        const int32_t index = tree->supernode_of_step[step];
        const int32_t parent = self->parents[step];
        const int32_t weight = whole->weights[tree->order[step]];
        supernode *node = &tree->supernodes[index];
        if (step == 0 || index != tree->supernode_of_step[step - 1])
            *node = (supernode){.rows = (int32_t)self->rows[step]};
        node->pivots += weight;
        node->parent = parent < 0 ? -1 : tree->supernode_of_step[parent];
        tree->nonzeros += weight * self->rows[step] - (int64_t)weight * (weight - 1) / 2;
        tree->flops += rint(panel_flops(weight, (double)self->rows[step]));
    }
    return VESTA_OK;
}

static vesta_status build(const graph *whole, const int32_t *order, arena *scratch, arena *memory,
                          supernode_tree *tree)
{
    elimination self = {.graph = whole};
    VESTA_TRY(ARENA_ARRAY(scratch, self.steps, whole->vertices));
    VESTA_TRY(ARENA_ARRAY(scratch, self.parents, whole->vertices));
    VESTA_TRY(ARENA_ARRAY(scratch, self.sizes, whole->vertices));
    VESTA_TRY(ARENA_ARRAY(scratch, self.ancestors, whole->vertices));
    VESTA_TRY(ARENA_ARRAY(scratch, self.spare, whole->vertices));
    VESTA_TRY(ARENA_ARRAY(scratch, self.rows, whole->vertices));
    VESTA_TRY(ARENA_ARRAY(memory, tree->order, whole->vertices));
    VESTA_TRY(ARENA_ARRAY(memory, tree->supernode_of_step, whole->vertices));
    find_parents(&self, order);
    take_postorder(&self, order, tree->order);
    count_rows(&self, tree->order);
    return form_supernodes(&self, memory, tree);
}

vesta_status supernode_tree_create(const graph *whole, const int32_t *order, arena *memory,
                                   supernode_tree *self)
{
    *self = (supernode_tree){0};
    arena scratch = {0};
    const vesta_status status = build(whole, order, &scratch, memory, self);
    arena_release(&scratch);
    return status;
}
