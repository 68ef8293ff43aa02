"""Tables of Cholesky and QR against their peers."""

from collections.abc import Iterator
from statistics import geometric_mean

from results import Record, Results, each, select, time_of

from .text import figure, figures, megabytes, table

# The times that are added up for each column of ratios.
DENSE_RATIOS = [("factor",), ("factor", "solve")]
SPARSE_RATIOS = [("factor", "solve"), ("factor",), ("analyze",)]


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
