"""Runs kernels on PyTorch's `mps` tensors, for native/metal.cpp.

A Metal buffer has no address that a host can compute with. So each storage gets a number, and an address is that number
with an offset in bytes below it. Tensors then overlap and are aligned just as their addresses say.
"""

import ctypes
import importlib
import importlib.util
import itertools
import os
import sys
import weakref
from collections.abc import Sequence
from typing import Any

from ._errors import Unavailable

OFFSET_BITS = 40
SIMD_WIDTH = 32
MOST_THREADS = 2**32 - 1  # along an axis

_numbers: dict[int, int] = {}  # by the id of a storage, whose object PyTorch keeps for as long as its memory
_storages: dict[int, weakref.ref[Any]] = {}
_free_numbers: list[int] = []
_new_numbers = itertools.count(1)


def address_of(tensor: Any) -> int:
    storage = tensor.untyped_storage()
    key = id(storage)

    def forget(_: object) -> None:
        del _numbers[key], _storages[number]
        _free_numbers.append(number)

    if key not in _numbers:
        try:
            number = _free_numbers.pop()
        except IndexError:
            number = next(_new_numbers)
        if _numbers.setdefault(key, number) == number:  # unless another thread came first
            _storages[number] = weakref.ref(storage, forget)
    return int((_numbers[key] << OFFSET_BITS) + tensor.storage_offset() * tensor.element_size())


def _bytes_at(address: int, count: int | None = None) -> Any:
    """A tensor of so many, or of all that follow. Metal binds no empty buffer, so there is one even for no tensor."""
    torch = sys.modules["torch"]
    number, offset = divmod(address, 1 << OFFSET_BITS)
    storage = _storages[number]() if number else None
    if storage is None or offset >= storage.nbytes():
        return torch.empty(4, dtype=torch.uint8, device="mps")
    count = storage.nbytes() - offset if count is None else count
    return torch.empty(0, dtype=torch.uint8, device="mps").set_(storage, offset, (count,), (1,))


def open_device() -> str:
    """Gives its name."""
    if sys.platform == "darwin" and importlib.util.find_spec("torch"):
        importlib.import_module("torch")
    torch = sys.modules.get("torch")
    if not torch or not torch.backends.mps.is_available():
        raise Unavailable("running on Metal needs a Mac, and PyTorch with its mps device")
    if not hasattr(torch.mps, "compile_shader"):
        raise Unavailable("running on Metal needs PyTorch 2.7 or later")
    return str(getattr(torch.backends.mps, "get_name", str)())


class Library:
    def __init__(self, source: str, kernels: Sequence[tuple[str, int, Sequence[int]]]) -> None:
        """Each kernel is a name, its threads, and for each parameter whether it is a tensor."""
        if os.environ.get("PYTORCH_MPS_FAST_MATH", "0") != "0":
            raise Unavailable("kernels rely on infinities and NaN, which PYTORCH_MPS_FAST_MATH turns off")
        self.compiled = sys.modules["torch"].mps.compile_shader(source)
        self.kernels = [(getattr(self.compiled, name), threads, kinds) for name, threads, kinds in kernels]
        for kernel, threads, _ in self.kernels:
            if kernel.thread_execution_width != SIMD_WIDTH:
                raise Unavailable(
                    f"this GPU's SIMD groups have {kernel.thread_execution_width} lanes, not {SIMD_WIDTH}"
                )
            if kernel.max_threads_per_threadgroup < threads:
                raise Unavailable(f"this GPU runs the kernel with at most {kernel.max_threads_per_threadgroup} threads")


def launch(library: Library, function: int, grid: tuple[int, int, int], words: Sequence[int]) -> None:
    """A scalar goes as the 8 bytes of an int, of which the kernel reads the first. PyTorch counts in threads."""
    kernel, threads, kinds = library.kernels[function]
    if grid[0] * threads > MOST_THREADS:
        raise ValueError(f"{grid[0]} blocks of {threads} threads are more than Metal allows along an axis")
    arguments = [_bytes_at(word) if is_tensor else word for word, is_tensor in zip(words, kinds, strict=True)]
    kernel(*arguments, threads=[grid[0] * threads, grid[1], grid[2]], group_size=[threads, 1, 1])


def allocate(size: int) -> tuple[int, Any]:
    """The address and its owner. An atomic on a narrow element updates the word around it."""
    torch = sys.modules["torch"]
    tensor = torch.empty((max(size, 1) + 3) // 4 * 4, dtype=torch.uint8, device="mps")
    return address_of(tensor), tensor


def _on_host(address: int, count: int) -> Any:
    torch = sys.modules["torch"]
    return torch.frombuffer((ctypes.c_uint8 * count).from_address(address), dtype=torch.uint8)


def copy_to_device(to: int, source: int, count: int) -> None:
    _bytes_at(to, count).copy_(_on_host(source, count))


def copy_to_host(to: int, source: int, count: int) -> None:
    _on_host(to, count).copy_(_bytes_at(source, count))


def copy_within(to: int, source: int, count: int) -> None:
    _bytes_at(to, count).copy_(_bytes_at(source, count))


def synchronize() -> None:
    sys.modules["torch"].mps.synchronize()


def answer(name: str, arguments: tuple[object, ...]) -> tuple[object, str | None, bool]:
    """What a function above gives, the text of its failure, and whether that says that something is missing."""
    try:
        return globals()[name](*arguments), None, False
    except Unavailable as missing:
        return None, str(missing), True
    except Exception as failure:  # PyTorch raises SyntaxError for what Apple's compiler refuses
        return None, f"Metal failed: {failure}", False
