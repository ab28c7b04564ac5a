"""Scales by a setting that a top-level call has changed."""

import numpy as np
import tilelang.language as T

CONFIG = {"scale": 1}


def configure(scale):
    CONFIG["scale"] = scale


configure(4)


def kernel():
    scale = CONFIG["scale"]

    @T.prim_func
    def main(A: T.Tensor((32,), "float32"), B: T.Tensor((32,), "float32")):
        with T.Kernel(1, threads=32):
            for i in T.Parallel(32):
                B[i] = A[i] * scale

    return main


def cases(rng):
    a = rng.standard_normal(32).astype(np.float32)
    yield {"engines": ["ref"], "inputs": {"A": a}, "expect": {"B": a * 4}}
