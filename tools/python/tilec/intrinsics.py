"""The emitters of tensor-core instructions, and their layouts. It stands for all of `tilelang.cuda.intrinsics`."""

from ._dialects import intrinsic_names

__getattr__ = intrinsic_names(__name__, "cuda")
