"""Index arithmetic does not wrap at 32 bits along an axis that may be longer than that."""

import numpy as np
import tilelang.language as T

length = T.dynamic("length", "int64")


@T.prim_func
def kernel(X: T.Tensor((length,), "int32"), Read: T.Tensor((5, 2, 32), "int32")):
    with T.Kernel(5, threads=32) as block:
        start = block * 2**30
        tile = T.alloc_fragment((32,), "int32")
        T.copy(X[start : start + 32], tile)
        T.copy(tile, Read[block, 0, :])
        for i in T.Parallel(32):
            Read[block, 1, i] = X[start + i]


def cases(rng):
    x, read = rng.integers(1, 99, 32, np.int32), np.zeros((5, 2, 32), np.int32)
    read[0] = x  # the last block starts at 2**32, not at 0
    yield {"inputs": {"X": x}, "expect": {"Read": read}}
