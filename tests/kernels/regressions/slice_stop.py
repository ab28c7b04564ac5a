"""Stores the first five rows of a tile into the slice B[0:5], and keeps B's other rows."""

import numpy as np
import tilelang.language as T


def kernel():
    @T.prim_func
    def main(A: T.Tensor((16, 8), "float32"), B: T.Tensor((16, 8), "float32")):
        with T.Kernel(1, threads=32):
            tile = T.alloc_shared((16, 8), "float32")
            T.copy(A, tile)
            T.copy(tile, B[0:5, :])

    return main


def up_to(scope, mode):
    @T.prim_func
    def main(A: T.Tensor((16, 8), "float32"), B: T.Tensor((16, 8), "float32"), stop: T.int32):
        with T.Kernel(1, threads=32):
            tile = getattr(T, "alloc_" + scope)((16, 8), "float32")
            row = T.alloc_shared((1, 8), "float32")
            T.fill(tile, 9)
            if mode == "read":
                T.copy(A[2:stop, :], tile)
                if scope != "local" or T.get_thread_binding() == 0:
                    T.copy(tile, B)
            elif mode == "write":
                T.copy(A, tile)
                T.copy(tile, B[2:stop, :])
            elif mode == "one row":
                T.copy(A[0:1, :], row)
                T.copy(row, B[2:stop, :])
            else:
                T.copy(A, tile)
                T.atomic_add(B[2:stop, :], tile)

    return main


def ragged_product():
    @T.prim_func
    def main(A: T.Tensor((64, 128), "float16"), C: T.Tensor((64, 64), "float32"), depth: T.int32):
        with T.Kernel(1, threads=128):
            a = T.alloc_shared((64, 32), "float16")
            c = T.alloc_fragment((64, 64), "float32")
            T.clear(c)
            for k in T.Pipelined(4, num_stages=2):
                T.copy(A[:, k * 32 : T.min(k * 32 + 32, depth)], a)
                T.gemm(a, a, c, transpose_B=True)
            T.copy(c, C)

    return main


def cases(rng):
    a, b = rng.standard_normal((2, 16, 8)).astype(np.float32)
    yield {"inputs": {"A": a, "B": b}, "expect": {"B": np.vstack([a[:5], b[5:]])}}
    for scope, stop in (("shared", 7), ("fragment", 7), ("local", 7), ("shared", 2)):
        rows = stop - 2
        wants = {
            "read": np.vstack([a[2:stop], np.zeros((16 - rows, 8))]),
            "write": np.vstack([b[:2], a[:rows], b[stop:]]),
            "add": np.vstack([b[:2], b[2:stop] + a[:rows], b[stop:]]),
        }
        if scope == "shared":
            wants["one row"] = np.vstack([b[:2], a[: min(rows, 1)], b[2 + min(rows, 1) :]])
        for mode, want in wants.items():
            yield {"kernel": "up_to", "defines": {"scope": scope, "mode": mode}, "inputs": {"A": a, "B": b, "stop": stop}, "expect": {"B": want}}
    a = rng.integers(-2, 3, (64, 128)).astype(np.float16)
    yield {"kernel": "ragged_product", "inputs": {"A": a, "depth": 77}, "expect": {"C": a[:, :77].astype(np.float32) @ a[:, :77].T}}
