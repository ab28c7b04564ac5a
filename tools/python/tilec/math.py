"""Integer helpers for the host and for kernels."""

import operator
from typing import Any

__all__ = ["cdiv", "next_power_of_2"]


def cdiv(a: Any, b: Any) -> Any:
    """The quotient, rounded up."""
    return (a + (b - 1)) // b


def next_power_of_2(x: Any) -> int:
    """The least power of two that is not below a positive `x`."""
    return 1 << (operator.index(x) - 1).bit_length()
