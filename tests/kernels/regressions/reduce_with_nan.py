"""Reductions that are told to keep NaN, and reducers of bits."""

import numpy as np
import tilelang.language as T


def kernel(dtype, op, clear):
    @T.prim_func
    def main(X: T.Tensor((48, 8), dtype), Best: T.Tensor((8,), dtype)):
        with T.Kernel(1, threads=64):
            tile = T.alloc_shared((48, 8), dtype)
            best = T.alloc_fragment((8,), dtype)
            T.copy(X, tile)
            T.copy(Best, best)
            T.reduce(tile, best, op, 0, clear, annotations={"nan_propagate": True})
            T.copy(best, Best)

    return main


def of_bits(op):
    @T.prim_func
    def main(X: T.Tensor((16, 6), "int32"), Out: T.Tensor((16,), "int32")):
        with T.Kernel(1, threads=64):
            total = T.alloc_reducer((16,), "int32", op=op)
            T.reducer_init(total)
            for i, j in T.Parallel(16, 6):
                T.reducer_update(total[i], X[i, j])
            T.finalize_reducer(total)
            T.copy(total, Out)

    return main


def cases(rng):
    for dtype, op, clear in [("float16", "max", True), ("float32", "min", False), ("float32", "absmax", False)]:
        x, best = rng.standard_normal((48, 8)).astype(dtype), rng.standard_normal(8).astype(dtype)
        x[0, 1] = x[47, 2] = best[3] = np.nan
        x[5, 4], x[6, 4] = np.inf, -np.inf
        rows = [*(abs(x) if op == "absmax" else x), *([] if clear else [best])]
        want = np.min(rows, 0) if op == "min" else np.max(rows, 0)
        yield {"defines": {"dtype": dtype, "op": op, "clear": clear}, "inputs": {"X": x, "Best": best}, "expect": {"Best": want}}
    x = rng.integers(-(2**31), 2**31, (16, 6), np.int32)
    for op in ("and", "or", "xor"):
        want = getattr(np, f"bitwise_{op}").reduce(x, 1)
        yield {"kernel": "of_bits", "defines": {"op": f"bit{op}"}, "inputs": {"X": x}, "expect": {"Out": want}}
