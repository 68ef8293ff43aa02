/* Vertex separators, and their improvement by local moves. */
#pragma once

#include "symbolic/graph/graph.h"

#include <math.h>
#include <string.h>

/* No edge joins the left to the right. */
enum {
    LEFT,
    RIGHT,
    SEPARATOR,
    SIDE_COUNT
};

typedef struct bisection {
    uint8_t *sides; /* [vertices] */
    int64_t weights[SIDE_COUNT];
} bisection;

static inline void bisection_copy(const bisection *from, int32_t vertices, bisection *to)
{
    memcpy(to->sides, from->sides, (size_t)vertices);
    memcpy(to->weights, from->weights, sizeof to->weights);
}

/* Lower is better: a light separator between even sides. Infinite if a side is empty. */
static inline double bisection_cost(const int64_t weights[SIDE_COUNT])
{
    if (weights[LEFT] == 0 || weights[RIGHT] == 0)
        return INFINITY;
    const double left = (double)weights[LEFT];
    const double right = (double)weights[RIGHT];
    const double gap = (left - right) * (left - right);
    const double sum = (left + right) * (left + right);
    /* The ratio cut, and a penalty on uneven sides, which would lengthen the longest chain. */
    return (double)weights[SEPARATOR] * (sum * sum + 2 * gap * gap) / (sum * sum * left * right);
}

/* A vertex of the separator, in the circular list of those with about its gain. */
typedef struct queued_move {
    int32_t gain;
    int32_t previous, next;
} queued_move;

/* Workspace to improve separators in graphs of up to a given size. */
typedef struct move_workspace {
    int32_t *separator;
    int32_t *changes;
    int32_t *found;     /* a short list of the moment */
    queued_move *moves; /* By vertex. The lists' heads have negative indices. */
} move_workspace;

VESTA_NODISCARD vesta_status move_workspace_create(int32_t vertices, arena *memory,
                                                   move_workspace *self);

/* Never raises the cost. */
void improve_separator(const move_workspace *work, const graph *whole, bisection *cut);
