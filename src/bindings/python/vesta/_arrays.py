"""Dense arrays of NumPy, PyTorch and CuPy behind one interface. Neither of the last is imported."""

import sys
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from . import _library as c


def is_tensor(array: object) -> bool:
    return "torch" in sys.modules and isinstance(array, sys.modules["torch"].Tensor)


def is_cupy(array: object) -> bool:
    return "cupy" in sys.modules and isinstance(array, sys.modules["cupy"].ndarray)


class Array(ABC):
    """An array of float64, which is the caller's own unless that had to be converted."""

    def __init__(self, data: Any, address: int, strides: Any, device: int | None) -> None:
        self.data = data
        self.shape: tuple[int, ...] = tuple(data.shape)
        self.address = address
        self.strides: tuple[int, ...] = tuple(strides)  # In bytes.
        self.device = device
        self.memory = c.HOST if device is None else c.DEVICE

    @abstractmethod
    def empty(self, shape: tuple[int, ...]) -> "Array":
        """A new column-major array of the same library and device."""

    @abstractmethod
    def wait(self) -> None:
        """Waits for the work that the array's library has queued on its current stream."""

    @abstractmethod
    def _copy(self) -> "Array":
        """A row-major copy."""

    def is_packed(self, order: int) -> bool:
        lengths = list(zip(self.shape, self.strides, strict=True))
        step = 8
        for length, stride in lengths if order == c.COLUMN_MAJOR else reversed(lengths):
            if length > 1 and stride != step:
                return 0 in self.shape
            step *= length
        return True

    def packed(self, order: int) -> "Array":
        if self.is_packed(order):
            return self
        if order == c.ROW_MAJOR or len(self.shape) == 1:
            return self._copy()
        return as_array(as_array(self.data.T)._copy().data.T)


def _refuse_unless_real(dtype: np.dtype[Any]) -> None:
    if dtype.kind not in "biuf":
        raise TypeError(f"Vesta takes arrays of real numbers, not of {dtype}")


class _NumPyArray(Array):
    def __init__(self, array: Any) -> None:
        array = np.asarray(array)
        _refuse_unless_real(array.dtype)
        data = np.require(array, np.float64, "A")
        super().__init__(data, data.ctypes.data, data.strides, None)

    def empty(self, shape: tuple[int, ...]) -> Array:
        return _NumPyArray(np.empty(shape, order="F"))

    def wait(self) -> None:
        pass

    def _copy(self) -> Array:
        return _NumPyArray(self.data.copy(order="C"))


class _Tensor(Array):
    def __init__(self, tensor: Any) -> None:
        self._torch = sys.modules["torch"]
        if tensor.is_complex() or tensor.layout != self._torch.strided:
            raise TypeError(f"expected a dense real tensor, not {tensor.layout} of {tensor.dtype}")
        if tensor.device.type not in ("cpu", "cuda"):
            raise TypeError(f"Vesta cannot read a tensor on {tensor.device}")
        if tensor.requires_grad and self._torch.is_grad_enabled():
            raise ValueError("Vesta has no gradients: detach the tensor, or use torch.no_grad()")
        data = tensor.detach().resolve_neg().double()
        strides = (8 * stride for stride in data.stride())
        super().__init__(
            data, data.data_ptr(), strides, data.device.index if data.is_cuda else None
        )

    def empty(self, shape: tuple[int, ...]) -> Array:
        return _Tensor(self.data.new_empty(shape[::-1]).t())

    def wait(self) -> None:
        if self.device is not None:
            self._torch.cuda.current_stream(self.device).synchronize()

    def _copy(self) -> Array:
        return _Tensor(self.data.contiguous())


class _CuPyArray(Array):
    def __init__(self, array: Any) -> None:
        self._cupy = sys.modules["cupy"]
        _refuse_unless_real(array.dtype)
        with array.device:
            data = array.astype(np.float64, copy=False)
        super().__init__(data, data.data.ptr, data.strides, data.device.id)

    def empty(self, shape: tuple[int, ...]) -> Array:
        with self.data.device:
            return _CuPyArray(self._cupy.empty(shape, order="F"))

    def wait(self) -> None:
        with self.data.device:
            self._cupy.cuda.get_current_stream().synchronize()

    def _copy(self) -> Array:
        with self.data.device:
            return _CuPyArray(self.data.copy(order="C"))


def as_array(array: Any) -> Array:
    if is_tensor(array):
        return _Tensor(array)
    if hasattr(array, "tocsr"):
        raise TypeError("expected a dense array, not a sparse one: convert it with toarray()")
    return _CuPyArray(array) if is_cupy(array) else _NumPyArray(array)
