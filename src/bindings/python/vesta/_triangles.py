"""Which triangle of a symmetric matrix holds its values, and whether two triangles agree.

Entries are compared where they lie, with operators that NumPy, PyTorch and CuPy share.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from . import _library as c
from ._arrays import Array, on_host
from ._cells import Cells, Gather, Indices
from ._errors import error_for

# A dense matrix is compared in panels of this many rows: on the host so that a panel's transpose
# stays in the cache, and on a device so that there are few waits and no second whole matrix.
_HOST_PANEL_ROWS, _DEVICE_PANEL_ROWS = 128, 2048


def disagreements(entries: Any, mirrors: Any, scales: Any, epsilon: float) -> Any:
    """`scales` bring the matrix to a unit diagonal, so that units do not matter.

    Half the digits must agree. An inverse loses about as many as its condition number has, so once
    it loses more than half, the choice of a triangle decides the solution.
    """
    is_rounding = abs(entries - mirrors) / (scales + abs(entries)) <= math.sqrt(epsilon)
    return (entries != mirrors) & ~is_rounding


def asymmetry_error(subject: str, i: Any, j: Any, entry: Any, mirror: Any) -> ValueError:
    return ValueError(
        f"{subject} is not symmetric: entry ({i}, {j}) is {entry}, but ({j}, {i}) is {mirror}."
        " To read one triangle and ignore the other, pass lower=True or lower=False"
    )


class _Mirrored(NamedTuple):
    """Entries beside their mirror images. The four arrays broadcast to one shape."""

    entries: Any
    mirrors: Any
    rows: Any
    columns: Any

    def are_equal(self) -> bool:
        return bool((self.entries == self.mirrors).all())

    def filled_triangles(self) -> set[int]:
        below = self.rows > self.columns
        sides = {c.SYMMETRIC_LOWER: self.entries, c.SYMMETRIC_UPPER: self.mirrors}
        return {triangle for triangle, side in sides.items() if ((side != 0) & below).any()}

    def require_agreement(self, diagonal: Any, epsilon: float) -> None:
        roots = abs(diagonal) ** 0.5
        scales = roots[self.rows] * roots[self.columns]
        disagree = disagreements(self.entries, self.mirrors, scales, epsilon)
        if not disagree.any():
            return
        flags = on_host(disagree)
        first = np.unravel_index(flags.argmax(), flags.shape)
        entry, mirror, i, j, scale = (
            np.broadcast_to(on_host(array), flags.shape)[first] for array in (*self, scales)
        )
        if not np.isfinite([entry, mirror, scale]).all():
            raise error_for(c.NOT_FINITE, f"row or column {i} or {j} of the matrix is not finite")
        raise asymmetry_error("the matrix", i, j, entry, mirror)


class DenseTriangles:
    """For a square matrix."""

    fuller = c.SYMMETRIC_LOWER

    def __init__(self, order: int) -> None:
        self._counting = Indices(np.arange(order, dtype=np.int64))

    def _panels(self, values: Array) -> Iterator[_Mirrored]:
        a, counting = values.data, self._counting.beside(values)
        height = _HOST_PANEL_ROWS if values.device is None else _DEVICE_PANEL_ROWS
        for first in range(0, len(a), height):
            rows, columns = slice(first, first + height), slice(first + height)
            yield _Mirrored(
                a[rows, columns], a[columns, rows].T, counting[rows, None], counting[columns]
            )

    def holding(self, values: Array, epsilon: float) -> int | None:
        """The one triangle that holds the matrix, or None if both do. Raises if they disagree."""
        if all(panel.are_equal() for panel in self._panels(values)):
            return None
        filled: set[int] = set()
        for panel in self._panels(values):
            filled |= panel.filled_triangles()
            if len(filled) == 2:
                break
        if len(filled) < 2:
            return next(iter(filled), None)
        for panel in self._panels(values):
            panel.require_agreement(values.data.diagonal(), epsilon)
        return None


class _CellPairs:
    """Some places in a sparse matrix of square cells, and their mirror images."""

    def __init__(self, cells: Cells, rows: Any, columns: Any, size: int) -> None:
        self._entries = Gather(cells.find(rows, columns), (size, size))
        self._mirrors = Gather(cells.find(columns, rows), (size, size))
        within = np.arange(size)
        self._rows = Indices(rows[:, None, None] * size + within[:, None])
        self._columns = Indices(columns[:, None, None] * size + within)

    def read(self, values: Array) -> _Mirrored:
        entries, mirrors = self._entries(values), self._mirrors(values).swapaxes(1, 2)
        return _Mirrored(entries, mirrors, self._rows.beside(values), self._columns.beside(values))


class SparseTriangles:
    """For a square matrix of `count` by `count` cells, each of `size` by `size` entries."""

    def __init__(self, cells: Cells, count: int, size: int) -> None:
        rows, columns = cells.rows, cells.columns
        below, above = rows > columns, rows < columns
        # Where the values leave the choice open, this triangle has more room for later ones.
        self.fuller = c.SYMMETRIC_UPPER if above.sum() > below.sum() else c.SYMMETRIC_LOWER
        self._is_one_sided = size == 1 and not (below.any() and above.any())
        if self._is_one_sided:
            return
        unmatched = np.flatnonzero(above)[cells.find(columns[above], rows[above]) < 0]
        self._off_diagonal = _CellPairs(
            cells,
            np.concatenate([rows[below], columns[unmatched]]),
            np.concatenate([columns[below], rows[unmatched]]),
            size,
        )
        counting = np.arange(count, dtype=np.int64)
        self._diagonal = _CellPairs(cells, counting, counting, size)

    def holding(self, values: Array, epsilon: float) -> int | None:
        """As for a dense matrix, but a triangle of blocks may have whole blocks on its diagonal."""
        if self._is_one_sided:
            return self.fuller
        inner, outer = self._diagonal.read(values), self._off_diagonal.read(values)
        if inner.are_equal() and outer.are_equal():
            return None
        filled = outer.filled_triangles()
        with_diagonal = filled | inner.filled_triangles()
        if len(with_diagonal) < 2:
            return next(iter(with_diagonal), None)
        diagonal = inner.entries.diagonal(0, 1, 2).reshape(-1)
        inner.require_agreement(diagonal, epsilon)
        if len(filled) < 2:
            return next(iter(filled), None)
        outer.require_agreement(diagonal, epsilon)
        return None
