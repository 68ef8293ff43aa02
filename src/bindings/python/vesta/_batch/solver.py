"""The library's batch, with no gradients and no policy for failures."""

from ctypes import c_void_p
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _library as c
from .._arrays import Array, address_of, as_array
from .._context import Context
from .._errors import error_for
from .pattern import Pattern


class Systems(NamedTuple):
    """All that one factorization is made from: packed private copies, which lie side by side."""

    values: Array  # [batch, entries]
    damping: Array | None  # [batch, columns]
    alpha: Array | None  # [batch]
    beta: Array | None  # [batch]


class Outcome(NamedTuple):
    statuses: NDArray[np.int32]
    columns: NDArray[np.int64]
    message: str  # About the first system that failed; empty if none did.


def _as_columns(lines: Array, like: Any) -> Any:
    return lines.data[:, 0] if like.ndim == 2 else lines.data.swapaxes(1, 2)


class Solver:
    """Holds the factors of one `Systems` at a time, and factors whichever a call names."""

    def __init__(self, pattern: Pattern, context: Context) -> None:
        self.pattern, self.context = pattern, context
        self._values: Array | None = None
        self._factored: Systems | None = None
        self._handle = handle = c_void_p()
        context._destroy_with(self, lambda: c.batch_destroy(handle))
        matrix = c_void_p()
        with context._turn() as owner:
            try:
                pattern.structure.create_matrix(owner, pattern.symmetry, matrix)
                c.batch_analyze(matrix, None, handle)
            finally:
                c.matrix_destroy(matrix)

    def factor(self, systems: Systems) -> Outcome:
        with self.context._turn():
            return self._factor(systems)

    def solve(self, systems: Systems, sides: Any, side: int) -> tuple[Any, Outcome]:
        """For [batch, length] or [batch, length, k]. x is alike, and lies where the sides do."""
        b, x = self._vectors(sides, self.pattern.shape[1])
        options = c.BatchSolveOptions(count=b.shape[1], right_side=side, memory=b.memory)
        with self.context._turn():
            if self._factored is not systems:
                self._factor(systems)
            status = c.batch_solve(self._handle, b.address, x.address, options)
            return _as_columns(x, like=sides), self._outcome(status, b.shape[0])

    def multiply(self, systems: Systems, vectors: Any) -> Any:
        """J x, for vectors as `solve` takes them."""
        x, y = self._vectors(vectors, self.pattern.shape[0])
        with self.context._turn():
            self._use(systems.values)
            c.batch_multiply(self._handle, x.shape[1], x.address, y.address, x.memory)
        return _as_columns(y, like=vectors)

    def _vectors(self, columns: Any, result_length: int) -> tuple[Array, Array]:
        """The input as the library takes it, which is [batch, k, length], and room for a result."""
        lines = columns[:, None] if columns.ndim == 2 else columns.swapaxes(1, 2)
        given = as_array(lines).packed(c.ROW_MAJOR)
        # Before the wait, because queued work may still use the memory that the result is given.
        result = given.empty_rows((*given.shape[:2], result_length))
        return self.context._ready(given), result

    def _use(self, values: Array) -> None:
        if self._values is values:
            return
        self._values = self._factored = None
        if values.device is not None or self.context.backend == "cpu":
            c.batch_wrap_values(self._handle, values.shape[0], values.address)
        else:
            c.batch_set_values(self._handle, values.shape[0], values.address, values.memory)
        self._values = values

    def _factor(self, systems: Systems) -> Outcome:
        values = self.context._ready(systems.values)
        damping = c.BatchDamping(memory=values.memory)
        damping.vectors, damping.alphas, damping.betas = (
            None if each is None else each.address for each in systems[1:]
        )
        self._use(values)
        self._factored = None
        outcome = self._outcome(c.batch_factor(self._handle, damping), values.shape[0])
        self._factored = systems
        return outcome

    def _outcome(self, status: int, count: int) -> Outcome:
        """Raises for a failure of the whole call, as opposed to one of some systems."""
        message = "" if status == c.OK else c.error_message().decode()
        if status > c.INVALID_ARGUMENT:
            raise error_for(status, message)
        outcome = Outcome(np.empty(count, np.int32), np.empty(count, np.int64), message)
        c.batch_statuses(self._handle, address_of(outcome.statuses), address_of(outcome.columns))
        return outcome
