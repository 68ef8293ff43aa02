"""Bounds on the parameters."""

import sys
from typing import Any

import numpy as np

from .._arrays import as_array

# How far "trf" moves a start that lies on a bound, as a share of the bound or of 1. It is SciPy's.
_START_MARGIN = 1e-10


def _each(name: str, bound: Any, count: int, may_broadcast: bool) -> Any:
    values = as_array(bound).data
    if values.shape not in [(), (count,), (1,) if may_broadcast else ()]:
        raise ValueError(f"the {name} bounds have shape {values.shape}, but x0 has {(count,)}")
    return np.broadcast_to(values, count).copy()


class Box:
    """`given` is what the caller said, and `lower` and `upper` are what the steps keep to."""

    def __init__(self, bounds: Any, x0: Any, is_open: bool) -> None:
        """An open box never lets a function see a bound, where it may have no value or slope."""
        is_object = hasattr(bounds, "lb")
        if not is_object and len(bounds) != 2:
            raise ValueError(f"bounds has {len(bounds)} elements, not a lower and an upper one")
        lower, upper = (bounds.lb, bounds.ub) if is_object else bounds
        lower, upper = (
            _each("lower", lower, len(x0), is_object),
            _each("upper", upper, len(x0), is_object),
        )
        if not (lower < upper).all():
            k = np.argmin(lower < upper)
            raise ValueError(f"the lower bound of x[{k}], {lower[k]}, is not below its upper one")
        if (outside := (x0 < lower) | (x0 > upper)).any():
            k = outside.argmax()
            raise ValueError(f"x0[{k}] is {x0[k]}, outside its bounds {lower[k]} and {upper[k]}")
        self.given, self._is_open = (lower, upper), is_open
        self.start, self.lower, self.upper = x0.copy(), lower.copy(), upper.copy()
        self.has_bounds = bool(np.isfinite(self.given).any())
        if is_open and self.has_bounds:
            self._open()

    def _open(self) -> None:
        half_width = self.upper / 2 - self.lower / 2
        for bound, inward in [(self.lower, 1), (self.upper, -1)]:
            finite = np.isfinite(bound)
            edge, start = bound[finite], self.start[finite]
            margin = np.minimum(_START_MARGIN * np.maximum(1, abs(edge)), half_width[finite])
            self.start[finite] = start = np.where(start == edge, edge + inward * margin, start)
            # By a rounding error of the bound or of the way to it, so units do not matter.
            way = abs(start - edge)
            bound[finite] += inward * np.minimum(
                sys.float_info.epsilon * np.maximum(abs(edge), way), way
            )

    def active(self, x: Any) -> Any:
        """-1 at a lower bound, 1 at an upper one, and else 0."""
        return (x >= self.upper).astype(int) - (x <= self.lower)

    def optimality(self, x: Any, gradient: Any) -> float:
        """The gradient's largest entry, less what the bounds hold back, as SciPy measures it."""
        if self._is_open:
            way = abs(np.where(gradient > 0, *self.given) - x)
            shares = np.where(np.isfinite(way), way, 1)
        else:
            shares = self.active(x) * gradient >= 0
        return float(abs(shares * gradient).max())
