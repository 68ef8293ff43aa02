"""The factors of a batch, and the function that makes them."""

import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any, Literal, NamedTuple, NoReturn, get_args, overload

import numpy as np
from numpy.typing import NDArray

from .. import _library as c
from .._arrays import Array, as_array, epsilon_of, needs_gradient, require_shape, untracked
from .._context import Context, context_for
from .._errors import FailedSystemsWarning, NotPositiveDefiniteError, error_for, warn
from .._factor import Dense, Matrix
from .pattern import Pattern
from .solver import Outcome, Solver, Systems

OnFailure = Literal["warn", "raise", "ignore"]


class _Argument(NamedTuple):
    """A private copy of an argument, and the same in PyTorch's graph if it requires gradients."""

    array: Array | None = None
    source: Any = None


def _read(value: Any) -> Array:
    with untracked(value):
        return as_array(value)


def _copy(value: Any, given: Array, shape: tuple[int, ...], place: Array) -> _Argument:
    """`given` is `value`, read. It is broadcast or reshaped to `shape`, and put beside `place`."""
    own_shape = given.shape if len(given.shape) > len(shape) else shape
    if needs_gradient(value):
        torch = sys.modules["torch"]
        source = value.double().expand(own_shape).clone(memory_format=torch.contiguous_format)
        source = source.view(shape)
        return _Argument(as_array(place.beside(source.detach())), source)
    copy = place.empty_rows(shape)
    with place.selected():
        copy.data.reshape(own_shape)[...] = place.beside(given.data)
    return _Argument(copy)


def _damping_term(name: str, value: Any, shape: tuple[int, ...], place: Array) -> _Argument:
    """One for each system, or one that they all share."""
    if value is None or (isinstance(value, float | int) and len(shape) == 1 and value == 0):
        return _Argument()
    given = _read(value)
    require_shape(name, given.shape, shape, shape[1:])
    return _copy(value, given, shape, place)


class BatchFactor:
    """The factors of many systems with one pattern. Make one with `cholesky_batch`.

    `status`, `success` and `failed_columns` tell of the last factorization or solve.
    """

    def __init__(self, pattern: Pattern, context: Context, on_failure: OnFailure) -> None:
        if on_failure not in get_args(OnFailure):
            choices = ", ".join(get_args(OnFailure))
            raise ValueError(f"on_failure is {on_failure!r}, not one of {choices}")
        self.context, self._on_failure = context, on_failure
        # A backward pass keeps the solver, never this object. The values below may come from an
        # earlier solution, and no collector finds a cycle that runs through PyTorch's graph.
        self._solver = Solver(pattern, context)
        self._values = _Argument()
        self._sources: list[Any] = []
        self._systems: Systems
        self._outcome: Outcome
        self._failed_factors = 0

    def __reduce__(self) -> NoReturn:
        raise TypeError("a vesta.BatchFactor cannot be copied or pickled: factor the values again")

    def refactor(
        self, values: Any = None, *, damping: Any = None, alpha: Any = 0.0, beta: Any = 0.0
    ) -> None:
        """Factors again without a new analysis: any number of new systems, or new dampings."""
        kept = self._values if values is None else self._copy_values(values)
        assert kept.array is not None
        count, columns = kept.array.shape[0], self._solver.pattern.shape[1]
        terms = (
            _damping_term("the damping", damping, (count, columns), kept.array),
            _damping_term("alpha", alpha, (count,), kept.array),
            _damping_term("beta", beta, (count,), kept.array),
        )
        systems = Systems(kept.array, *(term.array for term in terms))
        self._outcome = self._solver.factor(systems)  # If this raises, the last systems stay.
        self._values, self._systems = kept, systems
        self._sources = [each.source for each in (kept, *terms)]
        self._failed_factors = int(np.count_nonzero(self._outcome.statuses))
        if self._failed_factors > 0:
            self._report_failures()

    def _copy_values(self, values: Any) -> _Argument:
        pattern, given = self._solver.pattern, _read(values)
        kept = _copy(values, given, (pattern.count_systems(given.shape), pattern.entries), given)
        assert kept.array is not None
        pattern.check_symmetry(kept.array, epsilon_of(values))
        return kept

    @overload
    def solve(self, b: Sequence[Any]) -> NDArray[np.float64]: ...
    @overload
    def solve(self, b: Dense) -> Dense: ...
    def solve(self, b: Any) -> Any:
        """Solves for b [batch, rows] or [batch, rows, k]. x is float64, and lies where b does.

        The x of a system that fails is NaN.
        """
        sides = _read(b)
        require_shape("b", sides.shape, self.shape[:2], (*self.shape[:2], None))
        if any(map(needs_gradient, [b, *self._sources])):
            gradients = import_module(".gradients", __package__)
            x, self._outcome = gradients.solve(self._solver, self._systems, self._sources, b)
        else:
            x, self._outcome = self._solver.solve(self._systems, sides.data, c.RESIDUAL_SIDE)
        # Failed factors have been warned of.
        known = self._failed_factors if self._on_failure == "warn" else 0
        if np.count_nonzero(self._outcome.statuses) > known:
            self._report_failures()
        return x

    def _report_failures(self) -> None:
        statuses, columns, message = self._outcome
        if self._on_failure == "warn":
            warn(message, FailedSystemsWarning)
        elif self._on_failure == "raise":
            first = np.flatnonzero(statuses)[0]
            error = error_for(int(statuses[first]), message)
            if isinstance(error, NotPositiveDefiniteError):
                error.column = int(columns[first])
            raise error

    @property
    def shape(self) -> tuple[int, ...]:
        """(batch, rows, columns)"""
        return (self._systems.values.shape[0], *self._solver.pattern.shape)

    @property
    def success(self) -> Any:
        """[batch] booleans, which lie where the values did."""
        return self._systems.values.upload(self._outcome.statuses == c.OK)

    @property
    def status(self) -> NDArray[np.int32]:
        """[batch] The numbers of vesta/status.h, such as 100 for "not positive definite"."""
        return self._outcome.statuses.copy()

    @property
    def failed_columns(self) -> NDArray[np.int64]:
        """[batch] Where each system is not positive definite, or -1."""
        return self._outcome.columns.copy()


def cholesky_batch(
    pattern: Matrix | None,
    values: Any,
    *,
    lower: bool | None = None,
    normal: bool = False,
    damping: Any = None,
    alpha: Any = 0.0,
    beta: Any = 0.0,
    on_failure: OnFailure = "warn",
    context: Context | None = None,
) -> BatchFactor:
    """Factors many positive definite matrices that share a pattern, with one analysis.

    `pattern` is a CSR, CSC or BSR matrix, whose own values are ignored. `values` is [batch,
    entries], in the order in which the pattern stores them. With None for a pattern the systems are
    dense, and `values` is [batch, rows, columns]. A pattern is one triangle or the whole matrix.
    Two triangles that differ by more than rounding are refused, unless `lower` says which to read.

    With `normal` the matrices are Jacobians, and the factors solve least-squares problems.

    `damping` is [batch, columns], `alpha` and `beta` are [batch], and each may also be one that all
    systems share. A system that fails spoils no other: `on_failure` says what else happens.
    """
    given = _read(values)
    layout = Pattern(pattern, given.shape, normal, lower)
    factor = BatchFactor(layout, context_for(context, given.device), on_failure)
    factor.refactor(values, damping=damping, alpha=alpha, beta=beta)
    return factor
