/**
 * Camera models, and the kinds of residual for bundle adjustment. docs/cameras.md has the formulas.
 *
 * The models have COLMAP's numbers, names, parameters and conventions: a camera looks along +z,
 * with x to the right and y down. A residual is the projection minus the measurement, in pixels.
 */
#ifndef VESTA_CAMERAS_H
#define VESTA_CAMERAS_H

#include "vesta/kind.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t vesta_camera_model;
enum {
    VESTA_CAMERA_UNKNOWN = -1,
    VESTA_CAMERA_SIMPLE_PINHOLE = 0,        /**< f cx cy */
    VESTA_CAMERA_PINHOLE = 1,               /**< fx fy cx cy */
    VESTA_CAMERA_SIMPLE_RADIAL = 2,         /**< f cx cy k */
    VESTA_CAMERA_RADIAL = 3,                /**< f cx cy k1 k2 */
    VESTA_CAMERA_OPENCV = 4,                /**< fx fy cx cy k1 k2 p1 p2 */
    VESTA_CAMERA_OPENCV_FISHEYE = 5,        /**< fx fy cx cy k1 k2 k3 k4 */
    VESTA_CAMERA_FULL_OPENCV = 6,           /**< fx fy cx cy k1 k2 p1 p2 k3 k4 k5 k6 */
    VESTA_CAMERA_FOV = 7,                   /**< fx fy cx cy omega */
    VESTA_CAMERA_SIMPLE_RADIAL_FISHEYE = 8, /**< f cx cy k */
    VESTA_CAMERA_RADIAL_FISHEYE = 9,        /**< f cx cy k1 k2 */
    VESTA_CAMERA_THIN_PRISM_FISHEYE = 10,   /**< fx fy cx cy k1 k2 p1 p2 k3 k4 sx1 sy1 */
    /** fx fy cx cy k0 k1 k2 k3 k4 k5 p0 p1 s0 s1 s2 s3 */
    VESTA_CAMERA_RAD_TAN_THIN_PRISM_FISHEYE = 11,
    VESTA_CAMERA_SIMPLE_DIVISION = 12, /**< f cx cy k */
    VESTA_CAMERA_DIVISION = 13,        /**< fx fy cx cy k */
    VESTA_CAMERA_SIMPLE_FISHEYE = 14,  /**< f cx cy */
    VESTA_CAMERA_FISHEYE = 15,         /**< fx fy cx cy */
    VESTA_CAMERA_EUCM = 16,            /**< fx fy cx cy alpha beta */
    VESTA_CAMERA_EQUIRECTANGULAR = 17  /**< width height */
};

/** What a parameter is for. Each has one role; roles combine with `|`. */
typedef uint32_t vesta_intrinsics_role;
enum {
    VESTA_INTRINSICS_FOCAL = 1,
    VESTA_INTRINSICS_PRINCIPAL_POINT = 2,
    VESTA_INTRINSICS_EXTRA = 4,
    /** The size of an EQUIRECTANGULAR image. Its derivatives are zero, so it is never refined. */
    VESTA_INTRINSICS_METADATA = 8
};

/** COLMAP's name, such as "SIMPLE_RADIAL"; NULL past the last value. */
VESTA_API const char *vesta_camera_model_name(vesta_camera_model model);

/** VESTA_CAMERA_UNKNOWN if no model has exactly this name. */
VESTA_API vesta_camera_model vesta_camera_model_from_name(const char *name);

/** The size of a block of intrinsics; 0 for an unknown model. */
VESTA_API int32_t vesta_camera_parameter_count(vesta_camera_model model);

/**
 * Bit k is set if parameter k has one of the roles; 0 for an unknown model. It suits
 * `constant_coordinates`: COLMAP holds PRINCIPAL_POINT | METADATA by default.
 */
VESTA_API uint32_t vesta_camera_parameter_mask(vesta_camera_model model,
                                               vesta_intrinsics_role roles);

/**
 * Projects one point, given in the camera's frame, on the host.
 *
 * @return 1, or 0 with `pixel` unchanged if the model is unknown or gives the point no image, as
 *         most do for a point behind the camera.
 */
VESTA_API int32_t vesta_camera_project(vesta_camera_model model, const double *intrinsics,
                                       const double point[3], double pixel[2]);

/*
 * The kinds below live as long as the library, and are NULL for a model that they do not serve. As
 * in COLMAP, a point that has no image has a residual of zero, with derivatives of zero. That zero
 * is -0, which signbit() tells from a perfect fit.
 */

/**
 * Arguments: a point (EUCLIDEAN, 3), camera_from_world (CAMERA_POSE), intrinsics (EUCLIDEAN).
 * Measurement: the pixel, 2 doubles.
 */
VESTA_API const vesta_residual_kind *vesta_reprojection(vesta_camera_model model);

/**
 * Arguments: a point, rig_from_world (CAMERA_POSE), intrinsics, sensor_from_rig (CAMERA_POSE).
 * Measurement: the pixel.
 */
VESTA_API const vesta_residual_kind *vesta_rig_reprojection(vesta_camera_model model);

/**
 * A rectified pair of SIMPLE_PINHOLE or PINHOLE cameras, the right one at +x of the left.
 * Arguments: as for vesta_reprojection(), of the left camera.
 * Measurement: u and v on the left, u on the right, and the baseline in the units of the points.
 * The residual has the first three.
 */
VESTA_API const vesta_residual_kind *vesta_stereo_reprojection(vesta_camera_model model);

/**
 * The camera of "Bundle Adjustment in the Large", which looks along -z.
 * Arguments: a point, a camera (BAL_CAMERA). Measurement: the pixel.
 */
VESTA_API const vesta_residual_kind *vesta_bal_reprojection(void);

#ifdef __cplusplus
}
#endif
#endif
