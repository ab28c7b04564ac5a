"""Scales by a table entry less its value before it was overwritten."""

import numpy as np
import tilelang.language as T

TABLE = {"gain": 1}
BEFORE = TABLE["gain"]
TABLE["gain"] = 6


def kernel():
    scale = TABLE["gain"] - BEFORE

    @T.prim_func
    def main(A: T.Tensor((32,), "float32"), B: T.Tensor((32,), "float32")):
        with T.Kernel(1, threads=32):
            for i in T.Parallel(32):
                B[i] = A[i] * scale

    return main


def cases(rng):
    a = rng.standard_normal(32).astype(np.float32)
    yield {"engines": ["ref"], "inputs": {"A": a}, "expect": {"B": a * 5}}
