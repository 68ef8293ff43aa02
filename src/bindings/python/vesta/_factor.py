"""Reusable factors, and the functions that make them."""

import sys
import warnings
from collections.abc import Sequence
from ctypes import c_double, c_int64, c_void_p
from typing import Any, Literal, NoReturn, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from . import _library as c
from ._arrays import Array, as_array
from ._context import Context, default_context
from ._errors import NotPositiveDefiniteError, RankDeficientWarning
from ._matrices import Structure, split

Matrix = Any  # Dense or sparse, of NumPy, SciPy, PyTorch or CuPy.
Dense = TypeVar("Dense")
Precision = Literal["auto", "double", "single", "mixed", "extra"]


def _callers_level() -> int:
    """The stack level, as `warnings` counts it, of the code that called this module."""
    level = 1
    while sys._getframe(level).f_globals is globals():
        level += 1
    return level


def _options(method: str, precision: Precision, **fields: object) -> c.SolverOptions:
    return c.SolverOptions(
        method=c.METHODS.value(method), precision=c.PRECISIONS.value(precision), **fields
    )


class Factor:
    """The factor of A + D^2 for a symmetric A, or of J'J + D^2 for any other J.

    D^2 = damping^2 + alpha * diag + beta, where `damping` is a vector and diag is the diagonal of A
    or of J'J. Values on a device are not copied: leave them unchanged while the factor is used.
    """

    def __init__(
        self,
        structure: Structure,
        values: Array,
        symmetry: int,
        options: c.SolverOptions,
        context: Context | None,
    ) -> None:
        if not isinstance(context, Context | None):
            raise TypeError(f'context must be a vesta.Context, such as Context("cpu"): {context!r}')
        self.context = context or default_context(values.device)
        self.shape = structure.shape
        self._structure = structure
        self._matrix, self._solver = matrix, solver = c_void_p(), c_void_p()
        self._wrapped: Array | None = None

        def destroy() -> None:
            c.solver_destroy(solver)
            c.matrix_destroy(matrix)

        self.context._destroy_with(self, destroy)
        structure.keep()
        with self.context._turn() as handle:
            structure.create_matrix(handle, symmetry, matrix)
            self._set_values(values)
            c.solver_analyze(matrix, options, solver)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a vesta.Factor cannot be copied or pickled: factor the matrix again")

    def refactor(
        self,
        matrix: Matrix | None = None,
        *,
        damping: Any = None,
        alpha: float = 0.0,
        beta: float = 0.0,
    ) -> None:
        """Factors again without a new analysis: new values in the same pattern, or a new damping.

        After an error the factor can be refactored, but not used.
        """
        values = None
        if matrix is not None:
            structure, values = split(matrix, self._structure.order)
            if not structure.matches(self._structure):
                raise ValueError("the matrix has another shape, format or pattern than the factor")
        settings = c.Damping(alpha=alpha, beta=beta)
        if damping is not None:
            vector = as_array(damping)
            if vector.shape != self.shape[1:]:
                raise ValueError(f"the damping has shape {vector.shape}, not {self.shape[1:]}")
            vector = self._ready(vector.packed(c.ROW_MAJOR))
            settings.vector, settings.memory = vector.address, vector.memory
        with self.context._turn() as handle:
            try:
                self._set_values(values or self._wrapped)
                deficient = c.solver_factor(self._solver, settings) == c.RANK_DEFICIENT
                message = c.error_message().decode()
            except NotPositiveDefiniteError as error:
                error.column = self._read_report().failed_column
                raise
            finally:
                c.context_synchronize(handle)
        if deficient:
            warnings.warn(message, RankDeficientWarning, stacklevel=_callers_level())

    @overload
    def solve(self, b: Sequence[Any]) -> NDArray[np.float64]: ...
    @overload
    def solve(self, b: Dense) -> Dense: ...
    def solve(self, b: Any) -> Any:
        """Solves for a vector, or each column of a matrix. x is float64, and lies where b does."""
        sides = as_array(b)
        if len(sides.shape) not in (1, 2) or sides.shape[0] != self.shape[0]:
            raise ValueError(f"b has shape {sides.shape}, but the matrix has {self.shape[0]} rows")
        sides = sides.packed(c.COLUMN_MAJOR)
        # Before the wait, because queued work may still use the memory that x is given.
        x = sides.empty((self.shape[1], *sides.shape[1:]))
        self._ready(sides)
        count = sides.shape[1] if len(sides.shape) == 2 else 1
        options = c.SolveOptions(count=count, b_memory=sides.memory, x_memory=x.memory)
        with self.context._turn():
            c.solver_solve(self._solver, sides.address, x.address, options)
        return x.data

    def logdet(self) -> float:
        """The natural logarithm of the determinant of A + D^2 or J'J + D^2."""
        result = c_double()
        with self.context._turn():
            c.solver_log_determinant(self._solver, result)
        return result.value

    @property
    def method(self) -> str:
        """The method in use, such as "sparse-cholesky"."""
        return c.METHODS.names[self._report().method]

    @property
    def precision(self) -> str:
        return c.PRECISIONS.names[self._report().precision]

    @property
    def rank(self) -> int | None:
        """The numerical rank, which only QR finds."""
        rank: int = self._report().rank
        return None if rank < 0 else rank

    def dependent_columns(self) -> list[int]:
        """Those that QR found dependent. For a wide matrix without damping they are rows."""
        columns, count = (c_int64 * self.shape[1])(), c_int64()
        with self.context._turn():
            c.solver_dependent_columns(self._solver, len(columns), columns, count)
        return columns[: count.value]

    def _report(self) -> c.SolverReport:
        with self.context._turn():
            return self._read_report()

    def _read_report(self) -> c.SolverReport:
        report = c.SolverReport()
        c.solver_get_report(self._solver, report)
        return report

    def _ready(self, array: Array) -> Array:
        """Every call returns with its work done, so waiting here is all that ordering takes."""
        if array.device not in (None, self.context.device):
            raise ValueError(f"an array on CUDA device {array.device} was given to {self.context}")
        array.wait()
        return array

    def _set_values(self, values: Array | None) -> None:
        if values is None:
            return
        self._ready(values)
        if values.device is not None and values.address:
            c.matrix_wrap_values(self._matrix, values.address)
            self._wrapped = values
            return
        if self._wrapped:
            # Setting the values would write into the caller's array.
            raise ValueError(
                "the factor was given a matrix on the device, so it needs another there"
            )
        c.matrix_set_values(self._matrix, values.address, c.HOST)
        # A pinned array is read later.
        c.context_synchronize(self.context._handle)


def cholesky(
    matrix: Matrix,
    *,
    lower: bool = True,
    normal: bool = False,
    damping: Any = None,
    alpha: float = 0.0,
    beta: float = 0.0,
    method: str | None = None,
    precision: Precision = "auto",
    context: Context | None = None,
) -> Factor:
    """Factors a symmetric positive definite matrix, of which only one triangle is read.

    With `normal` the matrix is a Jacobian of any shape, and the factor solves least-squares
    problems through the normal equations. `method` then may name a Schur method, or "auto".
    """
    structure, values = split(matrix)
    symmetry = c.GENERAL if normal else c.SYMMETRIC_LOWER if lower else c.SYMMETRIC_UPPER
    method = method or ("dense-cholesky" if structure.form == "dense" else "sparse-cholesky")
    factor = Factor(structure, values, symmetry, _options(method, precision), context)
    factor.refactor(damping=damping, alpha=alpha, beta=beta)
    return factor


def qr(
    matrix: Matrix,
    *,
    damping: Any = None,
    alpha: float = 0.0,
    beta: float = 0.0,
    rank_tolerance: float | None = None,
    precision: Precision = "auto",
    context: Context | None = None,
) -> Factor:
    """Factors a matrix of any shape and rank for least squares, without forming J'J.

    A column is dependent if it lies within `rank_tolerance` of its norm from the span of others.
    A wide matrix gets the solution of least norm, and takes a damping later only if it has one now.
    """
    structure, values = split(matrix)
    options = _options("dense-qr" if structure.form == "dense" else "sparse-qr", precision)
    options.damped = bool(damping is not None or alpha != 0 or beta != 0)
    if rank_tolerance is not None:
        options.rank_tolerance = rank_tolerance
    factor = Factor(structure, values, c.GENERAL, options, context)
    factor.refactor(damping=damping, alpha=alpha, beta=beta)
    return factor


@overload
def lstsq(matrix: Matrix, b: Sequence[Any], **options: Any) -> NDArray[np.float64]: ...
@overload
def lstsq(matrix: Matrix, b: Dense, **options: Any) -> Dense: ...
def lstsq(matrix: Matrix, b: Any, **options: Any) -> Any:
    """The x that minimizes |J x - b|^2 + |D x|^2. The options are those of `qr`.

    If a tall or square J is rank deficient, x is a basic solution: zero in the dependent columns.
    `numpy.linalg.lstsq` gives the one of least norm instead.
    """
    return qr(matrix, **options).solve(b)
