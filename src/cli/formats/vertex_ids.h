/* From the ids that a file gives its vertices to their places in rising order. */
#pragma once

#include "support/status.h"

typedef struct vertex_ids {
    const int64_t *sorted; /* [count] Borrowed. */
    int64_t count;
    int32_t *table; /* [span + 1] The place of each id, from the lowest; NULL if they are sparse. */
    uint64_t span;  /* From the lowest id to the highest. */
} vertex_ids;

/* Sorts `ids` and drops the repeats. Release `self` after a failure too. */
VESTA_NODISCARD vesta_status vertex_ids_create(int64_t *ids, int64_t count, vertex_ids *self);
void vertex_ids_release(vertex_ids *self);

/* The place of `id`, or -1. */
int32_t vertex_ids_find(const vertex_ids *self, int64_t id);
