#!/usr/bin/env python3
"""Times vesta.least_squares and SciPy's to the same cost on the CPU, with one sparse Jacobian.

The cost is within --gap of the minimum that Vesta finds. SciPy has the settings of its cookbook's
bundle adjustment, but no ftol that would stop it sooner.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import bal
import numpy as np
import scipy.optimize
import scipy.sparse
from scipy.spatial.transform import Rotation

import vesta


class Problem:
    """The parameters are the cameras and then the points."""

    def __init__(self, bundle: bal.Bundle) -> None:
        self.bundle = bundle
        self.start = np.concatenate([bundle.cameras.ravel(), bundle.points.ravel()])
        of_cameras = 9 * bundle.camera_index[:, None] + np.arange(9)
        of_points = bundle.cameras.size + 3 * bundle.point_index[:, None] + np.arange(3)
        self.columns = np.hstack([of_cameras, of_points]).repeat(2, 0).ravel().astype(np.int32)
        self.starts = np.arange(0, len(self.columns) + 1, 12, dtype=np.int32)

    def _project(self, x: Any) -> tuple[Any, ...]:
        bundle = self.bundle
        cameras = x[: bundle.cameras.size].reshape(-1, 9)
        points = x[bundle.cameras.size :].reshape(-1, 3)[bundle.point_index]
        rotations = Rotation.from_rotvec(cameras[:, :3]).as_matrix()[bundle.camera_index]
        turned, own = np.einsum("nij,nj->ni", rotations, points), cameras[bundle.camera_index]
        local = turned + own[:, 3:6]
        plane = -local[:, :2] / local[:, 2:]
        square = np.einsum("ni,ni->n", plane, plane)
        distortion = 1 + square * (own[:, 7] + square * own[:, 8])
        return own, rotations, turned, local[:, 2], plane, square, distortion

    def residuals(self, x: Any) -> Any:
        own, *_, plane, _, distortion = self._project(x)
        return ((own[:, 6] * distortion)[:, None] * plane - self.bundle.pixels).ravel()

    def jacobian(self, x: Any) -> Any:
        own, rotations, turned, depth, plane, square, distortion = self._project(x)
        focal, slope = own[:, 6], 2 * own[:, 7] + 4 * square * own[:, 8]
        by_plane = (slope[:, None] * plane)[:, :, None] * plane[:, None]
        by_plane += distortion[:, None, None] * np.eye(2)
        by_local = np.concatenate([by_plane, by_plane @ plane[:, :, None]], 2)
        by_local *= (-focal / depth)[:, None, None]
        vectors = x[: self.bundle.cameras.size].reshape(-1, 9)[:, :3]
        by_turn = (
            np.cross(turned[:, None], by_local) @ left_jacobians(vectors)[self.bundle.camera_index]
        )
        lens = np.column_stack([distortion, focal * square, focal * square**2])
        parts = by_turn, by_local, plane[:, :, None] * lens[:, None], by_local @ rotations
        values = np.concatenate(parts, 2).ravel()
        return scipy.sparse.csr_array((values, self.columns, self.starts), (2 * len(own), len(x)))


def left_jacobians(vectors: Any) -> Any:
    """How a rotation turns, on the left, as its vector changes."""
    angles = np.linalg.norm(vectors, axis=1)[:, None, None].clip(min=1e-30)
    cross = np.cross(np.eye(3), vectors[:, None]) / angles
    return (
        np.eye(3)
        + (1 - np.cos(angles)) / angles * cross
        + (1 - np.sin(angles) / angles) * cross @ cross
    )


def timed(
    solver: Callable[..., Any], problem: Problem, target: float, limit: float, **options: Any
) -> Any:
    """Prints the time until the cost is at the target, or the limit has passed."""
    inside = 0.0

    def measured(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def call(x: Any) -> Any:
            nonlocal inside
            before = time.perf_counter()
            result = function(x)
            inside += time.perf_counter() - before
            return result

        return call

    def watch(intermediate_result: Any) -> None:
        if intermediate_result.cost <= target or time.perf_counter() - start > limit:
            raise StopIteration

    start, processor = time.perf_counter(), time.process_time()
    functions = measured(problem.residuals), problem.start, measured(problem.jacobian)
    result = solver(*functions, x_scale="jac", callback=watch, **options)
    seconds, processor = time.perf_counter() - start, time.process_time() - processor
    print(
        f"{solver.__module__.split('.')[0]}: cost {result.cost:.2f} after {result.nfev} "
        f"evaluations and {seconds:.2f} s ({processor:.2f} s of CPU), "
        f"{inside / seconds:.0%} in the callbacks"
        + (", short of the target" if result.cost > target > 0 else "")
    )
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="such as problem-49-7776-pre.txt")
    parser.add_argument("--gap", type=float, default=1e-3, help="as a share of the cost")
    parser.add_argument("--seconds", type=float, default=60, help="the limit for each solver")
    arguments = parser.parse_args()
    problem, context = Problem(bal.read(arguments.file)), vesta.Context("cpu")
    print("To the end:")
    best = timed(vesta.least_squares, problem, 0, arguments.seconds, ftol=1e-6, context=context)
    target = best.cost * (1 + arguments.gap)
    print(f"To {target:.2f}:")
    timed(vesta.least_squares, problem, target, arguments.seconds, context=context)
    timed(scipy.optimize.least_squares, problem, target, arguments.seconds, ftol=None)


if __name__ == "__main__":
    main()
