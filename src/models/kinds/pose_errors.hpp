/*
 * What the kinds on poses share: g2o's error of a pose, and its derivatives. A *slope* is one row
 * of a Jacobian: the derivatives of one number by the step of a pose.
 */
#pragma once

#include "formulas/models/poses.h"
#include "vesta/detail/kind_launch.hpp"
#include "vesta/detail/step_derivatives.hpp"

using vesta::detail::argument_shape;
using vesta::detail::block_of;
using vesta::detail::kind_of;

constexpr argument_shape SE2_BLOCK = {PLANAR_POSE, VESTA_MANIFOLD_SE2};
constexpr argument_shape SE3_BLOCK = {SPATIAL_POSE, VESTA_MANIFOLD_SE3};
constexpr argument_shape PLANAR_POINT = {2, VESTA_MANIFOLD_EUCLIDEAN};
constexpr argument_shape SPATIAL_POINT = {3, VESTA_MANIFOLD_EUCLIDEAN};

template <int Numbers>
VESTA_INLINE const double *measurement_of(const vesta_residual_batch &batch, int64_t i)
{
    return static_cast<const double *>(batch.measurements) + Numbers * i;
}

/* Copies a measured pose, and normalizes the quaternion that starts at entry `Quaternion`. */
template <int Quaternion>
VESTA_INLINE void take_measured_pose(const vesta_residual_batch &batch, int64_t i, double *pose)
{
    for (int k = 0; k < SPATIAL_POSE; k++)
        pose[k] = measurement_of<SPATIAL_POSE>(batch, i)[k];
    quaternion_normalize(pose + Quaternion);
}

/* The error  inverse(Z) pose  for residual i's measurement Z, whose first 6 numbers it stores. */
VESTA_INLINE void store_spatial_error(const vesta_residual_batch &batch, int64_t i,
                                      const double *pose, double *error)
{
    double measured[SPATIAL_POSE];
    take_measured_pose<3>(batch, i, measured);
    spatial_between(measured, pose, error);
    const double sign = error[6] < 0 ? -1 : 1;
    for (int k = 3; k < SPATIAL_POSE; k++)
        error[k] *= sign;
    for (int k = 0; k < SPATIAL_STEP; k++)
        batch.residuals[SPATIAL_STEP * i + k] = error[k];
}

/* The slope of one row of an error, when a step is composed on the error's right. */
VESTA_INLINE void spatial_error_slope(const double *error, int row, double *slope)
{
    double axis[4] = {};
    axis[row % 3] = 1;
    for (int k = 0; k < SPATIAL_STEP; k++)
        slope[k] = 0;
    if (row < 3)
        quaternion_rotate_back(error + 3, axis, slope);
    else
        vesta::detail::by_turn(error + 3, axis, -1, slope + 3);
}

/* Turns a slope for a step of  pose motion  into one for a step of the pose: the adjoint's rule. */
VESTA_INLINE void carry_slope(const double *motion, const double *slope, double *result)
{
    double lever[3];
    quaternion_rotate(motion + 3, slope, result);
    quaternion_rotate(motion + 3, slope + 3, result + 3);
    cross3(motion, result, lever);
    for (int k = 0; k < 3; k++)
        result[3 + k] += lever[k];
}

/* Stores `sign` times a slope as one row of a cell, unless that cell is not wanted. */
template <int Width>
VESTA_INLINE void store_row(double *cell, int row, const double *slope, double sign = 1)
{
    for (int k = 0; cell && k < Width; k++)
        cell[Width * row + k] = sign * slope[k];
}

/* The cell of a planar error by the pose that it measures, in a frame that is turned by `angle`. */
VESTA_INLINE void planar_error_cell(double angle, double (&cell)[PLANAR_STEP][PLANAR_STEP])
{
    const double c = cos(angle), s = sin(angle);
    cell[0][0] = cell[1][1] = c;
    cell[0][1] = s;
    cell[1][0] = -s;
    cell[0][2] = cell[1][2] = cell[2][0] = cell[2][1] = 0;
    cell[2][2] = 1;
}
