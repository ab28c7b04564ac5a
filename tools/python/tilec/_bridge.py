"""What the evaluator asks of Python, by the names of these functions. See src/script/host."""

import builtins
import enum
import functools
import importlib
import numbers
import operator
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from typing import Any, NoReturn

from . import _dtypes, _tracing
from ._errors import Diagnostic
from ._source import Names
from ._values import PROXIES, Name, PrimExpr, Value

# The built-ins that the evaluator has its own versions of, which know run-time values.
OWN_FUNCTIONS = (
    "abs all any bool dict divmod enumerate filter float getattr hasattr int isinstance iter len list map max min next "
    "pow print range repr reversed round set slice sorted str sum super tuple zip"
)
OWN_EXCEPTIONS = (
    "AssertionError AttributeError Exception IndexError KeyError NotImplementedError RuntimeError TypeError ValueError"
)
MEANINGS: dict[int, tuple[str, ...]] = {
    **{id(getattr(builtins, name)): ("builtin", name) for name in f"{OWN_FUNCTIONS} {OWN_EXCEPTIONS}".split()},
    id(_tracing.prim_func): ("name", "tilelang.language", "prim_func"),
    id(_tracing.macro): ("name", "tilelang.language", "macro"),
}

ARITHMETIC = {"+": "add", "-": "sub", "*": "mul", "@": "matmul", "/": "truediv", "//": "floordiv", "%": "mod"}
ARITHMETIC |= {"**": "pow", "<<": "lshift", ">>": "rshift", "&": "and", "|": "or", "^": "xor"}
BINARY: dict[str, Callable[[Any, Any], Any]] = {
    **{spelling: getattr(operator, f"__{name}__") for spelling, name in ARITHMETIC.items()},
    **{f"{spelling}=": getattr(operator, f"__i{name}__") for spelling, name in ARITHMETIC.items()},
    **{"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge},
    **{"is": operator.is_, "is not": operator.is_not, "in": lambda a, b: a in b, "not in": lambda a, b: a not in b},
}
UNARY: dict[str, Callable[[Any], Any]] = {"+": operator.pos, "-": operator.neg, "~": operator.invert}

# Objects into the evaluator.


def classify(thing: object) -> tuple[object, ...] | str:
    """What an object is to the evaluator, as a tag and its parts. For a foreign one, just a name for its type."""
    if isinstance(thing, Value):
        return "value", thing._kept
    if isinstance(thing, Name):
        return "name", thing._path, thing.__name__
    if isinstance(thing, _dtypes.dtype):
        return "dtype", str(thing)
    if isinstance(thing, _tracing.Macro):
        return "macro", thing.source.describe()
    if isinstance(thing, slice | range):
        return type(thing).__name__, thing.start, thing.stop, thing.step
    is_function = callable(thing) and not isinstance(thing, type)
    return MEANINGS.get(id(thing)) or ("function" if is_function else f"Python {type(thing).__name__}")


def plain(thing: object) -> tuple[object, ...]:
    """A foreign object as the plain data that a name of the language can take, or an empty tuple."""
    if isinstance(thing, list | tuple):
        return "list" if isinstance(thing, list) else "value", tuple(iter(thing))
    if isinstance(thing, Mapping):
        return "dict", entries(thing)
    if isinstance(thing, str):
        return "value", str.__str__(thing)
    if isinstance(thing, numbers.Real):
        return "value", int(thing) if isinstance(thing, numbers.Integral) else float(thing)
    if isinstance(thing, enum.Enum | os.PathLike):
        return "value", thing.value if isinstance(thing, enum.Enum) else os.fspath(thing)
    if _dtypes.name_of(type(thing)) == "bool":
        return "value", bool(thing)
    name = _dtypes.name_of(thing)
    return ("value", _dtypes.dtype(name)) if name and _dtypes.canonical(name) else ()


def entries(mapping: Mapping[object, object]) -> tuple[tuple[object, object], ...]:
    return tuple((key, mapping[key]) for key in mapping)


# The evaluator's values into Python.


def proxy(kind: str, kept: object) -> Value:
    return PROXIES[kind].holding(kept)


def construct(kind: str, parts: tuple[Any, ...]) -> object:
    return getattr(builtins, kind)(parts)


def make_range(bounds: tuple[int, int, int]) -> range:
    return range(*bounds)


def make_slice(bounds: tuple[object, object, object]) -> slice:
    return slice(*bounds)


builtin = functools.partial(getattr, builtins)
dtype = _dtypes.dtype
prim_func = _tracing.PrimFunc


@functools.cache
def _diagnostic_class(name: str) -> type[Diagnostic]:
    base = getattr(builtins, name)
    return Diagnostic if issubclass(Diagnostic, base) else type(name, (Diagnostic, base), {"__module__": "tilec"})


def exception(own: BaseException | None, classes: tuple[str, ...], report: str, has_place: bool) -> BaseException:
    """For a failure that leaves the evaluator. Python's own goes on, with a note of the kernel's line."""
    if own is None:
        name = next((name for name in classes if hasattr(builtins, name)), "Exception")
        return _diagnostic_class(name)(report)
    is_placed = isinstance(own, Diagnostic) or getattr(own, "_tilec_has_place", False)
    if has_place and not is_placed and hasattr(own, "add_note"):
        own.add_note(report.replace(": error: ", ": note: ", 1))
        vars(own)["_tilec_has_place"] = True
    return own


# Operations on foreign objects.

get_attribute = getattr
set_attribute = setattr
set_item = operator.setitem
truth = operator.truth
length = len
iterate = iter


def get_item(container: Any, index: object) -> object:
    if isinstance(index, PrimExpr) and isinstance(container, list | tuple | dict):
        index = int(index)  # which says why a run-time value cannot choose
    return container[index]


def find_attribute(thing: object, name: str) -> tuple[object, ...]:
    try:
        return (getattr(thing, name),)
    except AttributeError:
        return ()


def next_item(iterator: Iterator[object]) -> tuple[object, ...]:
    return next(((item,) for item in iterator), ())


def call(callee: Any, positional: tuple[object, ...], keywords: tuple[tuple[str, object], ...]) -> object:
    return callee(*positional, **dict(keywords))


def enter(context: Any) -> object:
    if not isinstance(context, AbstractContextManager):
        raise TypeError(f"a {type(context).__name__} is no context manager")
    return context.__enter__()


def leave(context: Any, has_failed: bool) -> None:
    failure = RuntimeError("the kernel could not be traced") if has_failed else None
    context.__exit__(failure and RuntimeError, failure, None)


def binary(spelling: str, a: object, b: object) -> object:
    return BINARY[spelling](a, b)


def unary(spelling: str, a: object) -> object:
    return UNARY[spelling](a)


def throw(raised: BaseException) -> NoReturn:
    raise raised


def import_name(names: Names, module: str, level: int, member: str | None, is_renamed: bool) -> object:
    """What one name of an import statement inside a kernel stands for."""
    found = __import__(module, names.source.function.__globals__, None, (member,) if member else (), level)
    if member:
        return getattr(found, member)
    return importlib.import_module(module) if is_renamed else found
