"""The parameters of a compiled kernel."""

from typing import Any, NamedTuple

from .. import _dtypes
from .._tracing import PrimFunc
from .._values import IntImm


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
