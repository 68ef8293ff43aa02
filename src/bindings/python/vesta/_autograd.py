"""Solutions and determinants in PyTorch's graph. The backward pass reuses the factor.

H is the damped A or J'J, g the gradient with respect to x, and y the solution of H y = g. Giles,
"Collected matrix derivative results for forward and reverse mode algorithmic differentiation"
(2008), has the formulas for A; Golub and Pereyra, "The differentiation of pseudo-inverses and
nonlinear least squares problems whose variables separate" (1973), has those for J.
"""

from collections.abc import Callable
from functools import cached_property, wraps
from typing import Any

import numpy as np
import torch

from . import _library as c
from ._arrays import as_array, is_tensor, untracked
from ._factor import Factor
from ._products import multiply

# Columns of the inverse are solved for in panels of at most this many numbers.
_PANEL_ENTRIES = 1 << 22


class _Entries:
    """The stored entries of a matrix, with the row and the column of each."""

    def __init__(self, factor: Any) -> None:
        self._factor, source = factor, factor._source
        self.values, self._structure = source.values.detach(), source.structure
        self.is_dense = self._structure.form == "dense"
        if self.is_dense:
            rows, columns = np.indices(self._structure.shape, sparse=True)
        else:
            self.cells = self._structure.cells()
            (height, width), within = self._structure.block, np.indices(self._structure.block)
            rows = (self.cells.rows[:, None, None] * height + within[0]).reshape(self.values.shape)
            columns = (self.cells.columns[:, None, None] * width + within[1]).reshape(rows.shape)
        self.rows, self.columns = self.upload(rows), self.upload(columns)

    def upload(self, array: Any) -> Any:
        return torch.from_numpy(array).to(self.values.device)

    def outer(self, u: Any, v: Any) -> Any:
        """The stored entries of u v'."""
        return u @ v.T if self.is_dense else (u[self.rows] * v[self.columns]).sum(-1)

    def times(self, v: Any, transposed: bool = False) -> Any:
        """J v or J'v. The library's sparse sums repeat bit for bit, unlike those of a scatter."""
        if self.is_dense:
            return (self.values.T if transposed else self.values) @ v
        return multiply(self._factor, v, transposed)

    @cached_property
    def _lacks_mirror(self) -> Any:
        if self.is_dense:
            return 0
        lacks = self.cells.find(self.cells.columns, self.cells.rows) < 0
        return self.upload(lacks.reshape(-1, *[1] * (self.values.ndim - 1)))

    def from_symmetric(self, gradient: Any, symmetry: int | None, alpha: float) -> Any:
        """From the symmetric gradient with respect to H: an entry counts as often as it enters."""
        if symmetry is None:
            counts = 1 + self._lacks_mirror
        else:
            is_below = self.rows > self.columns
            counts = 2 * (is_below if symmetry == c.SYMMETRIC_LOWER else ~is_below)
        return torch.where(self.rows == self.columns, (1 + alpha) * gradient, counts * gradient)


def _remember(ctx: Any, factor: Factor) -> None:
    ctx.factor, ctx.version = factor, factor._version


def _recall(ctx: Any) -> Any:
    if ctx.factor._version != ctx.version:
        raise RuntimeError(
            "the factor was refactored before the backward pass that needs it: make a new factor "
            "for each matrix that a gradient passes through"
        )
    return ctx.factor


class _Final(torch.autograd.Function):
    """A gradient that is tied to all that it depends on, and refuses to be differentiated."""

    @staticmethod
    def forward(ctx: Any, gradient: Any, *_: Any) -> Any:
        return gradient.clone()

    @staticmethod
    def backward(ctx: Any, _: Any) -> None:
        raise RuntimeError("Vesta has no second derivatives: detach the first ones")


def first_order(backward: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """PyTorch's `once_differentiable` cuts the graph, so a second derivative would lack a term."""

    @wraps(backward)
    def wrapped(ctx: Any, g: Any) -> Any:
        with torch.no_grad():
            gradients = backward(ctx, g)
        if not torch.is_grad_enabled():
            return gradients
        return tuple(
            None if each is None else _Final.apply(each, g, *ctx.saved_tensors)
            for each in gradients
        )

    return wrapped


def _solve_gradient(factor: Any, b: Any, x: Any, g: Any, y: Any) -> Any:
    """With respect to the stored entries. The vectors are the columns of matrices."""
    entries, symmetry = _Entries(factor), factor._source.symmetry
    b, x, g, y = (each.to(entries.values) for each in (b, x, g, y))
    if symmetry != c.GENERAL:
        both = entries.outer(y, x) + entries.outer(x, y)
        return entries.from_symmetric(both / -2, symmetry, factor._alpha)
    image = entries.times(y)
    gradient = entries.outer(b - entries.times(x), y) - entries.outer(image, x)
    if factor._alpha:
        gradient -= 2 * factor._alpha * entries.values * (x * y).sum(1)[entries.columns]
    if factor._is_least_norm and factor.rank not in (None, factor.shape[1]):
        # The null space turns with the matrix.
        multipliers = entries.times(factor._solve(x, c.NORMAL_SIDE))
        gradient += entries.outer(multipliers, g - entries.times(image, transposed=True))
    return gradient


class _Solve(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, factor: Factor, _: Any, b: Any) -> Any:
        _remember(ctx, factor)
        # A view could not be changed in place.
        x = factor._solve(b).clone()
        ctx.save_for_backward(b, x)
        return x

    @staticmethod
    @first_order
    def backward(ctx: Any, g: Any) -> tuple[None, Any, Any]:
        factor, (b, x) = _recall(ctx), ctx.saved_tensors
        y = factor._solve(g, c.NORMAL_SIDE)
        _, wants_values, wants_b = ctx.needs_input_grad
        columns = (each if each.ndim == 2 else each[:, None] for each in (b, x, g, y))
        of_values = _solve_gradient(factor, *columns) if wants_values else None
        if wants_b and factor._symmetry == c.GENERAL:
            y = multiply(factor, y)
        return None, of_values, y if wants_b else None


def _by_panels(factor: Any, entries: _Entries, is_general: bool) -> Any:
    """With Z the inverse of H, the stored entries of Z, or of  J Z + alpha J diag(Z)."""
    count, result = factor.shape[1], torch.empty_like(entries.values)
    rows, columns = torch.broadcast_tensors(entries.rows, entries.columns)
    width = (
        count if entries.is_dense else max(1, _PANEL_ENTRIES // max(*factor.shape, result.numel()))
    )
    for first in range(0, count, max(1, width)):
        units = result.new_zeros(count, min(width, count - first))
        units.diagonal(-first).fill_(1)
        panel = factor._solve(units, c.NORMAL_SIDE)
        inside = (columns >= first) & (columns < first + width)
        i, j = rows[inside], columns[inside] - first
        if is_general:
            damped = factor._alpha * entries.values[inside] * panel.diagonal(-first)[j]
            result[inside] = entries.times(panel)[i, j] + damped
        else:
            result[inside] = panel[i, j]
    return result


def _logdet_gradient(factor: Any) -> Any:
    entries, symmetry = _Entries(factor), factor._source.symmetry
    if symmetry == c.GENERAL:
        return 2 * _by_panels(factor, entries, is_general=True)
    if entries.is_dense:
        inverse = _by_panels(factor, entries, is_general=False)
    else:
        pairs = np.column_stack([entries.cells.rows, entries.cells.columns])
        inverse = as_array(entries.values).beside(factor.covariance(pairs)).view_as(entries.values)
    return entries.from_symmetric(inverse, symmetry, factor._alpha)


class _LogDeterminant(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, factor: Factor, values: Any) -> Any:
        _remember(ctx, factor)
        ctx.save_for_backward(values)
        return values.new_tensor(factor._logdet())

    @staticmethod
    @first_order
    def backward(ctx: Any, g: Any) -> tuple[None, Any]:
        return None, g * _logdet_gradient(_recall(ctx))


def solve(factor: Any, b: Any) -> Any:
    """x is a tensor even if b is none, since it must carry the gradient."""
    values = factor._source and factor._source.values
    with untracked(b):
        sides = as_array(b)
    return _Solve.apply(
        factor, values, b if is_tensor(b) else as_array(values.detach()).beside(sides.data)
    )


def logdet(factor: Any) -> Any:
    return _LogDeterminant.apply(factor, factor._source.values)
