#!/usr/bin/env python3
"""Write a positive definite matrix that is no lattice, as FOLDER/NAME.mtx.

Each is the shifted Laplacian of a random mesh or walk, with one or more unknowns at each node. The
same name and --seed give the same matrix. Needs NumPy and SciPy.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from make_problem import Array, write_mtx
from numpy.random import Generator
from scipy.spatial import Delaunay, cKDTree


def laplacian(edges: Array, nodes: int, unknowns: int) -> sp.csr_matrix:
    """`edges` has a row for each, and may repeat them."""
    graph = sp.coo_matrix((np.ones(len(edges)), tuple(edges.T)), (nodes, nodes)).tocsr()
    graph = graph + graph.T
    graph.data[:] = 1
    matrix = sp.diags(np.asarray(graph.sum(1)).ravel() + 0.01) - graph
    return (sp.kron(matrix, np.eye(unknowns) + 0.2) if unknowns > 1 else matrix).tocsr()


def mesh(rng: Generator, nodes: int, dimensions: int, unknowns: int = 1) -> sp.csr_matrix:
    """The Delaunay triangulation of random points."""
    cells = Delaunay(rng.random((nodes, dimensions))).simplices
    edges = np.concatenate([cells[:, [a, b]] for a in range(dimensions + 1) for b in range(a)])
    return laplacian(edges, nodes, unknowns)


def walk(rng: Generator, poses: int) -> sp.csr_matrix:
    """A robot's random walk through a town, with loop closures where it comes back."""
    heading = np.cumsum(rng.choice([0, 1, -1], poses, p=[0.9, 0.05, 0.05])) * np.pi / 2
    places = abs(np.cumsum(np.c_[np.cos(heading), np.sin(heading)], 0) % 600 - 300)
    near = cKDTree(places).query_pairs(0.5, output_type="ndarray")
    closures = near[rng.random(len(near)) < 0.3]
    odometry = np.c_[np.arange(poses - 1), np.arange(1, poses)]
    return laplacian(np.concatenate([odometry, closures]), poses, 6)


MATRICES: dict[str, Callable[[Generator], sp.csr_matrix]] = {
    "delaunay2d-500k": lambda rng: mesh(rng, 500_000, 2),
    "delaunay3d-100k": lambda rng: mesh(rng, 100_000, 3),
    "tets-40k-x3": lambda rng: mesh(rng, 40_000, 3, 3),
    "walk-100k": lambda rng: walk(rng, 100_000),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=MATRICES)
    parser.add_argument("folder", nargs="?", default=".", type=Path)
    parser.add_argument("--seed", type=int, default=3)
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    target = args.folder / f"{args.name}.mtx"
    write_mtx(str(target), MATRICES[args.name](np.random.default_rng(args.seed)))
    print(target)


if __name__ == "__main__":
    main()
