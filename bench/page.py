"""Writes the tables in Markdown, and puts them into docs/performance.md."""

import re
import statistics

from results import Figure, Record, as_text, matching, ratio
from suites import ROWS, SEVEN_COSTS
from tables import SUMMARY, TABLES, Gain, Pair, Table

# A gain below this is printed as less than 1.00.
LOSS = 0.9995

# The peak of a smaller solver is mostly the rounding of its allocations.
LARGE_SOLVER_BYTES = 10**7


def rows_of(table: Table, records: list[Record]) -> dict[str, list[Record]]:
    first = next(iter(table.columns.values()))
    figure = first.ours if isinstance(first, Pair) else first
    problems = {
        problem: matching(records, suite=suite, problem=problem)
        for suite in table.suites
        for problem in ROWS[suite]
    }
    return {problem: found for problem, found in problems.items() if figure(found)}


def gains_of(column: Pair, rows: dict[str, list[Record]]) -> dict[str, float]:
    gain = ratio(column.theirs, column.ours)
    return {problem: gain(found) for problem, found in rows.items() if gain(found)}


def cell(column: Figure | Pair, records: list[Record]) -> str:
    if not isinstance(column, Pair):
        return as_text(column(records))
    ours, theirs = column.ours(records), column.theirs(records)
    if not (ours and theirs):
        return "" if isinstance(column, Gain) else as_text(ours)
    shown = [theirs / ours] if isinstance(column, Gain) else [ours, theirs]
    text = " / ".join(map(as_text, shown))
    return f"**{text}**" if theirs / ours < LOSS else text


def markdown(header: list[str], rows: list[list[str]]) -> str:
    """Leaves out a column that is empty."""
    columns = [column for column in zip(header, *rows, strict=True) if any(column[1:])]
    lines = zip(*([title, "---", *cells] for title, *cells in columns), strict=True)
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def table_text(table: Table, records: list[Record]) -> str:
    rows = [
        [problem, *(cell(column, found) for column in table.columns.values())]
        for problem, found in rows_of(table, records).items()
    ]
    return markdown([table.row_title, *table.columns], rows)


def summary_row(table: Table, title: str, peer: str, records: list[Record]) -> list[str]:
    rows, column = rows_of(table, records), table.columns[title]
    figure = column.ours if isinstance(column, Pair) else column
    times = sorted((figure(found), problem) for problem, found in rows.items() if figure(found))
    ends = [f"{as_text(time)} ({problem})" for time, problem in (times[0], times[-1])]
    gains = gains_of(column, rows) if isinstance(column, Pair) else {}
    if not (gains and isinstance(column, Pair)):
        return [*ends, "", "", ""]
    span = " to ".join(dict.fromkeys(as_text(end(gains.values())) for end in (min, max)))
    # A problem that only the peer solves is a loss too.
    contests = [problem for problem, found in rows.items() if column.theirs(found)]
    losses = sum(gains.get(problem, 0) < LOSS for problem in contests)
    share = f"{losses} of {len(contests)}"
    return [*ends, peer, span, f"**{share}**" if losses else share]


def summary_text(records: list[Record]) -> str:
    """Has only the rows that the records cover, with their peers."""
    lines = [
        ["Kind", "Quickest, ms", "Longest, ms", "Peer", "Times as fast", "Slower on"],
        ["---"] * 6,
    ]
    for kind, name, title, peer in SUMMARY:
        rows, column = rows_of(TABLES[name], records), TABLES[name].columns[title]
        if gains_of(column, rows) if isinstance(column, Pair) else rows:
            lines.append([kind, *summary_row(TABLES[name], title, peer, records)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def mean_text(records: list[Record]) -> str:
    table = TABLES["bundle"]
    column = table.columns["Gain"]
    assert isinstance(column, Pair)
    gains = gains_of(column, rows_of(table, records))
    if not gains.keys() >= SEVEN_COSTS.keys():
        return ""
    seven = [gains[name] for name in SEVEN_COSTS]
    mean, least = statistics.geometric_mean(seven), min(seven)
    return f"The first seven gains have a geometric mean of {mean:.2f}. The least is {least:.2f}."


def csr_mean_text(records: list[Record]) -> str:
    """Empty unless every matrix of the three tables was measured."""
    tables = [TABLES[name] for name in ("block-csr", "mesh", "irregular")]
    count = sum(len(ROWS[suite]) for table in tables for suite in table.suites)
    parts = []
    for title, subject in (("Gain", "factor plus solve"), ("Analysis gain", "the analysis")):
        gains = [
            gain
            for table in tables
            if isinstance(column := table.columns[title], Pair)
            for gain in gains_of(column, rows_of(table, records)).values()
        ]
        if len(gains) < count:
            return ""
        mean = statistics.geometric_mean(gains)
        parts.append(f"{mean:.2f} for {subject}, where the least is {min(gains):.2f}")
    return f"From CSR, the {count} gains have a geometric mean of {', and '.join(parts)}."


def machine_text(records: list[Record]) -> str:
    def listed(key: str, among: list[Record]) -> str:
        return "; ".join(sorted({str(record[key]) for record in among if record.get(key)}))

    names = ["Card", "Processor", "Cores", "Threads", "BLAS", "Vesta", "cuSOLVER", "Date"]
    facts = {name: listed(name.lower(), records) for name in names}
    for name in ("cuDSS", "CHOLMOD", "Ceres", "Caspar", "pycolmap"):
        facts[name] = listed("version", matching(records, solver=name.lower()))
    return "\n".join(f"- {name}: {fact}" for name, fact in facts.items() if fact)


def memory_text(records: list[Record]) -> str:
    def predicted(record: Record) -> int:
        fell_back = record["fallback"] not in ("none", "unavailable")
        return int(record["predicted_fallback_bytes" if fell_back else "predicted_peak_bytes"])

    large = [r for r in records if r.get("solver_peak_bytes", 0) >= LARGE_SOLVER_BYTES]
    shares = sorted(predicted(record) / record["solver_peak_bytes"] for record in large)
    if not shares:
        return ""
    return (
        f"Over the solvers of {LARGE_SOLVER_BYTES // 10**6} MB or more, the predicted peak is"
        f" {shares[0]:.3f} to {shares[-1]:.3f} times the real one."
    )


def parts_of(records: list[Record]) -> dict[str, str]:
    """The figure on memory is empty unless every table that it draws on was measured."""
    tables = {name: table_text(table, records) for name, table in TABLES.items()}
    whole = all(
        tables[name] for name in ("graph", "block", "mesh", "dense", "dense-qr", "sparse-qr")
    )
    return tables | {
        "summary": summary_text(records),
        "machine": machine_text(records),
        "mean": mean_text(records),
        "csr-mean": csr_mean_text(records),
        "memory": memory_text(records) if whole else "",
    }


def merged_summary(old: str, new: str) -> str:
    """A row that was not measured again stays."""
    rows = {line.split(" | ")[0][2:]: line for line in old.splitlines() + new.splitlines()}
    return "\n".join(
        rows[kind] for kind in ["Kind", "---", *(row[0] for row in SUMMARY)] if kind in rows
    )


def merged_facts(old: str, new: str) -> str:
    """Keeps what the tables that stay were measured with."""
    facts: dict[str, list[str]] = {}
    for line in old.splitlines() + new.splitlines():
        name, _, values = line.partition(": ")
        facts.setdefault(name, []).extend(values.split("; "))
    return "\n".join(f"{name}: {'; '.join(dict.fromkeys(each))}" for name, each in facts.items())


def refreshed(page: str, parts: dict[str, str]) -> str:
    """Replaces the lines from each <!-- NAME --> to the next blank one, if it has a new part."""
    mergers = {"summary": merged_summary, "machine": merged_facts}

    def replacement(found: re.Match[str]) -> str:
        name, old = found[1], found[2]
        if not parts.get(name):
            return found[0]
        new = mergers[name](old, parts[name]) if name in mergers else parts[name]
        return f"<!-- {name} -->\n{new}\n"

    return re.sub(r"<!-- (\S+) -->\n((?:.+\n)*)", replacement, page)
