/*
 * The supernodal symbolic factorization. It numbers the columns front by front, finds each front's
 * rows by traversing the row subtrees (Liu, 1990; see trees/tree.c), and records the relative
 * indices for extend-add and the place of each input cell in the factor.
 */
#include "symbolic/plans/layout.h"

#include "base/threads.h"
#include "formulas/fronts.h"

#include <string.h>

enum {
    PAGE_ENTRIES = 4096 / sizeof(int32_t)
};

typedef struct position {
    int32_t front;
    int32_t column; /* The first one, in elimination order. */
} position;

/* The little that tracing needs of a front, packed so that it stays in cache. */
typedef struct trail {
    int32_t parent;
    int32_t last_step; /* The last one that passed through. */
    int32_t rows;      /* So far. */
} trail;

typedef struct layout {
    layout_input input;
    front_plan *plan;
    int32_t *order;   /* [vertices] front by front */
    position *places; /* [vertices] */
    position *blocks; /* [blocks] */
    trail *trails;    /* [fronts] */
} layout;

/* Copies the fronts, and gives each its pivots, its children and its level. */
static vesta_status copy_fronts(const front_tree *tree, arena *host, front_plan *plan)
{
    plan->front_count = tree->count;
    VESTA_TRY(ARENA_ARRAY(host, plan->fronts, tree->count));
    VESTA_TRY(ARENA_ARRAY(host, plan->children, tree->count));
    front *fronts = plan->fronts;
    memcpy(fronts, tree->fronts, (size_t)tree->count * sizeof *fronts);
    int32_t children = 0;
    for (int32_t index = 0; index < tree->count; index++) {
        front *self = &fronts[index];
        self->first_pivot = plan->columns;
        plan->columns += self->pivots;
        children += self->child_count;
        self->first_child = children;
        plan->levels = (int32_t)larger(plan->levels, self->level + 1);
        if (self->parent >= 0) {
            front *parent = &fronts[self->parent];
            parent->child_count++;
            parent->level = (int32_t)larger(parent->level, self->level + 1);
        }
    }
    for (int32_t index = tree->count - 1; index >= 0; index--)
        if (fronts[index].parent >= 0)
            plan->children[--fronts[fronts[index].parent].first_child] = index;
    return VESTA_OK;
}

/* Within a front the vertices keep their order, so the fill stays that of the ordering. */
static vesta_status place_vertices(layout *self, arena *scratch)
{
    const graph *whole = &self->input.compressed->graph;
    const supernode_tree *tree = self->input.supernodes;
    const int32_t front_count = self->plan->front_count;
    int32_t *cursors = NULL;
    VESTA_TRY(ARENA_ARRAY(scratch, cursors, (int64_t)front_count + 1));
    memset(cursors, 0, ((size_t)front_count + 1) * sizeof *cursors);
    for (int32_t step = 0; step < whole->vertices; step++) {
        const int32_t owner = self->input.fronts->front_of_supernode[tree->supernode_of_step[step]];
        self->places[tree->order[step]].front = owner;
        cursors[owner + 1]++;
    }
    for (int32_t index = 0; index < front_count; index++)
        cursors[index + 1] += cursors[index];
    for (int32_t step = 0; step < whole->vertices; step++)
        self->order[cursors[self->places[tree->order[step]].front]++] = tree->order[step];
    int32_t column = 0;
    for (int32_t step = 0; step < whole->vertices; step++) {
        self->places[self->order[step]].column = column;
        column += whole->weights[self->order[step]];
    }
    return VESTA_OK;
}

static vesta_status place_blocks(layout *self, arena *scratch)
{
    const block_pattern *pattern = self->input.pattern;
    const compressed_graph *compressed = self->input.compressed;
    int32_t *filled = NULL;
    VESTA_TRY(ARENA_ARRAY(scratch, filled, compressed->graph.vertices));
    memset(filled, 0, (size_t)compressed->graph.vertices * sizeof *filled);
    for (int32_t block = 0; block < pattern->row_blocks; block++) {
        const int32_t vertex = compressed->vertex_of_block[block];
        const position place = self->places[vertex];
        self->blocks[block] = (position){place.front, place.column + filled[vertex]};
        for (int32_t row = pattern->row_starts[block]; row < pattern->row_starts[block + 1]; row++)
            self->plan->order[place.column + filled[vertex]++] = row;
    }
    return VESTA_OK;
}

/* Writes the vertex as the next boundary rows of a front. Its parent may have listed it already. */
static void write_rows(const layout *self, int32_t index, int32_t step)
{
    const front_plan *plan = self->plan;
    const front *child = &plan->fronts[index];
    const trail *above = &self->trails[child->parent];
    const int32_t vertex = self->order[step];
    const int32_t weight = self->input.compressed->graph.weights[vertex];
    const position place = self->places[vertex];
    const int32_t parent_row = child->parent == place.front
                                   ? place.column - plan->fronts[place.front].first_pivot
                                   : above->rows - (above->last_step == step ? weight : 0);
    const int64_t entry = child->boundary + self->trails[index].rows - child->pivots;
    for (int32_t i = 0; i < weight; i++) {
        plan->boundary_rows[entry + i] = place.column + i;
        plan->parent_rows[entry + i] = parent_row + i;
    }
}

/*
 * A vertex is in the boundary of every front on the way from an earlier neighbor up to its own.
 * Taking the vertices in order gives sorted boundaries with no sorting.
 */
static void trace_boundaries(const layout *self, bool writes)
{
    const graph *whole = &self->input.compressed->graph;
    const front *fronts = self->plan->fronts;
    trail *trails = self->trails;
    for (int32_t index = 0; index < self->plan->front_count; index++)
        trails[index] = (trail){fronts[index].parent, -1, fronts[index].pivots};
    for (int32_t step = 0; step < whole->vertices; step++) {
        const int32_t vertex = self->order[step];
        const int32_t home = self->places[vertex].front;
        for (int64_t edge = whole->starts[vertex]; edge < whole->starts[vertex + 1]; edge++) {
            for (int32_t index = self->places[whole->neighbors[edge]].front;
                 index < home && trails[index].last_step != step; index = trails[index].parent) {
                if (writes)
                    write_rows(self, index, step);
                trails[index].last_step = step;
                trails[index].rows += whole->weights[vertex];
            }
        }
    }
}

static void place_panels(const layout *self)
{
    front_plan *plan = self->plan;
    for (int32_t index = 0; index < plan->front_count; index++) {
        front *current = &plan->fronts[index];
        current->rows = self->trails[index].rows;
        const int64_t alignment = current->rows > FRONT_TILE ? FRONT_ALIGNMENT : 1;
        current->leading = (int32_t)round_up(current->rows, alignment);
        current->panel = round_up(plan->factor_entries, alignment);
        current->boundary = plan->boundary_count;
        plan->factor_entries = current->panel + (int64_t)current->leading * current->pivots;
        plan->boundary_count += current->rows - current->pivots;
    }
}

/* Faulting in fresh pages costs as much as tracing, and unlike tracing it can be shared. */
static void touch_boundaries(const front_plan *plan, int threads)
{
#pragma omp parallel for num_threads(threads_for(plan->boundary_count, threads))
    for (int64_t entry = 0; entry < plan->boundary_count; entry += PAGE_ENTRIES)
        plan->boundary_rows[entry] = plan->parent_rows[entry] = 0;
}

static void target_row_cells(const layout *self, int32_t block)
{
    const block_pattern *pattern = self->input.pattern;
    const front_plan *plan = self->plan;
    const position own = self->blocks[block];
    for (int32_t cell = pattern->row_cells[block]; cell < pattern->row_cells[block + 1]; cell++) {
        const position other = self->blocks[pattern->cell_columns[cell]];
        const bool transposed = own.column == other.column
                                    ? pattern->symmetry == VESTA_SYMMETRIC_UPPER
                                    : own.column < other.column;
        const position pivot = transposed ? own : other;
        const front *owner = &plan->fronts[pivot.front];
        const int32_t row =
            row_of_step(owner, plan->boundary_rows, transposed ? other.column : own.column);
        plan->cell_targets[cell] = (cell_target){
            owner->panel + (int64_t)(pivot.column - owner->first_pivot) * owner->leading + row,
            transposed ? owner->leading : 1, transposed ? 1 : owner->leading};
    }
}

static vesta_status lay_out(layout *self, arena *scratch, arena *host)
{
    const block_pattern *pattern = self->input.pattern;
    front_plan *plan = self->plan;
    VESTA_TRY(copy_fronts(self->input.fronts, host, plan));
    VESTA_TRY(ARENA_ARRAY(scratch, self->order, self->input.compressed->graph.vertices));
    VESTA_TRY(ARENA_ARRAY(scratch, self->places, self->input.compressed->graph.vertices));
    VESTA_TRY(ARENA_ARRAY(scratch, self->blocks, pattern->row_blocks));
    VESTA_TRY(ARENA_ARRAY(scratch, self->trails, plan->front_count));
    VESTA_TRY(ARENA_ARRAY(host, plan->order, plan->columns));
    VESTA_TRY(place_vertices(self, scratch));
    VESTA_TRY(place_blocks(self, scratch));

    trace_boundaries(self, false);
    place_panels(self);
    VESTA_TRY(ARENA_ARRAY(host, plan->boundary_rows, plan->boundary_count));
    VESTA_TRY(ARENA_ARRAY(host, plan->parent_rows, plan->boundary_count));
    touch_boundaries(plan, self->input.threads);
    trace_boundaries(self, true);

    VESTA_TRY(ARENA_ARRAY(host, plan->cell_targets, pattern->cells));
#pragma omp parallel for schedule(guided)                                                          \
    num_threads(threads_for(pattern->cells, self->input.threads))
    for (int32_t block = 0; block < pattern->row_blocks; block++)
        target_row_cells(self, block);
    return VESTA_OK;
}

vesta_status lay_out_plan(const layout_input *input, arena *host, front_plan *plan)
{
    layout self = {.input = *input, .plan = plan};
    arena scratch = {0};
    const vesta_status status = lay_out(&self, &scratch, host);
    arena_release(&scratch);
    return status;
}
