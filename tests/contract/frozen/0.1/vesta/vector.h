/**
 * Operations on arrays of `count` numbers in device memory. They are queued on the context's
 * stream; those that return a number wait for it. Sums are taken in a fixed order, so they repeat
 * bit for bit. An output may be one of the inputs, except in a conversion.
 */
#ifndef VESTA_VECTOR_H
#define VESTA_VECTOR_H

#include "vesta/context.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t vesta_norm;
enum {
    VESTA_NORM_MAX = 0,
    VESTA_NORM_ONE = 1,
    VESTA_NORM_TWO = 2 /**< Neither overflows nor underflows where the result is representable. */
};

/** x = value */
VESTA_API VESTA_NODISCARD vesta_status vesta_vector_fill(vesta_context *context, int64_t count,
                                                         double value, double *x);

/** y = a x + b y. With b = 0, y is not read. */
VESTA_API VESTA_NODISCARD vesta_status vesta_vector_axpby(vesta_context *context, int64_t count,
                                                          double a, const double *x, double b,
                                                          double *y);

/** y = a diag(d) x + b y. With b = 0, y is not read. */
VESTA_API VESTA_NODISCARD vesta_status vesta_vector_diagonal_product(vesta_context *context,
                                                                     int64_t count, double a,
                                                                     const double *d,
                                                                     const double *x, double b,
                                                                     double *y);

/** `result` is in host memory. */
VESTA_API VESTA_NODISCARD vesta_status vesta_vector_dot(vesta_context *context, int64_t count,
                                                        const double *x, const double *y,
                                                        double *result);

/** `result` is in host memory, and is NaN if any entry is. */
VESTA_API VESTA_NODISCARD vesta_status vesta_vector_norm(vesta_context *context, int64_t count,
                                                         vesta_norm norm, const double *x,
                                                         double *result);

VESTA_API VESTA_NODISCARD vesta_status vesta_vector_to_single(vesta_context *context, int64_t count,
                                                              const double *from, float *to);
VESTA_API VESTA_NODISCARD vesta_status vesta_vector_to_double(vesta_context *context, int64_t count,
                                                              const float *from, double *to);

#ifdef __cplusplus
}
#endif
#endif
