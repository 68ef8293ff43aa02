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
