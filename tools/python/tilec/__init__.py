"""Runs TileLang kernels on PyTorch, NumPy and other DLPack tensors.

k = tilec.load("matmul.py", "matmul", block_M=128)
c = k(a, b)
"""

from ._errors import CompileWarning, Diagnostic, Error, Fault, InternalError, Unavailable, UsageError
from ._kernel import Kernel, load
from ._library import version

__all__ = [
    "CompileWarning",
    "Diagnostic",
    "Error",
    "Fault",
    "InternalError",
    "Kernel",
    "Unavailable",
    "UsageError",
    "load",
]
__version__ = version()
