"""Proxies for the evaluator's values, through which plain Python can compute on expressions and buffers."""

from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from ._errors import Diagnostic
from ._native import evaluate
from ._unsupported import Unsupported


class Remote:
    """Something whose calls, items and attributes are the evaluator's."""

    __slots__ = ()

    def __call__(self, *arguments: object, **keywords: object) -> Any:
        return evaluate("call", self, arguments, tuple(keywords.items()))

    def __getitem__(self, index: object) -> Any:
        return evaluate("get_item", self, index)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not (found := evaluate("find_attribute", self, name)):
            raise AttributeError(f"{self!r} has no attribute '{name}'")
        return found[0]

    def __copy__(self) -> "Remote":
        return self

    def __deepcopy__(self, memo: object) -> "Remote":
        return self


class Value(Remote):
    """It stays valid after its kernel has been traced, and in any thread."""

    __slots__ = ("__weakref__", "_kept")
    __array_ufunc__ = None  # NumPy's scalars then leave their operators to us

    def __init__(self, kept: object, *more: object) -> None:
        if more or type(kept).__name__ != "PyCapsule":
            Unsupported(f"tvm.tir.{type(self).__name__}(...)")()
        object.__setattr__(self, "_kept", kept)

    @classmethod
    def holding(cls, kept: object) -> "Value":
        """The proxy of one of the evaluator's values. Some classes' own constructors are TVM's."""
        proxy = object.__new__(cls)
        object.__setattr__(proxy, "_kept", kept)
        return proxy

    def __setitem__(self, index: object, value: object) -> None:
        evaluate("set_item", self, index, value)

    def __setattr__(self, name: str, value: object) -> None:
        evaluate("set_attribute", self, name, value)

    def __iter__(self) -> Iterator[Any]:
        iterator: Iterator[Any] = evaluate("iterate", self)
        return iterator

    def __enter__(self) -> NoReturn:
        raise Diagnostic(f"'with {self!r}' must stand in a kernel or a T.macro, not in a plain function")

    def __exit__(self, *exception: object) -> None:
        """Never reached, but `with` looks for it first."""

    def __repr__(self) -> str:
        return str(evaluate("text", self))

    def __hash__(self) -> int:
        return int(evaluate("identity", self))

    def __eq__(self, other: object) -> Any:
        return self.same_as(other)

    def same_as(self, other: object) -> bool:
        return isinstance(other, Value) and bool(evaluate("identity", self) == evaluate("identity", other))


def _operator(spelling: str, is_reflected: bool = False) -> Callable[["Operand", object], Any]:
    def method(self: "Operand", other: object) -> Any:
        result = evaluate("binary", spelling, *((other, self) if is_reflected else (self, other)))
        return NotImplemented if result is None else result

    return method


def _unary(spelling: str) -> Callable[["Operand"], Any]:
    return lambda self: evaluate("unary", spelling, self)


class Operand(Value):
    """What the operators of a kernel take."""

    __slots__ = ()

    __add__, __radd__ = _operator("+"), _operator("+", True)
    __sub__, __rsub__ = _operator("-"), _operator("-", True)
    __mul__, __rmul__ = _operator("*"), _operator("*", True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", True)
    __floordiv__, __rfloordiv__ = _operator("//"), _operator("//", True)
    __mod__, __rmod__ = _operator("%"), _operator("%", True)
    __pow__, __rpow__ = _operator("**"), _operator("**", True)
    __lshift__, __rlshift__ = _operator("<<"), _operator("<<", True)
    __rshift__, __rrshift__ = _operator(">>"), _operator(">>", True)
    __and__, __rand__ = _operator("&"), _operator("&", True)
    __or__, __ror__ = _operator("|"), _operator("|", True)
    __xor__, __rxor__ = _operator("^"), _operator("^", True)
    __lt__, __le__, __gt__, __ge__ = _operator("<"), _operator("<="), _operator(">"), _operator(">=")
    __neg__, __pos__, __invert__ = _unary("-"), _unary("+"), _unary("~")


class PrimExpr(Operand):
    """A scalar or a vector that a kernel computes."""

    __slots__ = ()
    __hash__ = Value.__hash__

    def __eq__(self, other: object) -> Any:
        return self._equality("==", other)

    def __ne__(self, other: object) -> Any:
        return self._equality("!=", other)

    def _equality(self, spelling: str, other: object) -> Any:
        result = _operator(spelling)(self, other)
        if not isinstance(result, PrimExpr):
            return result
        return Equality(result._kept, self.same_as(other) == (spelling == "=="))

    def __abs__(self) -> Any:
        return evaluate("call", abs, (self,), ())

    def __bool__(self) -> bool:
        return bool(evaluate("truth", self))

    def __int__(self) -> int:
        return int(evaluate("number", self))

    def __float__(self) -> float:
        return float(evaluate("number", self))


class Equality(PrimExpr):
    """`a == b` or `a != b`. Outside a kernel its truth is whether they are known to be the same, as in TileLang."""

    __slots__ = ("_is_known_to_hold",)

    def __init__(self, kept: object, is_known_to_hold: bool) -> None:
        super().__init__(kept)
        object.__setattr__(self, "_is_known_to_hold", is_known_to_hold)

    def __bool__(self) -> bool:
        return super().__bool__() if evaluate("is_tracing") else bool(self._is_known_to_hold)


class Var(PrimExpr):
    __slots__ = ()

    def __init__(self, name: str, dtype: object = "int32") -> None:
        """A free variable, such as a run-time size."""
        super().__init__(Name("tilelang.language", "Var")(name, dtype)._kept)


class BufferLoad(PrimExpr):
    __slots__ = ()


class IntImm(PrimExpr):
    __slots__ = ()

    def __init__(self, dtype: object, value: int) -> None:
        super().__init__(Name("tvm.tir", "IntImm")(dtype, value)._kept)

    def __index__(self) -> int:
        return int(self)


class FloatImm(PrimExpr):
    __slots__ = ()

    def __init__(self, dtype: object, value: float) -> None:
        super().__init__(Name("tvm.tir", "FloatImm")(dtype, value)._kept)


class Buffer(Value):
    __slots__ = ()


class BufferRegion(Operand):
    """A short one is also a vector."""

    __slots__ = ()


class TensorType(Value):
    """`T.Tensor(shape, dtype)` as an annotation."""

    __slots__ = ()

    def __or__(self, other: object) -> "TensorType":
        """Any tensor may be given as None, so `| None` adds nothing."""
        return self if other is None else NotImplemented


class Layout(Value):
    __slots__ = ()


class Fragment(Layout):
    __slots__ = ()


class RemoteIterator(Value):
    __slots__ = ()

    def __iter__(self) -> "RemoteIterator":
        return self

    def __next__(self) -> Any:
        item = evaluate("next", self)
        if not item:
            raise StopIteration
        return item[0]


PROXIES: dict[str, type[Value]] = {
    "Iterator": RemoteIterator,
    **{kind.__name__: kind for kind in (Value, PrimExpr, Var, BufferLoad, IntImm, FloatImm)},
    **{kind.__name__: kind for kind in (Buffer, BufferRegion, TensorType, Layout, Fragment)},
}


class Name(Remote):
    """A name of the language, such as `T.copy`. Each trace looks it up anew."""

    __slots__ = ("__name__", "_path")

    def __init__(self, path: str, name: str) -> None:
        self._path, self.__name__ = path, name

    def __repr__(self) -> str:
        return f"T.{self.__name__}"

    def __or__(self, other: object) -> "Name":
        return self if other is None else NotImplemented

    def __instancecheck__(self, value: object) -> bool:
        is_buffer = self.__name__.endswith(("Tensor", "Buffer"))
        kind = Buffer if is_buffer else PROXIES.get(self.__name__)
        return kind is not None and isinstance(value, kind)

    def __reduce__(self) -> tuple[object, ...]:
        return Name, (self._path, self.__name__)
