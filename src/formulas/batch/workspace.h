/* The size of a team's workspace, in doubles. system.hpp divides it up. */
#pragma once

#include "backend/batch.h"
#include "base/formula.h"

enum {
    WORKSPACE_VECTORS = 3,
    WORKSPACE_ALIGNMENT = 16 /* Two teams never write to one cache line. */
};

SHARED_FORMULA int64_t misfit_entries(const batch_plan *plan)
{
    return plan->symmetric ? 0 : 2 * (int64_t)plan->rows;
}

SHARED_FORMULA int64_t workspace_entries(const batch_plan *plan)
{
    const int64_t used =
        misfit_entries(plan) + WORKSPACE_VECTORS * (int64_t)plan->columns + plan->update_entries;
    return (used + WORKSPACE_ALIGNMENT - 1) / WORKSPACE_ALIGNMENT * WORKSPACE_ALIGNMENT;
}
