"""Scales by 2 when a string enumerator equals its text."""

from enum import Enum

import numpy as np
import tilelang.language as T


class Activation(str, Enum):
    RELU = "relu"
    NONE = "none"


def kernel():
    scale = 2 if Activation.RELU == "relu" else 1

    @T.prim_func
    def main(A: T.Tensor((32,), "float32"), B: T.Tensor((32,), "float32")):
        with T.Kernel(1, threads=32):
            for i in T.Parallel(32):
                B[i] = A[i] * scale

    return main


def cases(rng):
    a = rng.standard_normal(32).astype(np.float32)
    yield {"engines": ["ref"], "inputs": {"A": a}, "expect": {"B": a * 2}}
