"""The largest and the smallest of 16-bit floats, along either axis, with NaNs among them."""

import numpy as np
import tilelang.language as T


def kernel(M, N, dim, op, dtype, out_dtype, threads):
    lines = N if dim == 0 else M

    @T.prim_func
    def main(X: T.Tensor((M, N), "float32"), Y: T.Tensor((lines,), "float32")):
        with T.Kernel(1, threads=threads):
            x = T.alloc_fragment((M, N), dtype)
            y = T.alloc_fragment((lines,), out_dtype)
            T.copy(X, x)
            {"max": T.reduce_max, "min": T.reduce_min, "absmax": T.reduce_absmax}[op](x, y, dim=dim)
            T.copy(y, Y)

    return main


def cases(rng):
    for m, n, dim, op, dtype, out_dtype, threads in [
        (16, 128, 1, "max", "float16", "float16", 128),
        (32, 64, 0, "min", "bfloat16", "bfloat16", 128),
        (12, 256, 1, "absmax", "bfloat16", "float32", 128),
        (1, 1024, 1, "min", "float16", "float32", 64),
        (24, 48, 0, "absmax", "float16", "float16", 96),
        (7, 33, 1, "max", "float16", "float16", 64),
    ]:
        x = rng.integers(-250, 251, (m, n)).astype("float32") / 4
        x[rng.random((m, n)) < 0.05] = np.nan
        expected = np.nanmin(x, dim) if op == "min" else np.nanmax(abs(x) if op == "absmax" else x, dim)
        yield {
            "defines": {"M": m, "N": n, "dim": dim, "op": op, "dtype": dtype, "out_dtype": out_dtype, "threads": threads},
            "inputs": {"X": x},
            "expect": {"Y": expected},
        }
