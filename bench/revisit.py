#!/usr/bin/env python3
"""Make a large bundle adjustment that is as hard as a real one.

    revisit.py IN.txt[.gz] COPIES ring|any OUT.txt

The scene of a real BAL file is visited COPIES times, with its real measurements. One point in
twenty of each visit is shared with another: the next one (ring, as in repeated drives) or any (as
in a photo collection). Each visit's cameras start a little differently. The original's solution
still solves every visit, so the known cost is COPIES times the original's. Needs NumPy and SciPy.
"""

import argparse
import gzip

import numpy as np
from make_problem import Array, write_rows
from numpy.random import Generator
from scipy.spatial.transform import Rotation

SHARED_POINTS = 0.05
DISTURBANCE = 0.002  # Of a camera's direction in radians, and of its focal length as a share.


def read_bal(path: str) -> tuple[Array, Array, Array]:
    """The observations, the cameras and the points, with a row for each."""
    with (gzip.open if path.endswith(".gz") else open)(path, "rt") as source:
        numbers = np.array(source.read().split(), float)
    cameras, _, observations = numbers[:3].astype(int)
    parts = np.split(numbers[3:], np.cumsum([4 * observations, 9 * cameras]))
    return parts[0].reshape(-1, 4), parts[1].reshape(-1, 9), parts[2].reshape(-1, 3)


def disturb(rng: Generator, cameras: Array) -> None:
    """Turns each camera about its own centre, and changes its focal length."""
    turn = Rotation.from_rotvec(rng.normal(0, DISTURBANCE, (len(cameras), 3)))
    cameras[:, :3] = (turn * Rotation.from_rotvec(cameras[:, :3])).as_rotvec()
    cameras[:, 3:6] = turn.apply(cameras[:, 3:6])
    cameras[:, 6] *= rng.normal(1, DISTURBANCE, len(cameras))


def revisit(source: str, copies: int, links: str, target: str, rng: Generator) -> None:
    seen, cameras, points = read_bal(source)
    visit = np.arange(copies)[:, None]
    shape = (copies, len(points))
    other = (visit + 1) % copies if links == "ring" else rng.integers(copies, size=shape)
    owner = np.where(rng.random(shape) < SHARED_POINTS, other, visit)
    used, point_of = np.unique(
        (owner * len(points) + np.arange(len(points)))[:, seen[:, 1].astype(int)].ravel(),
        return_inverse=True,
    )
    camera_of = (visit * len(cameras) + seen[:, 0].astype(int)).ravel()
    table = np.column_stack([camera_of, point_of, np.tile(seen[:, 2:], (copies, 1))])
    cameras = np.tile(cameras, (copies, 1))
    disturb(rng, cameras)

    with open(target, "w") as out:
        out.write(f"{len(cameras)} {len(used)} {len(table)}\n")
        write_rows(out, "%d %d %.9g %.9g\n", table[np.lexsort((camera_of, point_of))])
        write_rows(out, "%.17g\n", cameras.ravel())
        write_rows(out, "%.17g\n", points[used % len(points)].ravel())


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("source")
    parser.add_argument("copies", type=int)
    parser.add_argument("links", choices=["ring", "any"])
    parser.add_argument("target")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    revisit(args.source, args.copies, args.links, args.target, np.random.default_rng(args.seed))


if __name__ == "__main__":
    main()
