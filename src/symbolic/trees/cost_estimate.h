/* What a tree of fronts will cost in time and in memory. */
#pragma once

#include "backend/front_plan.h"
#include "base/arena.h"

typedef struct cost_estimate {
    double seconds;
    double entries; /* Panels, their indices, and the update matrices that may be alive at once. */
} cost_estimate;

static inline double triangle_entries(double rows)
{
    return rows * (rows + 1) / 2;
}

/* The memory of a front's description and tasks, and of its rows' maps, counted in entries. */
static inline double index_entries(double rows)
{
    const double description = 14;
    return description + rows;
}

static inline double chain_seconds(const front_costs *costs, int32_t pivots)
{
    return costs->chain_front_seconds + costs->chain_pivot_seconds * pivots;
}

/* Reads only `pivots`, `rows` and `parent`. */
VESTA_NODISCARD vesta_status estimate_cost(const front *fronts, int32_t count,
                                           const front_costs *costs, cost_estimate *result);
