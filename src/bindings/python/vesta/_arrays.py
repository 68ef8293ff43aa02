"""Dense arrays of NumPy, PyTorch and CuPy behind one interface. Neither of the last is imported."""

import sys
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from . import _library as c

_LARGEST_INDEX = 2**31 - 1


def is_tensor(array: object) -> bool:
    return "torch" in sys.modules and isinstance(array, sys.modules["torch"].Tensor)


def is_cupy(array: object) -> bool:
    return "cupy" in sys.modules and isinstance(array, sys.modules["cupy"].ndarray)


def on_host(array: Any) -> Any:
    if is_tensor(array):
        return array.detach().cpu().numpy()
    return array.get() if is_cupy(array) else array


def epsilon_of(array: Any) -> float:
    """The spacing near 1 of an array's numbers, once they have been converted to float64."""
    if is_tensor(array) and array.is_floating_point():
        return float(sys.modules["torch"].finfo(array.dtype).eps)
    dtype = getattr(array, "dtype", None)
    is_short = isinstance(dtype, np.dtype) and dtype.kind == "f" and dtype.itemsize < 8
    return float(np.finfo(dtype).eps) if is_short and dtype else sys.float_info.epsilon


def needs_gradient(value: Any) -> bool:
    return is_tensor(value) and value.requires_grad and sys.modules["torch"].is_grad_enabled()


def untracked(value: Any) -> AbstractContextManager[Any]:
    """The context in which to read a value whose gradient is taken care of."""
    return sys.modules["torch"].no_grad() if needs_gradient(value) else nullcontext()


def refuse_masks_and_gradients(value: Any) -> None:
    """Only the numbers reach the library, so whatever else a value carries would be dropped."""
    if isinstance(value, list | tuple):
        for item in value:
            if not isinstance(item, float | int):
                refuse_masks_and_gradients(item)
    elif is_tensor(value):
        torch = sys.modules["torch"]
        if hasattr(value, "get_mask"):
            raise ValueError("Vesta has no masks: pass a plain tensor, without the masked rows")
        if needs_gradient(value):
            raise ValueError(
                "Vesta has no gradients for this argument: detach it, or use torch.no_grad()"
            )
        # A sparse tensor cannot be asked, but its values are.
        is_dense = value.layout == torch.strided
        if is_dense and torch.autograd.forward_ad.unpack_dual(value).tangent is not None:
            raise ValueError("Vesta has no forward-mode gradients: detach the tensor")
    elif np.ma.is_masked(value):
        raise ValueError("Vesta has no masks: leave out the masked rows, or fill them")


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
    def upload(self, array: Any) -> Any:
        """An array of NumPy's as one of the same library and device."""

    @abstractmethod
    def _own(self, array: Any) -> bool:
        """Whether an array is of the same library and device."""

    def beside(self, array: Any) -> Any:
        """Any array, as one of the same library and device. It is copied only if it is not."""
        return array if self._own(array) else self.upload(np.array(on_host(array)))

    def selected(self) -> AbstractContextManager[Any]:
        """The context in which the array's library can compute with it."""
        return nullcontext()

    @abstractmethod
    def empty_rows(self, shape: tuple[int, ...]) -> "Array":
        """A new row-major array of the same library and device."""

    def zeros(self, shape: tuple[int, ...]) -> Any:
        """A new row-major array, as the array's library has them."""
        data = self.empty_rows(shape).data
        data[...] = 0
        return data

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
        data = array.astype(np.float64, copy=not array.flags.aligned)
        super().__init__(data, data.ctypes.data, data.strides, None)

    def empty(self, shape: tuple[int, ...]) -> Array:
        return _NumPyArray(np.empty(shape, order="F"))

    def empty_rows(self, shape: tuple[int, ...]) -> Array:
        return _NumPyArray(np.empty(shape))

    def upload(self, array: Any) -> Any:
        return array

    def _own(self, array: Any) -> bool:
        return isinstance(array, np.ndarray) and not is_cupy(array)

    def wait(self) -> None:
        pass

    def _copy(self) -> Array:
        return _NumPyArray(self.data.copy(order="C"))


class _Tensor(Array):
    def __init__(self, tensor: Any) -> None:
        self._torch = sys.modules["torch"]
        if tensor.is_complex() or tensor.layout != self._torch.strided:
            raise TypeError(f"expected a dense real tensor, not {tensor.layout} of {tensor.dtype}")
        if not tensor.is_cuda and tensor.device.type != "cpu":
            raise TypeError(f"Vesta cannot read a tensor on {tensor.device}")
        data = tensor
        if tensor.requires_grad or tensor.is_neg() or tensor.dtype != self._torch.float64:
            data = tensor.detach().resolve_neg().double()
        strides = (8 * stride for stride in data.stride())
        super().__init__(
            data, data.data_ptr(), strides, data.device.index if data.is_cuda else None
        )

    def empty(self, shape: tuple[int, ...]) -> Array:
        return _Tensor(self.data.new_empty(shape[::-1]).t())

    def empty_rows(self, shape: tuple[int, ...]) -> Array:
        return _Tensor(self.data.new_empty(shape))

    def upload(self, array: Any) -> Any:
        return self._torch.from_numpy(array).to(self.data.device)

    def _own(self, array: Any) -> bool:
        return is_tensor(array) and array.device == self.data.device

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

    def empty_rows(self, shape: tuple[int, ...]) -> Array:
        with self.data.device:
            return _CuPyArray(self._cupy.empty(shape, order="C"))

    def upload(self, array: Any) -> Any:
        with self.data.device:
            return self._cupy.asarray(array)

    def _own(self, array: Any) -> bool:
        return is_cupy(array) and array.device.id == self.device

    def selected(self) -> AbstractContextManager[Any]:
        device: AbstractContextManager[Any] = self.data.device
        return device

    def wait(self) -> None:
        with self.data.device:
            self._cupy.cuda.get_current_stream().synchronize()

    def _copy(self) -> Array:
        with self.data.device:
            return _CuPyArray(self.data.copy(order="C"))


def as_array(array: Any) -> Array:
    refuse_masks_and_gradients(array)
    if is_tensor(array):
        return _Tensor(array)
    if hasattr(array, "tocsr"):
        raise TypeError("expected a dense array, not a sparse one: convert it with toarray()")
    return _CuPyArray(array) if is_cupy(array) else _NumPyArray(array)


def as_rows(name: str, array: Any, *shapes: tuple[int | None, ...]) -> Array:
    """A packed row-major array of one of the shapes, in which None is any length."""
    result = as_array(array)
    require_shape(name, result.shape, *shapes)
    return result.packed(c.ROW_MAJOR)


def require_shape(name: str, shape: tuple[int, ...], *shapes: tuple[int | None, ...]) -> None:
    for wanted in shapes:
        if len(wanted) == len(shape) and all(
            length in (None, given) for length, given in zip(wanted, shape, strict=True)
        ):
            return
    choices = " or ".join(str(wanted).replace("None", "n") for wanted in shapes)
    raise ValueError(f"{name} has shape {shape}, not {choices}")


def address_of(array: Any) -> int:
    if is_tensor(array):
        return int(array.data_ptr())
    return int(array.data.ptr if is_cupy(array) else array.ctypes.data)


def as_indices(name: str, array: Any, place: Array, *shapes: tuple[int | None, ...]) -> Any:
    """Packed int32 beside `place`. An index that is too large for that stays out of range."""
    refuse_masks_and_gradients(array)
    array = place.beside(array)
    require_shape(name, tuple(array.shape), *shapes)
    if is_tensor(array):
        torch = sys.modules["torch"]
        if array.dtype == torch.int32:
            return array.contiguous()
        is_inexact = array.is_floating_point() or array.is_complex()
        if (array.dtype != torch.bool and not is_inexact) or 0 in array.shape:
            return array.long().clip(-1, _LARGEST_INDEX).int().contiguous()
    elif array.dtype.kind in "iu" or 0 in array.shape:
        with place.selected():
            if array.dtype != np.int32 and array.dtype.itemsize >= 4:
                array = array.clip(0 if array.dtype.kind == "u" else -1, _LARGEST_INDEX)
            return array.astype(np.int32, order="C", copy=False)
    raise TypeError(f"{name} must hold integers, not {array.dtype}")


def as_pairs(pairs: Any, counts: tuple[int, int]) -> Any:
    """The blocks of a covariance, as [2, pairs] on the host. An index alone is its own pair."""
    if pairs is None:
        pairs = np.arange(counts[0])
    given = as_indices("pairs", pairs, HOST, (None,), (None, 2))
    both = np.array([given, given] if given.ndim == 1 else given.T, order="C")
    for indices, count in zip(both, counts, strict=True):
        outside = indices[(indices < 0) | (indices >= count)]
        if len(outside) > 0:
            raise ValueError(f"pairs has the index {outside[0]}, but there are {count} blocks")
    return both


HOST = as_array(np.empty(0))  # The place of NumPy's arrays.
