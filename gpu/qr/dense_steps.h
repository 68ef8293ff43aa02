/* The steps of dense QR that the vendor's libraries lack; see dense_operations. */
#pragma once

#include "backend/dense_algebra.h"

BEGIN_C_LINKAGE

vesta_status dense_write_scaled(backend *self, dense_scaling scaling);
vesta_status dense_scatter(backend *self, const block_matrix *from, dense_matrix to);

/* result = b result + the sum of `count` packed matrices of its size, in a fixed order. */
vesta_status dense_add_slabs(backend *self, const double *slabs, int64_t count, double b,
                             dense_matrix result);

/* `squares` is scratch: [columns]. */
vesta_status dense_pivoted_householder(backend *self, dense_matrix square, double *taus,
                                       int32_t *order, double *squares);

enum {
    REFLECT_BLOCKS = 128, /* The most that share a vector: about one for each multiprocessor. */
    REFLECT_GROUP = 8,    /* Reflectors in a launch, which costs more than applying a few. */
    REFLECT_SUMS = REFLECT_GROUP * (REFLECT_GROUP + 1) / 2,
    REFLECT_SCRATCH = 2 * REFLECT_BLOCKS * REFLECT_SUMS
};

/* As LAPACK's ormqr for one vector, for which cuSOLVER's wants workspace for 256 more columns. */
vesta_status dense_reflect(backend *self, dense_matrix reflectors, const double *taus,
                           bool transposed, double *vector, double *scratch);

END_C_LINKAGE
