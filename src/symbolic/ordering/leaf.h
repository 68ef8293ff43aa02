/* Orders the pieces of a dissection that are too small to cut. */
#pragma once

#include "symbolic/graph/graph.h"

enum {
    MAX_LEAF_VERTICES = 64 /* A set of them is one word. */
};

/* Rearranges `members`, vertices of `whole` whose other neighbors are all eliminated later. */
VESTA_NODISCARD vesta_status order_leaf(const graph *whole, int32_t *members, int32_t count,
                                        arena *scratch);
