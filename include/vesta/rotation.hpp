/** Rotations for functors, on any scalar. Quaternions are x, y, z, w. No result may be an input. */
#ifndef VESTA_ROTATION_HPP
#define VESTA_ROTATION_HPP

#include "vesta/detail/jet.hpp"

namespace vesta
{

template <typename T>
VESTA_INLINE T dot(const T *a, const T *b)
{
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

template <typename T>
VESTA_INLINE void cross(const T *a, const T *b, T *result)
{
    for (int i = 0; i < 3; i++)
        result[i] = a[(i + 1) % 3] * b[(i + 2) % 3] - a[(i + 2) % 3] * b[(i + 1) % 3];
}

/** `q` has unit length. */
template <typename T>
VESTA_INLINE void rotate_by_quaternion(const T *q, const T *point, T *result)
{
    T once[3], twice[3];
    cross(q, point, once);
    cross(q, once, twice);
    for (int i = 0; i < 3; i++)
        result[i] = point[i] + 2 * (q[3] * once[i] + twice[i]);
}

/** Ceres calls this AngleAxisRotatePoint. */
template <typename T>
VESTA_INLINE void rotate_by_vector(const T *rotation_vector, const T *point, T *result)
{
    /* The angle has no derivative at zero. Below this its series are exact to rounding. */
    const double smallest_square = 1e-8;
    const T square = dot(rotation_vector, rotation_vector);
    T gain = 0.5 - square / 48;
    T q[4];
    q[3] = 1 - square / 8;
    if (square > smallest_square) {
        const T angle = sqrt(square);
        gain = sin(angle / 2) / angle;
        q[3] = cos(angle / 2);
    }
    for (int i = 0; i < 3; i++)
        q[i] = gain * rotation_vector[i];
    rotate_by_quaternion(q, point, result);
}

} // namespace vesta

#endif
