"""Scales by a binomial coefficient, or by 1 if the arguments are out of range."""

import math

import tilelang.language as T


def ways(n, k):
    try:
        return math.comb(n, k)
    except ValueError:
        return 1


def kernel():
    scale = ways(5, 2)

    @T.prim_func
    def main(A: T.Tensor((32,), "float32"), B: T.Tensor((32,), "float32")):
        with T.Kernel(1, threads=32):
            for i in T.Parallel(32):
                B[i] = A[i] * scale

    return main


def cases(rng):
    yield {"engines": ["ref"], "error": ["math.comb"]}
