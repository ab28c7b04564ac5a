"""Scales by 2 when two shapes are equal by their own comparison."""

import numpy as np
import tilelang.language as T


class Shape:
    def __init__(self, n):
        self.n = n

    def __eq__(self, other):
        return self.n == other.n


def kernel():
    scale = 2 if Shape(4) == Shape(4) else 1

    @T.prim_func
    def main(A: T.Tensor((32,), "float32"), B: T.Tensor((32,), "float32")):
        with T.Kernel(1, threads=32):
            for i in T.Parallel(32):
                B[i] = A[i] * scale

    return main


def cases(rng):
    a = rng.standard_normal(32).astype(np.float32)
    yield {"engines": ["ref"], "inputs": {"A": a}, "expect": {"B": a * 2}}
