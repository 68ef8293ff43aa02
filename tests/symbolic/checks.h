/* What a plan must satisfy, checked with none of the planner's own algorithms. */
#pragma once

#include "symbolic/plans/plan.h"

/* Every promise of front_plan.h that can be checked in linear time. */
void check_structure(const block_pattern *pattern, const front_plan *plan);

/*
 * Eliminates a dense table of booleans in the plan's order. The fronts must hold its fill, the
 * counts must be its counts, and no column may update one of a lower group. `groups` may be NULL.
 */
void check_against_elimination(const block_pattern *pattern, const int32_t *groups,
                               const front_plan *plan);

/* Compares all but the cell targets. */
bool same_fronts(const front_plan *a, const front_plan *b);

bool same_plan(const block_pattern *pattern, const front_plan *a, const front_plan *b);
