"""Of the helpers for toolchains, Tilec has only the questions of `nvcc`."""

from .._unsupported import other_names

__getattr__ = other_names(__name__, "*")
