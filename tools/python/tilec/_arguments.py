"""From Python values to an array of TilecArgument."""

import ctypes
import functools
import numbers
import struct
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from ._errors import Diagnostic
from ._library import NOTHING, READ_ONLY_TENSOR, REAL, SIGNED, TENSOR, UNSIGNED, DLTensor
from ._tensors import DTYPES, Layout, library_of

Value = int | float
Reader = Callable[[Any, list[object]], tuple[Value, Hashable]]

WORD_BYTES = 8
# An argument is its kind, a word that changes from call to call, and the rest of a DLTensor.
REST_BYTES = ctypes.sizeof(DLTensor) - WORD_BYTES


@functools.cache
def reader_for(kind: type) -> Reader:
    if library := library_of(kind):
        return library.read
    if kind is type(None):
        return lambda _value, _keep: (0, None)
    # An integer may size an output, so it is its own key.
    if issubclass(kind, numbers.Integral) or kind.__name__ in ("bool", "bool_"):
        return lambda value, _keep: (int(value), int(value))
    if issubclass(kind, numbers.Real):
        return lambda value, _keep: (float(value), float)
    raise TypeError(f"a kernel takes tensors, numbers and None, not a {kind.__name__}")


def read(arguments: Sequence[object], keep: list[object]) -> tuple[list[Value], tuple[Hashable, ...]]:
    """Each argument's address or number, and a key that settles all else about them."""
    values, keys = [], []
    for argument in arguments:
        kind: type = type(argument)
        value, key = reader_for(kind)(argument, keep)
        values.append(value)
        keys.append(key)
    return values, tuple(keys)


class Packer:
    """Packs the values of any arguments that have the same keys as these."""

    def __init__(self, arguments: Sequence[object], keys: Sequence[Hashable], names: Sequence[str]) -> None:
        self.layouts: list[Layout | None] = []
        self._fields: list[object] = []
        self._extents: list[object] = []  # what the DLTensors point at
        formats = []
        for argument, key, name in zip(arguments, keys, names, strict=True):
            library = library_of(type(argument))
            layout = library.layout(key) if library else None
            kind, code = (
                (READ_ONLY_TENSOR if layout.is_read_only else TENSOR, "Q") if layout else scalar_kind(key, name)
            )
            self.layouts.append(layout)
            self._fields += (kind, 0, self._describe(layout, name) if layout else b"")
            formats.append(f"q{code}{REST_BYTES}s")
        self._pack = struct.Struct("".join(formats)).pack

    def _describe(self, layout: Layout, name: str) -> bytes:
        if layout.dtype not in DTYPES:
            raise Diagnostic(f"error: {name} holds {layout.dtype}, which a kernel cannot take")
        array = ctypes.c_int64 * len(layout.shape)
        shape, strides = array(*layout.shape), None if layout.strides is None else array(*layout.strides)
        self._extents += (shape, strides)
        tensor = DLTensor(None, *layout.device, len(layout.shape), *DTYPES[layout.dtype], 1, shape, strides, 0)
        return bytes(tensor)[WORD_BYTES:]

    def pack(self, values: Sequence[Value]) -> bytes:
        fields = self._fields.copy()
        fields[1::3] = values
        return self._pack(*fields)


def scalar_kind(key: Hashable, name: str) -> tuple[int, str]:
    if not isinstance(key, int):
        return (NOTHING, "q") if key is None else (REAL, "d")
    if not -(2**63) <= key < 2**64:
        raise Diagnostic(f"error: {name} is {key}, which does not fit in 64 bits")
    return (SIGNED, "q") if key < 2**63 else (UNSIGNED, "Q")
