"""Scales by the value of the third flag."""

from enum import IntFlag, auto

import tilelang.language as T


class Option(IntFlag):
    BIAS = auto()
    RELU = auto()
    RESIDUAL = auto()


def kernel():
    scale = 4 if Option.RESIDUAL == 4 else 1

    @T.prim_func
    def main(A: T.Tensor((32,), "float32"), B: T.Tensor((32,), "float32")):
        with T.Kernel(1, threads=32):
            for i in T.Parallel(32):
                B[i] = A[i] * scale

    return main


def cases(rng):
    yield {"engines": ["ref"], "error": ["enum.IntFlag"]}
