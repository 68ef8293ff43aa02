/* One observation of a bundle: exactly, from the values, and coarsely, from its record. */
#pragma once

#include "formulas/bundle/lenses.hpp"
#include "formulas/models/losses.h"

template <typename Family>
constexpr int VIEW_STEP = POSE_STEP + Family::SLOTS;

/* A view's values, gathered so that a few wide loads fetch them. */
template <typename Family>
struct alignas(16) frame {
    double rotation[4], translation[3], lens[Family::SLOTS];
};

/* The same at the point of linearization, and the view's part of the vector being multiplied. */
template <typename Family>
struct alignas(16) coarse_frame {
    float rotation[4], lens[Family::SLOTS], step[VIEW_STEP<Family>];
};

template <typename Family>
VESTA_INLINE frame<Family> &frame_of(const bundle &scene, int64_t view)
{
    return static_cast<frame<Family> *>(scene.frames)[view];
}

template <typename Family>
VESTA_INLINE coarse_frame<Family> &coarse_frame_of(const bundle &scene, int64_t view)
{
    return static_cast<coarse_frame<Family> *>(scene.coarse_frames)[view];
}

template <typename From, typename To, int Count>
VESTA_INLINE void convert(const From (&from)[Count], To (&to)[Count])
{
    for (int k = 0; k < Count; k++)
        to[k] = static_cast<To>(from[k]);
}

/* A coarse frame, ready for arithmetic. */
template <typename Family>
struct widened_frame {
    double rotation[4], lens[Family::SLOTS], step[VIEW_STEP<Family>];

    VESTA_INLINE widened_frame(const bundle &scene, int64_t view)
    {
        const coarse_frame<Family> stored = coarse_frame_of<Family>(scene, view);
        convert(stored.rotation, rotation);
        convert(stored.lens, lens);
        convert(stored.step, step);
    }
};

/* The two rows of the Jacobian, before their weight. */
template <typename Family>
struct observation_rows {
    double local[3]; /* The point in the camera's frame. */
    double weight;   /* Squared. */
    projection<Family::SLOTS> seen;

    /* The row of F. A step (w, v) of the pose moves the point by  w cross local + v. */
    VESTA_INLINE void view_row(int axis, double *row) const
    {
        cross3(local, seen.by_point[axis], row);
        for (int k = 0; k < 3; k++)
            row[3 + k] = seen.by_point[axis][k];
        for (int k = 0; k < Family::SLOTS; k++)
            row[POSE_STEP + k] = seen.by_lens[axis][k];
    }

    /* u = F step + E z,  where `shift` is z turned into the camera's frame, or NULL. */
    VESTA_INLINE void multiply(const double *step, const double *shift, double *u) const
    {
        double motion[3];
        cross3(step, local, motion);
        for (int k = 0; k < 3; k++)
            motion[k] += shift ? step[3 + k] + shift[k] : step[3 + k];
        for (int axis = 0; axis < 2; axis++) {
            u[axis] = dot3(seen.by_point[axis], motion);
            for (int k = 0; k < Family::SLOTS; k++)
                u[axis] += seen.by_lens[axis][k] * step[POSE_STEP + k];
        }
    }

    /* The weighted E'u, in the camera's frame. */
    VESTA_INLINE void pull(const double *u, double *force) const
    {
        for (int k = 0; k < 3; k++)
            force[k] =
                seen.by_point[0][k] * (weight * u[0]) + seen.by_point[1][k] * (weight * u[1]);
    }

    /* sums += the weighted F'u */
    VESTA_INLINE void add_transposed(const double *u, double *sums) const
    {
        double force[3], torque[3];
        pull(u, force);
        cross3(local, force, torque);
        for (int k = 0; k < 3; k++) {
            sums[k] += torque[k];
            sums[3 + k] += force[k];
        }
        for (int k = 0; k < Family::SLOTS; k++)
            sums[POSE_STEP + k] +=
                seen.by_lens[0][k] * (weight * u[0]) + seen.by_lens[1][k] * (weight * u[1]);
    }
};

template <typename Family>
VESTA_INLINE observation_rows<Family>
recorded_rows(const bundle &scene, const widened_frame<Family> &view, observation_record record)
{
    observation_rows<Family> rows;
    convert(record.point, rows.local);
    rows.weight = record.weight;
    rows.seen = Family::project(scene, view.lens, rows.local);
    return rows;
}

template <typename Family>
struct exact_observation : observation_rows<Family> {
    double residual[2], cost;
};

/* One that does not count is moved onto the axis, so that all its numbers are finite. */
template <typename Family>
VESTA_INLINE exact_observation<Family> observe(const bundle &scene, const frame<Family> &view,
                                               const double *values, int64_t point,
                                               int64_t position)
{
    const int64_t origin = scene.by_point.origins ? scene.by_point.origins[position] : position;
    const double given = scene.weights.values ? scene.weights.values[origin] : 1;
    exact_observation<Family> result;
    quaternion_rotate(view.rotation, values + scene.points.first_value + 3 * point, result.local);
    for (int k = 0; k < 3; k++)
        result.local[k] = given == 0 ? k == 2 : result.local[k] + view.translation[k];
    result.seen = Family::project(scene, view.lens, result.local);
    /* A weight that no record can hold counts as zero, in the gradient too. */
    const double weight = result.seen.exists && given * given >= FLT_MIN ? given * given : 0;
    for (int axis = 0; axis < 2; axis++)
        result.residual[axis] =
            weight == 0 ? 0 : result.seen.pixel[axis] - scene.pixels[2 * origin + axis];
    result.weight = weight * loss_slope(scene.weights.loss,
                                        weight * squared_radius(result.residual), &result.cost);
    return result;
}
