"""Splits a dense or sparse matrix of any of the libraries into its structure and its values."""

import sys
from ctypes import c_void_p
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from . import _library as c
from ._arrays import Array, as_array, is_tensor, on_host, refuse_masks_and_gradients
from ._cells import Cells, Gather
from ._triangles import DenseTriangles, SparseTriangles


@dataclass(eq=False)
class Structure:
    form: str  # "dense", "csr", "csc" or "bsr"
    shape: tuple[int, ...]
    order: int = c.ROW_MAJOR
    block: tuple[int, ...] = (1, 1)
    # Copies, in the matrix's library and on its device, where they are cheap to compare with.
    starts: Any = None
    indices: Any = None

    def is_like(self, other: "Structure") -> bool:
        """Whether the two differ at most in which cells they store, and in what order."""
        same_kind = (self.form == "dense") == (other.form == "dense")
        return same_kind and (self.shape, self.block) == (other.shape, other.block)

    def matches(self, other: "Structure") -> bool:
        if self.form != other.form or not self.is_like(other):
            return False
        return self.form == "dense" or (
            _equal(self.starts, other.starts) and _equal(self.indices, other.indices)
        )

    def keep(self) -> None:
        """Stops sharing index arrays with the caller, who may change them."""
        if self.form != "dense":
            self.starts, self.indices = self.starts + 0, self.indices + 0

    def _indices_on_host(self) -> tuple[Any, Any]:
        starts = np.ascontiguousarray(on_host(self.starts), np.int64)
        indices = np.ascontiguousarray(on_host(self.indices))
        lines = self._grid[1 if self.form == "csc" else 0]
        if starts.shape != (lines + 1,) or indices.ndim != 1 or starts.max() > len(indices):
            raise ValueError("the sparse matrix's index arrays do not fit its shape or each other")
        return starts, indices

    @property
    def _grid(self) -> tuple[int, int]:
        return self.shape[0] // self.block[0], self.shape[1] // self.block[1]

    def cells(self) -> Cells:
        return Cells(*self._indices_on_host(), self.order, self._grid)

    @cached_property
    def _triangles(self) -> DenseTriangles | SparseTriangles:
        if self.form == "dense":
            return DenseTriangles(self.shape[0])
        return SparseTriangles(self.cells(), self._grid[0], self.block[0])

    @property
    def fuller_triangle(self) -> int:
        return self._triangles.fuller

    def triangle_holding(self, values: Array, epsilon: float) -> int | None:
        """The triangle to read, or None if either will do. Raises if the two disagree."""
        if self.shape[0] != self.shape[1] or self.block[0] != self.block[1]:
            return c.SYMMETRIC_LOWER  # The library refuses it, and says why.
        with values.selected(), np.errstate(all="ignore"):
            return self._triangles.holding(values, epsilon)

    def arrange(self, given: "Structure", values: Array, symmetry: int, transpose: bool) -> Array:
        """The values of another matrix, or of its transpose, laid out as in this structure.

        Cells that it lacks are zero. Of a symmetric matrix only the triangle that is read must fit.
        """
        if given is self and not transpose:
            return values
        if self.form == "dense":
            return as_array(values.data.T).packed(self.order)
        own, other = self.cells(), given.cells()
        rows, columns = (other.columns, other.rows) if transpose else (other.rows, other.columns)
        is_extra = own.find(rows, columns) < 0
        if symmetry != c.GENERAL:
            is_extra &= rows >= columns if symmetry == c.SYMMETRIC_LOWER else rows <= columns
        extra = np.flatnonzero(is_extra)
        places = (own.columns, own.rows) if transpose else (own.rows, own.columns)
        with values.selected():
            misfits = extra[on_host(Gather(extra, self.block)(values) != 0).any(axis=(1, 2))]
            if len(misfits) > 0:
                raise ValueError(
                    f"the matrix's {'block' if self.form == 'bsr' else 'entry'} at "
                    f"({other.rows[misfits[0]]}, {other.columns[misfits[0]]}) is outside the "
                    "factor's pattern: make a new factor"
                )
            cells = Gather(other.find(*places), self.block)(values)
        return as_array(cells.swapaxes(1, 2) if transpose else cells).packed(c.ROW_MAJOR)

    def create_matrix(self, context: c_void_p, symmetry: int, matrix: c_void_p) -> None:
        rows, columns = self.shape
        if self.form == "dense":
            dense = c.DenseLayout(rows=rows, columns=columns, order=self.order, symmetry=symmetry)
            c.matrix_create_dense(context, dense, matrix)
            return
        starts, indices = self._indices_on_host()
        if self.form == "bsr":
            self._create_blocks(context, starts, indices, symmetry, matrix)
            return
        layout = c.CompressedLayout(rows=rows, columns=columns, order=self.order, symmetry=symmetry)
        layout.starts, layout.start_bits = starts.ctypes.data, 64
        layout.indices, layout.index_bits = indices.ctypes.data, 8 * indices.itemsize
        c.matrix_create_compressed(context, layout, matrix)

    def _create_blocks(
        self, context: c_void_p, starts: Any, indices: Any, symmetry: int, matrix: c_void_p
    ) -> None:
        heights, widths = (
            np.full(length // size, size, np.int32)
            for length, size in zip(self.shape, self.block, strict=True)
        )
        # An index too large for 32 bits stays wrong, for the library to name.
        columns = indices.clip(-1, np.iinfo(np.int32).max).astype(np.int32)
        layout = c.BlockSparseLayout(
            row_blocks=len(heights),
            column_blocks=len(widths),
            row_block_sizes=heights.ctypes.data,
            column_block_sizes=widths.ctypes.data,
            row_cells=starts.ctypes.data,
            cell_columns=columns.ctypes.data,
            symmetry=symmetry,
        )
        c.matrix_create_block_sparse(context, layout, matrix)


def _equal(a: Any, b: Any) -> bool:
    if type(a) is not type(b) or getattr(a, "device", None) != getattr(b, "device", None):
        a, b = on_host(a), on_host(b)
    return a.shape == b.shape and bool((a == b).all())


def _sparse(form: str, shape: Any, starts: Any, indices: Any, data: Any) -> tuple[Structure, Array]:
    values = as_array(data)
    if len(values.shape) != (3 if form == "bsr" else 1) or values.shape[0] != len(indices):
        raise ValueError("the sparse matrix does not have one value, or block, for each index")
    order = c.COLUMN_MAJOR if form == "csc" else c.ROW_MAJOR
    block = values.shape[1:] or (1, 1)
    return Structure(form, tuple(shape), order, block, starts, indices), values.packed(c.ROW_MAJOR)


def _split_tensor(matrix: Any) -> tuple[Structure, Array]:
    torch = sys.modules["torch"]
    if matrix.layout == torch.sparse_csc:
        starts, indices = matrix.ccol_indices(), matrix.row_indices()
        return _sparse("csc", matrix.shape, starts, indices, matrix.values())
    form = "bsr" if matrix.layout == torch.sparse_bsr else "csr"
    matrix = matrix if form == "bsr" else matrix.to_sparse_csr()
    return _sparse(form, matrix.shape, matrix.crow_indices(), matrix.col_indices(), matrix.values())


def _split_scipy(matrix: Any) -> tuple[Structure, Array]:
    """CuPy's sparse matrices have the same interface."""
    if matrix.format not in ("csr", "csc", "bsr"):
        matrix = matrix.tocsr()
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return _sparse(matrix.format, matrix.shape, matrix.indptr, matrix.indices, matrix.data)


def split(matrix: Any, order: int | None = None) -> tuple[Structure, Array]:
    """The values are packed. A dense matrix is packed in `order`, or else in the one it has."""
    refuse_masks_and_gradients(matrix)
    if np.ndim(matrix) != 2:
        raise ValueError(f"a matrix has 2 dimensions, not {np.ndim(matrix)}")
    if is_tensor(matrix) and matrix.layout != sys.modules["torch"].strided:
        return _split_tensor(matrix)
    if hasattr(matrix, "tocsr"):
        return _split_scipy(matrix)
    values = as_array(matrix)
    if order is None:
        order = c.COLUMN_MAJOR if values.is_packed(c.COLUMN_MAJOR) else c.ROW_MAJOR
    return Structure("dense", values.shape, order), values.packed(order)
