/*
 * Reprojection errors for COLMAP's camera models: of a camera, of a sensor in a rig, and of a
 * stereo pair. The camera model gives the derivatives with respect to the point in its own frame,
 * and the chain rule takes them back through each pose.
 *
 * A kind's variant is its camera model. All models share one kernel, in which each is a function of
 * its own, which keeps the compile time low.
 */
#include "formulas/models/cameras.hpp"
#include "formulas/models/poses.h"
#include "vesta/detail/kind_launch.hpp"

#include <array>

using vesta::detail::argument_shape;
using vesta::detail::block_of;

namespace
{

enum argument {
    POINT,
    POSE,
    INTRINSICS,
    SENSOR
};

constexpr int POSE_TRANSLATION = 4; /* It follows the quaternion. */

/* A residual, and its derivatives with respect to the point in the camera's frame. */
template <int Rows>
struct image_error {
    double residual[Rows];
    double by_point[Rows][3];
};

/*
 * As in COLMAP, a point that has no image has no error and no derivatives. Its zeros are negative,
 * which those of a difference are not.
 */
template <typename Camera, bool Differentiates>
VESTA_HOST_DEVICE __attribute__((noinline)) image_error<2>
reproject(const double *intrinsics, const double *point, const double *pixel, double *by_intrinsics)
{
    static_assert(Camera::PARAMETERS <= MOST_CAMERA_PARAMETERS);
    image_error<2> error = {{-0.0, -0.0}, {}};
    bool has_image;
    if constexpr (Differentiates)
        has_image =
            Camera::differentiate(intrinsics, point, error.residual, error.by_point, by_intrinsics);
    else
        has_image = Camera::project(intrinsics, point, error.residual);
    if (has_image)
        Camera::subtract(intrinsics, pixel, error.residual);
    else if (Differentiates && by_intrinsics)
        for (int k = 0; k < 2 * Camera::PARAMETERS; k++)
            by_intrinsics[k] = 0;
    return error;
}

struct one_image {
    static constexpr int ROWS = 2, NUMBERS = 2, MOST_PARAMETERS = MOST_CAMERA_PARAMETERS;
    using cameras = all_cameras;

    template <typename Camera, bool Differentiates>
    VESTA_INLINE static image_error<2> error(const double *intrinsics, const double *point,
                                             const double *measured, double *by_intrinsics)
    {
        return reproject<Camera, Differentiates>(intrinsics, point, measured, by_intrinsics);
    }
};

/* The third row is the first of the right camera, which is the left one moved along x. */
struct stereo_pair {
    static constexpr int ROWS = 3, NUMBERS = 4, MOST_PARAMETERS = pinhole_camera::PARAMETERS;
    using cameras = camera_list<simple_pinhole_camera, pinhole_camera>;

    template <typename Camera, bool Differentiates>
    VESTA_INLINE static image_error<3> error(const double *intrinsics, const double *point,
                                             const double *measured, double *by_intrinsics)
    {
        const double right_point[3] = {point[0] - measured[3], point[1], point[2]};
        const double right_pixel[2] = {measured[2], measured[1]};
        double right_cell[2 * Camera::PARAMETERS] = {};
        const image_error<2> left =
            reproject<Camera, Differentiates>(intrinsics, point, measured, by_intrinsics);
        const image_error<2> right =
            reproject<Camera, Differentiates>(intrinsics, right_point, right_pixel, right_cell);
        for (int k = 0; by_intrinsics && k < Camera::PARAMETERS; k++)
            by_intrinsics[2 * Camera::PARAMETERS + k] = right_cell[k];
        image_error<3> both;
        for (int row = 0; row < 3; row++) {
            const image_error<2> &side = row < 2 ? left : right;
            both.residual[row] = side.residual[row % 2];
            for (int k = 0; k < 3; k++)
                both.by_point[row][k] = side.by_point[row % 2][k];
        }
        return both;
    }
};

VESTA_INLINE void transform(const double *pose, const double *point, double *result)
{
    quaternion_rotate(pose, point, result);
    for (int k = 0; k < 3; k++)
        result[k] += pose[POSE_TRANSLATION + k];
}

/*
 * `slopes` are the derivatives with respect to the point x that a pose has moved, and become those
 * with respect to the point before. A step (w, v) takes x to  x + w cross x + v.
 */
template <int Rows>
VESTA_INLINE void chain_through_pose(const double *pose, const double *x, double (*slopes)[3],
                                     double *by_step)
{
    for (int64_t row = 0; row < Rows; row++) {
        const double slope[3] = {slopes[row][0], slopes[row][1], slopes[row][2]};
        if (by_step) {
            cross3(x, slope, by_step + SPATIAL_STEP * row);
            for (int k = 0; k < 3; k++)
                by_step[SPATIAL_STEP * row + 3 + k] = slope[k];
        }
        quaternion_rotate_back(pose, slope, slopes[row]);
    }
}

/* It serves the kinds with and without a rig; a batch of the latter has no fourth argument. */
template <typename Form>
struct reprojection_evaluator {
    static constexpr int ARGUMENTS = 4;
    static constexpr int JACOBIAN_VALUES =
        Form::ROWS * (3 + 2 * SPATIAL_STEP + Form::MOST_PARAMETERS);

    template <bool Differentiates>
    VESTA_INLINE static void evaluate(const vesta_residual_batch &batch, int64_t i,
                                      [[maybe_unused]] double *const *cells)
    {
        const double *pose = block_of(batch.arguments[POSE], i);
        const double *sensor =
            batch.argument_count > SENSOR ? block_of(batch.arguments[SENSOR], i) : nullptr;
        double in_rig[3];
        transform(pose, block_of(batch.arguments[POINT], i), in_rig);
        double in_camera[3] = {in_rig[0], in_rig[1], in_rig[2]};
        if (sensor)
            transform(sensor, in_rig, in_camera);

        const double *intrinsics = block_of(batch.arguments[INTRINSICS], i);
        const double *measured =
            static_cast<const double *>(batch.measurements) + Form::NUMBERS * i;
        double *by_intrinsics = Differentiates ? cells[INTRINSICS] : nullptr;
        image_error<Form::ROWS> error = {};
        Form::cameras::with(batch.variant, [&](auto camera) {
            error = Form::template error<decltype(camera), Differentiates>(intrinsics, in_camera,
                                                                           measured, by_intrinsics);
        });
        for (int row = 0; row < Form::ROWS; row++)
            batch.residuals[Form::ROWS * i + row] = error.residual[row];

        if constexpr (Differentiates) {
            if (sensor)
                chain_through_pose<Form::ROWS>(sensor, in_camera, error.by_point, cells[SENSOR]);
            chain_through_pose<Form::ROWS>(pose, in_rig, error.by_point, cells[POSE]);
            for (int k = 0; cells[POINT] && k < 3 * Form::ROWS; k++)
                cells[POINT][k] = error.by_point[k / 3][k % 3];
        }
    }
};

/* A kind for each of the cameras. `sensor` is the shape of a fourth argument, if any. */
template <typename Form, typename... Cameras, typename... Sensor>
constexpr std::array<vesta_residual_kind, sizeof...(Cameras)>
kinds_of(camera_list<Cameras...>, const char *name, Sensor... sensor)
{
    return {vesta::detail::kind_of<reprojection_evaluator<Form>>(
        name, Form::ROWS, Form::NUMBERS,
        {{3, VESTA_MANIFOLD_EUCLIDEAN},
         {SPATIAL_POSE, VESTA_MANIFOLD_CAMERA_POSE},
         {Cameras::PARAMETERS, VESTA_MANIFOLD_EUCLIDEAN},
         sensor...},
        Cameras::ID)...};
}

template <size_t Count>
const vesta_residual_kind *find_kind(const std::array<vesta_residual_kind, Count> &kinds,
                                     vesta_camera_model model)
{
    for (const vesta_residual_kind &kind : kinds)
        if (kind.variant == model)
            return &kind;
    return nullptr;
}

} // namespace

const vesta_residual_kind *vesta_reprojection(vesta_camera_model model)
{
    static constexpr auto kinds = kinds_of<one_image>(all_cameras{}, "reprojection");
    return find_kind(kinds, model);
}

const vesta_residual_kind *vesta_rig_reprojection(vesta_camera_model model)
{
    static constexpr auto kinds =
        kinds_of<one_image>(all_cameras{}, "rig reprojection",
                            argument_shape{SPATIAL_POSE, VESTA_MANIFOLD_CAMERA_POSE});
    return find_kind(kinds, model);
}

const vesta_residual_kind *vesta_stereo_reprojection(vesta_camera_model model)
{
    static constexpr auto kinds =
        kinds_of<stereo_pair>(stereo_pair::cameras{}, "stereo reprojection");
    return find_kind(kinds, model);
}
