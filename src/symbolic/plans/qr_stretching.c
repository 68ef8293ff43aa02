/*
 * Row stretching. A dense row  w'x = b  becomes a tree of short rows, its pieces. Each piece has
 * the row's entries in the pivots of one front, and new unknowns, the links, carry partial sums
 * upward:
 *
 *      a1 (w1'x - s1) = 0,      a2 (w2'x - s2) = 0,      a3 (s1 + s2 + w3'x) = a3 b.
 *
 * The weights are such that the sum of 1 / a^2 is 1. The best links then leave the pieces just the
 * squared residual of the whole row, so x solves the same problem. Nothing is asked of the other
 * rows: they may be singular by themselves. Since the pieces follow the tree of those rows, the
 * only new entries of R are in the rows and columns of the links.
 *
 * A link near the root sums many entries, and its rounding is as large. So 1 / a^2 is in proportion
 * to a piece's reach, which leaves a backward error that grows only with the depth of the tree.
 *
 * Stretching for least squares is due to Adlers and Bjorck, "Matrix stretching for sparse least
 * squares problems" (2000), and cutting by the pattern of the other rows to Scott and Tuma, "Sparse
 * stretching for solving sparse-dense linear least-squares problems" (2019).
 */
#include "symbolic/plans/qr_stretching.h"

#include "base/sizes.h"
#include "base/sort.h"
#include "symbolic/trees/cost_estimate.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    JOINED_LINKS = 32 /* A front eliminates about so many, unless two children bring more. */
};

/* A front of the other rows, or a new one that only joins some children of such a front. */
typedef struct node {
    int32_t first_pivot, pivots, rows; /* as in the other rows' plan */
    int32_t parent;                    /* -1 for the only root */
    int32_t links_in, links_out;       /* among its pivots, and in its boundary */
    int32_t open;                      /* While a row is cut: a list of the pieces that end here. */
} node;

typedef struct cutter {
    const dense_rows *dense;
    const front_plan *rest;
    stretching *result;
    int32_t node_count, entry_count;
    node *nodes;         /* children before parents */
    int32_t *steps;      /* [columns] in the other rows' plan */
    int32_t *next_open;  /* [pieces] the next in a node's list, or -1 */
    int32_t *link_nodes; /* [links] where each is eliminated */
    int64_t *keys;       /* [longest row] its entries, by step */
    row_entry *given;    /* [longest row] its entries, in the matrix's order */
} cutter;

front_costs stretching_costs(const dense_rows *dense, front_costs costs)
{
    /* For each dense row that it meets, a front has about two links below and one of its own. */
    const double columns = 3.0 * (double)dense->entries / dense->pattern->columns;
    costs.front_seconds += costs.entry_seconds * triangle_entries(columns) +
                           costs.flop_seconds * columns * columns * columns / 3;
    return costs;
}

static int32_t add_node(cutter *self, node added, const int32_t *children, int32_t count)
{
    for (int32_t k = 0; k < count; k++)
        self->nodes[children[k]].parent = self->node_count;
    added.parent = -1;
    self->nodes[self->node_count] = added;
    return self->node_count++;
}

/* Adds a node over some children, and nodes between them if they are many. Spoils the list. */
static int32_t add_parent(cutter *self, node parent, int32_t *children, int32_t count)
{
    const int32_t most = (int32_t)larger(JOINED_LINKS / self->dense->count, 2);
    while (count > most) {
        int32_t joined = 0;
        for (int32_t first = 0; first < count; first += most)
            children[joined++] = first + 1 == count
                                     ? children[first]
                                     : add_node(self, (node){.rows = parent.rows}, children + first,
                                                (int32_t)smaller(most, count - first));
        count = joined;
    }
    return add_node(self, parent, children, count);
}

/* The fronts are in postorder, so a front's children are the top of a stack. */
static vesta_status build_tree(cutter *self, arena *memory)
{
    const front_plan *rest = self->rest;
    int32_t *stack = NULL;
    VESTA_TRY(ARENA_ARRAY(memory, self->nodes, 2 * (int64_t)rest->front_count + 1));
    VESTA_TRY(ARENA_ARRAY(memory, stack, rest->front_count));
    int32_t height = 0;
    for (const front *next = rest->fronts; next < rest->fronts + rest->front_count; next++) {
        const node same = {next->first_pivot, next->pivots, .rows = next->rows};
        height -= next->child_count;
        stack[height] = add_parent(self, same, stack + height, next->child_count);
        height++;
    }
    add_parent(self, (node){0}, stack, height);
    return VESTA_OK;
}

/* Lists a row's entries in the order of their elimination. */
static void list_entries(const cutter *self, int32_t block, int32_t row, row_entry *entries)
{
    const block_pattern *pattern = self->dense->pattern;
    int32_t count = 0;
    for (int32_t cell = pattern->row_cells[block]; cell < pattern->row_cells[block + 1]; cell++) {
        const int32_t column_block = pattern->cell_columns[cell];
        if (self->dense->constant && self->dense->constant[column_block])
            continue;
        const int32_t first = pattern->column_starts[column_block];
        const int32_t width = block_size(pattern->column_starts, column_block);
        const int64_t line =
            pattern->cell_offsets[cell] + (int64_t)(row - pattern->row_starts[block]) * width;
        for (int32_t j = 0; j < width; j++, count++) {
            self->given[count] = (row_entry){line + j, first + j};
            self->keys[count] = key_of(self->steps[first + j], count);
        }
    }
    sort_keys(self->keys, count);
    for (int32_t k = 0; k < count; k++)
        entries[k] = self->given[key_index(self->keys[k])];
}

/* Makes a piece of the row's next entries and the pieces that are open at a node. */
static void add_piece(cutter *self, int32_t index, int32_t row, int32_t entries)
{
    stretching *result = self->result;
    node *owner = &self->nodes[index];
    row_piece made = {.row = row,
                      .first_link = result->links,
                      .first_entry = self->entry_count,
                      .entries = entries,
                      .link = -1,
                      .reach = entries};
    for (int32_t below = owner->open; below >= 0; below = self->next_open[below]) {
        self->link_nodes[result->links] = index;
        result->pieces[below].link = result->links++;
        made.reach += result->pieces[below].reach;
        made.links_below++;
    }
    owner->links_in += made.links_below;
    owner->open = result->piece_count;
    self->next_open[result->piece_count] = -1;
    self->entry_count += entries;
    result->pieces[result->piece_count++] = made;
}

static void weigh_pieces(row_piece *pieces, int32_t count)
{
    double total = 0;
    for (int32_t k = 0; k < count; k++)
        total += pieces[k].reach;
    for (int32_t k = 0; k < count; k++)
        pieces[k].weight = sqrt(total / pieces[k].reach);
}

/* A single link passes through a node where the row has no entry. */
static void cut_row(cutter *self, int32_t block, int32_t row, int32_t length)
{
    stretching *result = self->result;
    const int32_t first_piece = result->piece_count;
    list_entries(self, block, row, result->entries + self->entry_count);
    for (int32_t index = 0; index < self->node_count; index++)
        self->nodes[index].open = -1;
    for (int32_t index = 0, taken = 0;; index++) {
        node *owner = &self->nodes[index];
        const int32_t before = taken;
        while (taken < length && key_rank(self->keys[taken]) < owner->first_pivot + owner->pivots)
            taken++;
        if (taken > before || (owner->open >= 0 && self->next_open[owner->open] >= 0))
            add_piece(self, index, row, taken - before);
        if (owner->open < 0)
            continue;
        if (result->pieces[owner->open].reach == length)
            break;
        owner->links_out++;
        self->next_open[owner->open] = self->nodes[owner->parent].open;
        self->nodes[owner->parent].open = owner->open;
    }
    weigh_pieces(result->pieces + first_piece, result->piece_count - first_piece);
}

static vesta_status cut_rows(cutter *self, arena *memory)
{
    const dense_rows *dense = self->dense;
    const block_pattern *pattern = dense->pattern;
    const int64_t most_pieces =
        smaller(2 * dense->entries, (int64_t)dense->count * self->node_count);
    VESTA_TRY(ARENA_ARRAY(memory, self->result->pieces, most_pieces));
    VESTA_TRY(ARENA_ARRAY(memory, self->result->entries, dense->entries));
    VESTA_TRY(ARENA_ARRAY(memory, self->next_open, most_pieces));
    VESTA_TRY(ARENA_ARRAY(memory, self->link_nodes, most_pieces));
    VESTA_TRY(ARENA_ARRAY(memory, self->keys, dense->longest));
    VESTA_TRY(ARENA_ARRAY(memory, self->given, dense->longest));
    VESTA_TRY(ARENA_ARRAY(memory, self->steps, pattern->columns));
    for (int32_t step = 0; step < pattern->columns; step++)
        self->steps[self->rest->order[step]] = step;
    for (int32_t block = 0; block < pattern->row_blocks; block++) {
        const int32_t length = dense_rows_length(dense, block);
        for (int32_t row = pattern->row_starts[block];
             length > 0 && row < pattern->row_starts[block + 1]; row++)
            cut_row(self, block, row, length);
    }
    return VESTA_OK;
}

/* A front's links come before its other pivots, so that a dependence tends to show in those. */
static vesta_status order_with_links(const cutter *self, arena *memory)
{
    const front_plan *rest = self->rest;
    const int32_t links = self->result->links;
    front_plan *plan = &self->result->elimination;
    *plan = (front_plan){.columns = rest->columns + links,
                         .front_count = self->node_count,
                         .ordering = rest->ordering,
                         .nonzeros = rest->nonzeros};
    int32_t *starts = NULL;
    int32_t *sorted = NULL;
    VESTA_TRY(ARENA_ARRAY(memory, plan->fronts, plan->front_count));
    VESTA_TRY(ARENA_ARRAY(memory, plan->order, plan->columns));
    VESTA_TRY(ARENA_ARRAY(memory, starts, (int64_t)self->node_count + 1));
    VESTA_TRY(ARENA_ARRAY(memory, sorted, links));
    sort_by_counting(links, self->link_nodes, self->node_count, starts, sorted);
    for (int32_t index = 0, step = 0; index < self->node_count; index++) {
        const node *owner = &self->nodes[index];
        const int64_t in = owner->links_in;
        plan->fronts[index] =
            (front){.first_pivot = step, .pivots = owner->links_in + owner->pivots};
        plan->nonzeros +=
            in * (in + 1) / 2 + in * owner->rows + (in + owner->pivots) * owner->links_out;
        for (int32_t k = starts[index]; k < starts[index + 1]; k++)
            plan->order[step++] = rest->columns + sorted[k];
        for (int32_t j = 0; j < owner->pivots; j++)
            plan->order[step++] = rest->order[owner->first_pivot + j];
    }
    return VESTA_OK;
}

vesta_status stretching_create(const dense_rows *dense, const front_plan *rest, arena *memory,
                               stretching *result)
{
    *result = (stretching){0};
    cutter self = {.dense = dense, .rest = rest, .result = result};
    VESTA_TRY(build_tree(&self, memory));
    VESTA_TRY(cut_rows(&self, memory));
    return order_with_links(&self, memory);
}
