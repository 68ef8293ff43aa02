"""The caller's functions as a problem of the library's, and its minimization."""

from collections.abc import Callable
from ctypes import c_void_p
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.ctypeslib import as_array as view

from .. import _library as c
from .._arrays import address_of
from .._callbacks import Callbacks, Progress
from .._context import Context, spare_context
from .box import Box
from .layouts import BlockLayout, DenseLayout, with_rows_scaled
from .losses import Loss

# With fewer entries in the Jacobian, a step takes the CPU less time than a card's launches do.
_ENTRIES_FOR_A_CARD = 100_000


@dataclass
class Point:
    x: Any
    f: Any
    loss: Loss | None
    jacobian: Any = None

    @property
    def cost(self) -> float:
        return float(self.f @ self.f / 2 if self.loss is None else self.loss.costs.sum())


class Ending(NamedTuple):
    reason: str  # One of the library's, or "max-nfev" or "callback".
    message: str


class Descent:
    """`present` is the last point that has a Jacobian, which is the last that was accepted."""

    def __init__(
        self,
        residuals: Callable[[Any], Any],
        jacobian: Callable[[Any, Any], Any],
        loss: Callable[[Any], Loss] | None,
        box: Box,
        first_residuals: Any,
        max_evaluations: int,
    ) -> None:
        self._residuals, self._jacobian, self._loss, self._box = residuals, jacobian, loss, box
        self._max_evaluations = max_evaluations
        self.evaluations, self.jacobians, self.iterations = 1, 0, 0
        self.present = self._point(box.start, first_residuals)
        self._trials: list[Point] = []
        self._linearize(self.present)
        first = self.present.jacobian
        self._layout: Any = (
            DenseLayout(first) if isinstance(first, np.ndarray) else BlockLayout(first)
        )
        self._interruption: str | None = None

    def _point(self, x: Any, f: Any) -> Point:
        return Point(x.copy(), f, self._loss(f) if self._loss else None)

    def _known(self, x: Any) -> Point | None:
        """The library asks again for the residuals of a point that it accepts."""
        return next(
            (point for point in (*self._trials, self.present) if np.array_equal(point.x, x)), None
        )

    def _try(self, x: Any) -> Point:
        self.evaluations += 1
        self._trials = [self._point(x, self._residuals(x)), *self._trials[:2]]
        return self._trials[0]

    def _linearize(self, point: Point) -> None:
        if point is not self.present or point.jacobian is None:
            self.present.jacobian = None  # The function may write every Jacobian into one array.
            self.jacobians += 1
            point.jacobian, self.present = self._jacobian(point.x, point.f), point

    def _interrupt(self, reason: str) -> int:
        self._interruption = reason
        return c.CANCELLED

    def _evaluate(self, request: c.Evaluation) -> int:
        x = view(request.parameters, self.present.x.shape)
        point = self._known(x)
        if point is None and self.evaluations >= self._max_evaluations and not request.jacobian:
            return self._interrupt("max-nfev")
        point = point or self._try(x)
        residuals, weights = view(request.residuals, point.f.shape), None
        residuals[:] = point.f
        if point.loss:
            if not np.isfinite(point.f).all():
                return c.NOT_FINITE  # A bounded loss would hide that.
            weights = point.loss.step_weights()
            residuals *= point.loss.slopes / weights
            view(request.costs, point.f.shape)[:] = point.loss.costs
        if not request.jacobian:
            return c.OK
        self._linearize(point)
        jacobian = point.jacobian if weights is None else with_rows_scaled(point.jacobian, weights)
        if self._layout.write(jacobian, view(request.jacobian, (self._layout.count,))):
            return c.OK
        return self._interrupt("pattern")

    def _minimize(
        self, context: Context, options: c.MinimizeOptions, watch: Callable[[Progress], bool]
    ) -> Ending:
        def report(state: c.Progress) -> int:
            if state.iteration == 0 and self.iterations > 0:
                return c.OK
            self.iterations += state.iteration > 0
            stops = watch(Progress.of(state)._replace(iteration=self.iterations))
            return self._interrupt("callback") if stops else c.OK

        callbacks, summary, matrix = Callbacks(), c.MinimizeSummary(), c_void_p()
        options.progress = c.ProgressCallback(callbacks.guard(report))
        problem = c.Problem(
            evaluate=c.EvaluateCallback(callbacks.guard(self._evaluate)),
            cost_terms=len(self.present.f) if self._loss else 0,
        )
        if self._box.has_bounds:
            problem.lower_bounds = address_of(self._box.lower)
            problem.upper_bounds = address_of(self._box.upper)
        x, self._interruption = self.present.x.copy(), None
        with context._turn() as handle:
            try:
                self._layout.create_matrix(handle, matrix)
                problem.jacobian = matrix
                _, message = callbacks.minimize(
                    c.minimize, problem, options, address_of(x), c.HOST, summary
                )
            finally:
                c.matrix_destroy(matrix)
        if self._interruption != "pattern":
            self._linearize(self._known(x) or self._try(x))
        return Ending(self._interruption or c.STOP_REASONS.names[summary.stop_reason], message)

    def run(
        self, context: Context | None, options: c.MinimizeOptions, watch: Callable[[Progress], bool]
    ) -> Ending:
        """Starts again, with a new analysis, wherever the Jacobian outgrows its pattern."""
        if context is None:
            with spare_context(on_cpu=self._layout.count < _ENTRIES_FOR_A_CARD) as spare:
                return self.run(spare, options, watch)
        while (ending := self._minimize(context, options, watch)).reason == "pattern":
            self._layout = self._layout.including(self.present.jacobian)
        return ending
