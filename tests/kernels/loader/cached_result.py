"""Scales by a setting stored in a cached dictionary."""

from functools import cache

import numpy as np
import tilelang.language as T


@cache
def settings():
    return {"gain": 1}


def gain():
    settings()["gain"] = 3
    return settings()["gain"]


def kernel():
    scale = gain()

    @T.prim_func
    def main(A: T.Tensor((32,), "float32"), B: T.Tensor((32,), "float32")):
        with T.Kernel(1, threads=32):
            for i in T.Parallel(32):
                B[i] = A[i] * scale

    return main


def cases(rng):
    a = rng.standard_normal(32).astype(np.float32)
    yield {"engines": ["ref"], "inputs": {"A": a}, "expect": {"B": a * 3}}
