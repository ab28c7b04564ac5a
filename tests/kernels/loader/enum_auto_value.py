"""Scales by 2 when the activation's code is 1."""

from enum import IntEnum, auto

import numpy as np
import tilelang.language as T


class Activation(IntEnum):
    NONE = 0
    RELU = auto()
    GELU = auto()


def kernel():
    scale = 2 if int(Activation.RELU) == 1 else 1

    @T.prim_func
    def main(A: T.Tensor((32,), "float32"), B: T.Tensor((32,), "float32")):
        with T.Kernel(1, threads=32):
            for i in T.Parallel(32):
                B[i] = A[i] * scale

    return main


def cases(rng):
    a = rng.standard_normal(32).astype(np.float32)
    yield {"engines": ["ref"], "inputs": {"A": a}, "expect": {"B": a * 2}}
