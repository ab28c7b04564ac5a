"""Modules whose names are the evaluator's."""

import enum
from typing import Any

from . import _dtypes, _tracing, _values
from ._native import evaluate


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
    "GemmWarpPolicy": GemmWarpPolicy,
    "PrimFunc": _tracing.PrimFunc,
    "PrimExpr": _values.PrimExpr,
    "meta_class": lambda kind: kind,
}
_names: dict[str, _values.Name] = {}


def library_name(path: str, name: str) -> _values.Name:
    """`name` of a module such as "tilelang.layout". A name and its aliases are one object, whatever the module."""
    original = None if name.endswith("__") else evaluate("resolve", path, name)
    if original is None:
        raise AttributeError(evaluate("why_missing", path, name))
    is_home = evaluate("resolve", path, original) == original
    return _names.setdefault(original, _values.Name(path, original if is_home else name))


def become_dialect(module: dict[str, Any], dialect: str) -> None:
    """Makes the module with these globals a dialect. Its names are looked up when they are first used."""
    path = "tilelang.language.common" if dialect == "common" else f"tilelang.{dialect}.language"

    def find(name: str) -> object:
        if name == "__all__":
            return sorted({*evaluate("names", dialect), *OWN})
        module[name] = _dtypes.dtype(name) if _dtypes.canonical(name) else library_name(path, name)
        return module[name]

    module.update(OWN, __tilelang_dialect__=dialect, __getattr__=find, __dir__=lambda: find("__all__"))
