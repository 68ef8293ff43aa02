/* Steps along the manifolds, as vesta_manifold defines them. */
#pragma once

#include "backend/models.h"
#include "formulas/models/poses.h"

#include <stdbool.h>

INLINED_FORMULA uint32_t held_coordinates(const block_set *blocks, int64_t block)
{
    return blocks->held ? blocks->held[block] : blocks->held_by_all;
}

/* Where a block's quaternion starts, or -1. */
SHARED_FORMULA int quaternion_offset(vesta_manifold manifold)
{
    if (manifold == VESTA_MANIFOLD_QUATERNION || manifold == VESTA_MANIFOLD_CAMERA_POSE)
        return 0;
    return manifold == VESTA_MANIFOLD_SE3 ? 3 : -1;
}

/* The quaternion and the translation of a CAMERA_POSE, or of a BAL_CAMERA. */
INLINED_FORMULA void read_camera_pose(bool is_bal, const double *block, double *rotation, double *t)
{
    if (is_bal) {
        quaternion_of_vector(block, rotation);
    } else {
        for (int k = 0; k < 4; k++)
            rotation[k] = block[k];
    }
    for (int k = 0; k < 3; k++)
        t[k] = block[(is_bal ? 3 : 4) + k];
}

INLINED_FORMULA bool is_zero3(const double *v)
{
    return v[0] == 0 && v[1] == 0 && v[2] == 0;
}

/* Turns q by a rotation vector, in place. No turn keeps its bits. */
INLINED_FORMULA void turn_quaternion(const double *vector, bool on_the_left, double *q)
{
    if (is_zero3(vector))
        return;
    double turn[4];
    double product[4];
    quaternion_of_vector(vector, turn);
    quaternion_multiply(on_the_left ? turn : q, on_the_left ? q : turn, product);
    quaternion_normalize(product);
    for (int k = 0; k < 4; k++)
        q[k] = product[k];
}

/* A camera's translation turns with it, so that its centre moves only by the step's second half. */
INLINED_FORMULA void move_camera_translation(const double *step, const double *t, double *moved)
{
    double turn[4];
    quaternion_of_vector(step, turn);
    quaternion_rotate(turn, t, moved);
    for (int k = 0; k < 3; k++)
        moved[k] += step[3 + k];
}

SHARED_FORMULA void move_bal_camera(const double *x, const double *step, double *moved)
{
    if (!is_zero3(step)) {
        double q[4];
        quaternion_of_vector(x, q);
        turn_quaternion(step, true, q);
        vector_of_quaternion(q, moved);
    }
    move_camera_translation(step, x + 3, moved + 3);
    for (int k = 6; k < 9; k++)
        moved[k] += step[k];
}

/* Along a great circle. The tangents are the first columns of the reflector of x onto the last
 * axis. */
SHARED_FORMULA void move_on_sphere(int size, const double *x, const double *step, double *moved)
{
    const double last = x[size - 1];
    double square = last * last, angle = 0, along = 0;
    for (int k = 0; k < size - 1; k++) {
        square += x[k] * x[k];
        angle += step[k] * step[k];
        along += step[k] * x[k];
    }
    if (angle == 0)
        return;
    angle = sqrt(angle);
    const double length = sqrt(square), reflected = along / (length + fabs(last));
    const double cosine = cos(angle), sine = sin(angle) / angle;
    for (int k = 0; k < size - 1; k++)
        moved[k] = cosine * x[k] + sine * (length * step[k] - x[k] * reflected);
    moved[size - 1] = cosine * last - sine * (last < 0 ? -along : along);
}

/* Moves one block. What the step leaves alone keeps its bits. */
SHARED_FORMULA void manifold_move(vesta_manifold manifold, int size, const double *x,
                                  const double *step, double *moved)
{
    for (int k = 0; k < size; k++)
        moved[k] = x[k];
    double shift[3];
    switch (manifold) {
    case VESTA_MANIFOLD_QUATERNION:
        turn_quaternion(step, true, moved);
        break;
    case VESTA_MANIFOLD_SE3:
        quaternion_rotate(x + 3, step, shift);
        for (int k = 0; k < 3; k++)
            moved[k] += shift[k];
        turn_quaternion(step + 3, false, moved + 3);
        break;
    case VESTA_MANIFOLD_CAMERA_POSE:
        turn_quaternion(step, true, moved);
        move_camera_translation(step, x + 4, moved + 4);
        break;
    case VESTA_MANIFOLD_BAL_CAMERA:
        move_bal_camera(x, step, moved);
        break;
    case VESTA_MANIFOLD_SPHERE:
        move_on_sphere(size, x, step, moved);
        break;
    default:
        for (int k = 0; k < size; k++)
            moved[k] += step[k];
        if (manifold == VESTA_MANIFOLD_SE2 && step[2] != 0)
            moved[2] = wrap_angle(moved[2]);
    }
}

/* The size of the values that entry k of a step moves: rounding them is as large as that ulp. */
SHARED_FORMULA double manifold_size(vesta_manifold manifold, const double *x, int k)
{
    const bool is_bal = manifold == VESTA_MANIFOLD_BAL_CAMERA;
    if (manifold == VESTA_MANIFOLD_EUCLIDEAN || manifold == VESTA_MANIFOLD_SE2 ||
        (is_bal && k >= 6))
        return x[k];
    int translation = -1;
    if (manifold == VESTA_MANIFOLD_SE3 && k < 3)
        translation = 0;
    else if ((manifold == VESTA_MANIFOLD_CAMERA_POSE || is_bal) && k >= 3)
        translation = is_bal ? 3 : 4;
    if (translation < 0)
        return 1;
    return fmax(fabs(x[translation]), fmax(fabs(x[translation + 1]), fabs(x[translation + 2])));
}
