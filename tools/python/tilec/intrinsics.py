"""The emitters of tensor-core instructions, and their layouts. It stands for all of `tilelang.cuda.intrinsics`."""

from ._dialects import intrinsic_names
from ._dtypes import dtype

__getattr__ = intrinsic_names(__name__, "cuda")

# For sparse tensor cores: how many elements are kept, of how many.
GROUP_CONFIG = {
    dtype(name): (1, 2) if name == "float32" else (2, 4)
    for name in ("float32", "float16", "bfloat16", "int8", "uint8", "float8_e4m3fn", "float8_e5m2")
}
