"""A file of "Bundle Adjustment in the Large", as arrays."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np


class Bundle(NamedTuple):
    cameras: Any  # A rotation vector, t, f, k1 and k2.
    points: Any
    camera_index: Any
    point_index: Any
    pixels: Any


def read(path: Path) -> Bundle:
    numbers = np.fromfile(path, sep=" ")
    cameras, _, count = numbers[:3].astype(int)
    seen, rest = numbers[3 : 3 + 4 * count].reshape(-1, 4), numbers[3 + 4 * count :]
    return Bundle(
        rest[: 9 * cameras].reshape(-1, 9),
        rest[9 * cameras :].reshape(-1, 3),
        seen[:, 0].astype(np.int32),
        seen[:, 1].astype(np.int32),
        seen[:, 2:].copy(),
    )
