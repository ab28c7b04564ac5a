"""Adds a bias to each row, through a fragment that was declared with too few elements."""

import numpy as np
import tilelang.language as T


def kernel(length):
    @T.prim_func
    def main(A: T.Tensor((64, 64), "float16"), Bias: T.Tensor((1,), "float32"), Out: T.Tensor((64,), "float32")):
        with T.Kernel(1, threads=128):
            a = T.alloc_shared((64, 64), "float16")
            gram = T.alloc_fragment((64, 64), "float32")
            peak = T.alloc_fragment((64,), "float32")
            bias = T.alloc_fragment((length,), "float32")
            for i in T.Parallel(64):
                bias[i] = Bias[0]
            T.copy(A, a)
            T.gemm(a, a, gram, transpose_B=True, clear_accum=True)
            T.reduce_max(gram, peak, dim=1)
            for i in T.Parallel(64):
                peak[i] += bias[i]
            T.copy(peak, Out)

    return main


def cases(rng):
    a, bias = rng.integers(-2, 3, (64, 64)).astype(np.float16), np.float32([3])
    want = (a.astype(np.float32) @ a.T.astype(np.float32)).max(axis=1) + 3
    for length in (1, 8):
        yield {"defines": {"length": length}, "inputs": {"A": a, "Bias": bias}, "expect": {"Out": want}}
