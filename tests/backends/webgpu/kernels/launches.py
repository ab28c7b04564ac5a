"""Scalars, long grids, workspaces and names reach a shader, and what cannot is refused at its line."""

import numpy as np
import tilelang.language as T

n = T.dynamic("n")


@T.prim_func
def scalars(Out: T.Tensor((5,), "int64"), small: T.int8, flag: T.bool, wide: T.int64, real: T.float32, word: T.uint32):
    with T.Kernel(1, threads=1):
        Out[0], Out[1], Out[2], Out[3], Out[4] = small, flag, wide, real * 4, word


@T.prim_func
def long_grid(Out: T.Tensor((2, 70000), "int32")):
    with T.Kernel(2, 70000, threads=1) as (bx, by):
        Out[bx, by] = by * 2 + bx


@T.prim_func
def two_launches(loop: T.Tensor((n,), "float32"), fn: T.Tensor((n,), "float32"), select: T.float32):
    """The names are WGSL's own."""
    vec4 = T.alloc_global((n,), "float32")
    with T.Kernel(T.ceildiv(n, 64), threads=32) as var:
        for let in T.Parallel(64):
            vec4[var * 64 + let] = loop[var * 64 + let] * select
    with T.Kernel(T.ceildiv(n, 64), threads=32) as var:
        for let in T.Parallel(64):
            if var * 64 + let < n:
                fn[var * 64 + let] = vec4[n - 1 - var * 64 - let]


@T.prim_func
def rows(A: T.Tensor((3, n), "float32"), B: T.Tensor((3, n), "float32")):
    with T.Kernel(T.ceildiv(n, 128), threads=32) as bx:
        for i, j in T.Parallel(3, 128):
            B[i, bx * 128 + j] = A[i, bx * 128 + j] + i


def refused(what):
    @T.prim_func
    def main(A: T.Tensor((32,), "int64" if what == "int64" else "int32")):
        with T.Kernel(1, threads=32):
            tx = T.get_thread_binding()
            if what == "int64":
                T.atomic_add(A[0], 1)  # <- int64
            elif what == "acquire":
                T.atomic_add(A[0], 1, memory_order="acquire")  # <- acquire
            elif what == "float64":
                A[tx] = T.sqrt(T.cast(A[tx], "float64"))  # <- float64
            else:
                T.print(A[tx])  # <- print

    return main


def cases(rng):
    inputs = {"small": -7, "flag": True, "wide": -(2**40) - 5, "real": 1.25, "word": 2**32 - 3}
    yield {"kernel": "scalars", "inputs": inputs, "expect": {"Out": np.int64([-7, 1, -(2**40) - 5, 5, 2**32 - 3])}}
    yield {"kernel": "long_grid", "expect": {"Out": np.arange(140000, dtype=np.int32).reshape(70000, 2).T}}
    a = rng.standard_normal(201).astype(np.float32)
    yield {"kernel": "two_launches", "inputs": {"loop": a, "select": 2.0}, "expect": {"fn": a[::-1] * 2}}
    for length in (132, 67):
        a = rng.standard_normal((3, length)).astype(np.float32)
        yield {"kernel": "rows", "inputs": {"A": a}, "expect": {"B": a + np.float32([[0], [1], [2]])}}
    for what in ("int64", "acquire", "float64", "print"):
        yield {"kernel": "refused", "defines": {"what": what}, "error": ["WebGPU", what], "at": what}
