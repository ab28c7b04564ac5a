"""Scales by an entry of a list of settings that a top-level loop has updated."""

import numpy as np
import tilelang.language as T

CONFIGS = [{"gain": 1}, {"gain": 2}]
for config in CONFIGS:
    config["gain"] *= 10


def kernel():
    scale = CONFIGS[0]["gain"]

    @T.prim_func
    def main(A: T.Tensor((32,), "float32"), B: T.Tensor((32,), "float32")):
        with T.Kernel(1, threads=32):
            for i in T.Parallel(32):
                B[i] = A[i] * scale

    return main


def cases(rng):
    a = rng.standard_normal(32).astype(np.float32)
    yield {"engines": ["ref"], "inputs": {"A": a}, "expect": {"B": a * 10}}
