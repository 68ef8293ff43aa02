"""A batch's solutions in PyTorch's graph, by the formulas that _autograd.py cites.

The backward pass solves with the factors of the forward pass. If the solver has gone on to other
systems, as in an unrolled optimizer, it factors those of the forward pass again.
"""

from functools import cached_property
from typing import Any

import torch

from .. import _library as c
from .._arrays import Array, as_array, is_tensor
from .._autograd import first_order
from .solver import Outcome, Solver, Systems


class _Adjoint:
    """The gradients of one solve. Vectors are [batch, length, k], and y solves H y = g."""

    def __init__(self, solver: Solver, systems: Systems, b: Any, x: Any, g: Any) -> None:
        self._solver, self._systems, self._pattern = solver, systems, solver.pattern
        self._is_general = solver.pattern.symmetry == c.GENERAL
        self._b, self._x, self._place = b, x, as_array(x)
        self._y = solver.solve(systems, g, c.NORMAL_SIDE)[0]

    def _beside(self, array: Array | None) -> Any:
        assert array is not None
        return self._place.beside(array.data)

    @cached_property
    def _image(self) -> Any:
        return self._solver.multiply(self._systems, self._y)

    @cached_property
    def _of_shift(self) -> Any:
        """With respect to what the damping adds to the diagonal."""
        return -(self._x * self._y).sum(2)

    def _outer(self, u: Any, v: Any) -> Any:
        """The stored entries of u v'."""
        if self._pattern.structure.form == "dense":
            return (u @ v.mT).flatten(1)
        rows, columns = self._pattern.rows, self._pattern.columns
        return (u[:, rows.beside(self._place)] * v[:, columns.beside(self._place)]).sum(2)

    @cached_property
    def _through_diagonal(self) -> Any:
        """For each value v, its term of H's diagonal times the shift's gradient, divided by v."""
        rows, columns = (
            each.beside(self._place) for each in (self._pattern.rows, self._pattern.columns)
        )
        if self._is_general:
            return self._beside(self._systems.values) * self._of_shift[:, columns]
        return (rows == columns) * self._of_shift[:, columns]

    def of_b(self) -> Any:
        return self._image if self._is_general else self._y

    def of_values(self) -> Any:
        x, y = self._x, self._y
        if self._is_general:
            misfit = self._b - self._solver.multiply(self._systems, x)
            gradient = self._outer(misfit, y) - self._outer(self._image, x)
        else:
            both = self._outer(x, y) + self._outer(y, x)
            gradient = both / -2 * self._pattern.multiplicities.beside(self._place)
        if self._systems.alpha is None:
            return gradient
        power = 2 if self._is_general else 1
        return (
            gradient + power * self._beside(self._systems.alpha)[:, None] * self._through_diagonal
        )

    def of_damping(self) -> Any:
        return 2 * self._beside(self._systems.damping) * self._of_shift

    def of_alpha(self) -> Any:
        terms = self._beside(self._systems.values) * self._through_diagonal
        # A triangle that is not read may hold anything.
        return terms.where(self._through_diagonal != 0, 0.0).sum(1)

    def of_beta(self) -> Any:
        return self._of_shift.sum(1)


class _Solve(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, solver: Solver, systems: Systems, outcomes: list[Outcome], b: Any, *sources: Any
    ) -> Any:
        x, outcome = solver.solve(systems, b, c.RESIDUAL_SIDE)
        outcomes.append(outcome)
        x = x.clone()  # A view could not be changed in place.
        ctx.solver, ctx.systems, ctx.solved = solver, systems, outcome.statuses == c.OK
        ctx.devices = [None if each is None else each.device for each in (b, *sources)]
        ctx.save_for_backward(b, x)
        return x

    @staticmethod
    @first_order
    def backward(ctx: Any, g: Any) -> tuple[Any, ...]:
        """A system that failed has gradients of zero, so that it spoils no shared parameter."""
        b, x = ctx.saved_tensors
        vectors = (each if each.ndim == 3 else each[..., None] for each in (b, x, g))
        adjoint = _Adjoint(ctx.solver, ctx.systems, *vectors)
        rules = (
            lambda: adjoint.of_b().reshape(b.shape),
            adjoint.of_values,
            adjoint.of_damping,
            adjoint.of_alpha,
            adjoint.of_beta,
        )
        gradients: list[Any] = [None] * 3
        for rule, is_wanted, device in zip(
            rules, ctx.needs_input_grad[3:], ctx.devices, strict=True
        ):
            gradient = rule().to(device) if is_wanted else None
            if gradient is not None and not ctx.solved.all():
                gradient = gradient.clone()
                gradient[torch.from_numpy(~ctx.solved).to(device)] = 0
            gradients.append(gradient)
        return tuple(gradients)


def solve(solver: Solver, systems: Systems, sources: list[Any], b: Any) -> tuple[Any, Outcome]:
    """`sources` follow the fields of `systems`. x is a tensor even if b is none."""
    if not is_tensor(b):
        tracked = next(each for each in sources if each is not None)
        b = as_array(tracked.detach()).beside(as_array(b).data)
    outcomes: list[Outcome] = []
    return _Solve.apply(solver, systems, outcomes, b, *sources), outcomes[0]
