"""TileLang's way to compile and call kernels."""

from .function import JITFunc, JITImpl, jit, lazy_jit
from .kernel import CompiledArtifact, JITKernel, compile, lower, par_compile
from .params import KernelParam

__all__ = [
    "CompiledArtifact",
    "JITFunc",
    "JITImpl",
    "JITKernel",
    "KernelParam",
    "compile",
    "jit",
    "lazy_jit",
    "lower",
    "par_compile",
]
