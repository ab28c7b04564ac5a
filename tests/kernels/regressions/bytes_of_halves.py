"""Takes a 16-bit float apart into bytes, just after it was rounded."""

import numpy as np
import tilelang.language as T


def kernel(dtype):
    @T.prim_func
    def main(A: T.Tensor((32,), "float32"), Low: T.Tensor((2, 32), "uint8")):
        with T.Kernel(1, threads=32):
            tx = T.get_thread_binding()
            Low[0, tx] = T.reinterpret(T.cast(A[tx], dtype), "uint16")
            half = T.alloc_local((1,), dtype)
            half[0] = -A[tx]
            Low[1, tx] = T.view(half, (2,), "uint8")[0]

    return main


def largest(dtype):
    """An atomic on a half works on the word around it."""

    @T.prim_func
    def main(A: T.Tensor((32,), "float32"), Peaks: T.Tensor((4,), dtype)):
        with T.Kernel(1, threads=32):
            for i in T.Parallel(32):
                T.atomic_max(Peaks[i % 4], A[i])

    return main


def cases(rng):
    a = rng.integers(1, 100, 32).astype(np.float32)
    for dtype, bits in (("float16", a.astype(np.float16).view(np.uint16)), ("bfloat16", a.view(np.uint32) >> 16)):
        yield {"defines": {"dtype": dtype}, "inputs": {"A": a}, "expect": {"Low": np.uint8([bits % 256] * 2)}}
        peaks = np.zeros(4, np.float16 if dtype == "float16" else np.float32)
        yield {"kernel": "largest", "defines": {"dtype": dtype}, "inputs": {"A": a, "Peaks": peaks}, "expect": {"Peaks": a.reshape(8, 4).max(axis=0)}}
