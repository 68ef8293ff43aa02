"""Tables of what is measured in bytes a second: uploads, products and the readers."""

from collections.abc import Iterator

from results import Record, each, label, rate, select

from .text import figure, figures, table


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
