"""Bundles and pose graphs with known answers, and their residuals as NumPy computes them."""

from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation


def centres(poses: Any) -> Any:
    return -Rotation.from_quat(poses[:, :4]).inv().apply(poses[:, 4:])


def project(scene: dict[str, Any]) -> Any:
    """With the SIMPLE_RADIAL camera."""
    poses = scene["poses"][scene["image_index"]]
    local = Rotation.from_quat(poses[:, :4]).apply(scene["points"][scene["point_index"]])
    local += poses[:, 4:]
    cameras = scene["intrinsics"][scene["camera_index"][scene["image_index"]]]
    plane = local[:, :2] / local[:, 2:]
    distortion = 1 + cameras[:, 3:] * (plane**2).sum(1, keepdims=True)
    return cameras[:, :1] * distortion * plane + cameras[:, 1:3]


def moved_cameras(poses: Any, steps: Any) -> Any:
    turns = Rotation.from_rotvec(steps[:, :3])
    quaternions = (turns * Rotation.from_quat(poses[:, :4])).as_quat()
    return np.hstack([quaternions, turns.apply(poses[:, 4:]) + steps[:, 3:]])


def bundle(
    images: int = 5, points: int = 20, noise: float = 0.0, origin: Any = 0.0
) -> dict[str, Any]:
    """The arguments of `bundle_adjust`: two cameras, of focal lengths 500 and 700, a little off."""
    random = np.random.default_rng(3)
    turns = Rotation.from_rotvec(random.uniform(-0.6, 0.6, (images, 3)))
    shifts = random.uniform(-1, 1, (images, 3)) + [0, 0, 6] - turns.apply(origin + np.zeros(3))
    image_index, point_index = np.indices((images, points)).reshape(2, -1)
    scene = {
        "poses": np.hstack([turns.as_quat(), shifts]),
        "intrinsics": np.array([[500, 320, 240, 0.05], [700, 300, 200, -0.02]]),
        "points": random.uniform(-2, 2, (points, 3)) + origin,
        "image_index": image_index,
        "point_index": point_index,
        "camera_index": np.arange(images) % 2,
    }
    scene["pixels"] = project(scene) + noise * random.standard_normal((len(image_index), 2))
    scene["poses"] = moved_cameras(scene["poses"], random.normal(0, 0.01, (images, 6)))
    scene["points"] += random.normal(0, 0.02, (points, 3))
    scene["intrinsics"] *= [1.02, 1, 1, 0]
    return scene


def side_by_side(a: dict[str, Any], b: dict[str, Any]) -> dict[str, Any]:
    offsets = {"image_index": "poses", "point_index": "points", "camera_index": "intrinsics"}
    shifted = b | {index: b[index] + len(a[blocks]) for index, blocks in offsets.items()}
    return {name: np.concatenate([a[name], shifted[name]]) for name in a}


def loop(dimension: int, count: int = 8) -> tuple[Any, Any, Any]:
    """The poses around a circle, which start at the origin, with exact edges and measurements."""
    angles = 2 * np.pi * np.arange(count) / count
    turns = Rotation.from_rotvec(np.outer(angles, [0, 0, 1]))
    positions = np.column_stack([np.sin(angles), 1 - np.cos(angles), np.sin(2 * angles)])
    edges = np.column_stack([np.arange(count), np.roll(np.arange(count), -1)])
    starts, ends = edges.T
    steps = turns[starts].inv().apply(positions[ends] - positions[starts])
    if dimension == 2:
        measured = np.column_stack([steps[:, :2], np.full(count, angles[1])])
        return np.column_stack([positions[:, :2], angles]), edges, measured
    measured = np.hstack([steps, (turns[starts].inv() * turns[ends]).as_quat()])
    return np.hstack([positions, turns.as_quat()]), edges, measured
