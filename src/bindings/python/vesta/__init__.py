"""Least squares, linear or not, on the GPU or the CPU, over NumPy, SciPy, PyTorch and CuPy."""

from . import _library
from ._batch.factor import BatchFactor, cholesky_batch
from ._bundle import BundleResult, bundle_adjust
from ._callbacks import Progress
from ._context import Context, default_context
from ._errors import (
    DeviceError,
    Error,
    FailedSystemsWarning,
    InvalidArgumentError,
    NotConvergedError,
    NotFiniteError,
    NotPositiveDefiniteError,
    OutOfMemoryError,
    RankDeficientWarning,
    UnsupportedError,
)
from ._factor import Factor, cholesky, logdet, lstsq, qr, solve
from ._fitting.least_squares import least_squares
from ._pose_graph import PoseGraphResult, optimize_pose_graph

__version__: str = _library.version().decode()
__all__ = [
    "BatchFactor",
    "cholesky_batch",
    "FailedSystemsWarning",
    "logdet",
    "solve",
    "least_squares",
    "BundleResult",
    "bundle_adjust",
    "PoseGraphResult",
    "optimize_pose_graph",
    "Progress",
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
