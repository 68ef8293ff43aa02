/*
 * Sharing a tree of fronts among threads. Each small subtree goes to one thread. A front above them
 * goes to the thread that finishes its last child, and idle threads help with its tiles.
 */
#pragma once

#include "host/runtime/host.h"

#include <stdatomic.h>

typedef enum front_role {
    FRONT_IN_SUBTREE,
    FRONT_SUBTREE_ROOT,
    FRONT_ON_TOP
} front_role;

typedef struct subtree {
    index_range fronts; /* The last is its root. */
    double seconds;
} subtree;

typedef struct front_schedule {
    const front_plan *plan;
    int threads;
    int32_t subtree_count;
    subtree *subtrees;         /* [subtree_count] the longest first */
    uint8_t *roles;            /* [fronts] */
    _Atomic int32_t *finished; /* [fronts] How many children are done; zero between walks. */
} front_schedule;

vesta_status front_schedule_create(const front_plan *plan, int threads, arena *memory,
                                   front_schedule *self);

/* `thread` is the number of the calling thread, the same throughout a subtree. */
typedef void front_visitor(void *work, int32_t index, int thread);

/* Visits each front after its children, or before them. */
void walk_up(const front_schedule *self, front_visitor *visit, void *work);
void walk_down(const front_schedule *self, front_visitor *visit, void *work);
