/*
 * The camera of "Bundle Adjustment in the Large". With focal length f and radial terms k1 and k2, a
 * point P in the camera's frame is seen at
 *
 *     p = -(P_x, P_y) / P_z,    pixel = f (1 + k1 |p|^2 + k2 |p|^4) p.
 */
#pragma once

#include "base/formula.h"

template <typename T>
struct bal_projection {
    T pixel[2];
    T by_point[2][3];      /* With respect to P. */
    T by_intrinsics[2][3]; /* With respect to f, k1 and k2. */
};

template <typename T>
INLINED_FORMULA bal_projection<T> bal_project(const T *intrinsics, const T *point)
{
    const T focal = intrinsics[0], k1 = intrinsics[1], k2 = intrinsics[2];
    const T minus_inverse_depth = -1 / point[2];
    const T p[2] = {point[0] * minus_inverse_depth, point[1] * minus_inverse_depth};
    const T square = p[0] * p[0] + p[1] * p[1];
    const T distortion = 1 + square * (k1 + k2 * square);
    const T gain = focal * minus_inverse_depth;
    bal_projection<T> seen;
    for (int axis = 0; axis < 2; axis++) {
        const T slope = 2 * (k1 + 2 * k2 * square) * p[axis];
        T *by_point = seen.by_point[axis];
        seen.pixel[axis] = focal * distortion * p[axis];
        by_point[0] = gain * (slope * p[0] + (axis == 0 ? distortion : 0));
        by_point[1] = gain * (slope * p[1] + (axis == 1 ? distortion : 0));
        by_point[2] = by_point[0] * p[0] + by_point[1] * p[1];
        seen.by_intrinsics[axis][0] = distortion * p[axis];
        seen.by_intrinsics[axis][1] = focal * square * p[axis];
        seen.by_intrinsics[axis][2] = focal * square * square * p[axis];
    }
    return seen;
}
