"""An access in a branch that no iteration takes is not out of range."""

import numpy as np
import tilelang.language as T


@T.prim_func
def kernel(A: T.Tensor((64,), "int32"), B: T.Tensor((64,), "int32")):
    with T.Kernel(1, threads=32):
        held = T.alloc_fragment((64,), "int32")
        for i in T.Parallel(64):
            if i < 64:
                held[i] = A[i]
            else:
                held[i] = -1
        for i in T.Parallel(64):
            if i < 40:
                B[i] = held[i]
            elif i < 20:
                B[i] = held[i + 64]
            else:
                B[i] = -held[i]


def cases(rng):
    a = rng.integers(1, 100, 64, np.int32)
    yield {"inputs": {"A": a, "B": np.zeros(64, np.int32)}, "expect": {"B": np.where(np.arange(64) < 40, a, -a)}}
