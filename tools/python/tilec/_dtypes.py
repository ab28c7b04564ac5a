"""Dtypes as Python sees them: strings with a few more attributes."""

import functools
import importlib
import re
from typing import Any

from ._native import evaluate

# Programs name these in their tables even where no kernel uses them, so all exist, whether or not Tilec has them.
SPELLING = re.compile(r"(bool|(?:u?int|[bt]?float)(\d+)(?:_e\dm\d\w*?)?)(?:_?x(\d+))?")
OTHER_SPELLINGS = ["double", "float", "half", "handle", "int", "long", "short", "uint", "void"]
OTHER_SPELLINGS += [
    lane + lanes for lane in ("float8_e4m3", "tfloat32") for lanes in ",x2,x4,x8,x16,x32,x64".split(",")
]
PYTHON_TYPES: dict[object, str] = {int: "int32", float: "float32", bool: "bool"}
# What PyTorch stores a dtype as, where it has none of that name.
TORCH_STORAGE = {"int4": "int8", "uint4": "uint8", "float4_e2m1fn": "float4_e2m1fn_x2"}
TORCH_STORAGE["float4_e2m1fnx2"] = "float4_e2m1fn_x2"
# A 4-bit float that has a byte to itself, as TileLang names it and as it prints it.
UNPACKED = ("float4_e2m1_unpacked", "custom[float4_e2m1_unpacked]8")
KINDS = "int uint float handle bfloat complex bool float8_e3m4 float8_e4m3 float8_e4m3b11fnuz float8_e4m3fn "
KINDS += "float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz float8_e8m0fnu float6_e2m3fn float6_e3m2fn float4_e2m1fn"
TYPE_CODES = {kind: code for code, kind in enumerate(KINDS.split())} | {UNPACKED[0]: 131}


@functools.cache
def canonical(name: str) -> str | None:
    """None if it is no dtype's name."""
    known: str | None = evaluate("canonical_dtype", name)
    if "unpacked" in name:
        return UNPACKED[0] if name in UNPACKED else None
    return known or (name.replace("_x", "x") if SPELLING.fullmatch(name) else None)


def name_of(value: object) -> str | None:
    """The name of a dtype of Python's, PyTorch's or NumPy's."""
    kind = value if isinstance(value, type) else type(value)
    if kind.__module__.partition(".")[0] in ("numpy", "ml_dtypes") and (kind is value or hasattr(value, "str")):
        return str(getattr(value, "__name__", value)).removesuffix("_")
    if (kind.__module__, kind.__name__) == ("torch", "dtype") and kind is not value:
        return str(value).removeprefix("torch.")
    return PYTHON_TYPES.get(value) if kind is value else None


class dtype(str):
    """`T.dtype(x)` takes a name, or a dtype of Python's, PyTorch's or NumPy's. Calling a dtype casts to it."""

    __slots__ = ()

    def __new__(cls, value: object) -> "dtype":
        name = canonical(str.__str__(value) if isinstance(value, str) else name_of(value) or "")
        if name is None:
            raise TypeError(f"{value!r} is not a dtype")
        return _named(name)

    @property
    def bits(self) -> int:
        """Of one lane."""
        found = SPELLING.fullmatch(self)
        return 8 if self.is_float4_e2m1_unpacked() else int(found[2] or 8) if found else 64 * (self == "handle")

    @property
    def lanes(self) -> int:
        found = SPELLING.fullmatch(self)
        return int(found[3] or 1) if found else 1

    @property
    def bytes(self) -> int:
        return (self.bits * self.lanes + 7) // 8

    itemsize = bytes

    @property
    def type_code(self) -> int:
        """DLPack's code for its lanes' kind."""
        lane = re.sub(r"x\d+$", "", self)
        return TYPE_CODES[lane if lane in TYPE_CODES else lane.rstrip("0123456789")]

    @property
    def is_floating_point(self) -> bool:
        return "float" in self

    def is_float4(self) -> bool:
        return self.startswith("float4")

    def is_float4_e2m1fn(self) -> bool:
        return self.startswith("float4_e2m1fn")

    def is_float4_e2m1_unpacked(self) -> bool:
        return self.startswith("float4_e2m1_unpacked")

    def as_torch(self) -> Any:
        torch = importlib.import_module("torch")
        found = getattr(torch, TORCH_STORAGE.get(self, self), None)
        if not isinstance(found, torch.dtype):
            raise ValueError(f"PyTorch has no dtype for {self}")
        return found

    def __call__(self, *value: object) -> Any:
        return evaluate("call", self, value, ())

    def __eq__(self, other: object) -> bool:
        name = str.__str__(other) if isinstance(other, str) else name_of(other)
        return name is not None and str.__eq__(self, canonical(name) or "")

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__

    def __or__(self, other: object) -> "dtype":
        return self if other is None else NotImplemented

    def __str__(self) -> str:
        return UNPACKED[1] if self.is_float4_e2m1_unpacked() else str.__str__(self)

    def __repr__(self) -> str:
        return f"dtype('{self}')"

    def __reduce__(self) -> tuple[object, ...]:
        return dtype, (str(self),)


@functools.cache
def _named(name: str) -> dtype:
    return str.__new__(dtype, name)
