/* The factorizations behind struct vesta_reference. */
#pragma once

#include "backend/factorization.h"
#include "base/sizes.h"
#include "host/runtime/services.h"

#include <math.h>

vesta_status reference_create_dense(backend *owner, int64_t order, factorization **created);
vesta_status reference_create_sparse(backend *owner, const block_pattern *pattern,
                                     factorization **created);
vesta_status reference_create_qr(backend *owner, const dense_matrix *dense,
                                 const block_matrix *blocks, bool sparse,
                                 struct qr_factor **created);

/* Sets the message for a status of CHOLMOD's, which SPQR shares, and returns ours. */
vesta_status suitesparse_failure(const host_services *services, int status, const char *library,
                                 const char *action);

#define REFERENCE_ARRAY(owner, memory, pointer, count)                                             \
    services_of(owner)->arena_allocate(memory, count, sizeof *(pointer), (void *)&(pointer))

static inline bool is_good_pivot(double pivot)
{
    return pivot > 0 && isfinite(pivot);
}
