/* A batch as its own files see it. */
#pragma once

#include "backend/batch.h"
#include "base/workspace.h"
#include "runtime/context.h"
#include "vesta/batch.h"

struct vesta_batch {
    vesta_context *context;
    vesta_batch_report report;
    batch_plan plan;
    batch_storage storage;
    bool has_values, factored;
    int64_t capacity;        /* The systems that the storage and the next two have room for. */
    double *coefficients;    /* [2][capacity] For alphas and betas from the host. */
    batch_outcome *outcomes; /* Those of the last task, in host memory. */
    growing_workspace own_values;
    growing_workspace vectors; /* For the inputs and outputs in host memory. */
    arena plan_memory, storage_memory, host_memory;
};

/* Makes room for the current number of systems. */
VESTA_NODISCARD vesta_status batch_reserve(vesta_batch *self);

VESTA_NODISCARD vesta_status batch_require_values(const vesta_batch *self);
VESTA_NODISCARD vesta_status batch_require_factors(const vesta_batch *self);
