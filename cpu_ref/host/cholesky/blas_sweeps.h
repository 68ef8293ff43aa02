/* Solving with a dense FP64 factor by the BLAS, as the CPU back end and the reference both do. */
#pragma once

#include "backend/factorization.h"
#include "host/runtime/blas.h"

/* The count and the leading dimension of the vectors fit an int. */
static inline void sweep_with_blas(const factorization *factor, int order, sweep_extent extent,
                                   vector_panel vectors)
{
    const int count = (int)vectors.count;
    const int factor_leading = (int)factor->leading;
    const int leading = vectors.leading < order ? order : (int)vectors.leading;
    const double one = 1;
    for (int backward = extent == SWEEP_BACKWARD; backward <= (extent != SWEEP_FORWARD); backward++)
        dtrsm_("L", "L", backward ? "T" : "N", "N", &order, &count, &one, factor->matrix,
               &factor_leading, vectors.values, &leading, 1, 1, 1, 1);
}
