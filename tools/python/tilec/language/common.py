"""The names that every dialect has."""

from .._dialects import become_dialect

become_dialect(globals(), "common")
