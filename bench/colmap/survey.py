"""A seeded drone survey: strips of oblique photographs of hilly ground, from one OPENCV camera."""

import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Array = NDArray[Any]

WIDTH, HEIGHT = 4000, 3000
OPENCV = np.array([3000.0, 3004.0, 2000.0, 1500.0, -0.09, 0.04, 6e-4, -4e-4])
OBSERVATIONS_PER_IMAGE = 2000
MEAN_TRACK = 5.0
ALTITUDE, SPACING = 60.0, 15.0  # In metres. Neighbouring images overlap by about three quarters.
NEIGHBOURHOOD = 3  # A point is looked for in images up to this many places from the nearest.
KEYPOINT = np.dtype([("pixel", "<f8", 2), ("point", "<i8")])
POINT = np.dtype(
    [("id", "<u8"), ("position", "<f8", 3), ("colour", "u1", 3), ("error", "<f8"), ("track", "<u8")]
)


@dataclass
class Scene:
    intrinsics: Array
    rotations: Array  # World to camera, as quaternions x, y, z, w.
    centres: Array
    points: Array
    image: Array  # These three have a row for each observation, in the order of the points.
    point: Array
    pixels: Array


def turn(vectors: Array) -> Array:
    """Quaternions from rotation vectors."""
    angles = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.hstack([vectors * np.sinc(angles / (2 * np.pi)) / 2, np.cos(angles / 2)])


def multiply(a: Array, b: Array) -> Array:
    vector = a[:, 3:] * b[:, :3] + b[:, 3:] * a[:, :3] + np.cross(a[:, :3], b[:, :3])
    return np.column_stack([vector, a[:, 3] * b[:, 3] - (a[:, :3] * b[:, :3]).sum(axis=1)])


def rotate(quaternions: Array, vectors: Array) -> Array:
    once = np.cross(quaternions[..., :3], vectors)
    return vectors + 2 * (quaternions[..., 3:] * once + np.cross(quaternions[..., :3], once))


def project(intrinsics: Array, in_camera: Array) -> Array:
    fx, fy, cx, cy, k1, k2, p1, p2 = intrinsics
    x, y = in_camera[:, 0] / in_camera[:, 2], in_camera[:, 1] / in_camera[:, 2]
    r2 = x * x + y * y
    radial = 1 + r2 * (k1 + k2 * r2)
    u = x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x * x)
    v = y * radial + 2 * p2 * x * y + p1 * (r2 + 2 * y * y)
    return np.column_stack([fx * u + cx, fy * v + cy])


def fly(rng: Generator, side: int) -> tuple[Array, Array]:
    """A square of `side` strips, flown to and fro with the camera tilted forwards."""
    strip, place = np.divmod(np.arange(side * side), side)
    centres = np.column_stack([strip * SPACING, place * SPACING, np.full(side * side, ALTITUDE)])
    heading = turn(np.outer(strip % 2 * np.pi, [0, 0, 1]))
    down = turn(np.tile([np.pi - 0.2, 0, 0], (side * side, 1)))
    wobble = turn(rng.normal(0, 0.05, centres.shape))
    return multiply(wobble, multiply(down, heading)), centres + rng.normal(0, 1.5, centres.shape)


def survey(rng: Generator, observations: int) -> Scene:
    side = max(3, round((observations / OBSERVATIONS_PER_IMAGE) ** 0.5))
    rotations, centres = fly(rng, side)
    count = round(1.9 * observations / MEAN_TRACK)
    ground = rng.uniform(-0.5, side - 0.5, (count, 2)) * SPACING
    hills = 8 * np.sin(ground[:, 0] / 37) * np.cos(ground[:, 1] / 23)
    points = np.column_stack([ground, hills + rng.exponential(3, count).clip(0, 20)])

    # Tracks are heavy-tailed, as in real reconstructions: mostly 2 to 4 images, and a few dozens.
    offsets = np.mgrid[-NEIGHBOURHOOD : NEIGHBOURHOOD + 1, -NEIGHBOURHOOD : NEIGHBOURHOOD + 1]
    tries = 4 + rng.lognormal(1.4, 1.0, count)
    point, offset = np.nonzero(
        rng.random((count, offsets[0].size)) * offsets[0].size < tries[:, None]
    )
    cell = np.rint(ground / SPACING).astype(int)[point] + offsets.reshape(2, -1).T[offset]
    flown = ((cell >= 0) & (cell < side)).all(axis=1)
    point, image = point[flown], (cell @ [side, 1])[flown]
    in_camera = rotate(rotations[image], points[point] - centres[image])
    pixels = project(OPENCV, in_camera) + rng.normal(0, 0.6, (len(point), 2))
    seen = ((pixels > 0) & (pixels < [WIDTH, HEIGHT])).all(axis=1)
    seen &= np.bincount(point[seen], minlength=count)[point] >= 2
    seen &= point <= point[seen][:observations][-1]
    used, point = np.unique(point[seen], return_inverse=True)
    return Scene(OPENCV.copy(), rotations, centres, points[used], image[seen], point, pixels[seen])


def disturb(rng: Generator, scene: Scene) -> None:
    """By some twenty pixels, with a focal length that is 1% off and a lens taken as perfect."""
    scene.rotations = multiply(turn(rng.normal(0, 0.002, scene.centres.shape)), scene.rotations)
    scene.centres += rng.normal(0, 0.1, scene.centres.shape)
    scene.points += rng.normal(0, 0.15, scene.points.shape)
    scene.intrinsics[:2] *= 1.01
    scene.intrinsics[4:] = 0


def write_binary(scene: Scene, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    camera = struct.pack("<QIiQQ8d", 1, 1, 4, WIDTH, HEIGHT, *scene.intrinsics)
    (folder / "cameras.bin").write_bytes(camera)

    order = np.argsort(scene.image, kind="stable")
    starts = np.searchsorted(scene.image[order], np.arange(len(scene.centres) + 1))
    keypoints = np.empty(len(order), KEYPOINT)
    keypoints["pixel"], keypoints["point"] = scene.pixels[order], scene.point[order] + 1
    translations = rotate(scene.rotations, -scene.centres)
    with (folder / "images.bin").open("wb") as file:
        file.write(struct.pack("<Q", len(scene.centres)))
        for i, (rotation, translation) in enumerate(
            zip(scene.rotations, translations, strict=True)
        ):
            file.write(struct.pack("<I7dI", i + 1, *np.roll(rotation, 1), *translation, 1))
            file.write(b"%05d.jpg\0" % i + struct.pack("<Q", starts[i + 1] - starts[i]))
            file.write(keypoints[starts[i] : starts[i + 1]].tobytes())

    tracks = np.empty((len(order), 2), "<u4")
    tracks[:, 0] = scene.image + 1
    tracks[order, 1] = np.arange(len(order)) - starts[scene.image[order]]
    heads = np.zeros(len(scene.points), POINT)
    heads["id"], heads["position"] = np.arange(len(heads)) + 1, scene.points
    heads["track"] = lengths = np.bincount(scene.point)
    ends = np.cumsum(lengths)
    with (folder / "points3D.bin").open("wb") as file:
        file.write(struct.pack("<Q", len(heads)))
        for head, first, end in zip(heads, ends - lengths, ends, strict=True):
            file.write(head.tobytes() + tracks[first:end].tobytes())
