# Made by tools/python/stubs/make from tools/python/stubs/names.txt.

from typing import Any

from tilec.language.common import *
from tilec.language.common import __cos as __cos
from tilec.language.common import __exp as __exp
from tilec.language.common import __exp10 as __exp10
from tilec.language.common import __ffs as __ffs
from tilec.language.common import __fns as __fns
from tilec.language.common import __ldg as __ldg
from tilec.language.common import __log as __log
from tilec.language.common import __log10 as __log10
from tilec.language.common import __log2 as __log2
from tilec.language.common import __sin as __sin
from tilec.language.common import __tan as __tan

def cooperative_tensor_fill(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def cooperative_tensor_load(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def cooperative_tensor_multiply_accumulate(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def cooperative_tensor_store(*args: Any, **kwargs: Any) -> Any:
    """Not supported yet."""

def make_filled_simdgroup_matrix(*args: Any, **kwargs: Any) -> Any:
    """Sets every element of a SIMD-group matrix."""

def simdgroup_load(*args: Any, **kwargs: Any) -> Any:
    """Moves a SIMD-group matrix from or to memory."""

def simdgroup_multiply_accumulate(*args: Any, **kwargs: Any) -> Any:
    """Adds the product of two SIMD-group matrices to a third."""

def simdgroup_store(*args: Any, **kwargs: Any) -> Any:
    """Moves a SIMD-group matrix from or to memory."""
