"""Turns measurements into Markdown. A later measurement replaces an earlier one of its kind."""

import json
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from suites import METHODS, SUITES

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
TITLES = {
    "bundle": "Bundle adjustment",
    "graph": "Pose graphs",
    "methods": "The choice of method",
    "views": "Uploads and products",
    "dense": "Dense Cholesky",
    "precision": "Mixed precision",
    "block": "Sparse Cholesky: block suite",
    "mesh": "Sparse Cholesky: mesh suite",
    "dense-qr": "Dense QR",
    "sparse-qr": "Sparse QR",
    "covariance": "Covariance",
    "read": "Reading files",
}

LARGE_SOLVER_BYTES = 10**7

# The times that are added up for each column of ratios.
DENSE_RATIOS = [("factor",), ("factor", "solve")]
SPARSE_RATIOS = [("factor", "solve"), ("factor",), ("analyze",)]


def read(paths: list[Path]) -> list[Record]:
    return [json.loads(line) for path in paths for line in path.read_text().splitlines() if line]


def figure(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def figures(record: Record, *keys: str) -> list[str]:
    return [figure(record.get(f"{key}_ms")) for key in keys]


def label(record: Record) -> str:
    words = [NAMES[record["solver"]], record.get("version")]
    words.append("FP32" if record.get("precision") == "single" else None)
    return " ".join(word for word in words if word)


def rate(record: Record) -> float:
    """In GB/s."""
    return float(record["bytes"] / record["total_ms"] / 1e6)


def summary(record: Record) -> str:
    """One line, to show progress."""
    keys = ["total", "step", "upload", "model", "analyze", "jacobian", "factor", "solve", "cost"]
    keys += ["covariance"]
    times = [f"{key} {figure(record[key + '_ms'])}" for key in keys if key + "_ms" in record]
    solver = f"{label(record)} {record.get('method', '')}".strip()
    if "missed" in record:
        times.append(f"{record['asked']} missed the cost: {record['missed']}")
    if "bytes" in record:
        times.append(f"{record['benchmark']} at {figure(rate(record))} GB/s")
    return f"{record['problem']}: {solver}: {', '.join(times)}"


def table(caption: str, header: list[str], rows: list[list[str]]) -> Iterator[str]:
    if rows:
        lines = [header, ["---"] * len(header), *rows]
        yield caption
        yield "\n".join(f"| {' | '.join(line)} |" for line in lines)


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


def megabytes(record: Record) -> str:
    return figure(record["peak_device_bytes"] / 1e6) if "peak_device_bytes" in record else ""


def optimize_tables(records: list[Record], suite: str) -> Iterator[str]:
    yield from table(
        "An exact step, with the Jacobian where the solver computes. Where Ceres is shown, its"
        " figure is the mean linear solve of a whole solve.",
        ["Problem", "Solver", "Method", "Step", "Factor", "Solve", "First step"],
        [
            [problem, solver, record["method"]]
            + figures(record, "step", "factor", "solve", "step_first")
            for problem, solver, record in each(select(records, suite, "step"))
        ],
    )
    phases = ["total", "total_first", "model", "analyze", "jacobian", "factor", "solve", "cost"]
    yield from table(
        "A whole solve, from host arrays to within 0.1% of the known cost, with all set-up.",
        ["Problem", "Solver", "Method", "Steps", "Total", "First run", "Model", "Analyze"]
        + ["Jacobian", "Factor", "Solve", "Cost", "Peak MB"],
        [
            [problem, solver, record["method"], str(record["iterations"])]
            + [*figures(record, *phases), megabytes(record)]
            for problem, solver, record in each(select(records, suite, "whole"))
        ],
    )


def methods_tables(records: list[Record], suite: str) -> Iterator[str]:
    runs: dict[tuple[str, str], dict[str, Record]] = {}
    for record in records:
        if record.get("suite") == suite:
            runs.setdefault((record["problem"], label(record)), {})[record["asked"]] = record

    def cells(asked: dict[str, Record]) -> list[str]:
        auto, fixed = asked["auto"], [asked.get(method, {}) for method in METHODS]
        best = min((run["total_ms"] for run in fixed if "total_ms" in run), default=None)
        times = [run.get("missed") or figure(run.get("total_ms")) for run in [auto, *fixed]]
        return [auto["method"], figure(auto["total_ms"] / best if best else None), *times]

    yield from table(
        "A whole solve with each method. The ratio is that of `auto` to the best of the rest.",
        ["Problem", "Solver", "`auto` takes", "Ratio", *(f"`{m}`" for m in ["auto", *METHODS])],
        [[*key, *cells(asked)] for key, asked in runs.items()],
    )


def rate_rows(records: list[Record], suite: str, *benchmarks: str) -> list[list[str]]:
    """A time and a rate for each benchmark, in a row for each problem and way."""
    ways: dict[tuple[str, str, str], dict[str, Record]] = {}
    for record in records:
        if record.get("suite") == suite and record["benchmark"] in benchmarks:
            way = (record["problem"], label(record), record["method"])
            ways.setdefault(way, {})[record["benchmark"]] = record

    def cells(record: Record | None) -> list[str]:
        return [*figures(record, "total"), figure(rate(record))] if record else ["", ""]

    return [
        [*way, *(cell for name in benchmarks for cell in cells(found.get(name)))]
        for way, found in ways.items()
    ]


def views_tables(records: list[Record], suite: str) -> Iterator[str]:
    yield from table(
        "Setting the Jacobian's values from each kind of memory. The view is whole, so its values"
        " are permuted on the way. From device memory, twice the rate passes through it.",
        ["Problem", "Library", "Into", "Pageable", "GB/s", "Pinned", "GB/s", "Device", "GB/s"],
        rate_rows(records, suite, "pageable", "pinned", "device"),
    )
    yield from table(
        "Products. The rates count the values, x, and y both ways, and no indices.",
        ["Problem", "Library", "Form", "y += A x", "GB/s", "y += A' x", "GB/s"],
        rate_rows(records, suite, "product", "transposed"),
    )
    yield from table(
        "An exact step with the Jacobian, residuals, damping and solution in pageable host memory.",
        ["Problem", "Method", "Step", "Upload", "Factor", "Solve"],
        [
            [problem, record["method"], *figures(record, "step", "upload", "factor", "solve")]
            for problem, _, record in each(select(records, suite, "step"))
        ],
    )


def dense_tables(records: list[Record], suite: str) -> Iterator[str]:
    rows = []
    for order, solvers in select(records, suite, "dense").items():
        ours, theirs = solvers.get("Vesta CUDA"), solvers.get("cuSOLVER")
        if ours and theirs:
            extra = [time_of(ours, *keys) / time_of(theirs, *keys) - 1 for keys in DENSE_RATIOS]
            rows.append(
                [order, *figures(ours, "factor", "solve", "factor_first")]
                + [*figures(theirs, "factor", "solve"), *(f"{share:+.1%}" for share in extra)]
            )
    yield from table(
        "Vesta's factorization includes copying the matrix, which cuSOLVER overwrites.",
        ["n", "Factor", "Solve", "First factor", "potrf", "potrs"]
        + ["Extra time to factor", "To factor and solve"],
        rows,
    )


def precision_tables(records: list[Record], suite: str) -> Iterator[str]:
    runs = {
        (record["problem"], record["solver"], record["asked_precision"]): record
        for record in records
        if record.get("suite") == suite
    }

    def gain(record: Record, solver: str) -> str:
        other = runs.get((record["problem"], solver, "double"))
        keys = ("factor", "solve")
        return figure(time_of(other, *keys) / time_of(record, *keys)) if other else ""

    yield from table(
        "The solve includes refinement to FP64's accuracy. On a hard problem each run pays for"
        " falling back. The gains are how many times as fast factor plus solve is.",
        ["Problem", "Asked", "Used", "Steps", "Factor", "Solve", "Gain on double"]
        + ["Gain on cuSOLVER", "Peak MB", "Backward error"],
        [
            [problem, asked, record["precision"], str(record["refinement_steps"])]
            + [*figures(record, "factor", "solve"), gain(record, solver), gain(record, "cusolver")]
            + [megabytes(record), f"{record['backward_error']:.0e}"]
            for (problem, solver, asked), record in runs.items()
            if solver != "cusolver"
        ],
    )


def time_of(record: Record, *keys: str) -> float:
    return float(sum(record[f"{key}_ms"] for key in keys))


def speed_rows(results: Results, ours: str, peers: list[str]) -> list[list[str]]:
    """Each ratio is to whichever of `peers` is fastest at that."""
    ratios = {
        problem: [
            min(time_of(solvers[peer], *keys) for peer in peers if peer in solvers)
            / time_of(solvers[ours], *keys)
            for keys in SPARSE_RATIOS
        ]
        for problem, solvers in results.items()
        if ours in solvers and solvers.keys() & peers
    }
    if ratios:
        means = [geometric_mean(column) for column in zip(*ratios.values(), strict=True)]
        ratios[f"**Geometric mean of {len(ratios)}**"] = means
    return [[problem, *map(figure, row)] for problem, row in ratios.items()]


def sparse_tables(records: list[Record], suite: str) -> Iterator[str]:
    results = select(records, suite, "sparse")

    def labels(*names: str) -> list[str]:
        return sorted({solver for _, solver, record in each(results) if record["solver"] in names})

    matches = [(ours, [peer]) for ours in labels("vesta-cuda") for peer in labels("cudss")]
    matches += [(ours, labels("cholmod", "cholmod-serial")) for ours in labels("vesta-cpu")]
    for ours, peers in matches:
        rival = "the faster of " * (len(peers) > 1) + " and ".join(peers)
        yield from table(
            f"How many times as fast {ours} is as {rival}.",
            ["Problem", "Factor plus solve", "Factor", "Analysis"],
            speed_rows(results, ours, peers),
        )
    yield from table(
        "Every measurement. Fill and flops are each solver's own count; Vesta's flops leave out any"
        " Schur elimination. Memory is the peak over the bytes of the factor and the input.",
        ["Problem", "Solver", "Analyze", "First factor", "Factor", "Solve", "Backward error"]
        + ["Fill, millions", "GFLOP", "Levels", "Peak MB", "Memory"],
        [
            [problem, solver, *figures(record, "analyze", "factor_first", "factor", "solve")]
            + [f"{record['backward_error']:.0e}"]
            + [
                figure(record[key] / unit) if key in record else ""
                for key, unit in (("factor_nonzeros", 1e6), ("factor_flops", 1e9))
            ]
            + [str(record.get("levels", "")), megabytes(record), figure(record.get("memory_ratio"))]
            for problem, solver, record in each(results)
        ],
    )


def dense_qr_tables(records: list[Record], suite: str) -> Iterator[str]:
    rows = []
    for size, solvers in select(records, suite, "dense-qr").items():
        ours, theirs = solvers.get("Vesta CUDA"), solvers.get("cuSOLVER")
        if ours and theirs:
            speed = time_of(theirs, "factor", "solve") / time_of(ours, "factor", "solve")
            times = [*figures(ours, "factor", "solve"), *figures(theirs, "factor", "solve")]
            rows.append([size, *times, figure(speed)])
    yield from table(
        "In a hard problem CholeskyQR2 is tried and refused. cuSOLVER's times leave out the copy"
        " of the matrix, the rank and the triangular solve.",
        ["Size", "Factor", "Solve", "geqrf", "ormqr", "Times as fast"],
        rows,
    )


def sparse_qr_tables(records: list[Record], suite: str) -> Iterator[str]:
    rows = []
    speeds: dict[str, list[float]] = {}
    for problem, solvers in select(records, suite, "step").items():
        peers = [record["factor_ms"] for name, record in solvers.items() if "SPQR" in name]
        for name, record in solvers.items():
            speed = min(peers) / record["step_ms"] if peers and "step_ms" in record else None
            if speed:
                speeds.setdefault(name, []).append(speed)
            memory = record["solver_bytes"] / 1e6 if "solver_bytes" in record else None
            times = figures(record, "analyze_first", "factor", "solve")
            rows.append([problem, name, *times, figure(memory), figure(speed)])
    rows += [
        [f"**Geometric mean of {len(found)}**", name, *[""] * 4, figure(geometric_mean(found))]
        for name, found in speeds.items()
    ]
    yield from table(
        "The damped Jacobian of the first step. Speed is that of Vesta's factorization and solve"
        " together, as a multiple of that of the faster SPQR's factorization alone.",
        ["Problem", "Solver", "Analyze", "Factor", "Solve", "Solver's MB", "Speed"],
        rows,
    )


def covariance_tables(records: list[Record], suite: str) -> Iterator[str]:
    yield from table(
        "All marginal covariances from a factor, into the back end's memory. Factoring includes"
        " forming the matrix. The analysis and the memory are the covariance's own.",
        ["Problem", "Solver", "Method", "Blocks", "Analyze", "Factor", "Covariance"]
        + ["In factorizations", "Peak MB"],
        [
            [problem, solver, record["method"], f"{record['blocks']:,}"]
            + figures(record, "analyze", "factor", "covariance")
            + [figure(record["covariance_ms"] / record["factor_ms"]), megabytes(record)]
            for problem, solver, record in each(select(records, suite, "covariance"))
        ],
    )


def prediction_tables(records: list[Record]) -> Iterator[str]:
    """One row for each back end, method and precision, over the latest run of each problem."""
    ratios: dict[tuple[str, str], dict[tuple[str, str], float]] = {}
    for record in records:
        if record.get("solver_peak_bytes", 0) >= LARGE_SOLVER_BYTES:
            runs = ratios.setdefault((label(record), record["method"]), {})
            ratio = record["predicted_peak_bytes"] / record["solver_peak_bytes"]
            runs[record["suite"], record["problem"]] = ratio
    yield from table(
        "A solver's predicted peak of device memory over its real one, where that is at least"
        f" {LARGE_SOLVER_BYTES // 10**6} MB.",
        ["Solver", "Method", "Problems", "Least", "Most"],
        [
            [*way, str(len(runs)), f"{min(runs.values()):.3f}", f"{max(runs.values()):.3f}"]
            for way, runs in sorted(ratios.items())
        ],
    )


def read_tables(records: list[Record], suite: str) -> Iterator[str]:
    rows = []
    for problem, _, record in each(select(records, suite, "read")):
        size = record["bytes"]
        rates = [size / record[key] / 1e3 for key in ("total_ms", "total_first_ms")]
        rows.append([problem, *map(figure, [size / 1e6, *rates, record["peak_host_bytes"] / size])])
    yield from table(
        "On one core, by processor time. Memory is the peak over the size of the file.",
        ["Problem", "MB", "MB/s", "First run, MB/s", "Memory"],
        rows,
    )


def conditions(records: list[Record]) -> str:
    def listed(key: str) -> str:
        return "; ".join(sorted({str(record[key]) for record in records if record.get(key)}))

    keys = {"Card": "card", "Processor": "processor", "Cores": "cores", "Threads": "threads"}
    keys |= {"BLAS": "blas", "Vesta": "vesta", "cuSOLVER": "cusolver", "Date": "date"}
    return "\n".join(f"- {name}: {listed(key)}" for name, key in keys.items() if listed(key))


def report(records: list[Record]) -> str:
    parts = [
        conditions(records),
        "Times are wall-clock milliseconds: the median of the runs after the first, or the first"
        " where it was too slow to repeat.",
    ]
    makers = {"bundle": optimize_tables, "graph": optimize_tables, "dense": dense_tables}
    makers["views"] = views_tables
    makers |= {"dense-qr": dense_qr_tables, "sparse-qr": sparse_qr_tables}
    makers["covariance"] = covariance_tables
    makers["methods"] = methods_tables
    makers["precision"] = precision_tables
    makers["read"] = read_tables
    for suite, title in TITLES.items():
        if made := list(makers.get(suite, sparse_tables)(records, suite)):
            parts += [f"### {title}", *made]
    if made := list(prediction_tables(records)):
        parts += ["### Predicted memory", *made]
    return "\n\n".join(parts)
