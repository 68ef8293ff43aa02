"""The table of predicted against real memory, over every suite."""

from collections.abc import Iterator

from results import NAMES, Record

from .text import table

LARGE_SOLVER_BYTES = 10**7


def prediction_of(record: Record) -> tuple[str, int]:
    """The precision that the solver worked in, and the prediction that holds for it."""
    if record["fallback"] in ("none", "unavailable"):
        return record["precision"], record["predicted_peak_bytes"]
    return "mixed, then double", record["predicted_fallback_bytes"]


def prediction_tables(records: list[Record]) -> Iterator[str]:
    """One row for each back end, method and precision, over the latest run of each problem."""
    ratios: dict[tuple[str, str, str], dict[tuple[str, str], float]] = {}
    for record in records:
        if record.get("solver_peak_bytes", 0) >= LARGE_SOLVER_BYTES:
            precision, predicted = prediction_of(record)
            runs = ratios.setdefault((NAMES[record["solver"]], record["method"], precision), {})
            runs[record["suite"], record["problem"]] = predicted / record["solver_peak_bytes"]
    yield from table(
        "A solver's predicted peak of device memory over its real one, where that is at least"
        f" {LARGE_SOLVER_BYTES // 10**6} MB. A fallback has a prediction of its own.",
        ["Solver", "Method", "Precision", "Problems", "Least", "Most"],
        [
            [*way, str(len(runs)), f"{min(runs.values()):.3f}", f"{max(runs.values()):.3f}"]
            for way, runs in sorted(ratios.items())
        ],
    )
