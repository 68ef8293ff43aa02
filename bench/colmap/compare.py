#!/usr/bin/env python3
"""Time the bundle adjustment of a generated COLMAP model in Vesta and in pycolmap.

Both sides start from the same files, refine what COLMAP refines by default, and run to their own
end. A time counts all set-up and the update of the points' errors, but no reading or writing, and
not the start of CUDA. Each result's cost is computed again here. Needs NumPy and pycolmap.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pycolmap
from survey import Scene, disturb, project, rotate, survey, write_binary

SAME_COST = 1.001
# Each pairs a linear solver of Ceres's with a preconditioner.
LINEAR_SOLVERS = {
    "sparse": ("SPARSE_SCHUR", "JACOBI"),
    "iterative": ("ITERATIVE_SCHUR", "SCHUR_JACOBI"),
    "dense": ("DENSE_SCHUR", "JACOBI"),
}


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


def save(results: list[Result], observations: int, path: Path) -> None:
    """Appends them in the form that ../run.py makes tables of."""
    with path.open("a") as output:
        for result in results:
            program, setup = result.name.lower().split(", ")
            record = {"suite": "colmap", "problem": f"survey-{observations}", "benchmark": "whole"}
            if program == "vesta":
                record["solver"] = f"vesta-{setup}"
            else:
                record |= {"solver": program, "method": setup, "version": pycolmap.__version__}
            figures = {"total_ms": 1e3 * result.seconds, "final_cost": result.cost}
            print(json.dumps(record | figures), file=output)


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
    parser.add_argument("--results", type=Path, help="a file of run.py's, to append to")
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
    if asked.results:
        save(ours + peers, asked.observations, asked.results)
    return 0 if print_table(peers, ours) else 1


if __name__ == "__main__":
    sys.exit(main())
