"""Runs TileLang kernels on PyTorch, NumPy and other DLPack tensors.

`tilec.jit` and `tilec.compile` take kernels of the running program, and `tilec.load` takes one from a file.
"""

import importlib
from typing import Any

from ._errors import CompileWarning, Diagnostic, Error, Fault, InternalError, Unavailable, UsageError
from ._exports import EXPORTS
from ._kernel import Kernel, load
from ._native import version as __version__
from ._targets import disable_cache, enable_cache, is_cache_enabled
from .jit import JITImpl, JITKernel, compile, jit, lazy_jit, lower, par_compile

__all__ = [
    "CompileWarning",
    "Diagnostic",
    "Error",
    "Fault",
    "InternalError",
    "JITImpl",
    "JITKernel",
    "Kernel",
    "Unavailable",
    "UsageError",
    "__version__",
    "compile",
    "disable_cache",
    "enable_cache",
    "is_cache_enabled",
    "jit",
    "lazy_jit",
    "load",
    "lower",
    "par_compile",
]


def __getattr__(name: str) -> Any:
    if name not in EXPORTS:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    module, attribute = EXPORTS[name]
    found = importlib.import_module(module, __name__)
    globals()[name] = getattr(found, attribute) if attribute else found
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *EXPORTS})
