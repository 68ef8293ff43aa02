"""Arrays on the device, where there is no card.

The emulator's device memory is the host's, so NumPy can stand in for the part of CuPy that the
package calls. This checks the package's own logic, and nothing about CuPy.
"""

import sys
from contextlib import nullcontext
from ctypes import c_char, c_void_p
from types import ModuleType, SimpleNamespace
from typing import Any

import batch_cases
import cases
import model_cases
import numpy as np

import vesta
from vesta import _library as c

OWNER = vesta.Context("cuda")


class Device(nullcontext[None]):
    id = 0


class DeviceArray(np.ndarray):
    device: Any = Device()
    data: Any = property(lambda self: SimpleNamespace(ptr=self.ctypes.data))

    def __getitem__(self, index: Any) -> Any:
        """NumPy would put the result of indexing with an array on the host."""
        result = super().__getitem__(index)
        return to_device(result) if isinstance(index, DeviceArray) else result

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        """As in CuPy, results are on the device, and no operand may be on the host."""
        assert not any(type(each) is np.ndarray and each.ndim for each in inputs)
        (out,) = options.pop("out", [None])
        plain = (each.get() if isinstance(each, DeviceArray) else each for each in inputs)
        result = getattr(ufunc, method)(*plain, **options)
        if out is None:
            return to_device(result) if np.ndim(result) else result
        out[...] = result
        return out

    def astype(self, dtype: Any, order: Any = "K", copy: bool = True) -> Any:  # type: ignore[override]
        result = super().astype(dtype, order, copy=copy)
        return self if result is self else to_device(result)

    def get(self) -> Any:
        return self.view(np.ndarray)

    def copy(self, order: Any = "C") -> Any:
        return to_device(self, order)


def to_device(a: Any, order: Any = "C") -> Any:
    """The memory is never released."""
    buffer, size = c_void_p(), max(a.nbytes, 1)
    c.device_buffer_create(OWNER._handle, size, buffer)
    c.context_synchronize(OWNER._handle)
    memory: Any = (c_char * size).from_address(c.device_buffer_data(buffer))
    array = DeviceArray(a.shape, a.dtype, memory, order=order)
    array[...] = a
    return array


cupy: Any = ModuleType("cupy")
cupy.ndarray = DeviceArray
cupy.asarray = to_device
cupy.empty = lambda shape, order: to_device(np.full(shape, np.nan), order)
cupy.cuda = SimpleNamespace(get_current_stream=lambda: SimpleNamespace(synchronize=lambda: None))
sys.modules["cupy"] = cupy


class OnEmulator(cases.DeviceCases, model_cases.Cases, batch_cases.Cases):
    forms = ("csr",)

    def array(self, a: Any) -> Any:
        return to_device(a)

    def sparse(self, a: Any, form: str) -> Any:
        matrix = cases.scipy_matrix(a, form)
        matrix.sum_duplicates()
        for name in ("data", "indices", "indptr"):
            setattr(matrix, name, self.array(getattr(matrix, name)))
        return matrix

    def to_numpy(self, x: Any) -> Any:
        self.assertEqual(vesta.default_context(0).backend, "cuda")
        return x.get()
