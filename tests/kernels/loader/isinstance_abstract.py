"""Scales by the area of a window given as one size or as a pair."""

from collections.abc import Sequence

import tilelang.language as T


def area(window):
    return window[0] * window[1] if isinstance(window, Sequence) else 1


def kernel():
    scale = area((2, 3))

    @T.prim_func
    def main(A: T.Tensor((32,), "float32"), B: T.Tensor((32,), "float32")):
        with T.Kernel(1, threads=32):
            for i in T.Parallel(32):
                B[i] = A[i] * scale

    return main


def cases(rng):
    yield {"engines": ["ref"], "error": ["collections.abc.Sequence"]}
