/*
 * The chain rule through a manifold. From the derivatives g of one number with respect to a block's
 * values x, each function gives those with respect to a step, as vesta_manifold defines it.
 */
#ifndef VESTA_DETAIL_STEP_DERIVATIVES_HPP
#define VESTA_DETAIL_STEP_DERIVATIVES_HPP

#include "vesta/kind.h"
#include "vesta/rotation.hpp"

namespace vesta::detail
{

/* `side` is 1 for a turn on the left of the quaternion, and -1 for one on its right. */
VESTA_INLINE void by_turn(const double *q, const double *g, double side, double *result)
{
    double across[3];
    cross(q, g, across);
    for (int k = 0; k < 3; k++)
        result[k] = (q[3] * g[k] + side * across[k] - g[3] * q[k]) / 2;
}

/* A turn on the left changes a rotation vector by the inverse of its left Jacobian. */
VESTA_INLINE void by_turn_of_vector(const double *w, const double *g, double *result)
{
    /* Below this the coefficient's limit is exact to rounding. */
    const double smallest_square = 1e-8;
    const double square = dot(w, w), half = sqrt(square) / 2;
    const double coefficient =
        square > smallest_square ? (1 - half / tan(half)) / square : 1.0 / 12;
    double once[3], twice[3];
    cross(w, g, once);
    cross(w, once, twice);
    for (int k = 0; k < 3; k++)
        result[k] = g[k] + once[k] / 2 + coefficient * twice[k];
}

/* A camera's turn, whose effect on its rotation is `turn`, also turns its translation t. */
VESTA_INLINE void by_camera_step(const double *turn, const double *t, const double *g,
                                 double *result)
{
    double swept[3];
    cross(t, g, swept);
    for (int k = 0; k < 3; k++) {
        result[k] = turn[k] + swept[k];
        result[3 + k] = g[k];
    }
}

/* The tangents are the first columns of the reflector that takes x to the last axis. */
template <int Size>
VESTA_INLINE void by_step_on_sphere(const double *x, const double *g, double *result)
{
    double square = 0, along = 0;
    for (int k = 0; k < Size; k++) {
        square += x[k] * x[k];
        along += g[k] * x[k];
    }
    const double length = sqrt(square), last = x[Size - 1];
    along += g[Size - 1] * (last < 0 ? -length : length);
    for (int k = 0; k < Size - 1; k++)
        result[k] = length * g[k] - x[k] * along / (length + fabs(last));
}

template <int Size>
VESTA_INLINE void by_step(vesta_manifold manifold, const double *x, const double *g, double *result)
{
    [[maybe_unused]] double turn[3];
    if constexpr (Size == 4) {
        if (manifold == VESTA_MANIFOLD_QUATERNION)
            return by_turn(x, g, 1, result);
    } else if constexpr (Size == 7) {
        if (manifold == VESTA_MANIFOLD_SE3) {
            const double back[4] = {-x[3], -x[4], -x[5], x[6]};
            rotate_by_quaternion(back, g, result);
            return by_turn(x + 3, g + 3, -1, result + 3);
        }
        if (manifold == VESTA_MANIFOLD_CAMERA_POSE) {
            by_turn(x, g, 1, turn);
            return by_camera_step(turn, x + 4, g + 4, result);
        }
    }
    if (manifold == VESTA_MANIFOLD_SPHERE)
        return by_step_on_sphere<Size>(x, g, result);
    for (int k = 0; k < Size; k++)
        result[k] = g[k];
    if constexpr (Size == 9) {
        if (manifold == VESTA_MANIFOLD_BAL_CAMERA) {
            by_turn_of_vector(x, g, turn);
            by_camera_step(turn, x + 3, g + 3, result);
        }
    }
}

} // namespace vesta::detail

#endif
