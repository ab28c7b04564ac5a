"""The metal dialect of the language."""

from .._dialects import become_dialect

become_dialect(globals(), "metal")
