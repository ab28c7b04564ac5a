"""A chain of integer minima or maxima keeps the sign of a negated operand."""

import numpy as np
import tilelang.language as T


@T.prim_func
def kernel(X: T.Tensor((3, 256), "int32"), Y: T.Tensor((3, 256), "int32")):
    with T.Kernel(1, threads=128):
        for i in T.Parallel(256):
            Y[0, i] = T.max(T.max(X[0, i], -X[1, i]), X[2, i])
            Y[1, i] = T.min(X[0, i], T.min(X[1, i], -X[2, i]))
            Y[2, i] = T.max(T.abs(X[0, i]), T.max(T.abs(X[1, i]), T.abs(X[2, i])))


def cases(rng):
    a, b, c = x = rng.integers(-1000, 1000, (3, 256)).astype(np.int32)
    expect = np.stack([np.max([a, -b, c], 0), np.min([a, b, -c], 0), np.abs(x).max(0)])
    yield {"inputs": {"X": x}, "expect": {"Y": expect}}
