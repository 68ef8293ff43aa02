/* Amalgamates supernodes into fronts, where the added zeros cost less than the fronts saved. */
#pragma once

#include "symbolic/trees/cost_estimate.h"
#include "symbolic/trees/tree.h"

enum {
    MAX_CHILDREN = 16 /* A front adds up its children one after another. */
};

typedef struct front_tree {
    int32_t count;
    cost_estimate estimate;
    front *fronts; /* [count] in postorder, with `pivots`, `parent`, and a bound in `rows` */
    int32_t *front_of_supernode;
} front_tree;

VESTA_NODISCARD vesta_status front_tree_create(const supernode_tree *tree, const front_costs *costs,
                                               arena *memory, front_tree *self);
