"""Each camera model has pycolmap's name and parameters, and projects as pycolmap does."""

import ctypes
import os
import unittest
from typing import Any

from oracle import pycolmap

# isort: split
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

LIBRARY = ctypes.CDLL(os.environ["VESTA_LIBRARY"])
LIBRARY.vesta_camera_model_name.restype = ctypes.c_char_p
MODELS = [model for model in pycolmap.CameraModelId.__members__.values() if model.value >= 0]
PIXELS = 1e-9
FOCAL, PRINCIPAL_POINT, EXTRA, METADATA = 1, 2, 4, 8


def default_camera(model: Any) -> Any:
    return pycolmap.Camera.create_from_model_id(1, model, 900.0, 1600, 1200)


def random_camera(model: Any, random: np.random.Generator, extra: float) -> Any:
    camera = default_camera(model)
    parameters = camera.params * random.uniform(0.8, 1.2, len(camera.params))
    for k in camera.extra_params_idxs():
        parameters[k] += random.uniform(-extra, extra)
    camera.params = parameters
    return camera


def project(camera: Any, point: Array) -> Array | None:
    parameters, pixel = np.array(camera.params), np.zeros(2)
    has_image = LIBRARY.vesta_camera_project(
        camera.model.value, parameters.ctypes, point.ctypes, pixel.ctypes
    )
    return pixel if has_image else None


class Cameras(unittest.TestCase):
    def check_projections(self, camera: Any, points: Array, relative: float = 0) -> None:
        for point in points:
            found, expected = project(camera, point), camera.img_from_cam(point)
            case = f"{camera} at {point}"
            # COLMAP's division models divide by zero for some points behind the camera.
            if expected is None or not np.isfinite(expected).all():
                self.assertIsNone(found, case)
            else:
                assert found is not None, case
                error = np.abs(found - expected).max()
                self.assertLessEqual(error, PIXELS + relative * np.abs(expected).max(), case)

    def test_the_names_and_the_parameters(self) -> None:
        self.assertIsNone(LIBRARY.vesta_camera_model_name(len(MODELS)))
        for model in MODELS:
            camera, name = default_camera(model), model.name.encode()
            self.assertEqual(LIBRARY.vesta_camera_model_name(model.value), name)
            self.assertEqual(LIBRARY.vesta_camera_model_from_name(name), model.value)
            self.assertEqual(LIBRARY.vesta_camera_parameter_count(model.value), len(camera.params))
            for role, indices in [
                (FOCAL, camera.focal_length_idxs()),
                (PRINCIPAL_POINT, camera.principal_point_idxs()),
                (EXTRA, camera.extra_params_idxs()),
                (METADATA, camera.metadata_params_idxs()),
            ]:
                mask = LIBRARY.vesta_camera_parameter_mask(model.value, role)
                self.assertEqual(mask, sum(1 << k for k in indices), name)

    def test_points_in_view_at_every_distance_from_the_axis(self) -> None:
        random = np.random.default_rng(1)
        for model in MODELS:
            for extra in [0, 1e-3, 0.05, 0.2] * 3:
                points = random.uniform(-0.7, 0.7, (40, 3))
                points[20:] *= np.logspace(-19, 0, 20)[:, None]
                points[:, 2] = 1
                points *= 10 ** random.uniform(-3, 3, (40, 1))
                self.check_projections(random_camera(model, random, extra), points)

    def test_strong_distortions(self) -> None:
        random = np.random.default_rng(2)
        for name in ["FOV", "EUCM", "DIVISION", "SIMPLE_DIVISION", "OPENCV_FISHEYE"] * 10:
            camera = random_camera(pycolmap.CameraModelId(name), random, 1.2)
            points = random.uniform([-0.7, -0.7, 1], [0.7, 0.7, 1], (40, 3))
            points[20:, :2] *= 0.02
            self.check_projections(camera, points)

    def test_points_beside_and_behind_the_camera(self) -> None:
        """Far outside the image a coordinate can be too large to hold a billionth of a pixel."""
        random = np.random.default_rng(3)
        axes = np.vstack([np.eye(3), -np.eye(3) + 0.0, np.zeros(3), [0, 0, 1e-16], [0, 0, 3e-16]])
        for model in MODELS:
            for extra in [0, 0.2, 0.2]:
                points = np.vstack([axes, random.normal(size=(60, 3))])
                self.check_projections(random_camera(model, random, extra), points, relative=1e-11)
