"""The parameters of a compiled kernel."""

from typing import Any, NamedTuple

from .. import _dtypes
from .._tracing import PrimFunc
from .._values import IntImm, Var


class KernelParam(NamedTuple):
    """A size is an int, or an expression if it is known only at run time. A scalar has no sizes."""

    dtype: _dtypes.dtype
    shape: list[Any]

    def is_scalar(self) -> bool:
        return not self.shape

    def is_unsigned(self) -> bool:
        return self.dtype.startswith("uint")

    def is_float8(self) -> bool:
        return self.dtype.startswith("float8")

    def is_float4(self) -> bool:
        return self.dtype.startswith("float4")

    def is_boolean(self) -> bool:
        return self.dtype == "bool"

    def torch_dtype(self) -> Any:
        return self.dtype.as_torch()

    def tilelang_dtype(self) -> _dtypes.dtype:
        return self.dtype


def params_of(func: PrimFunc) -> list[KernelParam]:
    buffers = func.buffer_map
    return [
        KernelParam(
            _dtypes.dtype(buffers.get(var, var).dtype),
            [
                int(size) if isinstance(size, IntImm) else size
                for size in (buffers[var].shape if var in buffers else ())
            ],
        )
        for var in func.params
    ]


class SizeSource(NamedTuple):
    kind: int  # 0 for an extent, 1 for a stride and 2 for the parameter itself
    parameter: int
    axis: int
    scale: int = 1


def size_sources(func: PrimFunc) -> dict[Var, SizeSource]:
    """The first place of each variable in the signature."""
    buffers = func.buffer_map
    sources = {var: SizeSource(2, n, -1) for n, var in enumerate(func.params)}
    for kind, part in enumerate(("shape", "strides")):
        for n, var in enumerate(func.params):
            for axis, size in enumerate(getattr(buffers[var], part) if var in buffers else ()):
                if isinstance(size, Var):
                    sources.setdefault(size, SizeSource(kind, n, axis))
    return sources
