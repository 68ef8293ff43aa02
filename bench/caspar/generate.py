#!/usr/bin/env python3
"""Have SymForce's Caspar generate a solver for BAL problems: generate.py FOLDER

Needs the symforce package. The generated CG divides beta by the r'z of its first iteration, and not
by that of the one before. This adds a repair and a time limit, which measure.cpp switches on.
"""

import argparse
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import symforce

# That of Caspar's own example in FP32. It must be set before the symbols are imported.
symforce.set_epsilon_to_number(1e-6)

import symforce.symbolic as sf  # noqa: E402
from symforce.caspar import CasparLibrary, memory  # noqa: E402


@dataclass
class Camera:
    pose: sf.Pose3  # World to camera.
    lens: sf.V3  # The focal length, and two radial terms.


class Point(sf.V3):
    pass


class Pixel(sf.V2):
    pass


def reprojection(
    camera: Annotated[Camera, memory.TunableShared],
    point: Annotated[Point, memory.TunableShared],
    pixel: Annotated[Pixel, memory.ConstantSequential],
) -> sf.V2:
    x, y, z = camera.pose * point
    focal, k1, k2 = camera.lens
    projected = -sf.V2(x, y) / (z + sf.epsilon() * sf.sign_no_zero(z))
    square = projected.squared_norm()
    return focal * (1 + k1 * square + k2 * square**2) * projected - pixel


def insert_after(path: Path, pattern: str, addition: str) -> None:
    text, count = re.subn(pattern, lambda found: found[0] + addition, path.read_text())
    if count != 1:
        sys.exit(f"{path} has {count} places like {pattern}: this version of Caspar is not known")
    path.write_text(text)


def add_switches(folder: Path) -> None:
    header, solver = folder / "solver.h", folder / "solver.cc"
    insert_after(header, r"public:", "\n  bool repaired = false;\n  double max_seconds = 1e9;\n")
    keep = "Copy(solver__beta_numerator_, solver__beta_numerator_ + 1, solver__alpha_numerator_)"
    insert_after(solver, r"BetaFromNumDenom\([^;]*;", f"\n  if (repaired) {keep};")
    insert_after(solver, r"score_best <= params_.score_exit_value", " || dt_tot > max_seconds")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    library = CasparLibrary(name="caspar", dtype=memory.DType.FLOAT)
    library.add_factor(reprojection)
    library.generate(folder, python_bindings=False)
    add_switches(folder)
    (folder / "version.h").write_text(f'#define SYMFORCE_VERSION "{symforce.__version__}"\n')
    # As one unit the kernels compile many times as fast.
    kernels = sorted(folder.glob("kernel_*.cu"))
    (folder / "kernels.cu").write_text("".join(f'#include "{path.name}"\n' for path in kernels))


if __name__ == "__main__":
    main()
