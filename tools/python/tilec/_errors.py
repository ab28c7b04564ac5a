"""What Tilec raises, and what it warns with."""


class Error(Exception):
    """Any failure that Tilec reports."""


class Diagnostic(Error, ValueError):
    """A mistake in the kernel, or arguments that do not fit it."""


class UsageError(Error, ValueError):
    """An unknown target or option."""


class Fault(Error, RuntimeError):
    """The kernel went wrong as it ran."""


class Unavailable(Error, RuntimeError):
    """A device or a toolchain is missing."""


class InternalError(Error, RuntimeError):
    """A bug in Tilec."""


class CompileWarning(UserWarning):
    """Something in a kernel that compiles, but may not do what was meant."""
