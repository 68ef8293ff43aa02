/* A batch's plan in the making. */
#pragma once

#include "backend/batch.h"
#include "base/sizes.h"
#include "runtime/context.h"

typedef struct plan_draft {
    vesta_context *context;
    arena *scratch, *device;
    const front_plan *fronts;
    const int32_t *panels; /* [fronts] Where each starts in the factor, which has no padding. */
    batch_plan *plan;
} plan_draft;

/* Plans count in 32 bits. Half the range leaves room for the sums and products of indices. */
static inline vesta_status check_batch_size(int64_t count, const char *things)
{
    const int most = INT32_MAX / 2;
    if (count <= most)
        return VESTA_OK;
    return VESTA_FAIL(VESTA_TOO_LARGE,
                      "each system has %" PRId64 " %s, and a batch takes %d: use a solver for each",
                      count, things, most);
}

/* Copies an array of the scratch arena to the device. */
#define DRAFT_UPLOAD(self, to, from, count)                                                        \
    context_copy((self)->context, (self)->device, from, VESTA_MEMORY_HOST,                         \
                 (count) * (int64_t)sizeof *(to), (void *)&(to))
