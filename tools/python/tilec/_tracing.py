"""Kernels and macros. CPython runs the program around them, and the evaluator traces their bodies."""

import functools
from collections.abc import Callable, Mapping, Sequence
from types import MethodType
from typing import TYPE_CHECKING, Any

from . import _native
from ._errors import Diagnostic
from ._native import evaluate
from ._source import Source
from ._values import Buffer, Name, Remote, Var

if TYPE_CHECKING:
    from ._native import Program

# A kernel is traced before its device is known. Most give the same program for every target with warps of 32.
FIRST_TARGET = "cuda:sm_90a"
TensorFacts = tuple[str, Sequence[int], Sequence[int]]
# The names and dtypes of the tensors that were declared otherwise than a program has them: with 4 bits, or as a T.ptr.
Packed = tuple[tuple[str, str], ...]


class PrimFunc:
    """A traced kernel, or a program that passes have made of one."""

    def __init__(
        self, program: "Program", retrace: Callable[[str], "Program"] | None = None, packed: Packed = ()
    ) -> None:
        self.program, self._retrace, self.packed = program, retrace, packed

    def program_for(self, target: str) -> "Program":
        """The program as it is when traced for a target such as "cpu" or "rocm:gfx942"."""
        return self._retrace(target) if self._retrace else self.program

    def with_options(self, **options: object) -> "PrimFunc":
        """Applies `out_idx`, `pass_configs` and `compile_flags`; one that is None changes nothing."""

        def applied(program: "Program") -> "Program":
            changed: Program = evaluate("with_options", program, tuple(options.items()))
            return changed

        return PrimFunc(applied(self.program), lambda target: applied(self.program_for(target)), self.packed)

    def with_attr(self, key: str | Mapping[str, object], value: object = None) -> "PrimFunc":
        """Sets one attribute, or those of a dict. "global_symbol" is the kernel's name."""
        attributes = {key: value} if isinstance(key, str) else dict(key)
        options = {
            name: attributes.pop(f"tilelang_{name}", None) for name in ("out_idx", "pass_configs", "compile_flags")
        }
        base = self.with_options(**options)

        def applied(program: "Program") -> "Program":
            for name, given in attributes.items():
                program = _native.with_attribute(program, name, given)
            return program

        return PrimFunc(applied(base.program), lambda target: applied(base.program_for(target)), self.packed)

    with_attrs = with_attr

    @functools.cached_property
    def _signature(self) -> tuple[str, tuple[tuple[Var, Buffer | None], ...], dict[str, Any]]:
        name, parameters, attributes = evaluate("signature", self.program)
        return name, parameters, attributes

    @property
    def __name__(self) -> str:
        return self._signature[0]

    @property
    def params(self) -> list[Var]:
        return [parameter for parameter, _ in self._signature[1]]

    @property
    def buffer_map(self) -> dict[Var, Buffer]:
        return {parameter: buffer for parameter, buffer in self._signature[1] if buffer is not None}

    @property
    def attrs(self) -> dict[str, Any]:
        return {"global_symbol": self.__name__, **self._signature[2]}

    def script(self) -> str:
        """The program as text that Tilec can load again."""
        return _native.script(self.program)

    def show(self) -> None:
        print(self.script())

    __repr__ = script

    def __reduce__(self) -> tuple[object, ...]:
        return _from_json, (_native.to_json(self.program), self.packed)


def _from_json(text: str, packed: Packed = ()) -> PrimFunc:
    return PrimFunc(_native.from_json(text), packed=packed)


def trace(
    source: Source,
    values: Mapping[str, object] | None = None,
    tensors: Mapping[str, TensorFacts] | None = None,
    target: str = FIRST_TARGET,
) -> PrimFunc:
    """Traces a `T.prim_func`, or with `values` an eager kernel.

    `values` has the arguments that are not tensors, and any sizes of `T.const`. `tensors` has the dtype, shape and
    strides of the others.
    """
    names: dict[str, tuple[object, ...]] = {}
    arguments = tuple((values or {}).items())
    facts = tuple((name, (kind, tuple(shape), tuple(steps))) for name, (kind, shape, steps) in (tensors or {}).items())

    def run(for_target: str) -> tuple["Program", bool, Packed]:
        program, is_particular, packed = evaluate(
            "trace", source.describe(names), values is not None, arguments, facts, for_target
        )
        return program, is_particular or not for_target.startswith(("cuda", "cpu")), packed

    first, is_particular, packed = run(target)

    def retrace(other: str) -> "Program":
        is_same = other == target or (not is_particular and other.startswith(("cuda", "cpu")))
        return first if is_same else run(other)[0]

    return PrimFunc(first, retrace, packed)


def is_eager(function: object) -> bool:
    """Whether it is itself a kernel, and not a factory of one."""
    try:
        return bool(evaluate("is_eager", Source(function).describe()))
    except (TypeError, Diagnostic):  # a factory is only called, so it needs no source
        return False


def prim_func(func: object = None, *, private: bool = False, check_well_formed: bool = True) -> Any:
    """Traces the function's body as a kernel."""
    if func is None:
        return prim_func
    return Name("tilelang.language", "prim_func")(func) if isinstance(func, Remote) else trace(Source(func))


class Macro(Remote):
    """A function whose body is traced into the kernel that calls it."""

    def __init__(self, function: Callable[..., object]) -> None:
        self.source = Source(function)
        functools.update_wrapper(self, function)

    def __get__(self, owner: object, kind: type | None = None) -> Any:
        return self if owner is None else MethodType(self, owner)

    def __repr__(self) -> str:
        return f"<T.macro {self.source.function.__qualname__}>"


def macro(func: Callable[..., object] | None = None) -> Any:
    """Makes the function a macro."""
    if func is None:
        return macro
    return Name("tilelang.language", "macro")(func) if isinstance(func, Remote) else Macro(func)
