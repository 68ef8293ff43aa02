"""Turns measurements into Markdown: a section for each suite."""

from results import Record

from . import factorizations, nonlinear, rates
from .memory import prediction_tables

SECTIONS = {
    "bundle": ("Bundle adjustment", nonlinear.optimize_tables),
    "graph": ("Pose graphs", nonlinear.optimize_tables),
    "methods": ("The choice of method", nonlinear.methods_tables),
    "views": ("Uploads and products", rates.views_tables),
    "dense": ("Dense Cholesky", factorizations.dense_tables),
    "precision": ("Mixed precision", factorizations.precision_tables),
    "block": ("Sparse Cholesky: block suite", factorizations.sparse_tables),
    "mesh": ("Sparse Cholesky: mesh suite", factorizations.sparse_tables),
    "dense-qr": ("Dense QR", factorizations.dense_qr_tables),
    "sparse-qr": ("Sparse QR", factorizations.sparse_qr_tables),
    "covariance": ("Covariance", nonlinear.covariance_tables),
    "read": ("Reading files", rates.read_tables),
}


def conditions(records: list[Record]) -> str:
    def listed(key: str) -> str:
        return "; ".join(sorted({str(record[key]) for record in records if record.get(key)}))

    keys = {"Card": "card", "Processor": "processor", "Cores": "cores", "Threads": "threads"}
    keys |= {"BLAS": "blas", "Vesta": "vesta", "cuSOLVER": "cusolver", "Date": "date"}
    return "\n".join(f"- {name}: {listed(key)}" for name, key in keys.items() if listed(key))


def report(records: list[Record]) -> str:
    parts = [
        conditions(records),
        "Times are wall-clock milliseconds: the median of the runs after the first, or the first"
        " where it was too slow to repeat.",
    ]
    for suite, (title, make) in SECTIONS.items():
        if made := list(make(records, suite)):
            parts += [f"### {title}", *made]
    if made := list(prediction_tables(records)):
        parts += ["### Predicted memory", *made]
    return "\n\n".join(parts)
