/**
 * The kinds of residual for pose graphs, and priors. docs/pose-graphs.md is the guide.
 *
 * A pose is an SE2 block in the plane and an SE3 block in space, and a point is a EUCLIDEAN block
 * of 2 or 3. A measured pose or point has the same numbers as a block, and its quaternion is
 * normalized. A sensor is an SE3 block too: its pose on the body. The kinds live as long as the
 * library.
 *
 * As in g2o, the *error of a pose* is its translation, followed by its angle in [-pi, pi] or by the
 * vector part of its quaternion with w >= 0. That part is about half the rotation vector.
 */
#ifndef VESTA_POSES_H
#define VESTA_POSES_H

#include "vesta/kind.h"

#ifdef __cplusplus
extern "C" {
#endif

/**
 * Arguments: the poses `from` and `to`. Measurement: a pose Z.
 * Residual: the error of  inverse(Z) inverse(from) to.
 */
VESTA_API const vesta_residual_kind *vesta_relative_pose_2d(void);
VESTA_API const vesta_residual_kind *vesta_relative_pose_3d(void);

/**
 * Arguments: a pose, a point. Measurement: the point z in the body's frame.
 * Residual:  inverse(pose) point - z.
 */
VESTA_API const vesta_residual_kind *vesta_landmark_2d(void);
VESTA_API const vesta_residual_kind *vesta_landmark_3d(void);

/** Arguments: a pose, a point, a sensor. Residual:  inverse(pose sensor) point - z. */
VESTA_API const vesta_residual_kind *vesta_sensor_landmark_3d(void);

/**
 * Arguments: a pose, a point. Measurement: the point's angle from the body's x axis.
 * Residual: the measurement minus that angle, in [-pi, pi].
 */
VESTA_API const vesta_residual_kind *vesta_landmark_bearing_2d(void);

/** Argument: a pose. Measurement: a pose Z. Residual: the error of  inverse(Z) pose. */
VESTA_API const vesta_residual_kind *vesta_pose_prior_2d(void);
VESTA_API const vesta_residual_kind *vesta_pose_prior_3d(void);

/** Arguments: a pose, a sensor. Residual: the error of  inverse(Z) pose sensor. */
VESTA_API const vesta_residual_kind *vesta_sensor_pose_prior_3d(void);

/** Argument: a pose. Measurement: a point. Residual: the pose's position minus the measurement. */
VESTA_API const vesta_residual_kind *vesta_position_prior_2d(void);
VESTA_API const vesta_residual_kind *vesta_position_prior_3d(void);

/** Arguments: a pose, a sensor such as a GNSS antenna. The position is that of  pose sensor. */
VESTA_API const vesta_residual_kind *vesta_sensor_position_prior_3d(void);

/** Argument: a point. Measurement: a point. Residual: the first minus the second. */
VESTA_API const vesta_residual_kind *vesta_point_prior_2d(void);
VESTA_API const vesta_residual_kind *vesta_point_prior_3d(void);

/**
 * Argument: camera_from_world (CAMERA_POSE). Measurement: such a pose Z.
 * Residual: as in COLMAP, the rotation vector and the translation of  camera_from_world inverse(Z).
 */
VESTA_API const vesta_residual_kind *vesta_camera_pose_prior(void);

/**
 * Argument: camera_from_world (CAMERA_POSE). Measurement: a point in the world, as from GNSS.
 * Residual: the camera's centre in the world minus the measurement.
 */
VESTA_API const vesta_residual_kind *vesta_camera_position_prior(void);

/**
 * The same for a sensor of a rig. Arguments: rig_from_world, sensor_from_rig (both CAMERA_POSE).
 * An antenna at the lever arm a in the rig's frame is a sensor with no rotation and t = -a.
 */
VESTA_API const vesta_residual_kind *vesta_rig_position_prior(void);

/** The same for a BAL_CAMERA. */
VESTA_API const vesta_residual_kind *vesta_bal_position_prior(void);

#ifdef __cplusplus
}
#endif
#endif
