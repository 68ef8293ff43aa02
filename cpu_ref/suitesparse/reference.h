/* The factorizations behind struct vesta_reference. */
#ifndef VESTA_SUITESPARSE_REFERENCE_H
#define VESTA_SUITESPARSE_REFERENCE_H

#include "backend/factorization.h"
#include "base/sizes.h"
#include "host/services.h"

#include <math.h>

vesta_status reference_create_dense(backend *owner, int64_t order, factorization **created);
vesta_status reference_create_sparse(backend *owner, const block_pattern *pattern,
                                     factorization **created);

static inline bool is_good_pivot(double pivot)
{
    return pivot > 0 && isfinite(pivot);
}

#endif
