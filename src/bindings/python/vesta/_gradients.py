"""What a factor keeps of a matrix that requires gradients. PyTorch is not imported here."""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple

from ._arrays import needs_gradient
from ._matrices import Structure


class Source(NamedTuple):
    values: Any  # A float64 copy in PyTorch's graph: the dense matrix, or the stored values.
    structure: Structure
    symmetry: int | None  # None if both triangles hold the matrix.


def track(matrix: Any, structure: Structure, symmetry: int | None) -> Source | None:
    if not needs_gradient(matrix):
        return None
    torch = sys.modules["torch"]
    if matrix.layout == torch.sparse_coo:
        matrix = matrix.coalesce()  # This is the order of CSR.
    values = matrix if matrix.layout == torch.strided else matrix.values()
    structure.keep()
    return Source(values.to(torch.float64, copy=True), structure, symmetry)


def differentiable() -> ModuleType:
    return import_module("._autograd", __package__)
