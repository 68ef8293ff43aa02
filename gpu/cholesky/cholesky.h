/* The CUDA back end's factorizations; see cholesky_operations. */
#ifndef VESTA_GPU_CHOLESKY_CHOLESKY_H
#define VESTA_GPU_CHOLESKY_CHOLESKY_H

#include "backend/factorization.h"

vesta_status cuda_dense_cholesky_create(backend *owner, int64_t order, vesta_precision precision,
                                        factorization **created);
vesta_status cuda_sparse_cholesky_create(backend *owner, const block_pattern *pattern,
                                         const front_plan *plan, vesta_precision precision,
                                         factorization **created);

#endif
