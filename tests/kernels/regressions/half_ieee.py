"""A fused multiply-add of float16 rounds once, also just beside a tie."""

import numpy as np
import tilelang.language as T


@T.prim_func
def kernel(X: T.Tensor((3, 64), "float16"), Out: T.Tensor((2, 64), "float16")):
    with T.Kernel(1, threads=64):
        for i in T.Parallel(64):
            Out[0, i] = T.ieee_fmaf(X[0, i], X[1, i], X[2, i])
            Out[1, i] = T.ieee_fdiv(X[0, i], X[1, i])


def cases(rng):
    x = np.float16(rng.uniform(1, 9, (3, 64)))
    x[:, 0], x[:, 1] = (3, 683, 2.0**-24), (7, 293, -(2.0**-24))  # the products 2049 and 2051 are ties
    a, b, c = np.float64(x)
    want = np.float16([a * b + c, a / b])
    yield {"inputs": {"X": x}, "expect": {"Out": want}, "rtol": 0, "atol": 0, "targets": ["cuda"]}
