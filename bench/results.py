"""Reads the measurements that run.py saves, and finds figures in them."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

Record = dict[str, Any]

# A figure takes the records of one problem. It gives None if they lack what it needs.
Figure = Callable[[list[Record]], Any]

KIND = ("suite", "problem", "benchmark", "solver", "asked")


def read(paths: list[Path]) -> list[Record]:
    """A later measurement replaces an earlier one of its kind. Each gains its machine's fields."""
    latest: dict[tuple[Any, ...], Record] = {}
    machine: Record = {}
    for line in (line for path in paths for line in path.read_text().splitlines() if line):
        record = json.loads(line)
        if record["benchmark"] == "machine":
            machine = record
        else:
            # The method of one of Vesta's solvers is an outcome. Any other names a set-up.
            setup = None if "precision" in record or "asked" in record else record.get("method")
            if record["suite"] == "precision":
                setup = record["asked_precision"]
            if record["suite"] == "layouts":
                setup = record["method"] == "iterative-schur"
            latest[(*map(record.get, KIND), setup)] = machine | record
    return list(latest.values())


def matching(records: list[Record], **wanted: str | tuple[str, ...]) -> list[Record]:
    """A tuple stands for any of its values."""
    choices = {key: (value,) if isinstance(value, str) else value for key, value in wanted.items()}
    return [record for record in records if all(record.get(key) in choices[key] for key in choices)]


def field(name: str, **wanted: str | tuple[str, ...]) -> Figure:
    return lambda records: next((r[name] for r in matching(records, **wanted) if name in r), None)


def time(*phases: str, **wanted: str | tuple[str, ...]) -> Figure:
    """The milliseconds of some phases together. Of several set-ups, the fastest is credited."""
    keys = [f"{phase}_ms" for phase in phases]

    def fastest(records: list[Record]) -> float | None:
        timed = [record for record in matching(records, **wanted) if record.keys() >= set(keys)]
        return min((sum(record[key] for key in keys) for record in timed), default=None)

    return fastest


def ratio(above: Figure, below: Figure) -> Figure:
    def divided(records: list[Record]) -> float | None:
        dividend, divisor = above(records), below(records)
        return dividend / divisor if dividend and divisor else None

    return divided


def as_text(value: float | str | None) -> str:
    """A count in full, and a measured number to three digits or more."""
    if value is None or isinstance(value, str):
        return value or ""
    return f"{value:,.0f}" if isinstance(value, int) or value >= 99.95 else f"{value:#.3g}"


def progress_line(record: Record) -> str:
    words = [record[key] for key in ("problem", "benchmark", "solver", "method") if key in record]
    times = [
        f"{key.removesuffix('_ms')} {as_text(float(value))}"
        for key, value in record.items()
        if key.endswith("_ms") and not key.endswith("_first_ms")
    ]
    return f"{' '.join(words)}: {', '.join(times) or record['missed']}"
