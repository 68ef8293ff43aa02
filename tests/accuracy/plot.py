#!/usr/bin/env python3
"""Plot error against condition number, from the output of `vesta_accuracy --json`."""

import argparse
import json
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt

PANELS = {
    "spd": "Positive definite",
    "small-residual": "Least squares, small residual",
    "large-residual": "Least squares, large residual",
}
COLORS = {"single": "tab:red", "double": "tab:blue", "mixed": "tab:orange", "extra": "tab:green"}
LINES = {"sparse-cholesky": ("Cholesky", "o-"), "sparse-qr": ("QR", "s--")}
FLOOR = 1e-17  # Where an exact answer is drawn.


def points(results: list[dict[str, Any]], **wanted: str) -> tuple[list[float], list[float]]:
    found = sorted(
        (result["condition"], max(result["forward_error"], FLOOR))
        for result in results
        if wanted.items() <= result.items() and result["forward_error"] is not None
    )
    return [x for x, _ in found], [y for _, y in found]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("picture", type=Path)
    parser.add_argument("--backend", default="cpu")
    args = parser.parse_args()
    results = json.loads(args.results.read_text())["linear"]
    figure, panels = plt.subplots(1, len(PANELS), figsize=(12, 4), sharey=True, layout="tight")
    for panel, (kind, title) in zip(panels, PANELS.items(), strict=True):
        for method, (name, style) in LINES.items():
            for precision, color in COLORS.items():
                solver = {"backend": args.backend, "method": method, "precision": precision}
                x, y = points(results, kind=kind, **solver)
                if x:
                    panel.loglog(x, y, style, color=color, ms=3, label=f"{name}, {precision}")
        panel.loglog(*points(results, kind=kind, backend="lapack"), "kx", label="LAPACK")
        panel.set(title=title, xlabel="Condition number", ylim=(FLOOR / 3, 1))
    panels[0].set_ylabel("Forward error")
    panels[-1].legend(loc="upper left", bbox_to_anchor=(1, 1))
    figure.savefig(args.picture, dpi=80)


if __name__ == "__main__":
    main()
