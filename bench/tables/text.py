"""Figures and tables as text."""

from collections.abc import Iterator

from results import Record, label, rate


def figure(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def figures(record: Record, *keys: str) -> list[str]:
    return [figure(record.get(f"{key}_ms")) for key in keys]


def megabytes(record: Record) -> str:
    return figure(record["peak_device_bytes"] / 1e6) if "peak_device_bytes" in record else ""


def table(caption: str, header: list[str], rows: list[list[str]]) -> Iterator[str]:
    if rows:
        lines = [header, ["---"] * len(header), *rows]
        yield caption
        yield "\n".join(f"| {' | '.join(line)} |" for line in lines)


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
