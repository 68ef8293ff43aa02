"""The arguments and the result."""

import inspect
import math
import multiprocessing
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from types import SimpleNamespace
from typing import Any

import numpy as np

from .. import _library as c
from .._arrays import epsilon_of
from .._callbacks import Progress, print_progress
from .._context import Context, context_for
from .box import Box
from .descent import Descent, Ending
from .differences import SCHEMES, Differences, Map
from .layouts import as_host, as_jacobian, with_rows_scaled
from .losses import loss_function


class _Unset(float):
    """SciPy's default for a tolerance that depends on units, and so applies only if it is given."""


_UNSET = _Unset(1e-8)

# SciPy's status for each way to end.
_ENDINGS = {
    "callback": (-2, "The callback asked to stop."),
    "max-nfev": (0, "The function was evaluated max_nfev times."),
    "gradient-tolerance": (1, "The gradient is zero, or within gtol."),
    "function-tolerance": (2, "No step lowers the cost by much more than ftol."),
    "parameter-tolerance": (3, "Only rounding is left to fit, or the step is within xtol."),
}


@dataclass(frozen=True)
class _Residuals:
    """The caller's function, in a form that can be sent to a worker."""

    function: Callable[..., Any]
    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    length: int = -1

    def unchecked(self, x: Any) -> Any:
        return self.function(x.copy(), *self.args, **self.kwargs)

    def checked(self, returned: Any, is_complex: bool = False) -> Any:
        """A copy, since the function may write every result into one array."""
        f = np.array(returned if is_complex else as_host(returned), ndmin=1)
        if f.ndim != 1 or self.length not in (-1, len(f)):
            wanted = "a vector" if self.length < 0 else f"({self.length},) as at x0"
            raise ValueError(f"fun returned the shape {f.shape}, not {wanted}")
        return f

    def __call__(self, x: Any) -> Any:
        return self.checked(self.unchecked(x), np.iscomplexobj(x))


def _require(name: str, value: object, choices: Sequence[object]) -> None:
    if value not in choices:
        raise ValueError(f"{name} is {value!r}, not one of {', '.join(map(repr, choices))}")


def _start(x0: Any) -> Any:
    try:
        x = np.array(as_host(x0), ndmin=1)
    except TypeError as error:
        raise ValueError(f"x0 must be real: {error}") from None
    if x.ndim != 1 or len(x) == 0 or not np.isfinite(x).all():
        raise ValueError(f"x0 must be a vector of finite numbers, but is {x!r}")
    return x


def _check_scale(x_scale: Any, count: int) -> None:
    """Steps do not depend on the parameters' units, so every scale gives the same ones."""
    if x_scale is None or (isinstance(x_scale, str) and x_scale == "jac"):
        return
    scale = np.asarray(x_scale)
    is_real = scale.dtype.kind in "iuf" and scale.shape in [(), (count,)]
    if not is_real or not ((scale > 0) & (scale < math.inf)).all():
        raise ValueError(
            f"x_scale is {x_scale!r}, not 'jac' or a positive number for each parameter"
        )


def _options(ftol: float | None, xtol: float | None, gtol: float | None) -> c.MinimizeOptions:
    epsilon = sys.float_info.epsilon
    if all((tolerance or 0) < epsilon for tolerance in (ftol, xtol, gtol)):
        raise ValueError(f"one of ftol, xtol and gtol must be at least {epsilon:.2e}")
    # The library takes a negative tolerance as not set, and confirms a minimum to that share.
    options = c.MinimizeOptions(
        max_iterations=2**31 - 1, function_tolerance=-max(ftol or 0, epsilon)
    )
    if xtol and xtol is not _UNSET:
        options.parameter_tolerance = xtol
    if gtol and gtol is not _UNSET:
        options.gradient_tolerance = gtol
    return options


@contextmanager
def _mapping(workers: int | Map | None) -> Iterator[Map]:
    if callable(workers):
        yield workers
    elif workers in (None, 1):
        yield map
    else:
        with multiprocessing.Pool(None if workers == -1 else workers) as pool:
            yield pool.imap


def _record(**fields: Any) -> Any:
    try:
        return import_module("scipy.optimize").OptimizeResult(fields)
    except ImportError:
        return SimpleNamespace(**fields)


def _watcher(
    descent: Descent, callback: Callable[..., object] | None, verbose: int
) -> Callable[[Progress], bool]:
    wants_record = callback and set(inspect.signature(callback).parameters) == {
        "intermediate_result"
    }

    def watch(state: Progress) -> bool:
        if verbose == 2:
            print_progress(state)
        if callback is None or state.iteration == 0 or not state.accepted:
            return False
        x, f = descent.present.x.copy(), descent.present.f.copy()
        try:
            if wants_record:
                record = _record(
                    x=x, fun=f, cost=state.cost, nit=state.iteration, nfev=descent.evaluations
                )
                return callback(intermediate_result=record) is True
            return callback(x) is True
        except StopIteration:
            return True

    return watch


def _result(descent: Descent, box: Box, ending: Ending) -> Any:
    point = descent.present
    status, message = _ENDINGS.get(ending.reason, (-1, ending.message))
    jacobian, loss = point.jacobian, point.loss
    gradient = jacobian.T @ (point.f * loss.slopes if loss else point.f)
    return _record(
        x=point.x,
        cost=point.cost,
        fun=point.f,
        jac=with_rows_scaled(jacobian, loss.result_weights()) if loss else jacobian.copy(),
        grad=gradient,
        optimality=box.optimality(point.x, gradient),
        active_mask=box.active(point.x),
        nfev=descent.evaluations,
        njev=descent.jacobians,
        status=status,
        message=message,
        success=status > 0,
    )


def least_squares(
    fun: Callable[..., Any],
    x0: Any,
    jac: str | Callable[..., Any] = "2-point",
    bounds: Any = (-math.inf, math.inf),
    method: str = "trf",
    ftol: float | None = 1e-8,
    xtol: float | None = _UNSET,
    gtol: float | None = _UNSET,
    x_scale: Any = None,
    loss: str | Callable[[Any], Any] = "linear",
    f_scale: float = 1.0,
    diff_step: Any = None,
    tr_solver: str | None = None,
    tr_options: Mapping[str, Any] | None = None,
    jac_sparsity: Any = None,
    max_nfev: int | None = None,
    verbose: int = 0,
    args: Sequence[Any] = (),
    kwargs: Mapping[str, Any] | None = None,
    callback: Callable[..., object] | None = None,
    workers: int | Map | None = None,
    *,
    context: Context | None = None,
) -> Any:
    """Minimizes |fun(x)|^2 / 2, with the arguments and the result of SciPy's `least_squares`.

    Every `method` runs Levenberg-Marquardt with exact steps, which `x_scale`, `tr_solver` and
    `tr_options` do not change. It stops once further steps confirm a minimum to the share `ftol` of
    the cost. `xtol` and `gtol` also stop it, but only if they are given.
    """
    _require("method", method, ["trf", "dogbox", "lm"])
    _require("tr_solver", tr_solver, [None, "exact", "lsmr"])
    _require("verbose", verbose, [0, 1, 2])
    if not callable(jac):
        _require("jac", jac, list(SCHEMES))
    if max_nfev is not None and max_nfev <= 0:
        raise ValueError(f"max_nfev is {max_nfev}, not None or above 0")
    context = None if context is None else context_for(context, None)
    box = Box(bounds, _start(x0), is_open=method == "trf")
    _check_scale(x_scale, len(box.start))
    options, weigh = _options(ftol, xtol, gtol), loss_function(loss, f_scale)

    residuals = _Residuals(fun, args, kwargs or {})
    returned = residuals.unchecked(box.start)
    f = residuals.checked(returned)
    if not np.isfinite(f).all():
        raise ValueError(f"residual {np.isfinite(f).argmin()} is not finite at x0")
    residuals, shape = replace(residuals, length=len(f)), (len(f), len(box.start))

    with _mapping(None if callable(jac) else workers) as mapper:
        if callable(jac):

            def jacobian(x: Any, f: Any) -> Any:
                return as_jacobian(jac(x.copy(), *args, **residuals.kwargs), shape)
        else:
            epsilon = epsilon_of(returned)
            jacobian = Differences(
                residuals, jac, shape, box, diff_step, jac_sparsity, epsilon, mapper
            )
        descent = Descent(residuals, jacobian, weigh, box, f, max_nfev or 100 * shape[1])
        initial_cost = descent.present.cost
        result = _result(
            descent, box, descent.run(context, options, _watcher(descent, callback, verbose))
        )
    if verbose:
        print(result.message)
        print(
            f"{result.nfev} evaluations took the cost from {initial_cost:.4e} to {result.cost:.4e}."
        )
    return result
