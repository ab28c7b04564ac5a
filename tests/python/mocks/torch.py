"""As much of PyTorch as a launch uses, on an AMD GPU or on a Mac, with the rules of the real one.

With MOCK_HIP_LIBRARY it is a build for ROCm, whose memory and streams are those of that copy of HIP. With MOCK_METAL,
the path of the stand-in plug-in, it has an `mps` device, whose `compile_shader` follows torch/csrc/mps/Module.cpp.
"""

import contextlib
import ctypes
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

__version__ = "2.9.0"
hip = ctypes.CDLL(os.environ["MOCK_HIP_LIBRARY"]) if "MOCK_HIP_LIBRARY" in os.environ else None
stand_in = ctypes.CDLL(os.environ["MOCK_METAL"]) if "MOCK_METAL" in os.environ else None
uint8, int32, int64, float16, float32 = map(np.dtype, ("uint8", "int32", "int64", "float16", "float32"))
MOST_THREADS, MOST_BUFFERS = 1024, 31


class Device(NamedTuple):
    type: str
    index: int | None  # type: ignore[assignment]


def device(name: str) -> Device:
    kind, _, number = name.partition(":")
    assert {"cpu": True, "cuda": hip, "mps": stand_in}[kind], f"there is no device '{name}'"
    return Device(kind, int(number or 0) if kind != "cpu" else None)


def _hip(name: str, *arguments: object) -> None:
    assert getattr(hip, name)(*arguments) == 0, name


def current_device() -> int:
    number = ctypes.c_int()
    _hip("hipGetDevice", ctypes.byref(number))
    return number.value


@contextlib.contextmanager
def on_device(number: int) -> Iterator[None]:
    previous = current_device()
    _hip("hipSetDevice", number)
    yield
    _hip("hipSetDevice", previous)


def _current_stream(number: int) -> int | None:
    stream = ctypes.c_void_p()
    with on_device(number):
        _hip("hipStreamCreate", ctypes.byref(stream))
    return stream.value


class Storage:
    def __init__(self, size: int, place: Device) -> None:
        self.device = place
        self.bytes: Any = np.full((size + 15) // 16 * 2, -1, np.int64).view(np.uint8)[:size]
        if place.type == "cuda":
            memory = ctypes.c_void_p()
            with on_device(place.index or 0):
                _hip("hipMalloc", ctypes.byref(memory), ctypes.c_size_t(max(size, 1)))
            self.bytes = np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(memory.value or 0))

    def nbytes(self) -> int:
        return len(self.bytes)


class Tensor:
    requires_grad = False

    def __init__(self, storage: Storage, dtype: Any, offset: int, shape: Sequence[int], strides: Sequence[int]) -> None:
        self.dtype, self.device = dtype, storage.device
        self.set_(storage, offset, shape, strides)

    def set_(self, storage: Storage, offset: int, shape: Sequence[int], strides: Sequence[int]) -> "Tensor":
        assert storage.device == self.device
        self._storage, self._offset, self.shape, self._strides = storage, offset, tuple(shape), tuple(strides)
        size = self.element_size()
        self._array: Any = np.ndarray(shape, self.dtype, storage.bytes, offset * size, [n * size for n in strides])
        return self

    def untyped_storage(self) -> Storage:
        return self._storage

    def storage_offset(self) -> int:
        return self._offset

    def stride(self) -> tuple[int, ...]:
        return self._strides

    def element_size(self) -> int:
        return int(self.dtype.itemsize)

    def is_neg(self) -> bool:
        return False

    def data_ptr(self) -> int:
        assert self.device.type != "mps", "this is the address of an MTLBuffer object, not of its memory"
        return int(self._array.ctypes.data)

    def copy_(self, other: "Tensor") -> None:
        assert self.shape == other.shape
        self._array[...] = other._array

    def narrow(self, axis: int, start: int, length: int) -> "Tensor":
        shape = [length if n == axis else extent for n, extent in enumerate(self.shape)]
        return Tensor(self._storage, self.dtype, self._offset + start * self._strides[axis], shape, self._strides)

    def tolist(self) -> Any:
        return self._array.tolist()


def empty_strided(shape: Sequence[int], strides: Sequence[int], dtype: Any, device: Device) -> Tensor:
    count = sum((extent - 1) * stride for extent, stride in zip(shape, strides, strict=True)) + 1 if all(shape) else 0
    return Tensor(Storage(count * dtype.itemsize, device), dtype, 0, shape, strides)


def empty(count: int, dtype: Any, device: str) -> Tensor:
    return empty_strided([count], [1], dtype, globals()["device"](device))


def tensor(values: object, dtype: Any, device: str) -> Tensor:
    array = np.array(values, dtype)
    made = empty_strided(array.shape, [n // dtype.itemsize for n in array.strides], dtype, globals()["device"](device))
    made._array[...] = array
    return made


def frombuffer(buffer: Any, dtype: Any) -> Tensor:
    storage = Storage(0, device("cpu"))
    storage.bytes = np.frombuffer(buffer, np.uint8)
    assert storage.nbytes() > 0
    return Tensor(storage, dtype, 0, [storage.nbytes() // dtype.itemsize], [1])


class MetalKernel:
    thread_execution_width = int(os.environ.get("MOCK_SIMD_WIDTH", 32))

    def __init__(self, entry: Any, threads: int, parameters: list[str]) -> None:
        self._entry, self.max_threads_per_threadgroup, self._parameters = entry, min(threads, MOST_THREADS), parameters

    def __call__(self, *arguments: object, threads: list[int], group_size: list[int]) -> None:
        assert stand_in and len(arguments) == len(self._parameters) <= MOST_BUFFERS
        assert len(threads) == len(group_size) == 3 and all(0 < count < 2**32 for count in threads)
        assert group_size == [self.max_threads_per_threadgroup, 1, 1]
        assert threads[0] % group_size[0] == 0, "the last threadgroup would be short"
        words = []
        for argument, parameter in zip(arguments, self._parameters, strict=True):
            if parameter.startswith("constant"):
                assert type(argument) is int and -(2**63) <= argument < 2**63
                words.append(argument)
            else:
                assert isinstance(argument, Tensor) and argument.device.type == "mps" and argument._storage.nbytes()
                words.append(argument._array.ctypes.data)
        grid = (ctypes.c_int64 * 3)(threads[0] // group_size[0], threads[1], threads[2])
        values = (ctypes.c_int64 * len(words))(*words)
        stand_in.stand_in_run_metal(
            self._entry, grid, ctypes.c_int64(group_size[0]), values, ctypes.c_size_t(len(words))
        )


def _compile_shader(source: str) -> SimpleNamespace:
    assert stand_in
    stand_in.stand_in_build_metal.restype = ctypes.c_char_p
    with tempfile.NamedTemporaryFile(suffix=".so") as file:
        if failure := stand_in.stand_in_build_metal(source.encode(), file.name.encode()):
            raise SyntaxError(failure.decode())
        library = ctypes.CDLL(file.name)
    kernels = SimpleNamespace()
    for threads, name, parameters in re.findall(r"threadgroup\((\d+)\)]]\nkernel void (\w+)\(([^{]*){", source):
        buffers = re.findall(r"\n +(.*) \[\[buffer", parameters)
        setattr(kernels, name, MetalKernel(library[f"tl_enter_{name}"], int(threads), buffers))
    return kernels


def _no() -> bool:
    return False


is_grad_enabled = _no
version = SimpleNamespace(hip="6.4" if hip else None)
nn = SimpleNamespace(Parameter=Tensor)
autograd = SimpleNamespace(Function=object)
backends = SimpleNamespace(mps=SimpleNamespace(is_available=lambda: bool(stand_in), get_name=lambda: "Mock M1"))
mps = SimpleNamespace(compile_shader=_compile_shader, synchronize=_no)
cuda = SimpleNamespace(
    is_available=lambda: bool(hip),
    is_initialized=lambda: bool(hip),
    device_count=lambda: 2 if hip else 0,
    current_device=current_device,
    device=on_device,
)
_C = SimpleNamespace(
    _is_tracing=_no,
    _len_torch_dispatch_stack=_no,
    _autograd=SimpleNamespace(_profiler_enabled=_no),
    _increment_version=lambda tensors: None,
    _dynamo=SimpleNamespace(guards=None),
)
if hip:
    _C._cuda_getDevice, _C._cuda_getCurrentRawStream = current_device, _current_stream
