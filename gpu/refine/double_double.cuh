/* What the double-double kernels share. */
#pragma once

#include "formulas/double_double.h"
#include "gpu/common/launch.cuh"

/* Gives each of `lanes` neighbours, a power of two, their total. */
__device__ inline double_double double_double_join(double_double sum, int lanes)
{
    for (int distance = lanes / 2; distance > 0; distance /= 2)
        sum = double_double_sum(sum, {__shfl_xor_sync(ALL_LANES, sum.high, distance),
                                      __shfl_xor_sync(ALL_LANES, sum.low, distance)});
    return sum;
}

/* How many vectors of partial sums the product with a dense symmetric matrix has. */
int64_t triangle_parts(const dense_matrix *matrix);

/* Writes those vectors, one after another, and reads each stored entry once. */
vesta_status triangle_multiply(backend *self, const dense_matrix *matrix, const double_double *x,
                               double_double *parts);
