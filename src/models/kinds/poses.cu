/* Relative poses and sightings of landmarks, with g2o's errors, differentiated by hand. */
#include "vesta/poses.h"

#include "models/kinds/pose_errors.hpp"

namespace
{

struct planar_relative_pose {
    static constexpr int ARGUMENTS = 2;
    static constexpr int JACOBIAN_VALUES = 2 * PLANAR_STEP * PLANAR_STEP;

    template <bool Differentiates>
    VESTA_INLINE static void evaluate(const vesta_residual_batch &batch, int64_t i,
                                      double *const *cells)
    {
        const double *from = block_of(batch.arguments[0], i);
        const double *measured = measurement_of<PLANAR_POSE>(batch, i);
        const double angle = measured[2], c = cos(angle), s = sin(angle);
        double relative[PLANAR_POSE], by_to[PLANAR_STEP][PLANAR_STEP];
        planar_between(from, block_of(batch.arguments[1], i), relative);
        if (Differentiates)
            planar_error_cell(from[2] + angle, by_to);
        planar_between(measured, relative, batch.residuals + PLANAR_STEP * i);
        /* Turning `from` also swings the other end around it. */
        const double swing[PLANAR_STEP] = {s * relative[0] - c * relative[1],
                                           c * relative[0] + s * relative[1], 1};
        for (int row = 0; Differentiates && row < PLANAR_STEP; row++) {
            store_row<PLANAR_STEP>(cells[1], row, by_to[row]);
            by_to[row][2] = swing[row];
            store_row<PLANAR_STEP>(cells[0], row, by_to[row], -1);
        }
    }
};

struct spatial_relative_pose {
    static constexpr int ARGUMENTS = 2;
    static constexpr int JACOBIAN_VALUES = 2 * SPATIAL_STEP * SPATIAL_STEP;

    template <bool Differentiates>
    VESTA_INLINE static void evaluate(const vesta_residual_batch &batch, int64_t i,
                                      double *const *cells)
    {
        double relative[SPATIAL_POSE], error[SPATIAL_POSE];
        spatial_between(block_of(batch.arguments[0], i), block_of(batch.arguments[1], i), relative);
        store_spatial_error(batch, i, relative, error);
        if constexpr (Differentiates) {
            /* A step of `from` does what the opposite step, taken there, does to `to`. */
            UNROLLED
            for (int row = 0; row < SPATIAL_STEP; row++) {
                double by_to[SPATIAL_STEP], carried[SPATIAL_STEP];
                spatial_error_slope(error, row, by_to);
                carry_slope(relative, by_to, carried);
                store_row<SPATIAL_STEP>(cells[0], row, carried, -1);
                store_row<SPATIAL_STEP>(cells[1], row, by_to);
            }
        }
    }
};

/* The point in the body's frame, and the slope of each coordinate by the pose. */
struct planar_sighting {
    double seen[2];
    double by_pose[2][PLANAR_STEP];

    VESTA_INLINE planar_sighting(const vesta_residual_batch &batch, int64_t i)
    {
        const double *pose = block_of(batch.arguments[0], i);
        const double *point = block_of(batch.arguments[1], i);
        const double c = cos(pose[2]), s = sin(pose[2]);
        const double x = point[0] - pose[0], y = point[1] - pose[1];
        seen[0] = c * x + s * y;
        seen[1] = c * y - s * x;
        by_pose[0][0] = by_pose[1][1] = -c;
        by_pose[0][1] = -s;
        by_pose[1][0] = s;
        by_pose[0][2] = seen[1];
        by_pose[1][2] = -seen[0];
    }
};

struct planar_landmark {
    static constexpr int ARGUMENTS = 2;
    static constexpr int JACOBIAN_VALUES = 2 * (PLANAR_STEP + 2);

    template <bool Differentiates>
    VESTA_INLINE static void evaluate(const vesta_residual_batch &batch, int64_t i,
                                      double *const *cells)
    {
        const planar_sighting sighting(batch, i);
        for (int row = 0; row < 2; row++) {
            batch.residuals[2 * i + row] = sighting.seen[row] - measurement_of<2>(batch, i)[row];
            if constexpr (Differentiates) {
                store_row<PLANAR_STEP>(cells[0], row, sighting.by_pose[row]);
                store_row<2>(cells[1], row, sighting.by_pose[row], -1);
            }
        }
    }
};

struct planar_bearing {
    static constexpr int ARGUMENTS = 2;
    static constexpr int JACOBIAN_VALUES = PLANAR_STEP + 2;

    template <bool Differentiates>
    VESTA_INLINE static void evaluate(const vesta_residual_batch &batch, int64_t i,
                                      double *const *cells)
    {
        const planar_sighting sighting(batch, i);
        const double x = sighting.seen[0], y = sighting.seen[1];
        batch.residuals[i] = wrap_angle(*measurement_of<1>(batch, i) - atan2(y, x));
        if constexpr (Differentiates) {
            /* A point right at the pose has no direction, and is left for other rows to move. */
            const double square = x * x + y * y;
            double slope[PLANAR_STEP];
            for (int k = 0; k < PLANAR_STEP; k++) {
                const double turn = y * sighting.by_pose[0][k] - x * sighting.by_pose[1][k];
                slope[k] = square > 0 ? turn / square : 0;
            }
            store_row<PLANAR_STEP>(cells[0], 0, slope);
            store_row<2>(cells[1], 0, slope, -1);
        }
    }
};

VESTA_INLINE void spatial_point_in_frame(const double *pose, const double *point, double *result)
{
    const double offset[3] = {point[0] - pose[0], point[1] - pose[1], point[2] - pose[2]};
    quaternion_rotate_back(pose + 3, offset, result);
}

template <bool HasSensor>
struct spatial_landmark {
    static constexpr int ARGUMENTS = HasSensor ? 3 : 2;
    static constexpr int JACOBIAN_VALUES = 3 * (3 + (ARGUMENTS - 1) * SPATIAL_STEP);

    template <bool Differentiates>
    VESTA_INLINE static void evaluate(const vesta_residual_batch &batch, int64_t i,
                                      double *const *cells)
    {
        const double *pose = block_of(batch.arguments[0], i);
        const double *sensor = HasSensor ? block_of(batch.arguments[2], i) : nullptr;
        double seen[3];
        spatial_point_in_frame(pose, block_of(batch.arguments[1], i), seen);
        if constexpr (HasSensor) {
            const double in_body[3] = {seen[0], seen[1], seen[2]};
            spatial_point_in_frame(sensor, in_body, seen);
        }
        for (int row = 0; row < 3; row++)
            batch.residuals[3 * i + row] = seen[row] - measurement_of<3>(batch, i)[row];
        for (int row = 0; Differentiates && row < 3; row++) {
            double slope[SPATIAL_STEP] = {}, by_pose[SPATIAL_STEP], by_point[3];
            slope[row] = -1;
            cross3(seen, slope, slope + 3);
            if constexpr (HasSensor) {
                carry_slope(sensor, slope, by_pose);
                store_row<SPATIAL_STEP>(cells[2], row, slope);
            }
            quaternion_rotate(pose + 3, HasSensor ? by_pose : slope, by_point);
            store_row<SPATIAL_STEP>(cells[0], row, HasSensor ? by_pose : slope);
            store_row<3>(cells[1], row, by_point, -1);
        }
    }
};

} // namespace

const vesta_residual_kind *vesta_relative_pose_2d(void)
{
    static constexpr auto kind = kind_of<planar_relative_pose>("relative pose", PLANAR_STEP,
                                                               PLANAR_POSE, {SE2_BLOCK, SE2_BLOCK});
    return &kind;
}

const vesta_residual_kind *vesta_relative_pose_3d(void)
{
    static constexpr auto kind = kind_of<spatial_relative_pose>(
        "relative pose", SPATIAL_STEP, SPATIAL_POSE, {SE3_BLOCK, SE3_BLOCK});
    return &kind;
}

const vesta_residual_kind *vesta_landmark_2d(void)
{
    static constexpr auto kind =
        kind_of<planar_landmark>("landmark", 2, 2, {SE2_BLOCK, PLANAR_POINT});
    return &kind;
}

const vesta_residual_kind *vesta_landmark_3d(void)
{
    static constexpr auto kind =
        kind_of<spatial_landmark<false>>("landmark", 3, 3, {SE3_BLOCK, SPATIAL_POINT});
    return &kind;
}

const vesta_residual_kind *vesta_sensor_landmark_3d(void)
{
    static constexpr auto kind =
        kind_of<spatial_landmark<true>>("landmark", 3, 3, {SE3_BLOCK, SPATIAL_POINT, SE3_BLOCK});
    return &kind;
}

const vesta_residual_kind *vesta_landmark_bearing_2d(void)
{
    static constexpr auto kind =
        kind_of<planar_bearing>("bearing", 1, 1, {SE2_BLOCK, PLANAR_POINT});
    return &kind;
}
