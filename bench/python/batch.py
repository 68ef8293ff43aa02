#!/usr/bin/env python3
"""Times a batch of damped least-squares steps in PyTorch, with and without the backward pass.

The Jacobians have the pattern of a pose graph and random values. The peers are a loop over one
reused vesta.Factor, and PyTorch's dense Cholesky where its matrices fit in 4 GB.
"""

import argparse
import statistics
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
import torch

import vesta

BETA = 1e-3
LOOPED_SYSTEMS = 32  # The loop's time for these is scaled up to the batch.
DENSE_ENTRIES = 2**29


def jacobian_pattern(path: Path) -> Any:
    lines = [line.split()[:3] for line in path.read_text().splitlines() if line.startswith("EDGE")]
    size = 6 if "SE3" in lines[0][0] else 3
    _, poses = np.unique([(int(a), int(b)) for _, a, b in lines], return_inverse=True)
    columns = np.sort(poses.reshape(-1, 2)).ravel()
    starts = np.arange(0, len(columns) + 1, 2)
    return scipy.sparse.bsr_matrix((np.ones((len(columns), size, size)), columns, starts))


def median_milliseconds(call: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        call()
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times[1:])


def compare(pattern: Any, systems: int, repeats: int) -> dict[str, float]:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    values = torch.randn(systems, *pattern.data.shape, dtype=torch.float64, device=device)
    b = torch.randn_like(values.new_empty(systems, pattern.shape[0]))
    starts, indices = (torch.from_numpy(a).to(device) for a in (pattern.indptr, pattern.indices))
    matrices = [
        torch.sparse_bsr_tensor(starts, indices, each, pattern.shape, check_invariants=True)
        for each in values[:LOOPED_SYSTEMS]
    ]
    batch = vesta.cholesky_batch(pattern, values, normal=True, beta=BETA, on_failure="raise")
    single = vesta.cholesky(matrices[0], normal=True, beta=BETA, method="sparse-cholesky")

    def batched(given: Any = values) -> Any:
        batch.refactor(given, beta=BETA)
        return batch.solve(b)

    def looped() -> Any:
        solutions = []
        for matrix, side in zip(matrices, b, strict=False):
            single.refactor(matrix, beta=BETA)
            solutions.append(single.solve(side))
        return torch.stack(solutions)

    torch.testing.assert_close(batched()[: len(matrices)], looped(), rtol=1e-6, atol=1e-6)
    tracked = values.clone().requires_grad_()
    times = {
        "batch": median_milliseconds(batched, repeats),
        "with its gradient": median_milliseconds(
            lambda: torch.autograd.grad(batched(tracked).sum(), tracked), repeats
        ),
        "loop": median_milliseconds(looped, 1) * systems / len(matrices),
    }
    if systems * pattern.shape[0] * pattern.shape[1] <= DENSE_ENTRIES:
        dense = to_dense(pattern, values)
        torch.testing.assert_close(batched(), solve_densely(dense, b), rtol=1e-6, atol=1e-6)
        times["dense PyTorch"] = median_milliseconds(lambda: solve_densely(dense, b), repeats)
    return times


def to_dense(pattern: Any, values: Any) -> Any:
    size = pattern.blocksize[0]
    cells = values.new_zeros(len(values), *(length // size for length in pattern.shape), size, size)
    cells[:, np.arange(len(pattern.indices)) // 2, pattern.indices.astype(np.int64)] = values
    return cells.swapaxes(2, 3).reshape(len(values), *pattern.shape)


def solve_densely(j: Any, b: Any) -> Any:
    normal = j.mT @ j
    normal.diagonal(0, 1, 2).add_(BETA)
    return torch.cholesky_solve(j.mT @ b[..., None], torch.linalg.cholesky(normal))[..., 0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+", help="pose graphs in g2o's format")
    parser.add_argument("--systems", type=int, default=1024)
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    torch.manual_seed(1)
    warnings.filterwarnings("ignore", "Sparse BSR tensor support is in beta")
    for path in arguments.files:
        times = compare(jacobian_pattern(path), arguments.systems, arguments.repeats)
        listed = ", ".join(f"{name} {taken:.2f} ms" for name, taken in times.items())
        print(f"{arguments.systems} x {path.name} on {vesta.default_context().name}: {listed}")


if __name__ == "__main__":
    main()
