"""Each library's tensors: where they lie, and how to make one."""

import functools
import importlib
import numbers
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from . import _metal, _native
from ._targets import CPU, CUDA, METAL, ROCM

DLPACK_VERSION = (1, 0)
PHANTOM_ADDRESS = 1024
READ_ONLY, REQUIRES_GRAD = 1, 2


class Layout(NamedTuple):
    """All about a tensor but its address."""

    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in elements
    device: tuple[int, int]


def layout_of(thing: object, position: int = 0) -> Layout | None:
    """None for what is not a tensor."""
    fields = _native.layout_of(thing, position)
    return Layout(*fields) if fields else None


class Phantom:
    """Stands for the tensor at an address. One that has no memory yet can find its kernel and its outputs' layouts."""

    def __init__(self, layout: Layout, address: int = PHANTOM_ADDRESS) -> None:
        self.layout, self.address = layout, address

    def read(self) -> object:
        return self.address, *self.layout, 0


class Library:
    """Any library whose tensors have `__dlpack__`."""

    def read(self, tensor: Any) -> object:
        """A DLPack capsule, or a tuple of the address, the fields of a Layout and the flags."""
        if hasattr(tensor, "__dlpack_device__") and tensor.__dlpack_device__()[0] == METAL:
            raise TypeError(f"on Metal a kernel takes PyTorch's tensors, not a {type(tensor).__name__}")
        try:
            return tensor.__dlpack__(max_version=DLPACK_VERSION)
        except TypeError:  # its library is from before DLPack 1
            return tensor.__dlpack__()

    def float4_pairs(self) -> str:
        """The dtype of bytes that hold two float4 each."""
        return "uint8"

    def allocator(self, layout: Layout, like: Any) -> Callable[[], Any]:
        if hasattr(like, "__array_namespace__"):
            namespace = like.__array_namespace__()
            dtype = getattr(namespace, layout.dtype)
            return functools.partial(namespace.empty, layout.shape, dtype=dtype, device=like.device)
        if layout.device[0] == CPU:
            return NUMPY.allocator(layout, like)
        raise TypeError(f"outputs like a {type(like).__name__} cannot be allocated; pass them to the kernel's launch")


class NumPy(Library):
    def read(self, tensor: Any) -> object:
        address, is_read_only = tensor.__array_interface__["data"]
        size = tensor.itemsize or 1
        name = _numpy_name(tensor.dtype)
        if any(stride % size for stride in tensor.strides):
            name = f"unevenly spaced {name}"
        strides = tuple([stride // size for stride in tensor.strides])
        return address, name, tensor.shape, strides, (CPU, 0), READ_ONLY * is_read_only

    def allocator(self, layout: Layout, like: Any) -> Callable[[], Any]:
        numpy = importlib.import_module("numpy")
        dtype = numpy.dtype(layout.dtype)
        strides = [stride * dtype.itemsize for stride in layout.strides]
        count = sum((extent - 1) * stride for extent, stride in zip(layout.shape, layout.strides, strict=True))
        return lambda: numpy.ndarray(layout.shape, dtype, numpy.empty(max(count + 1, 0), dtype), strides=strides)


@functools.cache
def _numpy_name(dtype: Any) -> str:
    return str(dtype.name) if dtype.isnative else f"byte-swapped {dtype.name}"


class PyTorch(Library):
    def read(self, tensor: Any) -> object:
        name = ("lazily negated " if tensor.is_neg() else "") + self.dtype_name(tensor)
        device = self.device_of(tensor)
        address = _metal.address_of(tensor) if device[0] == METAL else tensor.data_ptr()
        return address, name, tensor.shape, tensor.stride(), device, REQUIRES_GRAD * tensor.requires_grad

    def dtype_name(self, tensor: Any) -> str:
        name = str(tensor.dtype).removeprefix("torch.")
        return "uint8" if name == "float4_e2m1fn_x2" else name  # which is how a kernel takes pairs of float4

    def float4_pairs(self) -> str:
        return "float4_e2m1fn_x2" if hasattr(importlib.import_module("torch"), "float4_e2m1fn_x2") else "uint8"

    def device_of(self, tensor: Any) -> tuple[int, int]:
        device = tensor.device
        if device.type == "mps":
            return METAL, 0
        if device.type not in ("cpu", "cuda"):
            raise TypeError(f"a kernel cannot run on PyTorch's device '{device}'")
        return (CPU, 0) if device.type == "cpu" else (ROCM if sys.modules["torch"].version.hip else CUDA, device.index)

    def torch_device(self, device: tuple[int, int]) -> Any:
        return sys.modules["torch"].device({CPU: "cpu", METAL: "mps"}.get(device[0], f"cuda:{device[1]}"))

    def allocator(self, layout: Layout, like: Any) -> Callable[[], Any]:
        torch = importlib.import_module("torch")
        dtype, device = getattr(torch, layout.dtype), self.torch_device(layout.device)
        return functools.partial(torch.empty_strided, layout.shape, layout.strides, dtype=dtype, device=device)


DLPACK, NUMPY, PYTORCH = Library(), NumPy(), PyTorch()


def library_of(kind: type) -> Library | None:
    """None for what is not a tensor. It imports nothing: whoever has such a tensor has imported its library."""
    for module, name, library in (("torch", "Tensor", PYTORCH), ("numpy", "ndarray", NUMPY)):
        if module in sys.modules and issubclass(kind, getattr(sys.modules[module], name)):
            return library
    return DLPACK if hasattr(kind, "__dlpack__") else None


def reader_for(kind: type) -> tuple[object, Callable[[Any], object]] | None:
    """How the extension reads a type's objects: by PyTorch's table of C functions if it can, else by a function."""
    if library := library_of(kind):
        torch = sys.modules["torch"] if library is PYTORCH else None
        is_plain = torch and kind in (torch.Tensor, torch.nn.Parameter)
        return getattr(kind, "__dlpack_c_exchange_api__", None) if is_plain else None, library.read
    if kind is Phantom:
        return None, Phantom.read
    if issubclass(kind, numbers.Integral) or kind.__name__ in ("bool", "bool_"):
        return None, int
    return (None, float) if issubclass(kind, numbers.Real) else None
