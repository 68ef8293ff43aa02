#!/usr/bin/env python3
"""Draw the README's plot from results of run.py: plot_speed.py results.jsonl docs/speed.svg"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
from results import NAMES, Record, each, read, select, time_of


def times_by_solver(records: list[Record]) -> dict[str, dict[str, float]]:
    """Factor plus solve of the solvers on the card, for each problem."""
    times: dict[str, dict[str, float]] = {}
    for suite in ("block", "mesh"):
        for problem, solver, record in each(select(records, suite, "sparse")):
            if record["solver"] == "cudss" or solver == NAMES["vesta-cuda"]:
                times.setdefault(solver, {})[problem] = time_of(record, "factor", "solve")
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("output", type=Path)
    args = parser.parse_args()
    records = read([args.results])
    peers = times_by_solver(records)
    ours = peers.pop(NAMES["vesta-cuda"], {})
    if not ours or not peers:
        parser.error("the results lack Vesta or cuDSS on the block and mesh suites")
    card = next(record["card"] for record in records if record.get("card")).partition(",")[0]

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "vesta", "font.size": 9})
    figure, axes = plt.subplots(figsize=(8.5, 3), layout="constrained")
    width = 0.8 / len(peers)
    for index, (peer, theirs) in enumerate(sorted(peers.items())):
        shared = [(place, name) for place, name in enumerate(ours) if name in theirs]
        bars = axes.bar(
            [place - 0.4 + (index + 0.5) * width for place, _ in shared],
            [theirs[name] / ours[name] for _, name in shared],
            width,
            label=f"over {peer}",
        )
        axes.bar_label(bars, fmt="%.1f", fontsize=7)
    axes.axhline(1, color="black", linewidth=0.8)
    axes.set_xticks(range(len(ours)), list(ours), rotation=30, ha="right")
    axes.set_ylabel("Vesta's speed-up")
    axes.set_title(f"Sparse Cholesky in FP64, factor plus solve, on an {card}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(args.output, metadata={"Date": None})


if __name__ == "__main__":
    main()
