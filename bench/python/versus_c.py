#!/usr/bin/env python3
"""Times vesta.bundle_adjust against the C calls that solve the same model from the same arrays.

They take turns, with the arrays of each library that is installed. The C side has its structs
and results ready, and leaves the gauge where it ends.
"""

import argparse
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from ctypes import c_void_p
from importlib import import_module
from pathlib import Path
from typing import Any

import bal
import numpy as np
from scipy.spatial.transform import Rotation

import vesta
from vesta import _library as c
from vesta._arrays import address_of, as_array


def as_colmap(bundle: bal.Bundle) -> dict[str, Any]:
    """Half a turn about x makes the cameras look along +z."""
    cameras, flip = bundle.cameras, Rotation.from_rotvec([np.pi, 0, 0])
    turns = flip * Rotation.from_rotvec(cameras[:, :3])
    return {
        "poses": np.hstack([turns.as_quat(), cameras[:, 3:6] * [1, -1, -1]]),
        "intrinsics": np.insert(cameras[:, 6:], [1, 1], 0, axis=1),
        "points": bundle.points,
        "image_index": bundle.camera_index,
        "point_index": bundle.point_index,
        "pixels": bundle.pixels * [1, -1],
    }


def c_calls(scene: dict[str, Any]) -> Callable[[], float]:
    lens, place = c.CAMERA_MODELS.value("RADIAL"), as_array(scene["pixels"])
    context, groups, results = vesta.default_context(place.device), [], []
    for name in ("points", "poses", "intrinsics"):
        count, size = scene[name].shape
        manifold = c.MANIFOLDS.value("camera-pose" if name == "poses" else "euclidean")
        groups.append(c.ParameterGroup(count=count, size=size, manifold=manifold))
        groups[-1].values, groups[-1].memory = address_of(scene[name]), place.memory
        results.append(place.empty_rows((count, size)))
    groups[2].shared_constant_coordinates = c.camera_parameter_mask(lens, c.PRINCIPAL_POINT)
    pixels = c.ResidualGroup(kind=c.reprojection(lens), count=place.shape[0])
    pixels.measurements, pixels.memory = place.address, place.memory
    for k, name in enumerate(["point_index", "image_index", "image_index"]):
        pixels.parameter_groups[k], pixels.indices[k] = k, address_of(scene[name])
    model, summary = c_void_p(), c.MinimizeSummary()
    place.wait()

    def call() -> float:
        c.model_create(context._handle, model)
        for group in groups:
            c.model_add_parameters(model, group, None)
        c.model_add_residuals(model, pixels, None)
        if c.model_solve(model, None, summary) != c.OK:
            raise RuntimeError(c.error_message().decode())
        for k, result in enumerate(results):
            c.model_get_values(model, k, result.address, result.memory)
        c.model_destroy(model)
        return float(summary.final_cost)

    return call


def libraries() -> Iterator[tuple[str, Callable[[Any], Any]]]:
    yield "NumPy", np.asarray
    if vesta.default_context().backend == "cuda":
        with suppress(ImportError):
            torch = import_module("torch")
            yield "PyTorch", lambda a: torch.from_numpy(a).cuda()
        with suppress(ImportError):
            yield "CuPy", import_module("cupy").asarray


def compare(library: str, scene: dict[str, Any], repeats: int) -> None:
    def adjust(keep_gauge: bool) -> float:
        return vesta.bundle_adjust(**scene, camera_model="RADIAL", keep_gauge=keep_gauge).cost

    calls = c_calls(scene), lambda: adjust(False), lambda: adjust(True)
    costs = {f"{call():.8g}" for call in calls}
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(repeats):
        for call, taken in zip(calls, times, strict=True):
            start = time.perf_counter()
            call()
            taken.append(1e3 * (time.perf_counter() - start))
    in_c, free, kept = map(statistics.median, times)
    print(
        f"{library}: cost {' or '.join(costs)}; C takes {in_c:.2f} ms, Python {free - in_c:.2f} "
        f"more, and {kept - in_c:.2f} more if it keeps the gauge"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+", help="in the BAL format")
    parser.add_argument("--repeats", type=int, default=15)
    arguments = parser.parse_args()
    for path in arguments.files:
        print(f"{path.name} on {vesta.default_context().name}")
        scene = as_colmap(bal.read(path))
        for library, convert in libraries():
            arrays = {name: convert(np.ascontiguousarray(a)) for name, a in scene.items()}
            compare(library, arrays, arguments.repeats)


if __name__ == "__main__":
    main()
