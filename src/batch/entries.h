/* Where a system's values go: in its products, and in the matrix that is factored. */
#pragma once

#include "batch/draft.h"
#include "matrix/matrix.h"

/* Sets the plan's fields from `longest_sum` to `diagonal_places`. */
VESTA_NODISCARD vesta_status plan_entries(const plan_draft *self, const vesta_matrix *pattern);
