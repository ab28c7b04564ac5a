"""Indices that provably leave a buffer of the block or of a thread."""

import numpy as np
import tilelang.language as T


def kernel(mistake):
    @T.prim_func
    def main(A: T.Tensor((64,), "float32"), B: T.Tensor((64,), "float32"), n: T.int32):
        with T.Kernel(1, threads=64):
            staged = T.alloc_shared((32,), "float32")
            held = T.alloc_fragment((32,), "float32")
            own = T.alloc_local((4,), "float32")
            total = T.alloc_fragment((1,), "float32")
            T.copy(A[0], staged)
            T.copy(A[0], held)
            if mistake == "shared":
                for i in T.Parallel(32):
                    B[i] = staged[i + 1]  # <- shared
            elif mistake == "fragment":
                for i in T.Parallel(64):
                    held[i] = A[i]  # <- fragment
            elif mistake == "local":
                for k in T.serial(8):
                    if k % 2 == 0 and n > 0:
                        own[k] = 1  # <- local
            elif mistake == "before the start":
                B[0] = staged[-33]  # <- before the start
            elif mistake == "region":
                T.reduce_sum(staged[16:48], total, dim=0)  # <- region
            elif mistake == "alias":
                wider = T.Tensor((64,), "float32", staged.data)  # <- alias
            else:
                for i in T.Parallel(64):
                    B[i] = T.if_then_else(i < n, staged[i], 0)
                    if i % 64 * 3 < 96:
                        B[i] += staged[i]

    return main


def cases(rng):
    a = np.arange(64, dtype=np.float32)
    inputs = {"A": a, "n": 32}
    for mistake, word in (("shared", "32"), ("fragment", "63"), ("local", "6"), ("before the start", "-33"), ("region", "47")):
        yield {"defines": {"mistake": mistake}, "inputs": inputs, "error": ["out of range", f"reaches {word}"], "at": mistake}
    yield {"defines": {"mistake": "alias"}, "inputs": inputs, "error": ["reaches beyond"], "at": "alias"}
    yield {"defines": {"mistake": None}, "inputs": inputs, "expect": {"B": a * 2 * (a < 32)}}
