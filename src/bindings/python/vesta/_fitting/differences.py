"""Jacobians by finite differences or complex steps, within the bounds."""

import sys
from collections.abc import Callable, Iterable
from importlib import import_module
from typing import Any

import numpy as np

from .box import Box

Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]

# A step is this power of the rounding error, which balances that against the error of the scheme.
SCHEMES = {"2-point": 1 / 2, "3-point": 1 / 3, "cs": 1 / 2}

# A step is sized for a parameter of 1 or more. One that is this much smaller may need a shorter.
_SMALL = 1e-3
# Finding that out takes two more Jacobians, so it is done at most so often.
_MAX_PROBES = 3
# The shorter step is kept if another, longer by this ratio, agrees with it much better than the
# usual one does. The ratio is no simple fraction, so that rounding errors do not agree.
_PROBE_RATIO, _AGREEMENT = 2.718, 1e-2


def _group_columns(pattern: Any) -> Any:
    """Numbers the columns so that those with one number share no row, and can step together.

    Curtis, Powell and Reid, "On the estimation of sparse Jacobian matrices" (1974).
    """
    taken = [0] * pattern.shape[0]  # For each row, a bit for each group that has it.
    groups, starts, indices = [], pattern.indptr.tolist(), pattern.indices.tolist()
    for start, end in zip(starts, starts[1:], strict=False):
        rows, used = indices[start:end], 0
        for row in rows:
            used |= taken[row]
        free = ~used & (used + 1)
        for row in rows:
            taken[row] |= free
        groups.append(free.bit_length() - 1)
    return np.array(groups)


def _members(groups: Any, count: int) -> list[Any]:
    order = np.argsort(groups, kind="stable")
    return np.split(order, np.searchsorted(groups[order], np.arange(1, count)))


class Differences:
    def __init__(
        self,
        function: Callable[[Any], Any],
        scheme: str,
        shape: tuple[int, int],
        box: Box,
        relative_step: Any,
        sparsity: Any,
        epsilon: float,
        mapper: Map,
    ) -> None:
        """`epsilon` is the rounding of the function's results."""
        self._function, self._scheme, self._box, self._map = function, scheme, box, mapper
        self._default_step = max(epsilon, sys.float_info.epsilon) ** SCHEMES[scheme]
        self._relative_step = (
            None if relative_step is None else abs(np.asarray(relative_step, float))
        )
        self._sizes, self._is_settled = np.ones(shape[1]), np.zeros(shape[1], bool)
        self._probes = _MAX_PROBES if relative_step is None else 0
        self._pattern: Any = None
        groups = np.arange(shape[1])
        if sparsity is not None:
            sparsity = sparsity if hasattr(sparsity, "tocsr") else np.atleast_2d(sparsity)
            if sparsity.shape != shape:
                raise ValueError(f"jac_sparsity has shape {sparsity.shape}, not {shape}")
            self._pattern = import_module("scipy.sparse").csc_array(sparsity, dtype=bool, copy=True)
            self._pattern.sum_duplicates()
            self._pattern.eliminate_zeros()
            groups = _group_columns(self._pattern)
            self._entry_columns = np.repeat(np.arange(shape[1]), np.diff(self._pattern.indptr))
            self._entries = _members(groups[self._entry_columns], groups.max() + 1)
        self._columns = _members(groups, groups.max() + 1)

    def _lengths(self, x: Any, sizes: Any) -> Any:
        usual = self._default_step * np.maximum(sizes, abs(x))
        if self._relative_step is None:
            return usual
        asked = self._relative_step * abs(x)
        return np.where(x + asked == x, usual, asked)

    def _stencil(self, x: Any, lengths: Any) -> list[Any]:
        """Each parameter's values at the points beside x. Near a bound they lie on one side."""
        if self._scheme == "cs":
            return [x + 1j * lengths]
        lower, upper = self._box.lower, self._box.upper
        below, above = x - lower, upper - x
        reach = 1 if self._scheme == "2-point" else 2
        fits = np.where(x >= 0, above, below) >= reach * lengths
        upward = np.where(fits, x >= 0, above >= below)
        steps = np.where(upward, 1, -1) * np.minimum(
            lengths, np.where(upward, above, below) / reach
        )
        points = [x + steps]
        if reach == 2:
            is_central = np.minimum(below, above) >= lengths
            points = [
                np.where(is_central, x + lengths, x + steps),
                np.where(is_central, x - lengths, x + 2 * steps),
            ]
        return [point.clip(lower, upper) for point in points]

    def _slopes(self, f: Any, values: list[Any], steps: list[Any]) -> Any:
        """At x, of the polynomial through all the points, with the steps as they were rounded."""
        if self._scheme == "cs":
            return values[0].imag / steps[0].imag
        slopes = [(value - f) / step for value, step in zip(values, steps, strict=True)]
        if len(slopes) == 1:
            return slopes[0]
        return (slopes[0] * steps[1] - slopes[1] * steps[0]) / (steps[1] - steps[0])

    def _differences(self, x: Any, f: Any, sizes: Any) -> Any:
        """The dense Jacobian, or the values of the pattern."""
        stencil, pattern = self._stencil(x, self._lengths(x, sizes)), self._pattern
        steps = [point - x for point in stencil]

        def moved(columns: Any, point: Any) -> Any:
            result = x.astype(point.dtype)
            result[columns] = point[columns]
            return result

        points = (moved(columns, point) for columns in self._columns for point in stencil)
        results = iter(self._map(self._function, points))
        slopes = np.empty((len(f), len(x)) if pattern is None else pattern.nnz, order="F")
        for group in range(len(self._columns)):
            values = [next(results) for _ in stencil]
            if pattern is None:
                slopes[:, group] = self._slopes(f, values, [step[group] for step in steps])
                continue
            entries = self._entries[group]
            rows, columns = pattern.indices[entries], self._entry_columns[entries]
            slopes[entries] = self._slopes(
                f[rows], [value[rows] for value in values], [step[columns] for step in steps]
            )
        return slopes

    def _column_sums(self, slopes: Any) -> Any:
        if self._pattern is None:
            return abs(slopes).sum(0)
        return np.bincount(self._entry_columns, abs(slopes), len(self._sizes))

    def _probe(self, x: Any, f: Any, usual: Any, is_small: Any) -> Any:
        """Tells a parameter in small units, which needs a shorter step, from one near zero."""
        self._probes -= 1
        sizes = np.where(is_small, abs(x), self._sizes)
        short = self._differences(x, f, sizes)
        witness = self._differences(x, f, np.where(is_small, _PROBE_RATIO * sizes, sizes))
        with np.errstate(invalid="ignore"):
            at_stake = np.fmin(self._column_sums(short - usual), self._column_sums(short))
            is_better = is_small & (self._column_sums(short - witness) < _AGREEMENT * at_stake)
        self._sizes[is_better] = sizes[is_better]
        self._is_settled |= is_small & ~is_better
        return np.where(
            is_better if self._pattern is None else is_better[self._entry_columns], short, usual
        )

    def __call__(self, x: Any, f: Any) -> Any:
        slopes, pattern = self._differences(x, f, self._sizes), self._pattern
        is_small = (abs(x) < _SMALL * self._sizes) & (x * x > 0) & ~self._is_settled
        if self._probes and is_small.any():
            slopes = self._probe(x, f, slopes, is_small)
        if pattern is None:
            return slopes
        return type(pattern)((slopes, pattern.indices, pattern.indptr), pattern.shape).tocsr()
