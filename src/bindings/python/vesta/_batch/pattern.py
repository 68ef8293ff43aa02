"""The pattern of a batch: where each of a system's values lies, and which of them are read."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from .. import _library as c
from .._arrays import Array, is_tensor, on_host, require_shape, untracked
from .._cells import Cells, Indices, Integers
from .._matrices import Structure, split
from .._triangles import asymmetry_error, disagreements


def _structure_of(pattern: Any, values_shape: tuple[int, ...]) -> Structure:
    """Unlike a matrix, a pattern is never sorted or converted: the values follow its order."""
    if pattern is None:
        if len(values_shape) != 3:
            raise ValueError(
                f"without a pattern, values must be [batch, rows, columns], not {values_shape}"
            )
        return Structure("dense", values_shape[1:])
    form = getattr(pattern, "format", None)
    if is_tensor(pattern):
        form = str(pattern.layout).removeprefix("torch.sparse_")
    if form not in ("csr", "csc", "bsr"):
        raise TypeError(
            "the pattern must be a CSR, CSC or BSR matrix, whose stored entries give the order of "
            f"the values, or None for dense systems: not {form or type(pattern).__name__}"
        )
    if is_tensor(pattern) or pattern.ndim != 2:
        with untracked(pattern):
            return split(pattern)[0]
    order = c.COLUMN_MAJOR if form == "csc" else c.ROW_MAJOR
    block = getattr(pattern, "blocksize", (1, 1))
    return Structure(form, pattern.shape, order, block, pattern.indptr, pattern.indices)


class _Columns:
    """Takes some of each system's values. A position of -1 gives zero."""

    def __init__(self, positions: Integers) -> None:
        self._positions = Indices(positions.clip(min=0))
        self._absent = Indices(np.flatnonzero(positions < 0))

    def __call__(self, values: Array) -> Any:
        taken = values.data[:, self._positions.beside(values)]
        if len(self._absent.on_host) > 0:
            taken[:, self._absent.beside(values)] = 0
        return taken


class Pattern:
    """A system's values are its cells one after another. A dense matrix is a single cell."""

    def __init__(
        self, pattern: Any, values_shape: tuple[int, ...], normal: bool, lower: bool | None
    ) -> None:
        self.structure = structure = _structure_of(pattern, values_shape)
        self.shape = structure.shape
        if structure.form == "dense":
            self._cells = Cells(np.array([0, 1]), np.array([0]), c.ROW_MAJOR, (1, 1))
            self._block = self._natural_shape = self.shape
        else:
            self._cells, self._block = structure.cells(), structure.block
            self._natural_shape = (len(self._cells.rows), *self._block)
        self.entries = math.prod(self._natural_shape)

        below = bool((self._cells.rows > self._cells.columns).any())
        above = bool((self._cells.rows < self._cells.columns).any())
        self._is_whole = lower is None and below == above
        self._is_checked = lower is None and not normal
        if lower is None:
            lower = below or not above
        self.symmetry = c.GENERAL if normal else c.SYMMETRIC_LOWER if lower else c.SYMMETRIC_UPPER

    def count_systems(self, values_shape: tuple[int, ...]) -> int:
        shapes: list[tuple[int | None, ...]] = [(None, self.entries)]
        if self.structure.form in ("dense", "bsr"):
            shapes.append((None, *self._natural_shape))
        require_shape("values", values_shape, *shapes)
        return values_shape[0]

    def _of_each_value(self, cells: Integers, within: Integers) -> Integers:
        return (cells[:, None, None] + within).reshape(-1)

    @cached_property
    def rows(self) -> Indices:
        within = np.indices(self._block)[0]
        return Indices(self._of_each_value(self._cells.rows * self._block[0], within))

    @cached_property
    def columns(self) -> Indices:
        within = np.indices(self._block)[1]
        return Indices(self._of_each_value(self._cells.columns * self._block[1], within))

    @cached_property
    def _mirrors(self) -> Integers:
        """For each value of a square matrix, the position of its mirror image, or -1."""
        size = self._block[0]
        cells = self._cells.find(self._cells.columns, self._cells.rows)
        within = np.arange(size * size).reshape(size, size).T
        return self._of_each_value(cells * size * size, within).clip(min=-1)

    @cached_property
    def _sides(self) -> Integers:
        """For each value: 1 in the triangle that is read, 0 on the diagonal, -1 in the other."""
        sides: Integers = np.sign(self.rows.on_host - self.columns.on_host)
        return sides if self.symmetry == c.SYMMETRIC_LOWER else -sides

    @cached_property
    def multiplicities(self) -> Indices:
        """How many entries of a symmetric matrix each value stands for."""
        if self._is_whole:
            return Indices(1 + (self._mirrors < 0))
        return Indices(1 + self._sides)

    @cached_property
    def diagonal(self) -> _Columns:
        positions = np.full(self.shape[0], -1)
        stored = np.flatnonzero(self._sides == 0)
        positions[self.rows.on_host[stored]] = stored
        return _Columns(positions)

    @cached_property
    def _compared(self) -> tuple[Indices, Indices, _Columns, _Columns]:
        """The rows and columns of the values that have to agree with their mirror images."""
        chosen = np.flatnonzero((self._sides < 0) | (self._is_whole & (self._mirrors < 0)))
        rows, columns = (Indices(each.on_host[chosen]) for each in (self.rows, self.columns))
        return rows, columns, _Columns(chosen), _Columns(self._mirrors[chosen])

    def check_symmetry(self, values: Array, epsilon: float) -> None:
        """Raises if the triangles of a system disagree. One that is not finite only fails.

        The diagonal blocks of a triangle of blocks may be whole, or zero in their unread halves.
        """
        if not self._is_checked or (not self._is_whole and self._block == (1, 1)):
            return
        rows, columns, take_entries, take_mirrors = self._compared
        with values.selected(), np.errstate(all="ignore"):
            entries, mirrors = take_entries(values), take_mirrors(values)
            if (entries == mirrors).all():
                return
            roots = abs(self.diagonal(values)) ** 0.5
            scales = roots[:, rows.beside(values)] * roots[:, columns.beside(values)]
            wrong = disagreements(entries, mirrors, scales, epsilon)
            if not self._is_whole:
                wrong &= entries != 0
            for system in np.flatnonzero(on_host(wrong.any(1))).tolist():
                k = int(on_host(wrong[system]).argmax())
                if (abs(values.data[system]) < math.inf).all():
                    place = rows.on_host[k], columns.on_host[k]
                    numbers = float(entries[system, k]), float(mirrors[system, k])
                    raise asymmetry_error(f"system {system}", *place, *numbers)
                values.data[system] = math.nan  # It may lie in the triangle that is not read.
