"""What belongs to the cpu dialect."""

from .._unsupported import other_names

__getattr__ = other_names(__name__)
