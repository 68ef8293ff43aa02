#!/usr/bin/env python3
"""Time the bundle adjustment of a generated COLMAP model in Vesta and in pycolmap.

The scene is a drone survey: strips of oblique photographs of hilly ground, from one OPENCV camera.
Both sides start from the same files, refine what COLMAP refines by default, and run to their own
end. A time counts all set-up and the update of the points' errors, but no reading or writing, and
not the start of CUDA. Each result's cost is computed again here. Needs NumPy and pycolmap.
"""

import argparse
import json
import os
import struct
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pycolmap
from numpy.random import Generator
from numpy.typing import NDArray

Array = NDArray[Any]

WIDTH, HEIGHT = 4000, 3000
OPENCV = np.array([3000.0, 3004.0, 2000.0, 1500.0, -0.09, 0.04, 6e-4, -4e-4])
OBSERVATIONS_PER_IMAGE = 2000
MEAN_TRACK = 5.0
ALTITUDE, SPACING = 60.0, 15.0  # In metres. Neighbouring images overlap by about three quarters.
NEIGHBOURHOOD = 3  # A point is looked for in images up to this many places from the nearest.
SAME_COST = 1.001
KEYPOINT = np.dtype([("pixel", "<f8", 2), ("point", "<i8")])
POINT = np.dtype(
    [("id", "<u8"), ("position", "<f8", 3), ("colour", "u1", 3), ("error", "<f8"), ("track", "<u8")]
)
# Each pairs a linear solver of Ceres's with a preconditioner.
LINEAR_SOLVERS = {
    "sparse": ("SPARSE_SCHUR", "JACOBI"),
    "iterative": ("ITERATIVE_SCHUR", "SCHUR_JACOBI"),
    "dense": ("DENSE_SCHUR", "JACOBI"),
}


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


def cost_of(model: Any, scene: Scene) -> float:
    """Of the scene's observations, with the parameters of a pycolmap.Reconstruction."""
    poses = [model.images[i + 1].cam_from_world() for i in range(len(scene.centres))]
    rotations = np.array([pose.rotation.quat for pose in poses])[scene.image]
    translations = np.array([pose.translation for pose in poses])[scene.image]
    points = np.array([model.point3D(p + 1).xyz for p in range(len(scene.points))])[scene.point]
    pixels = project(model.cameras[1].params, rotate(rotations, points) + translations)
    return float(((pixels - scene.pixels) ** 2).sum() / 2)


@dataclass
class Result:
    name: str
    seconds: float
    cost: float
    note: str


def run_pycolmap(folder: Path, scene: Scene, solver: str, threads: int, limit: float) -> Result:
    """`solver` is one of LINEAR_SOLVERS, or "default" for COLMAP's own choice and stopping rule."""
    options = pycolmap.BundleAdjustmentOptions(print_summary=False)
    settings = options.ceres.solver_options
    settings.num_threads = threads
    settings.max_solver_time_in_seconds = limit
    if solver != "default":
        options.ceres.auto_select_solver_type = False
        settings.function_tolerance = 1e-6  # Vesta's, and Ceres's own. COLMAP sets it to 0.
        linear_solver, preconditioner = LINEAR_SOLVERS[solver]
        settings.linear_solver_type = getattr(type(settings.linear_solver_type), linear_solver)
        settings.preconditioner_type = getattr(type(settings.preconditioner_type), preconditioner)
        library = type(settings.dense_linear_algebra_library_type)
        settings.dense_linear_algebra_library_type = library.LAPACK
    model = pycolmap.Reconstruction(folder)
    began = time.perf_counter()
    pycolmap.bundle_adjustment(model, options)
    seconds = time.perf_counter() - began
    note = "may have met its time limit" if seconds > limit else ""
    return Result(f"pycolmap, {solver}", seconds, cost_of(model, scene), note)


def run_vesta(folder: Path, scene: Scene, backend: str, asked: argparse.Namespace) -> Result | None:
    """The median of some runs, each in a new process."""
    command = [asked.vesta, "optimize", folder, "--backend", backend, "--json", "--quiet"]
    command += ["--threads", str(asked.threads), *asked.options.split()]
    solved = folder.with_name("solved")
    first = subprocess.run([*command, "-o", solved], stdout=subprocess.PIPE)
    if first.returncode != 0:
        print(f"Vesta's {backend} back end is left out: {json.loads(first.stdout)['message']}")
        return None
    reports = [json.loads(subprocess.check_output(command)) for _ in range(asked.repeats)]
    times = [each["seconds"] for each in reports]
    seconds = float(np.median([each["total"] - each["read"] - each["startup"] for each in times]))
    phases = ", ".join(f"{name} {value:.3f}" for name, value in times[-1].items())
    note = f"{reports[-1]['iterations']} steps of {reports[-1]['method']}; {phases}"
    return Result(
        f"Vesta, {backend}", seconds, cost_of(pycolmap.Reconstruction(solved), scene), note
    )


def announced(result: Result) -> Result:
    print(f"{result.name}: {result.cost:.6e} in {result.seconds:.3f} s", file=sys.stderr)
    return result


def print_table(peers: list[Result], ours: list[Result]) -> bool:
    """Returns whether Vesta reached the least cost. Only a peer that did is compared with."""
    least = min(result.cost for result in peers + ours)
    best = min((peer.seconds for peer in peers if peer.cost <= SAME_COST * least), default=np.nan)
    print("\n| Solver | Seconds | Speed over pycolmap's best | Cost | Over the least | |")
    print("|---|---|---|---|---|---|")
    for result in peers + ours:
        print(
            f"| {result.name} | {result.seconds:.3f} | {best / result.seconds:.2f} "
            f"| {result.cost:.6e} | {result.cost / least:.6f} | {result.note} |"
        )
    return bool(ours) and all(result.cost <= SAME_COST * least for result in ours)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vesta", default="build/vesta", help="the tool")
    parser.add_argument("--options", default="", help="more options for the tool")
    parser.add_argument("--backends", default="cuda,cpu")
    parser.add_argument("--peers", default="sparse,dense,iterative", help="also default")
    parser.add_argument("--peer-seconds", type=float, default=300, help="the limit for each peer")
    parser.add_argument("--observations", type=int, default=1_000_000)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the models")
    asked = parser.parse_args()

    rng = np.random.default_rng(1)
    scene = survey(rng, asked.observations)
    disturb(rng, scene)
    sizes = len(scene.centres), len(scene.points), len(scene.pixels), asked.threads
    print("{} images, {} points, {} observations; {} threads".format(*sizes), flush=True)
    ours, peers = [], []
    with tempfile.TemporaryDirectory() as scratch:
        folder = (asked.keep or Path(scratch)) / "disturbed"
        write_binary(scene, folder)
        for backend in filter(None, asked.backends.split(",")):
            if result := run_vesta(folder, scene, backend, asked):
                ours.append(announced(result))
        for solver in filter(None, asked.peers.split(",")):
            result = run_pycolmap(folder, scene, solver, asked.threads, asked.peer_seconds)
            peers.append(announced(result))
    return 0 if print_table(peers, ours) else 1


if __name__ == "__main__":
    sys.exit(main())
