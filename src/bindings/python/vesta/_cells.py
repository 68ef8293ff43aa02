"""Where the cells of a sparse matrix lie, and how to bring its values into another arrangement.

A cell is one stored entry, or one block of a BSR matrix. Places are worked out on the host, and
values move within their own library and device.
"""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _library as c
from ._arrays import Array
from ._errors import error_for

Integers = NDArray[np.int64]


class Indices:
    """Integers that are sent once to each device whose arrays they index."""

    def __init__(self, on_host: Integers) -> None:
        self.on_host = on_host
        self._copies: dict[object, Any] = {}

    def beside(self, array: Array) -> Any:
        place = type(array), array.device
        if place not in self._copies:
            self._copies[place] = array.upload(self.on_host)
        return self._copies[place]


class Gather:
    """Takes the cells at some positions. A position of -1 gives a cell of zeros."""

    def __init__(self, positions: Integers, block: tuple[int, ...]) -> None:
        present = np.flatnonzero(positions >= 0)
        self._shape = (len(positions), *block)
        self._sources = Indices(positions[present])
        self._targets = None if len(present) == len(positions) else Indices(present)

    def __call__(self, values: Array) -> Any:
        """Returns an array of the values' library, as [cells, block rows, block columns]."""
        cells = values.data.reshape((values.shape[0], *self._shape[1:]))
        taken = cells[self._sources.beside(values)]
        if self._targets is None:
            return taken
        result = values.zeros(self._shape)
        result[self._targets.beside(values)] = taken
        return result


class Cells:
    """The block row and block column of each cell, in the order in which they are stored."""

    def __init__(self, starts: Integers, indices: Any, order: int, grid: tuple[int, int]) -> None:
        lengths = np.diff(starts)
        if starts[0] != 0 or (lengths < 0).any():
            raise error_for(c.INVALID_ARGUMENT, "the sparse matrix's starts do not rise from 0")
        lines = np.repeat(np.arange(len(lengths), dtype=np.int64), lengths)
        indices = indices[: len(lines)].astype(np.int64)
        outside = (indices < 0) | (indices >= grid[1 if order == c.ROW_MAJOR else 0])
        if outside.any():
            message = f"the sparse matrix has the index {indices[outside][0]}, outside its shape"
            raise error_for(c.INVALID_ARGUMENT, message)
        self.rows: Integers = lines if order == c.ROW_MAJOR else indices
        self.columns: Integers = indices if order == c.ROW_MAJOR else lines
        self._width = grid[1]

    @cached_property
    def _sorted(self) -> tuple[Integers, Integers]:
        """A key for each cell, in rising order, and the position of the cell with each key."""
        keys = self.rows * self._width + self.columns
        positions = np.argsort(keys, kind="stable")
        keys = keys[positions]
        if (keys[1:] == keys[:-1]).any():
            raise error_for(c.INVALID_ARGUMENT, "the sparse matrix stores an entry twice")
        return keys, positions

    def find(self, rows: Integers, columns: Integers) -> Integers:
        """The position of the cell at each place, or -1 if there is none."""
        keys, positions = self._sorted
        wanted = rows * self._width + columns
        if len(keys) == 0:
            return np.full(len(wanted), -1)
        found = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
        return np.where(keys[found] == wanted, positions[found], -1)
