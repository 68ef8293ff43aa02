"""Reusable factors, and the functions that make them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from ctypes import c_double, c_int64, c_void_p
from importlib import import_module
from typing import Any, Literal, NoReturn, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from . import _library as c
from ._arrays import (
    Array,
    address_of,
    as_array,
    as_pairs,
    epsilon_of,
    needs_gradient,
    refuse_masks_and_gradients,
    untracked,
)
from ._context import Context, context_for
from ._errors import NotPositiveDefiniteError, warn_of_rank
from ._gradients import Source, differentiable, track
from ._matrices import split

Matrix = Any  # Dense or sparse, of NumPy, SciPy, PyTorch or CuPy.
Dense = TypeVar("Dense")
Precision = Literal["auto", "double", "single", "mixed", "extra"]


class Factor:
    """The factor of A + D^2 for a symmetric A, or of J'J + D^2 for any other J.

    D^2 = damping^2 + alpha * diag + beta, where `damping` is a vector and diag is the diagonal of A
    or of J'J. Make one with `cholesky` or `qr`.
    """

    def __init__(
        self,
        matrix: Matrix,
        symmetry: int | None,
        methods: tuple[str, str],
        options: c.SolverOptions,
        copy: bool,
        context: Context | None,
    ) -> None:
        """A symmetry of None is found from the values. `methods` are for dense and for sparse."""
        with untracked(matrix):
            structure, values = split(matrix)
        options.method = c.METHODS.value(methods[structure.form != "dense"])
        self.context = context_for(context, values.device)
        self.shape = structure.shape
        self._structure = structure
        self._finds_triangle = symmetry is None
        if symmetry is None:
            symmetry = structure.triangle_holding(values, epsilon_of(matrix))
        source = track(matrix, structure, symmetry)
        self._symmetry = symmetry = structure.fuller_triangle if symmetry is None else symmetry
        self._place = values.empty((0,))  # Results lie where the first matrix did.
        self._is_least_norm = bool(options.minimum_norm) or (
            self.shape[0] < self.shape[1] and not options.damped
        )
        # For gradients: the tensor that the values came from, the damping's share of the diagonal,
        # and how many factorizations there have been.
        self._source, self._alpha, self._version = source, 0.0, 0
        self._copies = copy
        # Without `copy`: the caller's matrix on the device, and the values that the library reads.
        self._borrowed: tuple[Matrix, Array] | None = None
        self._matrix, self._solver = handles = c_void_p(), c_void_p()

        def destroy() -> None:
            c.solver_destroy(handles[1])
            c.matrix_destroy(handles[0])

        self.context._destroy_with(self, destroy)
        structure.keep()
        with self.context._turn() as handle:
            structure.create_matrix(handle, symmetry, self._matrix)
            self._set_values(matrix, values)
            c.solver_analyze(self._matrix, options, self._solver)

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
        """Factors again without a new analysis: with new values, or a new damping.

        A sparse matrix may lack entries that the first one had. After an error of the library the
        factor can be refactored, but not used.
        """
        if matrix is None and self._borrowed:
            matrix = self._borrowed[0]
        values, source = (None, None) if matrix is None else self._arrange(matrix)
        self._factor(damping, alpha, beta, matrix, values, source)

    def _factor(
        self,
        damping: Any,
        alpha: float,
        beta: float,
        matrix: Matrix = None,
        values: Array | None = None,
        source: Source | None = None,
    ) -> None:
        refuse_masks_and_gradients((alpha, beta))
        settings = c.Damping(alpha=alpha, beta=beta)
        if damping is not None:
            vector = as_array(damping)
            if vector.shape != self.shape[1:]:
                raise ValueError(f"the damping has shape {vector.shape}, not {self.shape[1:]}")
            vector = self.context._ready(vector.packed(c.ROW_MAJOR))
            settings.vector, settings.memory = vector.address, vector.memory
        with self._factoring() as handle:
            self._alpha, self._version = settings.alpha, self._version + 1
            try:
                if values is not None:
                    self._set_values(matrix, values)
                    self._source = source
                deficiency = c.rank_message(c.solver_factor(self._solver, settings))
            finally:
                c.context_synchronize(handle)
        warn_of_rank(deficiency)

    @overload
    def solve(self, b: Sequence[Any]) -> NDArray[np.float64]: ...
    @overload
    def solve(self, b: Dense) -> Dense: ...
    def solve(self, b: Any) -> Any:
        """Solves for a vector, or each column of a matrix. x is float64, and lies where b does."""
        if needs_gradient(b) or self._is_tracked():
            return differentiable().solve(self, b)
        return self._solve(b)

    def _is_tracked(self) -> bool:
        return self._source is not None and needs_gradient(self._source.values)

    def _solve(self, b: Any, side: int = c.RESIDUAL_SIDE, call: Any = c.solver_solve) -> Any:
        sides, rows = as_array(b), self.shape[side == c.NORMAL_SIDE]
        if len(sides.shape) not in (1, 2) or sides.shape[0] != rows:
            raise ValueError(f"b has shape {sides.shape}, but the matrix has {rows} rows")
        sides = sides.packed(c.COLUMN_MAJOR)
        # Before the wait, because queued work may still use the memory that x is given.
        x = sides.empty((self.shape[1], *sides.shape[1:]))
        self.context._ready(sides)
        count = sides.shape[1] if len(sides.shape) == 2 else 1
        options = c.SolveOptions(
            count=count, b_memory=sides.memory, x_memory=x.memory, right_side=side
        )
        with self._factoring():
            deficiency = c.rank_message(call(self._solver, sides.address, x.address, options))
        warn_of_rank(deficiency)
        return x.data

    def logdet(self) -> Any:
        """The natural logarithm of the determinant of A + D^2 or J'J + D^2.

        It is a float, or a tensor if the matrix requires gradients.
        """
        return differentiable().logdet(self) if self._is_tracked() else self._logdet()

    def _logdet(self) -> float:
        result = c_double()
        with self._factoring():
            deficiency = c.rank_message(c.solver_log_determinant(self._solver, result))
        warn_of_rank(deficiency)
        return result.value

    def covariance(self, pairs: Any = None) -> Any:
        """Entries of the inverse of A + D^2 or J'J + D^2, which lie where the matrix did.

        `pairs` holds indices, or pairs of them; the default is the diagonal. Those of a BSR matrix
        count blocks, and each gives a block. It needs a Cholesky or Schur method.
        """
        self._refuse_gradients("a covariance")
        size = self._structure.block[1]
        indices = as_pairs(pairs, (self.shape[1] // size,) * 2)
        rows, columns = map(address_of, indices)
        options = c.CovarianceOptions(
            pair_count=indices.shape[1], row_blocks=rows, column_blocks=columns
        )
        block = (size, size) if self._structure.form == "bsr" else ()
        result = self.context._ready(self._place.empty_rows((indices.shape[1], *block)))
        plan = c_void_p()
        with self._factoring():
            try:
                c.covariance_analyze(self._solver, options, plan)
                deficiency = c.rank_message(
                    c.covariance_compute(plan, result.address, result.memory)
                )
            finally:
                c.covariance_destroy(plan)
        warn_of_rank(deficiency)
        return result.data

    def permutation(self) -> NDArray[np.int64]:
        """The p for which H[p][:, p] is L L', where H is A + D^2 or J'J + D^2."""
        order = np.empty(self.shape[1], np.int64)
        with self._factoring():
            c.solver_permutation(self._solver, address_of(order))
        return order

    def L(self) -> Any:
        """The lower triangular factor, on the host: NumPy's if dense, and else SciPy's CSC."""
        self._refuse_gradients("L")
        order, entries = c_int64(), c_int64()
        with self._factoring():
            c.solver_factor_size(self._solver, order, entries)
            starts = np.empty(order.value + 1, np.int64)
            rows, values = np.empty(entries.value, np.int32), np.empty(entries.value)
            c.solver_export_factor(self._solver, *map(address_of, (starts, rows, values)))
        rows, values, shape = rows[: starts[-1]], values[: starts[-1]], (order.value,) * 2
        if self._structure.form != "dense":
            return import_module("scipy.sparse").csc_array((values, rows, starts), shape)
        dense = np.zeros(shape, order="F")
        dense[rows, np.repeat(np.arange(order.value), np.diff(starts))] = values
        return dense

    def solve_L(self, b: Any) -> Any:
        """Solves L x = b, as `solve` does. It does not permute."""
        self._refuse_gradients("a half solve")
        return self._solve(b, c.NORMAL_SIDE, c.solver_solve_l)

    def solve_Lt(self, b: Any) -> Any:
        """Solves L'x = b, as `solve` does. It does not permute."""
        self._refuse_gradients("a half solve")
        return self._solve(b, c.NORMAL_SIDE, c.solver_solve_lt)

    def _refuse_gradients(self, result: str) -> None:
        if self._is_tracked():
            raise ValueError(f"Vesta has no gradients of {result}: use torch.no_grad()")

    @property
    def method(self) -> str:
        """The method in use, such as "sparse-cholesky". With "auto" it may later become QR."""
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

    @contextmanager
    def _factoring(self) -> Iterator[c_void_p]:
        """A turn for a call that factors, or that may be the first to find the matrix singular."""
        with self.context._turn() as handle:
            try:
                yield handle
            except NotPositiveDefiniteError as error:
                error.column = self._read_report().failed_column
                raise

    def _report(self) -> c.SolverReport:
        with self.context._turn():
            return self._read_report()

    def _read_report(self) -> c.SolverReport:
        report = c.SolverReport()
        c.solver_get_report(self._solver, report)
        return report

    def _arrange(self, matrix: Matrix) -> tuple[Array, Source | None]:
        """A later matrix's values, laid out as those of the first were."""
        own = self._structure
        with untracked(matrix):
            given, values = split(matrix, own.order)
        if not given.is_like(own):
            raise ValueError("the matrix has another shape, format or pattern than the factor")
        if given.matches(own):
            given = own
        triangle: int | None = self._symmetry
        if self._finds_triangle:
            triangle = given.triangle_holding(values, epsilon_of(matrix))
        transpose = triangle not in (None, self._symmetry)
        return own.arrange(given, values, self._symmetry, transpose), track(matrix, given, triangle)

    def _set_values(self, matrix: Matrix, values: Array) -> None:
        self.context._ready(values)
        if not self._copies and values.device is not None and values.address:
            c.matrix_wrap_values(self._matrix, values.address)
            self._borrowed = matrix, values
            return
        if self._borrowed:
            # Setting the values would write into the caller's array.
            raise ValueError("the factor borrows a matrix on the device, so it needs another there")
        c.matrix_set_values(self._matrix, values.address, values.memory)
        # An array that is pinned, or on the device, is read later.
        c.context_synchronize(self.context._handle)


def cholesky(
    matrix: Matrix,
    *,
    lower: bool | None = None,
    normal: bool = False,
    damping: Any = None,
    alpha: float = 0.0,
    beta: float = 0.0,
    method: str | None = None,
    precision: Precision = "auto",
    copy: bool = True,
    context: Context | None = None,
) -> Factor:
    """Factors a symmetric positive definite matrix: the whole of it, or either triangle alone.

    Two triangles that differ by more than rounding are refused, unless `lower` says which to read.

    With `normal` the matrix is a Jacobian of any shape, and the factor solves least-squares
    problems through the normal equations. The default `method` is then "auto", which gives six
    digits or an error; a Cholesky or Schur method that is named does not refine its solutions.

    Without `copy`, values on a device are used where they lie. Leave them unchanged until the next
    `refactor`, which reads them again.
    """
    triangle = None if lower is None else c.SYMMETRIC_LOWER if lower else c.SYMMETRIC_UPPER
    options = c.SolverOptions(precision=c.PRECISIONS.value(precision))
    symmetry = c.GENERAL if normal else triangle
    method = method or ("auto" if normal else None)
    methods = (method, method) if method else ("dense-cholesky", "sparse-cholesky")
    factor = Factor(matrix, symmetry, methods, options, copy, context)
    factor._factor(damping, alpha, beta)
    return factor


def qr(
    matrix: Matrix,
    *,
    damping: Any = None,
    alpha: float = 0.0,
    beta: float = 0.0,
    rank_tolerance: float | None = None,
    minimum_norm: bool = False,
    precision: Precision = "auto",
    copy: bool = True,
    context: Context | None = None,
) -> Factor:
    """Factors a matrix of any shape and rank for least squares, without forming J'J.

    A column is dependent if it lies within `rank_tolerance` of its norm from the span of others.
    At deficient rank the solution is zero in the dependent columns, or with `minimum_norm` the one
    of least norm. A wide matrix gets that anyway, and takes a damping later only if it has one now.
    `copy` is as for `cholesky`.
    """
    options = c.SolverOptions(precision=c.PRECISIONS.value(precision))
    options.minimum_norm = bool(minimum_norm)
    options.damped = bool(damping is not None or alpha != 0 or beta != 0)
    if rank_tolerance is not None:
        options.rank_tolerance = rank_tolerance
    factor = Factor(matrix, c.GENERAL, ("dense-qr", "sparse-qr"), options, copy, context)
    factor._factor(damping, alpha, beta)
    return factor


@overload
def lstsq(matrix: Matrix, b: Sequence[Any], **options: Any) -> NDArray[np.float64]: ...
@overload
def lstsq(matrix: Matrix, b: Dense, **options: Any) -> Dense: ...
def lstsq(matrix: Matrix, b: Any, **options: Any) -> Any:
    """The x of least norm that minimizes |J x - b|^2 + |D x|^2. The options are those of `qr`."""
    defaults: dict[str, Any] = {"minimum_norm": True, "copy": _outlives_call(matrix, b)}
    return qr(matrix, **defaults | options).solve(b)


@overload
def solve(matrix: Matrix, b: Sequence[Any], **options: Any) -> NDArray[np.float64]: ...
@overload
def solve(matrix: Matrix, b: Dense, **options: Any) -> Dense: ...
def solve(matrix: Matrix, b: Any, **options: Any) -> Any:
    """The x of (A + D^2) x = b, for a positive definite A. The options are those of `cholesky`."""
    defaults: dict[str, Any] = {"copy": _outlives_call(matrix, b)}
    return cholesky(matrix, **defaults | options).solve(b)


def logdet(matrix: Matrix, **options: Any) -> Any:
    """The logarithm of the determinant, as from a factor. The options are those of `cholesky`."""
    defaults: dict[str, Any] = {"copy": _outlives_call(matrix), "precision": "double"}
    return cholesky(matrix, **defaults | options).logdet()


def _outlives_call(*arguments: Any) -> bool:
    """Unless a gradient keeps the factor, nothing can change the values that it borrows."""
    return any(map(needs_gradient, arguments))
