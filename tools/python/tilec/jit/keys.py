"""Compile-time values as keys."""

from collections.abc import Hashable

from .._tensors import library_of
from .._values import Value


class Identity:
    """Stands for an object whose `==` does not say whether it is the same, and keeps it alive."""

    def __init__(self, thing: object) -> None:
        self.thing = thing

    def __hash__(self) -> int:
        return id(self.thing)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Identity) and other.thing is self.thing


def key_of(value: object) -> Hashable:
    """Equal for values that give the same kernel. It tells 1, 1.0 and True apart, and 0.0 from -0.0."""
    kind = type(value)
    if isinstance(value, float):
        return kind, value.hex()
    if isinstance(value, tuple | list):
        return kind, *map(key_of, value)
    if isinstance(value, dict):
        return kind, *map(key_of, value.items())
    if isinstance(value, set | frozenset):
        return kind, frozenset(map(key_of, value))
    if isinstance(value, Value) or library_of(kind):
        return Identity(value)
    if not isinstance(value, Hashable):
        raise TypeError(f"a compile-time value must be hashable, or a list, dict or set; a {kind.__name__} is not")
    return kind, value
