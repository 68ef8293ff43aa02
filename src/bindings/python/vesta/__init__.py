"""Linear solvers for least squares, on the GPU or the CPU, over NumPy, SciPy, PyTorch and CuPy."""

from . import _library
from ._context import Context, default_context
from ._errors import (
    DeviceError,
    Error,
    InvalidArgumentError,
    NotConvergedError,
    NotFiniteError,
    NotPositiveDefiniteError,
    OutOfMemoryError,
    RankDeficientWarning,
    UnsupportedError,
)
from ._factor import Factor, cholesky, lstsq, qr

__version__: str = _library.version().decode()
__all__ = [
    "Context",
    "DeviceError",
    "Error",
    "Factor",
    "InvalidArgumentError",
    "NotConvergedError",
    "NotFiniteError",
    "NotPositiveDefiniteError",
    "OutOfMemoryError",
    "RankDeficientWarning",
    "UnsupportedError",
    "cholesky",
    "default_context",
    "lstsq",
    "qr",
]
