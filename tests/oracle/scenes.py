"""Seeded reconstructions, built and measured with pycolmap alone."""

from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from oracle import pycolmap

Reconstruction = Any
CAMERA, IMU = pycolmap.SensorType.CAMERA, pycolmap.SensorType.IMU
FRAMES, POINTS = 6, 80  # Of each island.


def small_motion(rng: Generator, angle: float, shift: float) -> Any:
    return pycolmap.Rigid3d(pycolmap.Rotation3d(rng.normal(0, angle, 3)), rng.normal(0, shift, 3))


def add_rig(scene: Reconstruction, rng: Generator, models: list[str]) -> Any:
    """The first of `models` is the reference, and "IMU" is a sensor of that type. Ids have gaps."""
    rig = pycolmap.Rig(rig_id=7 * scene.num_rigs() + 3)
    for place, model in enumerate(models):
        sensor = pycolmap.sensor_t(IMU if model == "IMU" else CAMERA, 10 * rig.rig_id + place)
        if model != "IMU":
            name = pycolmap.CameraModelId(model)
            camera = pycolmap.Camera.create_from_model_id(sensor.id, name, 600.0, 1024, 768)
            extra = camera.extra_params_idxs()
            camera.params[extra] += (
                0.4 if model in ("FOV", "EUCM") else rng.normal(0, 0.003, len(extra))
            )
            scene.add_camera(camera)
        if place == 0:
            rig.add_ref_sensor(sensor)
        else:
            rig.add_sensor(sensor, small_motion(rng, 0.05, 0.15))
    scene.add_rig(rig)
    return rig


def add_frame(scene: Reconstruction, rng: Generator, rig: Any, points: NDArray[Any]) -> list[int]:
    """Looks at the points from any side. Each image has a keypoint for each point, and two more."""
    frame = pycolmap.Frame(frame_id=3 * scene.num_frames() + 2, rig_id=rig.rig_id)
    rotation = pycolmap.Rotation3d(rng.normal(0, 1, 3))
    frame.rig_from_world = pycolmap.Rigid3d(rotation, rng.normal([0, 0, 3], 0.2))
    images = []
    for sensor in sorted(rig.sensor_ids()):
        data = pycolmap.data_t(sensor, 10 * frame.frame_id + len(frame.data_ids))
        frame.add_data_id(data)
        if sensor.type == CAMERA:
            pose = frame.rig_from_world
            pose = pose if rig.is_ref_sensor(sensor) else rig.sensor_from_rig(sensor) * pose
            pixels = scene.cameras[sensor.id].img_from_cam(pose * points)
            keypoints = np.vstack([pixels + rng.normal(0, 0.5, pixels.shape), [[1, 2], [3, 4]]])
            images.append(pycolmap.Image(f"día/{data.id}.png", keypoints, sensor.id, data.id))
    scene.add_frame(frame)
    for image in images:
        image.frame_id = frame.frame_id
        scene.add_image(image)
    return [image.image_id for image in images]


def generate(rigs: list[list[str]], islands: int = 1, frames: int = FRAMES) -> Reconstruction:
    """The rigs take turns in each island, and islands share no point."""
    rng = np.random.default_rng(5)
    scene = pycolmap.Reconstruction()
    built = [add_rig(scene, rng, models) for models in rigs]
    for _ in range(islands):
        points = rng.uniform(-1, 1, (POINTS, 3))
        images = [
            i for f in range(frames) for i in add_frame(scene, rng, built[f % len(built)], points)
        ]
        for index, point in enumerate(points):
            seen = rng.choice(images, rng.integers(3, len(images) + 1), replace=False)
            track = pycolmap.Track([pycolmap.TrackElement(image, index) for image in seen])
            scene.add_point3D(point, track, rng.integers(0, 256, 3).astype(np.uint8))
    return disturb(scene)


def disturb(scene: Reconstruction, size: float = 0.005) -> Reconstruction:
    rng = np.random.default_rng(6)
    for frame in scene.frames.values():
        frame.rig_from_world = small_motion(rng, size, size) * frame.rig_from_world
    for rig in scene.rigs.values():
        for sensor, pose in rig.non_ref_sensors.items():
            rig.set_sensor_from_rig(sensor, small_motion(rng, size, size) * pose)
    for camera in scene.cameras.values():
        camera.params[camera.focal_length_idxs()] *= 1 + size
    for point in scene.points3D.values():
        point.xyz = point.xyz + rng.normal(0, size, 3)
    return scene


def adjuster(scene: Reconstruction, options: Any) -> Any:
    """COLMAP's problem, with the gauge left free."""
    config = pycolmap.BundleAdjustmentConfig()
    for image in scene.reg_image_ids():
        config.add_image(image)
    options.print_summary = False
    return pycolmap.create_default_bundle_adjuster(options, config, scene)


def cost(scene: Reconstruction, **ceres: Any) -> float:
    options = pycolmap.BundleAdjustmentOptions(ceres=ceres)
    options.ceres.solver_options.max_num_iterations = 0
    copy = pycolmap.Reconstruction(scene)  # The adjuster does not keep it alive.
    return float(adjuster(copy, options).solve().ceres_summary.initial_cost)


def adjusted(scene: Reconstruction, **settings: Any) -> Reconstruction:
    """A copy after COLMAP's bundle adjustment."""
    result = pycolmap.Reconstruction(scene)
    options = pycolmap.BundleAdjustmentOptions(print_summary=False, **settings)
    options.ceres.solver_options.function_tolerance = 1e-9  # Its default of 0 only takes longer.
    pycolmap.bundle_adjustment(result, options)
    return result
