#include "harness.h"

#include <float.h>
#include <math.h>

/* Around a warp and a block, and more than one pass of a small grid. */
static const int64_t COUNTS[] = {0, 1, 31, 257, 1024, 40001};

/* Each array has one entry more than `count`, which no operation may touch. */
static void check_elementwise(vesta_context *context, int64_t count)
{
    const double *x = random_vector(count + 1);
    const double *d = random_vector(count + 1);
    const double *device_x = device_copy(context, count + 1, x);
    const double *device_d = device_copy(context, count + 1, d);
    double *y = device_copy(context, count + 1, scratch_filled(count + 1, NAN));
    double *z = device_copy(context, count + 1, scratch_filled(count + 1, NAN));
    double *w = device_copy(context, count + 1, scratch_filled(count + 1, NAN));
    CHECK_OK(vesta_vector_axpby(context, count, 2, device_x, 0, y));
    CHECK_OK(vesta_vector_axpby(context, count, 3, device_d, -0.5, y));
    CHECK_OK(vesta_vector_diagonal_product(context, count, -2, device_d, device_x, 0, z));
    CHECK_OK(vesta_vector_diagonal_product(context, count, 1, device_d, z, 0.25, z));
    CHECK_OK(vesta_vector_fill(context, count, 1.5, w));
    CHECK_OK(vesta_vector_axpby(context, count, 2, w, 1, w));
    const double *found_y = host_copy(context, count + 1, y);
    const double *found_z = host_copy(context, count + 1, z);
    const double *found_w = host_copy(context, count + 1, w);
    for (int64_t i = 0; i < count; i++) {
        CHECK(fabs(found_y[i] - (3 * d[i] - x[i])) <= 8 * DBL_EPSILON);
        CHECK(fabs(found_z[i] + 2 * d[i] * x[i] * (d[i] + 0.25)) <= 8 * DBL_EPSILON);
        CHECK(found_w[i] == 4.5);
    }
    CHECK(isnan(found_y[count]) && isnan(found_z[count]) && isnan(found_w[count]));

    CHECK_OK(vesta_vector_to_single(context, count, device_x, (float *)z));
    CHECK_OK(vesta_vector_to_double(context, count, (const float *)z, y));
    found_y = host_copy(context, count + 1, y);
    for (int64_t i = 0; i < count; i++)
        CHECK(found_y[i] == (double)(float)x[i]);
    CHECK(isnan(found_y[count]));
}

static double norm_of(vesta_context *context, int64_t count, vesta_norm norm, const double *x)
{
    double result = -1;
    CHECK_OK(vesta_vector_norm(context, count, norm, x, &result));
    return result;
}

static void check_norms(vesta_context *context, int64_t count, double scale)
{
    double *x = random_vector(count);
    long double expected[3] = {0};
    for (int64_t i = 0; i < count; i++) {
        x[i] *= scale;
        expected[VESTA_NORM_MAX] = fmaxl(expected[VESTA_NORM_MAX], fabs(x[i]));
        expected[VESTA_NORM_ONE] += fabs(x[i]);
        expected[VESTA_NORM_TWO] = hypotl(expected[VESTA_NORM_TWO], x[i]);
    }
    const double *device = device_copy(context, count, x);
    for (vesta_norm norm = 0; norm <= VESTA_NORM_TWO; norm++) {
        const double found = norm_of(context, count, norm, device);
        CHECK_THAT(fabsl(found - expected[norm]) <= 1e-14 * expected[norm],
                   "norm %d is %g, not %Lg", norm, found, expected[norm]);
    }
}

static void check_special_entries(vesta_context *context, int64_t count)
{
    double *x = scratch_filled(count, 0);
    const double *zeros = device_copy(context, count, x);
    x[count - 1] = -INFINITY;
    const double *with_infinity = device_copy(context, count, x);
    x[count / 2] = NAN;
    const double *with_nan = device_copy(context, count, x);
    for (vesta_norm norm = 0; norm <= VESTA_NORM_TWO; norm++) {
        CHECK(norm_of(context, count, norm, zeros) == 0);
        CHECK(norm_of(context, count, norm, with_infinity) == INFINITY);
        CHECK(isnan(norm_of(context, count, norm, with_nan)));
    }
}

static void check_dot(vesta_context *context, int64_t count)
{
    const double *x = random_vector(count);
    const double *y = random_vector(count);
    long double expected = 0;
    long double size = 0;
    for (int64_t i = 0; i < count; i++) {
        expected += (long double)x[i] * y[i];
        size += fabs(x[i] * y[i]);
    }
    const double *device_x = device_copy(context, count, x);
    const double *device_y = device_copy(context, count, y);
    double first = NAN;
    CHECK_OK(vesta_vector_dot(context, count, device_x, device_y, &first));
    CHECK(fabsl(first - expected) <= 4 * DBL_EPSILON * size);
    for (int schedule = 0; select_stream_schedule(schedule); schedule++) {
        double again = NAN;
        CHECK_OK(vesta_vector_dot(context, count, device_x, device_y, &again));
        CHECK(same_bits(1, &first, &again));
    }
}

Test(vectors, agree_with_plain_loops)
{
    vesta_context *context = test_context();
    for (int i = 0; i < LENGTH(COUNTS); i++) {
        describe_case("%ld entries", (long)COUNTS[i]);
        check_elementwise(context, COUNTS[i]);
        check_norms(context, COUNTS[i], 1);
        check_norms(context, COUNTS[i], 1e200);
        check_norms(context, COUNTS[i], 1e-200);
        if (COUNTS[i] > 0)
            check_special_entries(context, COUNTS[i]);
        check_dot(context, COUNTS[i]);
    }
    double *x = device_copy(context, 1, random_vector(1));
    double result = 0;
    CHECK_FAILS(vesta_vector_fill(context, -3, 0, x), VESTA_INVALID_ARGUMENT, "-3");
    CHECK_FAILS(vesta_vector_axpby(context, 1, 1, NULL, 0, x), VESTA_INVALID_ARGUMENT, "NULL");
    CHECK_FAILS(vesta_vector_dot(context, 1, x, x, NULL), VESTA_INVALID_ARGUMENT, "NULL");
    CHECK_FAILS(vesta_vector_norm(context, 1, 9, x, &result), VESTA_INVALID_ARGUMENT, "9");
    finish_context(context);
}
