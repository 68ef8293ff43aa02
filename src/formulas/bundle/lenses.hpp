/* The lens families of a bundle: their derivatives, and where their parameters lie in a model. */
#pragma once

#include "backend/bundle.h"
#include "formulas/models/bal_camera.hpp"
#include "formulas/models/lenses.hpp"
#include "formulas/models/manifolds.h"
#include "vesta/detail/jet.hpp"

template <int Slots>
struct projection {
    bool exists; /* Without an image there is no residual either. */
    double pixel[2];
    double by_point[2][3]; /* In the camera's frame. */
    double by_lens[2][Slots];
};

struct bal_family {
    static constexpr int SLOTS = 3;
    static constexpr bool MAY_BE_SHARED = false;

    /* Which of a lens block's values, and entries of its step, a slot is; or -1. */
    VESTA_INLINE static int entry_of(const bundle & /*scene*/, int slot)
    {
        return POSE_STEP + slot;
    }

    VESTA_INLINE static projection<SLOTS> project(const bundle & /*scene*/, const double *lens,
                                                  const double *point)
    {
        const bal_projection<double> seen = bal_project(lens, point);
        projection<SLOTS> result;
        result.exists = true;
        for (int axis = 0; axis < 2; axis++) {
            result.pixel[axis] = seen.pixel[axis];
            for (int k = 0; k < 3; k++) {
                result.by_point[axis][k] = seen.by_point[axis][k];
                result.by_lens[axis][k] = seen.by_intrinsics[axis][k];
            }
        }
        return result;
    }
};

/* COLMAP's OPENCV, of which the pinhole and radial models are special cases. */
struct opencv_family {
    static constexpr int SLOTS = 8;
    static constexpr bool MAY_BE_SHARED = true;

    VESTA_INLINE static int entry_of(const bundle &scene, int slot)
    {
        const int entry = scene.has_one_focal && slot > 0 ? slot - 1 : slot;
        return entry < scene.lenses.blocks.size && !(scene.has_one_focal && slot == 1) ? entry : -1;
    }

    /* Every pass needs these derivatives, and jets would take four times the arithmetic. */
    VESTA_INLINE static projection<SLOTS> project(const bundle &scene, const double *lens,
                                                  const double *point)
    {
        projection<SLOTS> result;
        result.exists = !(point[2] < NEGLIGIBLE_LENGTH);
        const double inverse_depth = result.exists ? 1 / point[2] : 0;
        const double p[2] = {point[0] * inverse_depth, point[1] * inverse_depth};
        const double square = squared_radius(p), k1 = lens[4], k2 = lens[5];
        const double tangential[2] = {lens[7], lens[6]};
        const double gain =
            1 + square * (k1 + k2 * square) + 2 * (tangential[0] * p[0] + tangential[1] * p[1]);
        const double slope = k1 + 2 * k2 * square;
        double plane[2];
        opencv_distortion::distort(lens + 4, p, square, plane);
        for (int axis = 0; axis < 2; axis++) {
            const double focal = scene.has_one_focal ? lens[0] : lens[axis];
            double *by_point = result.by_point[axis], *by_lens = result.by_lens[axis];
            result.pixel[axis] = focal * plane[axis] + lens[2 + axis];
            for (int k = 0; k < 2; k++) {
                const double across =
                    (slope * p[k] + tangential[k]) * p[axis] + tangential[axis] * p[k];
                by_point[k] = focal * inverse_depth * (2 * across + (k == axis ? gain : 0));
                by_lens[k] = k == axis || (k == 0 && scene.has_one_focal) ? plane[axis] : 0;
                by_lens[2 + k] = k == axis;
                by_lens[7 - k] = focal * (2 * p[k] * p[axis] + (k == axis ? square : 0));
            }
            by_point[2] = -(by_point[0] * p[0] + by_point[1] * p[1]);
            by_lens[4] = focal * square * p[axis];
            by_lens[5] = by_lens[4] * square;
        }
        return result;
    }
};

/* The model's column for entry k of a block's step, or -1 if that is constant or absent. */
VESTA_INLINE int64_t free_column(const placed_blocks &group, int64_t block, int k)
{
    if (k < 0 || held_coordinates(&group.blocks, block) >> k & 1)
        return -1;
    return group.first_column + block * group.blocks.step_size + k;
}

/* Where a lens starts in a camera vector. */
template <typename Family>
VESTA_INLINE int64_t lens_start(const bundle &scene, int64_t lens)
{
    return POSE_STEP * scene.poses.blocks.count + Family::SLOTS * lens;
}
