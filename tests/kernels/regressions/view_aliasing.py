"""Writes through one type and reads through another, at indices that no compiler can tell are equal."""

import numpy as np
import tilelang.language as T


def kernel(scope):
    @T.prim_func
    def main(A: T.Tensor((64,), "float32"), At: T.Tensor((2,), "int32"), B: T.Tensor((32,), "float32")):
        with T.Kernel(1, threads=32):
            reals = A if scope == "global" else getattr(T, "alloc_" + scope)((64,), "float32")
            bits = T.view(reals, dtype="int32")
            first, second = At[0], At[1]
            for i in T.Parallel(32):
                own = 0 if scope == "local" else i * 2
                reals[own + first] = 1.0
                bits[own + second] = 0x40400000
                B[i] = reals[own + first]

    return main


def cases(rng):
    for scope in ("global", "shared", "local"):
        inputs = {"A": np.zeros(64, np.float32), "At": np.int32([1, 1])}
        yield {"defines": {"scope": scope}, "inputs": inputs, "expect": {"B": np.full(32, 3, np.float32)}}
