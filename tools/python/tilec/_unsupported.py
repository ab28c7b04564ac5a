"""Names of TileLang's and TVM's that a program may import, but not use."""

import sys
from collections.abc import Callable
from typing import Any, NoReturn

from ._errors import Error

# Where one module stands for a whole package of TileLang's, these names in it are that package's modules.
PARTS = (
    "layout lop3 macro mfma_layout mfma_macro_generator mma_layout mma_macro_generator quantization sparse_layout tir "
    "utils wmma_macro_generator"
)


class NotSupported(Error, NotImplementedError):
    """A part of TileLang or TVM that Tilec does not have."""

    __module__ = "tilec"


class UnsupportedAttribute(NotSupported, AttributeError):
    """pickle and others search every module for a dotted name, and expect an AttributeError."""


class Unsupported:
    """It may stand in an annotation or among the bases of a class. Any other use raises."""

    def __init__(self, name: str) -> None:
        self._name = name

    def _refuse(self, *arguments: object, **keywords: object) -> NoReturn:
        raise NotSupported(f"Tilec does not support '{self._name}'; docs/tilelang.md says what it has instead")

    __call__ = __bool__ = __getitem__ = __iter__ = __contains__ = __instancecheck__ = __enter__ = __exit__ = _refuse

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        raise UnsupportedAttribute(f"Tilec does not support '{self._name}.{name}'; see docs/tilelang.md")

    def __eq__(self, other: object) -> bool:
        # `typing` compares its arguments with classes and with its own objects.
        if isinstance(other, Unsupported | type) or type(other).__module__ == "typing":
            return self is other
        self._refuse()

    __hash__ = object.__hash__

    def __or__(self, other: object) -> "Unsupported":
        return self

    __ror__ = __or__

    def __mro_entries__(self, bases: object) -> tuple[type]:
        return (type("Unsupported", (), {"__new__": self._refuse}),)

    def __repr__(self) -> str:
        return f"<unsupported {self._name}>"


def other_names(module: str, refused: str = "") -> Callable[[str], Any]:
    """A module's `__getattr__`, which gives the modules below it and the `refused` names; "*" stands for all."""

    def find(name: str) -> object:
        from ._aliases import find_module

        public = f"{module}.{name}".replace("tilec.tvm", "tvm", 1).replace("tilec", "tilelang", 1)
        if name.startswith("__"):
            raise AttributeError(name)
        if name in refused.split():
            return Unsupported(public)
        found = find_module(f"{module}.{name}", is_real=refused == "*")
        if found is sys.modules.get(module) and name not in PARTS.split():
            found = None
        if found is None and refused != "*":
            raise AttributeError(f"Tilec has no '{public}'")
        return found or Unsupported(public)

    return find
