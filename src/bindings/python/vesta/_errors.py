"""Statuses as exceptions. Each is also the built-in exception that NumPy would raise."""

import sys
import warnings

from numpy.linalg import LinAlgError


class Error(Exception):
    """Any failure of the library. `status` is the number in vesta/status.h."""

    status = 0


class NotPositiveDefiniteError(Error, LinAlgError):
    """Raise the damping and factor again. `column` is where it failed, or -1 if unknown."""

    column = -1


class NotConvergedError(Error, LinAlgError):
    """An iterative method, extra precision, or QR's solution of least norm fell short."""


class NotFiniteError(Error, LinAlgError):
    """A NaN or an infinity in the input or the result."""


class InvalidArgumentError(Error, ValueError):
    """Also a call out of order, and a problem past one of the limits."""


class UnsupportedError(Error, NotImplementedError):
    """A valid request that this build or method cannot serve."""


class OutOfMemoryError(Error, MemoryError):
    """On the host or the device, or past the context's budget."""


class DeviceError(Error, RuntimeError):
    """There is no usable device, or a CUDA call failed."""


class RankDeficientWarning(RuntimeWarning):
    """Dependent columns in QR, information that is not definite, or a block with no covariance."""


class FailedSystemsWarning(RuntimeWarning):
    """Some systems of a batch failed, and their solutions are NaN. The others are sound."""


_BY_STATUS: dict[int, type[Error]] = {
    100: NotPositiveDefiniteError,
    102: NotConvergedError,
    103: NotFiniteError,
    202: UnsupportedError,
    **dict.fromkeys([200, 201, 203], InvalidArgumentError),
    **dict.fromkeys([300, 301, 302], OutOfMemoryError),
    **dict.fromkeys([303, 304], DeviceError),
}


def error_for(status: int, message: str) -> Error:
    error = _BY_STATUS.get(status, Error)(message)
    error.status = status
    return error


def warn(message: str, category: type[Warning]) -> None:
    """The warning names the code that called this package."""
    level = 0
    while sys._getframe(level).f_globals.get("__name__", "").startswith(f"{__package__}."):
        level += 1
    warnings.warn(message, category, stacklevel=level + 1)


def warn_of_rank(message: str | None) -> None:
    if message is not None:
        warn(message, RankDeficientWarning)
