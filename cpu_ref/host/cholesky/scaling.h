/* The scales of an FP32 factorization; see formulas/scaling.h. All take NULL, which FP64 has. */
#pragma once

#include "formulas/scaling.h"

static inline void scale_vectors(const double *scales, int64_t order, vector_panel vectors)
{
    for (int64_t k = 0; scales && k < vectors.count; k++)
        for (int64_t i = 0; i < order; i++)
            vectors.values[k * vectors.leading + i] *= scales[i];
}

/* Only the sum of the logarithms matters, so the two arrays need not be in the same order. */
static inline void unscale_log_pivots(const double *scales, int64_t order, double *logarithms)
{
    for (int64_t i = 0; scales && i < order; i++)
        logarithms[i] -= log(scales[i]);
}
