"""Reads and selects measurements. A later one replaces an earlier one of its kind."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from suites import SUITES

Record = dict[str, Any]
Results = dict[str, dict[str, Record]]  # By problem, then by solver.

NAMES = {
    "vesta-cuda": "Vesta CUDA",
    "vesta-cpu": "Vesta CPU",
    "vesta-cuda-header": "Vesta CUDA, from a ceres::Problem",
    "vesta-cpu-header": "Vesta CPU, from a ceres::Problem",
    "cudss": "cuDSS",
    "cholmod": "CHOLMOD",
    "cholmod-serial": "Serial CHOLMOD",
    "spqr": "SPQR",
    "spqr-serial": "Serial SPQR",
    "ceres": "Ceres",
    "cusolver": "cuSOLVER",
    "cusparse": "cuSPARSE",
    "cuda": "CUDA",
}


def read(paths: list[Path]) -> list[Record]:
    return [json.loads(line) for path in paths for line in path.read_text().splitlines() if line]


def label(record: Record) -> str:
    words = [NAMES[record["solver"]], record.get("version")]
    words.append("FP32" if record.get("precision") == "single" else None)
    return " ".join(word for word in words if word)


def rate(record: Record) -> float:
    """In GB/s."""
    return float(record["bytes"] / record["total_ms"] / 1e6)


def time_of(record: Record, *keys: str) -> float:
    return float(sum(record[f"{key}_ms"] for key in keys))


def select(records: list[Record], suite: str, benchmark: str) -> Results:
    """Ceres is credited with its fastest set-up in each column; Vesta is shown as last run."""
    results: Results = {problem: {} for problem in SUITES[suite]}
    setups: dict[tuple[str, str], Record] = {}
    for record in records:
        if record.get("suite") == suite and record["solver"] == "ceres":
            setups[record["problem"], record["method"]] = record
        elif record.get("suite") == suite and record["benchmark"] == benchmark:
            results[record["problem"]][label(record)] = record
    key = "step_ms" if benchmark == "step" else "total_ms"
    for record in sorted(setups.values(), key=lambda setup: setup.get(key, 0)):
        if key in record:
            results[record["problem"]].setdefault(label(record), record)
    return {problem: solvers for problem, solvers in results.items() if solvers}


def each(results: Results) -> Iterator[tuple[str, str, Record]]:
    for problem, solvers in results.items():
        for solver, record in solvers.items():
            yield problem, solver, record
