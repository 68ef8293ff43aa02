/* The elimination tree of an ordered graph, with its column counts, as a tree of supernodes. */
#pragma once

#include "symbolic/graph/graph.h"

/* A path of the elimination tree without side branches, whose part of L has no zeros. */
typedef struct supernode {
    int32_t pivots, rows;     /* in columns */
    int32_t parent;           /* -1 for a root */
    int32_t first_descendant; /* or itself: its subtree is the range from there to here */
} supernode;

typedef struct supernode_tree {
    int32_t count;
    int64_t nonzeros;
    double flops;
    graph graph;                /* Renumbered in the order given, as by graph_permute(). */
    int32_t *renumbered;        /* [vertices] what each of the caller's vertices is in `graph` */
    supernode *supernodes;      /* [count] in postorder */
    int32_t *order;             /* [vertices] a postorder of `graph`, with the same fill */
    int32_t *supernode_of_step; /* [vertices] */
} supernode_tree;

/* The sum of the squared lengths of the first `pivots` columns of a triangle of `rows` rows. */
static inline double panel_flops(double pivots, double rows)
{
    const double middle = rows - (pivots - 1) / 2;
    return pivots * (middle * middle + (pivots * pivots - 1) * (1.0 / 12));
}

/* Inside a parallel region the team shares the work, and the result is the same. */
VESTA_NODISCARD vesta_status supernode_tree_create(const graph *whole, const int32_t *order,
                                                   arena *memory, supernode_tree *self);
