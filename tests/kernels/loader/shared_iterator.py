"""Scales by a sum over consecutive pairs taken from one iterator."""

import numpy as np
import tilelang.language as T


def paired(values):
    it = iter(values)
    return sum(a * b for a, b in zip(it, it))


def kernel():
    scale = paired([1, 2, 3, 4])

    @T.prim_func
    def main(A: T.Tensor((32,), "float32"), B: T.Tensor((32,), "float32")):
        with T.Kernel(1, threads=32):
            for i in T.Parallel(32):
                B[i] = A[i] * scale

    return main


def cases(rng):
    a = rng.standard_normal(32).astype(np.float32)
    yield {"engines": ["ref"], "inputs": {"A": a}, "expect": {"B": a * 14}}
