"""What Tilec raises, and what it warns with."""

import contextlib
import sys
import warnings
from collections.abc import Iterator

# The library's advice names the command's options.
PYTHON_TERMS = {
    "--engine ": "TILEC_ENGINE=",
    "with --emit source": "with get_kernel_source()",
    "with --kernel from": "a kernel's name from",
    "with -D ": "with the keyword ",
    "with -D,": "as a keyword,",
    "with -I;": "in include_dirs;",
    "to tilec bisect with --in ": "to bisect as ",
    ", or a larger --max-steps": "",
}


def in_python_terms(report: str) -> str:
    """Lines that quote the user's source stay as they are."""
    lines = report.split("\n")
    for theirs, ours in PYTHON_TERMS.items():
        lines = [line if line.lstrip(" 0123456789").startswith("|") else line.replace(theirs, ours) for line in lines]
    return "\n".join(lines)


class Error(Exception):
    """Any failure that Tilec reports."""

    def __init__(self, *details: object) -> None:
        super().__init__(*(in_python_terms(each) if isinstance(each, str) else each for each in details))


class Diagnostic(Error, ValueError, RuntimeError):
    """A mistake in the kernel, or arguments that do not fit it. TileLang raises either base for those."""


class UsageError(Error, ValueError):
    """An unknown target or option."""


class ArgumentCountError(TypeError, ValueError):
    """Too many or too few arguments: a TypeError to Python, and a ValueError to TileLang."""


class Fault(Error, RuntimeError):
    """The kernel went wrong as it ran."""


class Unavailable(Error, RuntimeError):
    """A device or a toolchain is missing."""


class InternalError(Error, RuntimeError):
    """A bug in Tilec."""


class CompileWarning(UserWarning):
    """Something in a kernel that compiles, but may not do what was meant."""


@contextlib.contextmanager
def issuing_warnings() -> Iterator[list[str]]:
    """Gives a list for the compiler's warnings, and issues them at the first caller outside this package."""
    texts: list[str] = []
    try:
        yield texts
    finally:
        level, frame = 1, sys._getframe()
        while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in ("tilec", "contextlib"):
            level, frame = level + 1, frame.f_back
        for text in texts:
            warnings.warn(text, CompileWarning, stacklevel=level)
