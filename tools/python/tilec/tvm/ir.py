"""Comparing programs."""

from .. import _native
from .._dialects import library_name
from .._tracing import PrimFunc
from .._unsupported import Unsupported, other_names
from .._values import PrimExpr as PrimExpr
from .._values import Value
from ..transform import IRModule as IRModule

__getattr__ = other_names(__name__, "*")
Op = library_name("tvm.ir", "Op")


def structural_equal(lhs: object, rhs: object, map_free_vars: bool = False) -> bool:
    """Whether two kernels or modules are the same, but for the names of their variables."""
    if isinstance(lhs, IRModule) and isinstance(rhs, IRModule):
        return lhs.keys() == rhs.keys() and all(structural_equal(lhs[name], rhs[name]) for name in lhs)
    if isinstance(lhs, PrimFunc) and isinstance(rhs, PrimFunc):
        return _native.structural_equal(lhs.program, rhs.program)
    if isinstance(lhs, Value) or isinstance(rhs, Value):
        return (isinstance(lhs, Value) and lhs.same_as(rhs)) or Unsupported("tvm.ir.structural_equal of expressions")()
    return lhs == rhs


def assert_structural_equal(lhs: object, rhs: object, map_free_vars: bool = False) -> None:
    if not structural_equal(lhs, rhs):
        raise ValueError(f"the programs differ:\n{_native.unified_diff(str(lhs), str(rhs), 3, False)}")


def structural_hash(node: PrimFunc, map_free_vars: bool = False) -> int:
    return _native.structural_hash(node.program)
