"""Reverses a vector by counting from its end."""

import numpy as np
import tilelang.language as T


def kernel():
    @T.prim_func
    def main(A: T.Tensor((32,), "float32"), B: T.Tensor((32,), "float32")):
        with T.Kernel(1, threads=32):
            for i in T.Parallel(32):
                B[i] = A[-1 - i]

    return main


def from_the_end(dynamic):
    n = T.dynamic("n") if dynamic else 32

    @T.prim_func
    def main(A: T.Tensor((n,), "int32"), Back: T.Tensor((1,), "int32"), B: T.Tensor((7, 8), "int32")):
        with T.Kernel(1, threads=32) as bx:
            tile = T.alloc_shared((8,), "int32")
            for k in T.serial(2):
                T.copy(A[-8 * (k + 1) : -8 * k], tile)
                T.copy(tile, B[k, :])
            for k in range(-1, 0):
                T.copy(A[k * 8 :], B[k - 4, :])
            for i in T.Parallel(8):
                back = i - 8
                B[3, back] = tile[-1 - i]
                B[4, i] = A[bx * 8 - 1 + i]  # a halo, not the end
                B[5, i] = A[Back[0]]  # negative at run time only
                B[6, i] = A[bx * 8 - 1]

    return main


def cases(rng):
    a = rng.standard_normal(32).astype(np.float32)
    yield {"inputs": {"A": a}, "expect": {"B": a[::-1]}}
    a = np.arange(1, 33, dtype=np.int32)
    want = np.int32([a[-8:], a[-16:-8], a[-8:], a[-16:-8][::-1], np.r_[0, a[:7]], [0] * 8, [0] * 8])
    for dynamic in (False, True):
        yield {"kernel": "from_the_end", "defines": {"dynamic": dynamic}, "inputs": {"A": a, "Back": np.int32([-1])}, "expect": {"B": want}}
