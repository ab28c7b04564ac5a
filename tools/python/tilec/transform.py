"""Tilec's passes as Python objects, and the keys of `pass_configs`.

`transform.Name(argument)` makes any pass that `tilec opt --list` shows. Calling it on a module or a kernel runs it.
"""

import contextvars
import enum
import functools
import importlib
from collections.abc import Callable, Mapping
from typing import Any

from . import _native, env
from ._tracing import FIRST_TARGET, PrimFunc
from ._unsupported import other_names
from .utils.target import Target

# TileLang's names for the passes that have another in Tilec.
OWN_NAMES = {
    "FlattenBuffer": "FlattenBuffers",
    "InjectSoftwarePipeline": "PipelineLoops",
    "LayoutInference": "InferLayouts",
    "LegalizeSafeMemoryAccess": "GuardAccesses",
    "LowerTileOp": "LowerTileOps",
    "MergeSharedMemoryAllocations": "PlanSharedMemory",
    "VectorizeLoop": "VectorizeLoops",
}
_other = other_names(__name__, "*")


class _Key(str, enum.Enum):
    __str__ = str.__str__


PassConfigKey: Any = _Key("PassConfigKey", _native.pass_options(), module=__name__)  # type: ignore[call-overload]


class IRModule(dict[str, PrimFunc]):
    """Kernels by name."""

    @staticmethod
    def from_expr(func: PrimFunc) -> "IRModule":
        return IRModule({func.__name__: func})

    @property
    def functions(self) -> "IRModule":
        return self

    def script(self) -> str:
        return "\n".join(func.script() for func in self.values())

    def show(self) -> None:
        print(self.script())

    __repr__ = script


class PassContext:
    """Inside its `with`, passes that are called from Python see `config` as their `pass_configs`."""

    _entered: contextvars.ContextVar[tuple["PassContext", ...]] = contextvars.ContextVar("contexts", default=())

    def __init__(self, opt_level: int = 2, config: Mapping[str, object] | None = None) -> None:
        self.opt_level, self.config = opt_level, dict(config or {})

    @classmethod
    def current(cls) -> "PassContext":
        return next(reversed(cls._entered.get()), PassContext())

    def __enter__(self) -> "PassContext":
        self._entered.set((*self._entered.get(), self))
        return self

    def __exit__(self, *exception: object) -> None:
        self._entered.set(self._entered.get()[:-1])


get_pass_context = PassContext.current


class Pass:
    """A named function from kernel to kernel."""

    def __init__(self, name: str, transform: Callable[[PrimFunc], PrimFunc]) -> None:
        self.name, self.transform = name, transform

    def __call__(self, program: Any) -> Any:
        if isinstance(program, PrimFunc):
            return self.transform(program)
        return IRModule({name: self.transform(func) for name, func in program.items()})

    def __repr__(self) -> str:
        return f"<pass {self.name}>"


def _registered(name: str, argument: str = "") -> Pass:
    spelling = f"{name}({argument})" if argument else name

    def run(func: PrimFunc) -> PrimFunc:
        configured = func.with_options(pass_configs=PassContext.current().config or None)
        chosen = func.attrs.get("target") or Target.current()
        program = configured.program_for(chosen) if chosen else configured.program
        return PrimFunc(_native.run_pass(program, spelling, chosen or FIRST_TARGET), packed=func.packed)

    return Pass(spelling, run)


def __getattr__(name: str) -> Any:
    own = OWN_NAMES.get(name, name)
    return functools.partial(_registered, own) if own in _native.pass_names() else _other(name)


def Apply(transform: Callable[[PrimFunc], PrimFunc]) -> Pass:
    return Pass("Apply", transform)


def BindTarget(target: object) -> Pass:
    """Later passes work for this target."""
    return Pass("BindTarget", lambda func: func.with_attr("target", Target(target)))


def Sequential(passes: list[Pass], name: str = "Sequential") -> Pass:
    return Pass(name, lambda func: functools.reduce(lambda program, step: step(program), passes, func))


def apply_simplify(program: Any, inline_let: bool = False) -> Any:
    """Removes the tensors that a kernel never uses from its parameters. Compiling does the rest of the simplifying."""

    def without_unused(func: PrimFunc) -> PrimFunc:
        drop = _native.without_unused_tensors
        return PrimFunc(drop(func.program), lambda target: drop(func.program_for(target)), func.packed)

    return Pass("Simplify", without_unused)(program)


def simplify_prim_func(factory: Callable[..., Any]) -> Any:
    """Makes a factory apply `apply_simplify` to its kernel."""
    return functools.wraps(factory)(lambda *arguments, **keywords: apply_simplify(factory(*arguments, **keywords)))


if env.get_pass_diff_mode():
    importlib.import_module(".utils.pass_diff_hook", __package__).install_pass_diff_hook()
