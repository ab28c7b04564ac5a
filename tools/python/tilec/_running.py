"""Runs a file for the command, and builds the kernel that the command line chooses."""

import ast
import contextlib
import functools
import importlib
import importlib.util
import inspect
import math
import os
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from . import _native
from ._aliases import install
from ._errors import Diagnostic, Error
from ._source import Source
from ._tracing import PrimFunc, TensorFacts, is_eager, trace
from .jit import JITFunc, JITImpl, JITKernel

MOST_FACTORIES = 8
PACKAGE = os.path.dirname(__file__)


@functools.cache
def run_file(path: str, include_dirs: tuple[str, ...]) -> ModuleType:
    """As a module, so that `if __name__ == "__main__"` is false, and as one of its package if it is in one."""
    file = Path(path).absolute()
    if not file.is_file():
        raise Diagnostic(f"error: cannot read '{path}'")
    root, parts = file.parent, [] if file.stem == "__init__" else [file.stem]
    while (root / "__init__.py").exists():
        root, parts = root.parent, [root.name, *parts]
    sys.path[:0] = [str(root), *include_dirs]
    sys.path.append(str(file.parent))
    install()
    if root != file.parent:
        return importlib.import_module(".".join(parts))
    spec = importlib.util.spec_from_file_location("kernel_file", file)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _is_kernel(value: object, module: ModuleType) -> bool:
    if isinstance(value, PrimFunc | JITKernel):
        return True
    function = inspect.unwrap(value) if callable(value) and hasattr(value, "__wrapped__") else value
    if not inspect.isfunction(function) or function.__module__ != module.__name__:
        return False
    return _jit_function(value) is not None or "prim_func" in function.__code__.co_names or is_eager(function)


def _jit_function(value: object) -> JITImpl | None:
    """The `jit` function that it is, or that it wraps as a tuner or a cache does."""
    found = inspect.unwrap(value, stop=lambda each: isinstance(each, JITImpl)) if callable(value) else None
    found = getattr(value, "jit_impl", found)
    return found if isinstance(found, JITImpl) else None


def choose(module: ModuleType, name: str) -> tuple[str, object]:
    with contextlib.suppress(AttributeError):
        return name, functools.reduce(getattr, name.split("."), module)
    kernels = {key: value for key, value in vars(module).items() if _is_kernel(value, module)}
    if len(kernels) == 1 and not name:
        return kernels.popitem()
    problem = f"no kernel named '{name}'" if name else "several kernels" if kernels else "no kernel"
    advice = f"\nhelp: choose with --kernel from: {', '.join(kernels)}" if kernels else ""
    raise Diagnostic(f"{module.__file__}: error: this file has {problem}{advice}")


def value_of(text: str, module: ModuleType) -> object:
    """Of a define: a Python expression, in which a bare word is a string."""
    if not text or (text.isidentifier() and text not in ("True", "False", "None", "inf", "nan")):
        return text
    expression = ast.parse(text.strip(), f"<-D {text}>", "eval")
    names = {"inf": math.inf, "nan": math.nan, "T": importlib.import_module("tilec.language")}
    if any(isinstance(node, ast.Name) and node.id == "torch" for node in ast.walk(expression)):
        names["torch"] = importlib.import_module("torch")
    return eval(compile(expression, f"<-D {text}>", "eval"), vars(module) | names)


def _accepted(function: Callable[..., object], values: Mapping[str, object]) -> dict[str, object]:
    parameters = inspect.signature(function).parameters
    takes_any = any(each.kind == each.VAR_KEYWORD for each in parameters.values())
    return {name: value for name, value in values.items() if takes_any or name in parameters}


def build(
    name: str, chosen: Any, values: Mapping[str, object], inputs: Mapping[str, TensorFacts], target: str
) -> PrimFunc:
    unused, options = set(values), {}
    for _ in range(MOST_FACTORIES):
        if jitted := _jit_function(chosen):
            options = {key: getattr(jitted, key) for key in ("out_idx", "pass_configs", "compile_flags")}
            chosen = jitted.func.orig_func
        if isinstance(chosen, PrimFunc | JITKernel) or not callable(chosen):
            break
        if is_eager(chosen):
            unused -= {key for key in values if JITFunc(chosen).takes(key)}
            chosen = trace(Source(chosen), values, inputs, target)
        else:
            given = _accepted(chosen, values)
            unused -= set(given)
            chosen = chosen(**given)
    if isinstance(chosen, JITKernel):
        chosen = chosen.prim_func
    if not isinstance(chosen, PrimFunc):
        raise Diagnostic(f"error: '{name}' gives a value of type {type(chosen).__name__}, not a T.prim_func")
    unused -= {str(size) for buffer in chosen.buffer_map.values() for size in (*buffer.shape, *buffer.strides)}
    if unused:
        raise Diagnostic(f"error: '{name}' takes no value named '{min(unused)}'")
    return chosen.with_options(**options)


def _report(failure: BaseException) -> str:
    if isinstance(failure, Error):
        return str(failure).replace("with the keyword ", "with -D ")
    report = traceback.TracebackException.from_exception(failure)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith((PACKAGE, "<frozen"))]
    return "".join(report.format()).rstrip()


def load_for_command(
    path: str,
    kernel: str,
    defines: Sequence[tuple[str, str]],
    inputs: Sequence[tuple[str, TensorFacts]],
    include_dirs: tuple[str, ...],
    target: str,
) -> tuple["_native.Program", tuple[str, ...]] | str:
    """Gives the program and the files that it may depend on, or else the report of a failure."""
    try:
        # What the file prints must not get into the command's own output.
        with contextlib.redirect_stdout(sys.stderr):
            module = run_file(path, include_dirs)
            name, chosen = choose(module, kernel)
            values = {key: value_of(text, module) for key, text in defines}
            program = build(name, chosen, values, dict(inputs), target).program_for(target)
    except (Exception, SystemExit) as failure:
        return _report(failure)
    files = (vars(each).get("__file__") for each in list(sys.modules.values()) if isinstance(each, ModuleType))
    installed = (
        PACKAGE,
        os.path.dirname(os.__file__),
        *(folder for folder in sys.path if folder.endswith("-packages")),
    )
    own = [file for file in files if isinstance(file, str) and not file.startswith(installed) and os.path.exists(file)]
    return _native.renamed(program, name.rpartition(".")[2]), tuple(dict.fromkeys([path, *own]))
