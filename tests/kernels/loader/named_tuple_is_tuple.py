"""Scales by a table entry that is looked up with a named tuple."""

from typing import NamedTuple

import numpy as np
import tilelang.language as T


class Tile(NamedTuple):
    m: int
    n: int


GAINS = {(64, 64): 3}


def kernel():
    scale = GAINS.get(Tile(64, 64), 1)

    @T.prim_func
    def main(A: T.Tensor((32,), "float32"), B: T.Tensor((32,), "float32")):
        with T.Kernel(1, threads=32):
            for i in T.Parallel(32):
                B[i] = A[i] * scale

    return main


def cases(rng):
    a = rng.standard_normal(32).astype(np.float32)
    yield {"engines": ["ref"], "inputs": {"A": a}, "expect": {"B": a * 3}}
