"""SciPy's losses. Each gives rho(z) and its first two derivatives, for squared residuals z."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np


def _huber(z: Any) -> Any:
    is_outlier, root = z > 1, np.sqrt(np.maximum(z, 1))
    return np.where(is_outlier, 2 * root - 1, z), 1 / root, np.where(is_outlier, -0.5 / root**3, 0)


def _soft_l1(z: Any) -> Any:
    root = np.sqrt(1 + z)
    return 2 * z / (root + 1), 1 / root, -0.5 / root**3


def _cauchy(z: Any) -> Any:
    return np.log1p(z), 1 / (1 + z), -1 / (1 + z) ** 2


def _arctan(z: Any) -> Any:
    slope = 1 / (1 + z**2)
    return np.arctan(z), slope, -2 * z * slope**2


_NAMED = {"huber": _huber, "soft_l1": _soft_l1, "cauchy": _cauchy, "arctan": _arctan}


class Loss:
    """A loss at some residuals f. The cost is the sum of  scale^2 rho((f / scale)^2) / 2."""

    def __init__(self, rho: Callable[[Any], Any], scale: float, f: Any) -> None:
        with np.errstate(over="ignore", invalid="ignore"):
            z = (f / scale) ** 2
            values = np.asarray(rho(z), float)
            if values.shape != (3, len(f)):
                raise ValueError(f"the loss returned the shape {values.shape}, not {(3, len(f))}")
            self.costs = scale**2 / 2 * values[0]
            self.slopes = values[1]
            self.curvatures = values[1] + 2 * values[2] * z

    def step_weights(self) -> Any:
        """The factors of J's rows for a step.

        A concave loss is taken as its tangent, which lies above it, so that outliers do not leave
        the step without curvature: Triggs and others, "Bundle adjustment: a modern
        synthesis" (2000).
        """
        return np.sqrt(np.maximum(np.maximum(self.slopes, self.curvatures), sys.float_info.min))

    def result_weights(self) -> Any:
        """Those for the result, whose J'J is the Hessian of Gauss-Newton, as SciPy defines it."""
        return np.sqrt(np.maximum(self.curvatures, sys.float_info.epsilon))


def loss_function(loss: Any, scale: float) -> Callable[[Any], Loss] | None:
    if not callable(loss) and loss not in ("linear", *_NAMED):
        raise ValueError(
            f"the loss is {loss!r}, not a function or one of linear, {', '.join(_NAMED)}"
        )
    if loss == "linear":
        return None
    if not 0 < abs(scale) < np.inf:
        raise ValueError(f"f_scale is {scale}, not a finite number above 0")
    return lambda f: Loss(loss if callable(loss) else _NAMED[loss], scale, f)
