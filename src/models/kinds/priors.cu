/* Priors on poses, points and cameras, differentiated by hand. */
#include "vesta/poses.h"

#include "models/kinds/pose_errors.hpp"

namespace
{

constexpr argument_shape CAMERA_BLOCK = {SPATIAL_POSE, VESTA_MANIFOLD_CAMERA_POSE};
constexpr argument_shape BAL_BLOCK = {9, VESTA_MANIFOLD_BAL_CAMERA};

struct planar_pose_prior {
    static constexpr int ARGUMENTS = 1;
    static constexpr int JACOBIAN_VALUES = PLANAR_STEP * PLANAR_STEP;

    template <bool Differentiates>
    VESTA_INLINE static void evaluate(const vesta_residual_batch &batch, int64_t i,
                                      double *const *cells)
    {
        const double *measured = measurement_of<PLANAR_POSE>(batch, i);
        planar_between(measured, block_of(batch.arguments[0], i),
                       batch.residuals + PLANAR_STEP * i);
        if constexpr (Differentiates) {
            double cell[PLANAR_STEP][PLANAR_STEP];
            planar_error_cell(measured[2], cell);
            for (int row = 0; row < PLANAR_STEP; row++)
                store_row<PLANAR_STEP>(cells[0], row, cell[row]);
        }
    }
};

/* A prior on a pose in space, or on its position alone. A sensor is the second argument, if any. */
template <int Rows, int Arguments>
struct spatial_prior {
    static constexpr int ARGUMENTS = Arguments;
    static constexpr int JACOBIAN_VALUES = Rows * Arguments * SPATIAL_STEP;

    template <bool Differentiates>
    VESTA_INLINE static void evaluate(const vesta_residual_batch &batch, int64_t i,
                                      double *const *cells)
    {
        const double *body = block_of(batch.arguments[0], i);
        const double *sensor = Arguments == 2 ? block_of(batch.arguments[1], i) : nullptr;
        double pose[SPATIAL_POSE], error[SPATIAL_POSE];
        for (int k = 0; k < SPATIAL_POSE; k++)
            pose[k] = body[k];
        if constexpr (Arguments == 2)
            spatial_compose(body, sensor, pose);
        if constexpr (Rows == SPATIAL_STEP)
            store_spatial_error(batch, i, pose, error);
        else
            for (int row = 0; row < Rows; row++)
                batch.residuals[Rows * i + row] = pose[row] - measurement_of<Rows>(batch, i)[row];
        for (int row = 0; Differentiates && row < Rows; row++) {
            double slope[SPATIAL_STEP];
            spatial_error_slope(Rows == SPATIAL_STEP ? error : pose, row, slope);
            if constexpr (Arguments == 2) {
                double carried[SPATIAL_STEP];
                carry_slope(sensor, slope, carried);
                store_row<SPATIAL_STEP>(cells[0], row, carried);
            }
            store_row<SPATIAL_STEP>(cells[Arguments - 1], row, slope);
        }
    }
};

/* A prior on the leading values of a block to which steps are added. */
struct coordinate_prior {
    static constexpr int ARGUMENTS = 1;
    static constexpr int JACOBIAN_VALUES = 3 * 3;

    template <bool Differentiates>
    VESTA_INLINE static void evaluate(const vesta_residual_batch &batch, int64_t i,
                                      double *const *cells)
    {
        const double *block = block_of(batch.arguments[0], i);
        const double *measured = static_cast<const double *>(batch.measurements) + batch.rows * i;
        const int width = batch.arguments[0].step_size;
        for (int row = 0; row < batch.rows; row++) {
            batch.residuals[batch.rows * i + row] = block[row] - measured[row];
            for (int k = 0; Differentiates && cells[0] && k < width; k++)
                cells[0][width * row + k] = k == row ? 1 : 0;
        }
    }
};

struct camera_pose_prior {
    static constexpr int ARGUMENTS = 1;
    static constexpr int JACOBIAN_VALUES = SPATIAL_STEP * SPATIAL_STEP;

    template <bool Differentiates>
    VESTA_INLINE static void evaluate(const vesta_residual_batch &batch, int64_t i,
                                      double *const *cells)
    {
        const double *camera = block_of(batch.arguments[0], i);
        double measured[SPATIAL_POSE], rotation[4], error[SPATIAL_STEP];
        take_measured_pose<0>(batch, i, measured);
        const double back[4] = {-measured[0], -measured[1], -measured[2], measured[3]};
        quaternion_multiply(camera, back, rotation);
        vector_of_quaternion(rotation, error);
        quaternion_rotate(rotation, measured + 4, error + 3);
        for (int k = 0; k < 3; k++)
            error[3 + k] = camera[4 + k] - error[3 + k];
        store_row<SPATIAL_STEP>(batch.residuals + SPATIAL_STEP * i, 0, error);
        for (int row = 0; Differentiates && row < 3; row++) {
            double of_rotation[SPATIAL_STEP] = {}, of_translation[SPATIAL_STEP] = {};
            double *axis = of_translation + 3;
            axis[row] = 1;
            vesta::detail::by_turn_of_vector(error, axis, of_rotation);
            cross3(error + 3, axis, of_translation);
            store_row<SPATIAL_STEP>(cells[0], row, of_rotation);
            store_row<SPATIAL_STEP>(cells[0], 3 + row, of_translation);
        }
    }
};

/* A prior on a camera's centre, or on that of a rig's sensor, which is the second argument. */
template <bool IsBal, int Arguments>
struct centre_prior {
    static constexpr int WIDTH = IsBal ? BAL_BLOCK.size : SPATIAL_STEP;
    static constexpr int ARGUMENTS = Arguments;
    static constexpr int JACOBIAN_VALUES = 3 * Arguments * WIDTH;

    template <bool Differentiates>
    VESTA_INLINE static void evaluate(const vesta_residual_batch &batch, int64_t i,
                                      double *const *cells)
    {
        const double *camera = block_of(batch.arguments[0], i);
        const double *sensor = Arguments == 2 ? block_of(batch.arguments[1], i) : nullptr;
        const double *t = camera + (IsBal ? 3 : 4);
        double converted[4], behind[3] = {}, centre[3];
        if constexpr (IsBal)
            quaternion_of_vector(camera, converted);
        const double *rotation = IsBal ? converted : camera;
        /* The sensor's centre in the rig's frame is minus this. */
        if constexpr (Arguments == 2)
            quaternion_rotate_back(sensor, sensor + 4, behind);
        const double local[3] = {-behind[0] - t[0], -behind[1] - t[1], -behind[2] - t[2]};
        quaternion_rotate_back(rotation, local, centre);
        for (int row = 0; row < 3; row++)
            batch.residuals[3 * i + row] = centre[row] - measurement_of<3>(batch, i)[row];
        for (int row = 0; Differentiates && row < 3; row++) {
            double axis[3] = {}, slope[WIDTH] = {};
            axis[row] = -1;
            quaternion_rotate(rotation, axis, slope + 3);
            cross3(slope + 3, behind, slope);
            store_row<WIDTH>(cells[0], row, slope);
            if constexpr (Arguments == 2) {
                double by_sensor[SPATIAL_STEP] = {};
                quaternion_rotate(sensor, slope + 3, by_sensor + 3);
                store_row<SPATIAL_STEP>(cells[1], row, by_sensor);
            }
        }
    }
};

} // namespace

const vesta_residual_kind *vesta_pose_prior_2d(void)
{
    static constexpr auto kind =
        kind_of<planar_pose_prior>("pose prior", PLANAR_STEP, PLANAR_POSE, {SE2_BLOCK});
    return &kind;
}

const vesta_residual_kind *vesta_pose_prior_3d(void)
{
    static constexpr auto kind = kind_of<spatial_prior<SPATIAL_STEP, 1>>("pose prior", SPATIAL_STEP,
                                                                         SPATIAL_POSE, {SE3_BLOCK});
    return &kind;
}

const vesta_residual_kind *vesta_sensor_pose_prior_3d(void)
{
    static constexpr auto kind = kind_of<spatial_prior<SPATIAL_STEP, 2>>(
        "pose prior", SPATIAL_STEP, SPATIAL_POSE, {SE3_BLOCK, SE3_BLOCK});
    return &kind;
}

const vesta_residual_kind *vesta_position_prior_2d(void)
{
    static constexpr auto kind = kind_of<coordinate_prior>("position prior", 2, 2, {SE2_BLOCK});
    return &kind;
}

const vesta_residual_kind *vesta_position_prior_3d(void)
{
    static constexpr auto kind = kind_of<spatial_prior<3, 1>>("position prior", 3, 3, {SE3_BLOCK});
    return &kind;
}

const vesta_residual_kind *vesta_sensor_position_prior_3d(void)
{
    static constexpr auto kind =
        kind_of<spatial_prior<3, 2>>("position prior", 3, 3, {SE3_BLOCK, SE3_BLOCK});
    return &kind;
}

const vesta_residual_kind *vesta_point_prior_2d(void)
{
    static constexpr auto kind = kind_of<coordinate_prior>("point prior", 2, 2, {PLANAR_POINT});
    return &kind;
}

const vesta_residual_kind *vesta_point_prior_3d(void)
{
    static constexpr auto kind = kind_of<coordinate_prior>("point prior", 3, 3, {SPATIAL_POINT});
    return &kind;
}

const vesta_residual_kind *vesta_camera_pose_prior(void)
{
    static constexpr auto kind =
        kind_of<camera_pose_prior>("camera pose prior", SPATIAL_STEP, SPATIAL_POSE, {CAMERA_BLOCK});
    return &kind;
}

const vesta_residual_kind *vesta_camera_position_prior(void)
{
    static constexpr auto kind =
        kind_of<centre_prior<false, 1>>("camera position prior", 3, 3, {CAMERA_BLOCK});
    return &kind;
}

const vesta_residual_kind *vesta_rig_position_prior(void)
{
    static constexpr auto kind =
        kind_of<centre_prior<false, 2>>("rig position prior", 3, 3, {CAMERA_BLOCK, CAMERA_BLOCK});
    return &kind;
}

const vesta_residual_kind *vesta_bal_position_prior(void)
{
    static constexpr auto kind =
        kind_of<centre_prior<true, 1>>("BAL position prior", 3, 3, {BAL_BLOCK});
    return &kind;
}
