"""The C API, through ctypes, which releases the GIL for every call.

A struct here may end before the one in the header does: the library fills in the rest.
"""

import ctypes
import os
from ctypes import c_char, c_char_p, c_double, c_int32, c_int64, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any

from ._errors import error_for

OK, RANK_DEFICIENT, NOT_FINITE, INVALID_ARGUMENT = 0, 101, 103, 200
HOST, DEVICE = 0, 1
COLUMN_MAJOR, ROW_MAJOR = 0, 1
GENERAL, SYMMETRIC_LOWER, SYMMETRIC_UPPER = 0, 1, 2

# The variable is for running from a checkout, against a library that CMake built.
_c = ctypes.CDLL(os.environ.get("VESTA_LIBRARY") or str(Path(__file__).with_name("libvesta.so.0")))


def function(name: str, result: Any, *parameters: Any) -> Any:
    declared = _c[f"vesta_{name}"]
    declared.restype, declared.argtypes = result, parameters
    return declared


error_message = function("error_message", c_char_p)


def _raise_unless_ok(status: int, *_: object) -> int:
    if status not in (OK, RANK_DEFICIENT):
        raise error_for(status, error_message().decode())
    return status


def checked(name: str, *parameters: Any) -> Any:
    """A function whose status becomes an exception."""
    declared = function(name, c_int32, *parameters)
    declared.errcheck = _raise_unless_ok
    return declared


class Struct(ctypes.Structure):
    """Starts as its C initializer leaves it."""

    c_name = ""

    def __init__(self, **fields: object) -> None:
        _c[f"vesta_{self.c_name}_init"](ctypes.byref(self), c_size_t(ctypes.sizeof(self)))
        super().__init__(**fields)


def _fields(**types: Any) -> list[tuple[str, Any]]:
    return [("struct_size", c_uint64), *types.items()]


class ContextOptions(Struct):
    c_name = "context_options"
    _fields_ = _fields(
        backend=c_int32,
        device=c_int32,
        stream=c_void_p,
        allocator=c_void_p,
        memory_budget=c_int64,
        threads=c_int32,
        reserved=c_int32,
    )


class DeviceProperties(Struct):
    c_name = "device_properties"
    _fields_ = _fields(name=c_char * 256, backend=c_int32, device=c_int32)


class DenseLayout(Struct):
    c_name = "dense_layout"
    _fields_ = _fields(
        rows=c_int64, columns=c_int64, leading=c_int64, order=c_int32, symmetry=c_int32
    )


class BlockSparseLayout(Struct):
    c_name = "block_sparse_layout"
    _fields_ = _fields(
        row_blocks=c_int64,
        column_blocks=c_int64,
        row_block_sizes=c_void_p,
        column_block_sizes=c_void_p,
        row_cells=c_void_p,
        cell_columns=c_void_p,
        cell_offsets=c_void_p,
        value_count=c_int64,
        symmetry=c_int32,
        reserved=c_int32,
    )


class CompressedLayout(Struct):
    c_name = "compressed_layout"
    _fields_ = _fields(
        rows=c_int64,
        columns=c_int64,
        starts=c_void_p,
        indices=c_void_p,
        start_bits=c_int32,
        index_bits=c_int32,
        order=c_int32,
        symmetry=c_int32,
    )


class SolverOptions(Struct):
    c_name = "solver_options"
    _fields_ = _fields(
        method=c_int32,
        precision=c_int32,
        ordering=c_int32,
        damped=c_int32,
        elimination_groups=c_void_p,
        constant_blocks=c_void_p,
        reference=c_void_p,
        rank_tolerance=c_double,
        minimum_norm=c_int32,
        reserved=c_int32,
    )


class Damping(Struct):
    c_name = "damping"
    _fields_ = _fields(
        vector=c_void_p, alpha=c_double, beta=c_double, memory=c_int32, reserved=c_int32
    )


class SolveOptions(Struct):
    c_name = "solve_options"
    _fields_ = _fields(
        count=c_int64, b_leading=c_int64, x_leading=c_int64, b_memory=c_int32, x_memory=c_int32
    )


class SolverReport(Struct):
    c_name = "solver_report"
    _fields_ = _fields(
        method=c_int32,
        precision=c_int32,
        ordering=c_int32,
        levels=c_int32,
        eliminated_blocks=c_int64,
        reduced_columns=c_int64,
        factor_nonzeros=c_int64,
        factor_flops=c_double,
        predicted_peak_bytes=c_int64,
        predicted_fallback_bytes=c_int64,
        failed_column=c_int64,
        failed_block=c_int64,
        analyze_seconds=c_double,
        factor_seconds=c_double,
        solve_seconds=c_double,
        rank=c_int64,
    )


class Choices:
    """An enumeration, whose names the library knows."""

    def __init__(self, kind: str) -> None:
        self._kind = kind
        name_of = function(f"{kind}_name", c_char_p, c_int32)
        self.names: list[str] = []
        while name := name_of(len(self.names)):
            self.names.append(name.decode())

    def value(self, name: str) -> int:
        if name not in self.names:
            raise ValueError(f"the {self._kind} is {name!r}, not one of {', '.join(self.names)}")
        return self.names.index(name)


BACKENDS, METHODS, PRECISIONS = Choices("backend"), Choices("method"), Choices("precision")

_to = ctypes.POINTER
_handle, _new_handle = c_void_p, _to(c_void_p)

version = function("version", c_char_p)
context_create = checked("context_create", _to(ContextOptions), _new_handle)
context_destroy = function("context_destroy", None, _handle)
context_get_properties = checked("context_get_properties", _handle, _to(DeviceProperties))
context_synchronize = checked("context_synchronize", _handle)
context_trim = checked("context_trim", _handle)
matrix_create_dense = checked("matrix_create_dense", _handle, _to(DenseLayout), _new_handle)
matrix_create_block_sparse = checked(
    "matrix_create_block_sparse", _handle, _to(BlockSparseLayout), _new_handle
)
matrix_create_compressed = checked(
    "matrix_create_compressed", _handle, _to(CompressedLayout), _new_handle
)
matrix_destroy = function("matrix_destroy", None, _handle)
matrix_set_values = checked("matrix_set_values", _handle, c_void_p, c_int32)
matrix_wrap_values = checked("matrix_wrap_values", _handle, c_void_p)
solver_analyze = checked("solver_analyze", _handle, _to(SolverOptions), _new_handle)
solver_destroy = function("solver_destroy", None, _handle)
solver_factor = checked("solver_factor", _handle, _to(Damping))
solver_solve = checked("solver_solve", _handle, c_void_p, c_void_p, _to(SolveOptions))
solver_log_determinant = checked("solver_log_determinant", _handle, _to(c_double))
solver_dependent_columns = checked(
    "solver_dependent_columns", _handle, c_int64, c_void_p, _to(c_int64)
)
solver_get_report = checked("solver_get_report", _handle, _to(SolverReport))
