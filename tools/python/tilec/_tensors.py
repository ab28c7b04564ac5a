"""Each library's tensors: where they lie, how to make one, and on which stream their work goes."""

import contextlib
import ctypes
import functools
import importlib
import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ._errors import UsageError
from ._library import READ_ONLY_TENSOR, DLTensor, TensorArgument, api, check

CPU, CUDA = 1, 2
DLPACK_VERSION = (1, 0)

# DLPack's code and bits, by the names that NumPy and PyTorch share.
DTYPES = {
    **{f"int{bits}": (0, bits) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": (1, bits) for bits in (8, 16, 32, 64)},
    **{f"float{bits}": (2, bits) for bits in (16, 32, 64)},
    "bfloat16": (4, 16),
    "bool": (6, 8),
    "float8_e4m3fn": (10, 8),
    "float8_e5m2": (12, 8),
}
DTYPE_NAMES = {codes: name for name, codes in DTYPES.items()}


@dataclass(frozen=True)
class Layout:
    """All about a tensor but its address."""

    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...] | None  # in elements; None for dense
    device: tuple[int, int]
    is_read_only: bool = False

    @staticmethod
    def of(tensor: DLTensor, is_read_only: bool = False) -> "Layout":
        codes = (tensor.code, tensor.bits)
        dtype = DTYPE_NAMES[codes] if codes in DTYPE_NAMES and tensor.lanes == 1 else f"DLPack type {codes}"
        strides = tuple(tensor.strides[: tensor.ndim]) if tensor.strides else None
        device = (tensor.device_type, tensor.device_id)
        return Layout(dtype, tuple(tensor.shape[: tensor.ndim]), strides, device, is_read_only)


class Library:
    """Any library whose tensors have `__dlpack__`."""

    def read(self, tensor: Any, keep: list[object]) -> tuple[int, Hashable]:
        """The address, and a key that is quick to make and settles the layout. `keep` lives until the launch."""
        try:
            capsule = tensor.__dlpack__(max_version=DLPACK_VERSION)
        except TypeError:  # its library is from before DLPack 1
            capsule = tensor.__dlpack__()
        keep.append(capsule)
        argument = TensorArgument()
        if capsule_is_named(capsule, b"dltensor"):
            argument.tensor = DLTensor.from_address(capsule_pointer(capsule, b"dltensor"))
        else:
            check(api.tilec_borrow_versioned(capsule_pointer(capsule, b"dltensor_versioned"), argument))
        layout = Layout.of(argument.tensor, argument.kind == READ_ONLY_TENSOR)
        return (argument.tensor.data or 0) + argument.tensor.byte_offset, (type(tensor), layout)

    def address(self, tensor: Any, keep: list[object]) -> int:
        return self.read(tensor, keep)[0]

    def layout(self, key: Any) -> Layout:
        layout: Layout = key[1]
        return layout

    def allocator(self, layout: Layout, like: Any) -> Callable[[], Any]:
        if hasattr(like, "__array_namespace__"):
            namespace = like.__array_namespace__()
            dtype = getattr(namespace, layout.dtype)
            return functools.partial(namespace.empty, layout.shape, dtype=dtype, device=like.device)
        if layout.device[0] == CPU:
            return NUMPY.allocator(layout, like)
        raise TypeError(f"outputs like a {type(like).__name__} cannot be allocated; pass them to Kernel.launch")

    def stream_getter(self, device: tuple[int, int]) -> Callable[[], int]:
        return int


class NumPy(Library):
    def read(self, tensor: Any, keep: list[object]) -> tuple[int, Hashable]:
        address, is_read_only = tensor.__array_interface__["data"]
        return address, (tensor.dtype, tensor.shape, tensor.strides, is_read_only)

    def layout(self, key: Any) -> Layout:
        dtype, shape, strides, is_read_only = key
        name = dtype.name if dtype.isnative else f"byte-swapped {dtype.name}"
        if any(stride % dtype.itemsize != 0 for stride in strides):
            name = f"unevenly spaced {name}"
        return Layout(name, shape, tuple(stride // dtype.itemsize for stride in strides), (CPU, 0), is_read_only)

    def allocator(self, layout: Layout, like: Any) -> Callable[[], Any]:
        numpy = importlib.import_module("numpy")
        dtype = numpy.dtype(layout.dtype)
        strides = [stride * dtype.itemsize for stride in layout.strides or ()]
        count = sum((extent - 1) * stride for extent, stride in zip(layout.shape, layout.strides or (), strict=True))
        return lambda: numpy.ndarray(layout.shape, dtype, numpy.empty(max(count + 1, 0), dtype), strides=strides)


class PyTorch(Library):
    def read(self, tensor: Any, keep: list[object]) -> tuple[int, Hashable]:
        return tensor.data_ptr(), (tensor.device, tensor.dtype, tensor.shape, tensor.stride(), tensor.is_neg())

    def address(self, tensor: Any, keep: list[object]) -> int:
        address: int = tensor.data_ptr()
        return address

    def layout(self, key: Any) -> Layout:
        device, dtype, shape, strides, is_negated = key
        if device.type not in ("cpu", "cuda"):
            raise TypeError(f"a kernel cannot run on PyTorch's device '{device}'")
        name = ("lazily negated " if is_negated else "") + str(dtype).removeprefix("torch.")
        if name == "float4_e2m1fn_x2":
            name = "uint8"  # which is how a kernel takes pairs of float4
        return Layout(name, tuple(shape), strides, (CUDA, device.index) if device.type == "cuda" else (CPU, 0))

    def allocator(self, layout: Layout, like: Any) -> Callable[[], Any]:
        torch = importlib.import_module("torch")
        device = torch.device("cuda", layout.device[1]) if layout.device[0] == CUDA else torch.device("cpu")
        dtype = getattr(torch, layout.dtype)
        return functools.partial(torch.empty_strided, layout.shape, layout.strides, dtype=dtype, device=device)

    def stream_getter(self, device: tuple[int, int]) -> Callable[[], int]:
        if device[0] != CUDA:
            return int
        # torch.cuda.current_stream() would take longer than the rest of a launch.
        return functools.partial(sys.modules["torch"]._C._cuda_getCurrentRawStream, device[1])

    def bump_versions(self, tensors: Sequence[Any]) -> None:
        """Tells autograd that these were written, so that it refuses a backward pass that needs their old values."""
        for tensor in tensors:
            if not tensor.is_inference():
                sys.modules["torch"].autograd.graph.increment_version(tensor)

    @contextlib.contextmanager
    def allocating_for(self, stream: int, device: int, outputs: list[Any]) -> Iterator[None]:
        """PyTorch hands out memory that earlier work on the current stream may still use, and takes it back likewise.

        So `outputs` are made as those of `stream`, and marked as used by the current one, where they will be read.
        """
        cuda = sys.modules["torch"].cuda
        stream = getattr(stream, "cuda_stream", stream)  # a torch.cuda.Stream passes for its handle
        with cuda.stream(cuda.ExternalStream(stream, device) if stream else cuda.default_stream(device)):
            yield
        for output in outputs:
            output.record_stream(cuda.current_stream(device))


def refuse_tracing() -> None:
    """A tracer records only PyTorch's own operations, so its program would give an output that nothing has written."""
    torch = sys.modules.get("torch")
    if torch is None:
        return
    if torch._C._is_tracing() or (
        torch._C._len_torch_dispatch_stack() and torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.PROXY)
    ):
        raise UsageError("a tracer such as torch.jit.trace cannot record a kernel; wrap it in torch.library.custom_op")


DLPACK, NUMPY, PYTORCH = Library(), NumPy(), PyTorch()

capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
capsule_is_named = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_IsValid", ctypes.pythonapi)
)


def library_of(kind: type) -> Library | None:
    """None for what is not a tensor. It imports nothing: whoever has such a tensor has imported its library."""
    for module, name, library in (("torch", "Tensor", PYTORCH), ("numpy", "ndarray", NUMPY)):
        if module in sys.modules and issubclass(kind, getattr(sys.modules[module], name)):
            return library
    return DLPACK if hasattr(kind, "__dlpack__") else None
