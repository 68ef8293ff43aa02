"""Products with the matrix that a factor holds."""

from contextlib import ExitStack
from ctypes import c_void_p
from typing import Any

from . import _library as c
from ._arrays import as_array
from ._factor import Factor


def multiply(factor: Factor, vectors: Any, transposed: bool = False) -> Any:
    """J v or J'v, for a vector or each column of a matrix. The result lies where v does."""
    v = as_array(vectors).packed(c.COLUMN_MAJOR)
    result = v.empty((factor.shape[transposed], *v.shape[1:]))
    count = v.shape[1] if len(v.shape) == 2 else 1
    v_bytes, result_bytes = 8 * v.shape[0], 8 * result.shape[0]
    product = c.operator_multiply_transposed if transposed else c.operator_multiply
    operator, source, target = c_void_p(), c_void_p(), c_void_p()
    factor.context._ready(v)
    with factor.context._turn() as handle, ExitStack() as made:
        c.operator_create(factor._matrix, operator)
        made.callback(c.operator_destroy, operator)
        for buffer, size in [(source, v_bytes), (target, result_bytes)]:
            c.device_buffer_create(handle, size, buffer)
            made.callback(c.device_buffer_destroy, buffer)
        for k in range(count):
            c.device_buffer_write(source, 0, v_bytes, v.address + k * v_bytes, v.memory)
            product(operator, 1, c.device_buffer_data(source), 0, c.device_buffer_data(target))
            c.device_buffer_read(
                target, 0, result_bytes, result.address + k * result_bytes, v.memory
            )
        c.context_synchronize(handle)
    return result.data
