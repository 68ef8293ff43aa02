/*
 * Steps of points in inverse depth, in which a pixel is nearly linear. A step that is simply added
 * throws a far point past its cameras when it should come nearer, and only doubles the depth of one
 * that should recede; a few such points then hold every step back. See Civera, Davison and Montiel,
 * "Inverse depth parametrization for monocular SLAM" (2008).
 *
 * A step d would lengthen the point's range from a camera by some share g. It becomes
 *
 *     c + (d - c) / (1 - g),
 *
 * where c is how that camera moves. That is d to first order, so no derivative changes. The cameras
 * of a far point agree on g and c. Those of a near one need not, so the g nearest to zero is taken.
 */
#pragma once

#include "formulas/models/manifolds.h"
#include "formulas/models/pass.hpp"

#include <cstring>

/* Growth is tallied as positive integers, which have atomic maxima. */
constexpr double GROWTH_UNIT = 1.0 / (1 << 16), MOST_GROWTH = 1 << 15;
constexpr double GROWTH_BIAS = 2 * MOST_GROWTH;
/* A point may go this many times as far as its step, and so never passes through infinity. */
constexpr double LONGEST_STRETCH = 4;
/* Nor does a point go much past this share of the way to any one of its cameras. */
constexpr double BOLDEST_APPROACH = 0.5;

/* It lies in the place of the point's moved values, and starts as zeros. */
struct depth_tally {
    unsigned long long most_growth, most_shrinkage;
    unsigned long long
        camera; /* The last one's first value, its first column, and whether it is BAL's. */
};

INLINED_FORMULA unsigned long long tally_of(double growth)
{
    return static_cast<unsigned long long>(
        rint((GROWTH_BIAS + fmin(fmax(growth, -MOST_GROWTH), MOST_GROWTH)) / GROWTH_UNIT));
}

INLINED_FORMULA double growth_of(unsigned long long tally)
{
    return tally == 0 ? 0 : static_cast<double>(tally) * GROWTH_UNIT - GROWTH_BIAS;
}

struct depth_tallying {
    sightings seen;
    model_step at;
};

template <typename Runner>
PASS_ITEM void apply(const depth_tallying &pass, int64_t i)
{
    const placed_blocks &points = pass.seen.points, &poses = pass.seen.poses;
    const int64_t point = pass.seen.point_indices[i], pose = pass.seen.pose_indices[i];
    const int64_t first_value = poses.first_value + pose * poses.blocks.size;
    const int64_t column = poses.first_column + pose * poses.blocks.step_size;
    const bool is_bal = poses.blocks.manifold == VESTA_MANIFOLD_BAL_CAMERA;
    double rotation[4], t[3], local[3], motion[3];
    read_camera_pose(is_bal, pass.at.values + first_value, rotation, t);
    quaternion_rotate(rotation, pass.at.values + points.first_value + 3 * point, local);
    quaternion_rotate(rotation, pass.at.step + points.first_column + 3 * point, motion);
    for (int k = 0; k < 3; k++) {
        local[k] += t[k];
        motion[k] += pass.at.step[column + 3 + k];
    }
    const double growth = dot3(local, motion) / dot3(local, local);
    if (isnan(growth))
        return;
    auto &tally = reinterpret_cast<depth_tally *>(pass.at.moved + points.first_value)[point];
    Runner::raise(&tally.most_growth, tally_of(growth));
    Runner::raise(&tally.most_shrinkage, tally_of(-growth));
    Runner::raise(&tally.camera,
                  static_cast<unsigned long long>(first_value << 32 | column << 1 | is_bal));
}

INLINED_FORMULA double stretch_of(const depth_tally &tally)
{
    const double shrinkage = growth_of(tally.most_shrinkage);
    const double growth = fmin(growth_of(tally.most_growth), 0.0) - fmin(shrinkage, 0.0);
    const double stretch = 1 / fmax(1 - growth, 1 / LONGEST_STRETCH);
    return shrinkage * stretch > BOLDEST_APPROACH
               ? fmax(BOLDEST_APPROACH / shrinkage, 1 / (1 + shrinkage))
               : stretch;
}

struct depth_movement {
    placed_blocks points;
    model_step at;
};

template <typename Runner>
PASS_ITEM void apply(const depth_movement &pass, int64_t point)
{
    const int64_t first_value = pass.points.first_value + 3 * point;
    const double *step = pass.at.step + pass.points.first_column + 3 * point;
    depth_tally tally;
    memcpy(&tally, pass.at.moved + first_value, sizeof tally);
    const double stretch = stretch_of(tally);
    double minus_c[3] = {};
    if (stretch != 1) {
        const double *camera_step = pass.at.step + (static_cast<uint32_t>(tally.camera) >> 1);
        double rotation[4], t[3];
        read_camera_pose(tally.camera & 1, pass.at.values + (tally.camera >> 32), rotation, t);
        quaternion_rotate_back(rotation, camera_step + 3, minus_c);
    }
    const uint32_t held = held_coordinates(&pass.points.blocks, point);
    for (int k = 0; k < 3; k++) {
        const double x = pass.at.values[first_value + k];
        const double change = stretch * step[k] + (stretch - 1) * minus_c[k];
        pass.at.moved[first_value + k] = held >> k & 1 || change == 0 ? x : x + change;
    }
}
