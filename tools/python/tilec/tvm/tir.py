"""Constructors of expressions. What is not here is the common dialect's name, if it has one."""

from .. import _values
from .._dialects import library_names
from .._tracing import PrimFunc as PrimFunc
from .._values import Buffer as Buffer
from .._values import BufferLoad as BufferLoad
from .._values import BufferRegion as BufferRegion
from .._values import FloatImm as FloatImm
from .._values import IntImm as IntImm
from .._values import PrimExpr as PrimExpr
from . import ir

__getattr__ = library_names(__name__, "tvm.tir", "*")
Var = SizeVar = _values.Var
Op = ir.Op
const = _values.Name("tvm.tir", "const")  # which is not T.const
