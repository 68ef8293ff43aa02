#include "vesta/vector.h"

#include "base/sizes.h"
#include "runtime/context.h"

#include <float.h>
#include <math.h>

static vesta_status check_vectors(const vesta_context *context, int64_t count, bool arrays_given)
{
    VESTA_REQUIRE(context, "the context of a vector operation is NULL");
    VESTA_REQUIRE(count >= 0, "the length of a vector, %" PRId64 ", is negative", count);
    VESTA_REQUIRE(arrays_given || count == 0, "a vector of %" PRId64 " entries is NULL", count);
    return VESTA_OK;
}

vesta_status vesta_vector_fill(vesta_context *context, int64_t count, double value, double *x)
{
    VESTA_TRY(check_vectors(context, count, x));
    RETURN_IN_CONTEXT(context, context->device->vectors->fill(context->device, count, value, x));
}

vesta_status vesta_vector_axpby(vesta_context *context, int64_t count, double a, const double *x,
                                double b, double *y)
{
    VESTA_TRY(check_vectors(context, count, x && y));
    RETURN_IN_CONTEXT(context,
                      context->device->vectors->combine(context->device, count, a, NULL, x, b, y));
}

vesta_status vesta_vector_diagonal_product(vesta_context *context, int64_t count, double a,
                                           const double *d, const double *x, double b, double *y)
{
    VESTA_TRY(check_vectors(context, count, d && x && y));
    RETURN_IN_CONTEXT(context,
                      context->device->vectors->combine(context->device, count, a, d, x, b, y));
}

vesta_status vesta_vector_dot(vesta_context *context, int64_t count, const double *x,
                              const double *y, double *result)
{
    VESTA_TRY(check_vectors(context, count, x && y));
    VESTA_REQUIRE_POINTER(result);
    RETURN_IN_CONTEXT(context, context_reduce(context, REDUCE_DOT, count, x, y, 1, result));
}

/* One pass, and a second with the entries scaled only if their squares left the range. */
static vesta_status two_norm(vesta_context *context, int64_t count, const double *x, double *result)
{
    const double rescale = 0x1p600; /* Brings the square of any such entry well inside the range. */
    double squares = 0;
    double scale = 1;
    VESTA_TRY(context_reduce(context, REDUCE_SQUARES, count, x, NULL, scale, &squares));
    if (isinf(squares) || squares < DBL_MIN / DBL_EPSILON) {
        scale = isinf(squares) ? 1 / rescale : rescale;
        VESTA_TRY(context_reduce(context, REDUCE_SQUARES, count, x, NULL, scale, &squares));
    }
    *result = sqrt(squares) / scale;
    return VESTA_OK;
}

vesta_status vesta_vector_norm(vesta_context *context, int64_t count, vesta_norm norm,
                               const double *x, double *result)
{
    VESTA_TRY(check_vectors(context, count, x));
    VESTA_REQUIRE_POINTER(result);
    VESTA_REQUIRE(norm >= VESTA_NORM_MAX && norm <= VESTA_NORM_TWO, "%d is not a norm", norm);
    if (norm == VESTA_NORM_TWO)
        RETURN_IN_CONTEXT(context, two_norm(context, count, x, result));
    const reduction kind = norm == VESTA_NORM_MAX ? REDUCE_ABSOLUTE_MAX : REDUCE_ABSOLUTE_SUM;
    RETURN_IN_CONTEXT(context, context_reduce(context, kind, count, x, NULL, 1, result));
}

vesta_status vesta_vector_to_single(vesta_context *context, int64_t count, const double *from,
                                    float *to)
{
    VESTA_TRY(check_vectors(context, count, from && to));
    RETURN_IN_CONTEXT(context,
                      context->device->vectors->to_single(context->device, count, from, to));
}

vesta_status vesta_vector_to_double(vesta_context *context, int64_t count, const float *from,
                                    double *to)
{
    VESTA_TRY(check_vectors(context, count, from && to));
    RETURN_IN_CONTEXT(context,
                      context->device->vectors->to_double(context->device, count, from, to));
}
