/* The CPU back end: what its files share. */
#pragma once

#include "backend/factorization.h"
#include "backend/schur.h"
#include "base/threads.h"
#include "formulas/backend_calls.h"

BEGIN_C_LINKAGE

extern const vector_operations host_vector_operations;
extern const matrix_operations host_matrix_operations;
extern const struct view_operations host_view_operations;
extern const struct covariance_operations host_covariance_operations;
extern const struct inverse_operations host_inverse_operations;
extern const schur_operations host_schur_operations;
extern const struct model_operations host_model_operations;
extern const struct batch_operations host_batch_operations;
extern const struct qr_operations host_qr_operations;
extern const struct implicit_operations host_implicit_operations;
extern const struct double_double_operations host_double_double_operations;

vesta_status host_create_dense(backend *owner, int64_t order, vesta_precision precision,
                               factorization **created);
vesta_status host_create_sparse(backend *owner, const block_pattern *pattern,
                                const front_plan *plan, vesta_precision precision,
                                factorization **created);

cost_model host_cost_model(void);

/* What one core takes to assemble and factor a front. */
double host_front_seconds(const front *self);

enum {
    /* Enough shares for each thread that uneven ones average out. */
    HOST_SHARES_PER_THREAD = 8
};

static inline int host_threads(const backend *self, int64_t entries)
{
    return threads_for(entries, self->properties.threads);
}

static inline int host_shares(int threads)
{
    return threads == 1 ? 1 : threads * HOST_SHARES_PER_THREAD;
}

/* The middle step of a counting sort: replaces each count by the sum of those before it. */
static inline void counts_to_starts(int32_t *counts, int32_t length)
{
    for (int32_t i = 0, total = 0; i < length; i++) {
        const int32_t count = counts[i];
        counts[i] = total;
        total += count;
    }
}

typedef struct index_range {
    int32_t first, end;
} index_range;

/* One of `shares` runs of `count` lists, with about equally many items. `starts` is [count + 1]. */
index_range host_share(const int32_t *starts, int32_t count, int share, int shares);

END_C_LINKAGE
