"""Tables of Levenberg-Marquardt's steps and solves, and of covariances."""

from collections.abc import Iterator

from results import Record, each, label, select
from suites import DIRECT_METHODS, METHODS

from .text import figure, figures, megabytes, table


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
        exact = [asked.get(method, {}) for method in DIRECT_METHODS]
        best = min((run["total_ms"] for run in exact if "total_ms" in run), default=None)
        times = [run.get("missed") or figure(run.get("total_ms")) for run in [auto, *fixed]]
        return [auto["method"], figure(auto["total_ms"] / best if best else None), *times]

    yield from table(
        "A whole solve with each method. The ratio is that of `auto` to the best direct one.",
        ["Problem", "Solver", "`auto` takes", "Ratio", *(f"`{m}`" for m in ["auto", *METHODS])],
        [[*key, *cells(asked)] for key, asked in runs.items()],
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
