/*
 * Rigid motions, for the host and the device. A planar pose is x, y, angle; a spatial one is x, y,
 * z and a unit quaternion x, y, z, w. No result may be one of the inputs.
 */
#pragma once

#include <math.h>

#include "base/formula.h"

enum {
    PLANAR_POSE = 3,
    PLANAR_STEP = 3,
    SPATIAL_POSE = 7,
    SPATIAL_STEP = 6
};

INLINED_FORMULA double dot3(const double *a, const double *b)
{
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

INLINED_FORMULA void cross3(const double *a, const double *b, double *result)
{
    result[0] = a[1] * b[2] - a[2] * b[1];
    result[1] = a[2] * b[0] - a[0] * b[2];
    result[2] = a[0] * b[1] - a[1] * b[0];
}

/* Into [-pi, pi]. An angle that is there already keeps its bits. */
INLINED_FORMULA double wrap_angle(double angle)
{
    const double turn = 6.283185307179586;
    return fabs(angle) <= turn / 2 ? angle : angle - turn * rint(angle / turn);
}

INLINED_FORMULA void planar_compose(const double *a, const double *b, double *result)
{
    const double c = cos(a[2]);
    const double s = sin(a[2]);
    result[0] = a[0] + c * b[0] - s * b[1];
    result[1] = a[1] + s * b[0] + c * b[1];
    result[2] = wrap_angle(a[2] + b[2]);
}

/* inverse(a) * b */
INLINED_FORMULA void planar_between(const double *a, const double *b, double *result)
{
    const double c = cos(a[2]);
    const double s = sin(a[2]);
    result[0] = c * (b[0] - a[0]) + s * (b[1] - a[1]);
    result[1] = c * (b[1] - a[1]) - s * (b[0] - a[0]);
    result[2] = wrap_angle(b[2] - a[2]);
}

INLINED_FORMULA void quaternion_multiply(const double *a, const double *b, double *result)
{
    cross3(a, b, result);
    for (int i = 0; i < 3; i++)
        result[i] += a[3] * b[i] + b[3] * a[i];
    result[3] = a[3] * b[3] - dot3(a, b);
}

INLINED_FORMULA void quaternion_rotate(const double *q, const double *vector, double *result)
{
    double once[3];
    double twice[3];
    cross3(q, vector, once);
    cross3(q, once, twice);
    for (int i = 0; i < 3; i++)
        result[i] = vector[i] + 2 * (q[3] * once[i] + twice[i]);
}

/* One that has unit length up to rounding keeps its bits, so a written pose reads back the same. */
INLINED_FORMULA void quaternion_normalize(double *q)
{
    const double rounding = 2e-15;
    const double square = dot3(q, q) + q[3] * q[3];
    if (fabs(square - 1) <= rounding)
        return;
    const double length = sqrt(square);
    for (int i = 0; i < 4; i++)
        q[i] /= length;
}

INLINED_FORMULA void spatial_compose(const double *a, const double *b, double *result)
{
    quaternion_rotate(a + 3, b, result);
    for (int i = 0; i < 3; i++)
        result[i] += a[i];
    quaternion_multiply(a + 3, b + 3, result + 3);
    quaternion_normalize(result + 3);
}

/* inverse(a) * b */
INLINED_FORMULA void spatial_between(const double *a, const double *b, double *result)
{
    const double back[4] = {-a[3], -a[4], -a[5], a[6]};
    const double offset[3] = {b[0] - a[0], b[1] - a[1], b[2] - a[2]};
    quaternion_rotate(back, offset, result);
    quaternion_multiply(back, b + 3, result + 3);
}

/*
 * The unit quaternion of a rotation vector. Up to a little over half a turn its entries are short
 * series in the squared angle, which cost a fraction of a root, a sine and a cosine.
 */
INLINED_FORMULA void quaternion_of_vector(const double *w, double *q)
{
    const double x = dot3(w, w) / 4; /* The square of half the angle. */
    const double longest_series = 2.7;
    double sine = 1, cosine = 1; /* The first is divided by its angle. */
    if (x <= longest_series) {
        for (int k = 22; k > 0; k -= 2) {
            sine = 1 - sine * (x * (1.0 / (k * (k + 1))));
            cosine = 1 - cosine * (x * (1.0 / (k * (k - 1))));
        }
    } else {
        sine = sin(sqrt(x)) / sqrt(x);
        cosine = cos(sqrt(x));
    }
    for (int i = 0; i < 3; i++)
        q[i] = sine / 2 * w[i];
    q[3] = cosine;
}

/* The rotation vector of a unit quaternion, with an angle of at most half a turn. */
INLINED_FORMULA void vector_of_quaternion(const double *q, double *w)
{
    const double sine = sqrt(dot3(q, q));
    const double gain = sine > 0 ? 2 * atan2(sine, fabs(q[3])) / sine : 2;
    for (int i = 0; i < 3; i++)
        w[i] = (q[3] < 0 ? -gain : gain) * q[i];
}

/* Rotates by the inverse of q. */
INLINED_FORMULA void quaternion_rotate_back(const double *q, const double *vector, double *result)
{
    const double back[4] = {-q[0], -q[1], -q[2], q[3]};
    quaternion_rotate(back, vector, result);
}
