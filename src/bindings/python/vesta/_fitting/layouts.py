"""How the library stores a Jacobian that a function returns, whose pattern may change."""

from ctypes import c_void_p
from importlib import import_module
from typing import Any

import numpy as np

from .. import _library as c
from .._arrays import address_of, as_array, on_host

# The kernels gain nothing from larger blocks.
_LARGEST_BLOCK = 32
# An operator is applied to so many columns of the identity at once.
_OPERATOR_PANEL = 256


def as_jacobian(given: Any, shape: tuple[int, int]) -> Any:
    """A float64 array, or CSR with sorted and distinct entries."""
    if not hasattr(given, "tocsr") and not hasattr(given, "matvec"):
        given = np.atleast_2d(as_host(given))
    if given.shape != shape:
        raise ValueError(f"jac returned the shape {given.shape}, not {shape}")
    if isinstance(given, np.ndarray):
        return given
    if not hasattr(given, "tocsr"):
        sparse, count = import_module("scipy.sparse"), shape[1]
        units = (
            np.eye(count, min(_OPERATOR_PANEL, count - k), -k)
            for k in range(0, count, _OPERATOR_PANEL)
        )
        given = sparse.hstack([sparse.csc_array(given.matmat(panel)) for panel in units])
    matrix = given.tocsr()
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix if matrix.dtype == np.float64 else matrix.astype(np.float64, casting="same_kind")


def as_host(array: Any) -> Any:
    return on_host(as_array(array).data)


def with_rows_scaled(jacobian: Any, weights: Any) -> Any:
    if isinstance(jacobian, np.ndarray):
        return weights[:, None] * jacobian
    values = jacobian.data * np.repeat(weights, np.diff(jacobian.indptr))
    return type(jacobian)((values, jacobian.indices, jacobian.indptr), jacobian.shape)


class DenseLayout:
    def __init__(self, first: Any) -> None:
        self.count, self._shape = first.size, first.shape
        self._order: Any = "F" if first.flags.f_contiguous else "C"

    def create_matrix(self, context: c_void_p, matrix: c_void_p) -> None:
        order = c.COLUMN_MAJOR if self._order == "F" else c.ROW_MAJOR
        layout = c.DenseLayout(rows=self._shape[0], columns=self._shape[1], order=order)
        c.matrix_create_dense(context, layout, matrix)

    def write(self, jacobian: Any, values: Any) -> bool:
        dense = jacobian if isinstance(jacobian, np.ndarray) else jacobian.toarray()
        values.reshape(self._shape, order=self._order)[...] = dense
        return True


def _block_sizes(continues: Any) -> Any:
    """From whether each row or column, but the first, has the pattern of the one before."""
    is_first = np.concatenate([[True], ~continues])
    numbers = np.arange(len(is_first))
    within = numbers - np.maximum.accumulate(numbers * is_first)
    return np.diff(np.flatnonzero(within % _LARGEST_BLOCK == 0), append=len(numbers)).astype(
        np.int32
    )


def _find_blocks(pattern: Any, rows: Any) -> tuple[Any, Any]:
    """The heights and the widths of the runs of rows, and of columns, that have one pattern."""
    columns, lengths, width = pattern.indices, np.diff(pattern.indptr), pattern.shape[1]
    differs = columns != columns[np.arange(len(columns)) - lengths[rows]]
    is_like_last = np.bincount(rows[differs], minlength=len(lengths)) == 0
    heights = _block_sizes(is_like_last[1:] & (lengths[1:] == lengths[:-1]))
    is_followed = (np.diff(columns) == 1) & (np.diff(rows) == 0)
    followed = np.bincount(columns[:-1][is_followed], minlength=width)[:-1]
    counts = np.bincount(columns, minlength=width)
    return heights, _block_sizes((followed == counts[:-1]) & (followed == counts[1:]))


class BlockLayout:
    """CSR as blocks, such as cameras and points, for which the library has its fast methods."""

    def __init__(self, pattern: Any) -> None:
        self._pattern = pattern = pattern.copy()
        self.count, starts, columns = pattern.nnz, pattern.indptr.astype(np.int64), pattern.indices
        rows = np.repeat(np.arange(pattern.shape[0]), np.diff(starts))
        self._keys = rows * pattern.shape[1] + columns
        self._heights, self._widths = heights, widths = _find_blocks(pattern, rows)
        tops, lefts = np.cumsum(heights) - heights, np.cumsum(widths) - widths
        row_blocks = np.repeat(np.arange(len(heights), dtype=np.int32), heights)[rows]
        column_blocks = np.repeat(np.arange(len(widths), dtype=np.int32), widths)[columns]
        top = tops[row_blocks]
        down, across = rows - top, columns - lefts[column_blocks]
        corners = np.flatnonzero((down == 0) & (across == 0))
        self._cell_columns = column_blocks[corners]
        self._row_cells = np.searchsorted(corners, np.append(starts[tops], self.count)).astype(
            np.int64
        )
        # A row block has the same range of values in both layouts, but here cell after cell.
        before = np.arange(self.count) - starts[rows] - across
        self._places = (
            starts[top] + before * heights[row_blocks] + down * widths[column_blocks] + across
        )

    def create_matrix(self, context: c_void_p, matrix: c_void_p) -> None:
        layout = c.BlockSparseLayout(
            row_blocks=len(self._heights),
            column_blocks=len(self._widths),
            row_block_sizes=address_of(self._heights),
            column_block_sizes=address_of(self._widths),
            row_cells=address_of(self._row_cells),
            cell_columns=address_of(self._cell_columns),
        )
        c.matrix_create_block_sparse(context, layout, matrix)

    def write(self, jacobian: Any, values: Any) -> bool:
        """Says whether the Jacobian fits."""
        own = self._pattern
        given = type(own)(jacobian) if isinstance(jacobian, np.ndarray) else jacobian
        if np.array_equal(given.indptr, own.indptr) and np.array_equal(given.indices, own.indices):
            values[self._places] = given.data
            return True
        rows = np.repeat(np.arange(own.shape[0]), np.diff(given.indptr))
        present = given.data != 0
        keys = (rows * own.shape[1] + given.indices)[present]
        found = np.searchsorted(self._keys, keys)
        if (found == self.count).any() or (self._keys[found] != keys).any():
            return False
        values[:] = 0
        values[self._places[found]] = given.data[present]
        return True

    def including(self, jacobian: Any) -> "BlockLayout":
        own, given = self._pattern, type(self._pattern)(jacobian, copy=True)
        own.data[:], given.data[:] = 1, 1
        return BlockLayout(as_jacobian(own + given, own.shape))
