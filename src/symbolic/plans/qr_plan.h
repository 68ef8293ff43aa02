/* The analysis for sparse QR: from a general pattern to the plan that back ends run. */
#pragma once

#include "backend/qr_plan.h"
#include "symbolic/plans/plan.h"

typedef struct qr_plan_options {
    plan_options columns;    /* To order the columns and group them into fronts. */
    const uint8_t *constant; /* [column blocks] or NULL: blocks whose cells are left out */
    int32_t chunk_rows;
} qr_plan_options;

/*
 * The pattern is in host memory, and has a column. The plan's arrays belong to `host`, also after a
 * failure. The plan does not depend on the threads.
 */
VESTA_NODISCARD vesta_status qr_plan_create(const block_pattern *pattern,
                                            const qr_plan_options *options, arena *host,
                                            qr_plan *plan);
