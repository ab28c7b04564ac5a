"""Scales by an environment variable that the file itself sets."""

import os

import numpy as np
import tilelang.language as T

os.environ["KERNEL_GAIN"] = "6"
GAIN = int(os.environ.get("KERNEL_GAIN", "1"))


def kernel():
    scale = GAIN

    @T.prim_func
    def main(A: T.Tensor((32,), "float32"), B: T.Tensor((32,), "float32")):
        with T.Kernel(1, threads=32):
            for i in T.Parallel(32):
                B[i] = A[i] * scale

    return main


def cases(rng):
    a = rng.standard_normal(32).astype(np.float32)
    yield {"engines": ["ref"], "inputs": {"A": a}, "expect": {"B": a * 6}}
