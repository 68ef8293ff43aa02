#!/usr/bin/env python3
"""Draw the README's plot from results of run.py: plot_speed.py results.jsonl docs/speed.svg"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
from page import gains_of, rows_of
from results import matching, read
from suites import CUDSS
from tables import CARD, TABLES, gain


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("output", type=Path)
    args = parser.parse_args()
    records = read([args.results])
    rows = rows_of(TABLES["block"], records) | rows_of(TABLES["mesh"], records)
    gains = gains_of(gain(CARD, CUDSS, "factor", "solve"), rows)
    if not gains:
        parser.error("the results lack Vesta or cuDSS on the block and mesh suites")
    peer = matching(records, solver="cudss")[0]
    card = peer["card"].partition(",")[0]

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "vesta", "font.size": 9})
    figure, axes = plt.subplots(figsize=(8.5, 3), layout="constrained")
    axes.bar_label(axes.bar(range(len(gains)), list(gains.values())), fmt="%.1f", fontsize=8)
    axes.axhline(1, color="black", linewidth=0.8)
    axes.set_xticks(range(len(gains)), list(gains), rotation=30, ha="right")
    axes.set_ylabel(f"Times as fast as cuDSS {peer['version']}")
    axes.set_title(f"Sparse Cholesky in FP64, factor plus solve, on an {card}")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(args.output, metadata={"Date": None})


if __name__ == "__main__":
    main()
