"""Sums a 3-D window over channels, with every loop marked T.unroll."""

import numpy as np
import tilelang.language as T


def kernel(n):
    @T.prim_func
    def main(A: T.Tensor((4096,), "float32"), B: T.Tensor((128,), "float32")):
        with T.Kernel(1, threads=128):
            t = T.get_thread_binding()
            total = T.alloc_var("float32")
            for group in T.unroll(n):
                for channel in T.unroll(n):
                    for z in T.unroll(n):
                        for y in T.unroll(n):
                            for x in T.unroll(n):
                                total += A[t + group + channel + z + y + x]
            B[t] = total

    return main


def cases(rng):
    a = rng.integers(-4, 5, 4096).astype(np.float32)
    offsets = np.indices((8,) * 5).sum(axis=0).ravel()
    yield {"defines": {"n": 8}, "inputs": {"A": a}, "expect": {"B": a[np.arange(128)[:, None] + offsets].sum(axis=1)}}
