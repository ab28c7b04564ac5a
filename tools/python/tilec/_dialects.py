"""Modules whose names are the evaluator's."""

import enum
import importlib
from collections.abc import Callable
from typing import Any

from . import _dtypes, _tracing, _values
from ._native import evaluate
from ._unsupported import other_names


class GemmWarpPolicy(enum.IntEnum):
    """How the warps of a block share the result of a gemm."""

    Square = 0
    FullRow = 1
    FullCol = 2


# The names that Python itself provides, in every dialect.
OWN: dict[str, object] = {
    "prim_func": _tracing.prim_func,
    "macro": _tracing.macro,
    "dtype": _dtypes.dtype,
    "get_tvm_dtype": _dtypes.dtype,
    "boolean": _dtypes.dtype("bool"),
    "GemmWarpPolicy": GemmWarpPolicy,
    "PrimFunc": _tracing.PrimFunc,
    "PrimExpr": _values.PrimExpr,
    "Var": _values.Var,
    "meta_class": lambda kind: kind,
}
DESCRIPTOR_NAMES = ("WGMMADescriptorParams", "compute_gmma_descriptor")  # which the file loader refuses
SUBMODULES = ("common", "dtypes", "fp8", "intrinsics", "tir")
PRIVATE_TABLE = "_VALID_CAST_ROUNDING_MODES"
_names: dict[str, _values.Name] = {}


def library_name(path: str, name: str) -> _values.Name:
    """`name` of a module such as "tilelang.layout". A name and its aliases are one object, whatever the module."""
    original = None if name.endswith("__") else evaluate("resolve", path, name)
    if original is None:
        raise AttributeError(evaluate("why_missing", path, name))
    is_home = evaluate("resolve", path, original) == original
    return _names.setdefault(original, _values.Name(path, original if is_home else name))


def library_names(module: str, path: str, refused: str) -> Callable[[str], Any]:
    """The `__getattr__` of a module that has the names of the evaluator's `path`, and then those of `other_names`."""
    other = other_names(module, refused)
    return lambda name: library_name(path, name) if _has(path, name) else other(name)


def intrinsic_names(module: str, dialect: str) -> Callable[[str], Any]:
    """The same for a module of intrinsics, whose names are its dialect's and those of layouts."""
    other = library_names(module, "tilelang.layout", "*")
    path = f"tilelang.{dialect}.language"
    return lambda name: library_name(path, name) if _has(path, name) else other(name)


def _has(path: str, name: str) -> bool:
    return not name.endswith("__") and evaluate("resolve", path, name) is not None


def become_dialect(module: dict[str, Any], dialect: str) -> None:
    """Makes the module with these globals a dialect. Its names are looked up when they are first used."""
    path = "tilelang.language.common" if dialect == "common" else f"tilelang.{dialect}.language"

    def find(name: str) -> object:
        if name == "__all__":
            return sorted({*evaluate("names", dialect), *OWN, *_dtypes.OTHER_SPELLINGS})
        if name in SUBMODULES or name == PRIVATE_TABLE:
            return other_names(module["__name__"], PRIVATE_TABLE)(name)
        if dialect == "cuda" and name in DESCRIPTOR_NAMES:
            return getattr(importlib.import_module("tilec._wgmma_intrinsics"), name)
        module[name] = _dtypes.dtype(name) if _dtypes.canonical(name) else library_name(path, name)
        return module[name]

    module.update(OWN, __tilelang_dialect__=dialect, __getattr__=find, __dir__=lambda: find("__all__"))
