/* The order in which a team takes the fronts, and where their update matrices lie. */
#pragma once

#include "batch/draft.h"

/* Sets the plan's fields from `update_entries` to `child_rows`. */
VESTA_NODISCARD vesta_status plan_waves(const plan_draft *self);
