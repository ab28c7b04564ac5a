"""The emitters of matrix-core instructions, and their layouts."""

from .._dialects import intrinsic_names

__getattr__ = intrinsic_names(__name__, "rocm")
