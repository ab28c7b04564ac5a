"""Packing narrow integers, and unpacking them in a kernel. The first element is in the lowest bits of its word."""

from collections.abc import Callable
from typing import Any

from ._dtypes import dtype as DType
from ._unsupported import other_names

__getattr__ = other_names(__name__, "*")
Unpack = Callable[..., Any]


def general_compress(lowprecision_weight: Any, source_bits: int = 4, storage_dtype: Any = None) -> Any:
    """Packs the last axis of a NumPy or PyTorch tensor into int8, and converts that to `storage_dtype`."""

    def convert(tensor: Any, kind: Any) -> Any:
        return (
            tensor.astype(kind or "int8") if hasattr(tensor, "astype") else tensor.to(kind or DType("int8").as_torch())
        )

    count, values = 8 // source_bits, convert(lowprecision_weight, None)
    fields = ((values[..., n::count] & (1 << source_bits) - 1) << n * source_bits for n in range(count))
    return convert(sum(fields), storage_dtype)


def _field(bits: int, word: Any, position: Any) -> Any:
    return DType("int32")(word) >> DType("int32")(position) * bits & (1 << bits) - 1


def _tir_packed_to_unsigned_convert(storage_type: str = "uint", storage_nbit: int = 8) -> Unpack:
    return lambda nbit, val, pos, dtype: DType(dtype)(_field(nbit, val, pos))


def _tir_packed_to_signed_convert(storage_type: str = "uint", storage_nbit: int = 8) -> Unpack:
    """For fields that hold the value plus half their range."""
    return lambda nbit, val, pos, dtype: DType(dtype)(_field(nbit, val, pos) - (1 << nbit - 1))


def _tir_packed_int_to_int_convert(storage_type: str = "uint", storage_nbit: int = 8) -> Unpack:
    """For fields in two's complement."""
    return lambda nbit, val, pos, dtype: DType(dtype)((_field(nbit, val, pos) ^ 1 << nbit - 1) - (1 << nbit - 1))
