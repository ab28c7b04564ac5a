"""A reducer that is not given a value, updated, finalized and read, in that order."""

import numpy as np
import tilelang.language as T


def kernel(mistake):
    @T.prim_func
    def main(A: T.Tensor((64,), T.float32), Sum: T.Tensor((1,), T.float32)):
        with T.Kernel(1, threads=32):
            total = T.alloc_reducer((1,), T.float32)
            if mistake != "no value":
                T.reducer_init(total)
            for i in T.Parallel(64):
                T.reducer_update(total[0], A[i])  # <- update
            if mistake == "early":
                Sum[0] = total[0]  # <- read
            if mistake != "open":
                T.finalize_reducer(total)
            T.copy(total, Sum)

    return main


def cases(rng):
    yield {"defines": {"mistake": "no value"}, "error": ["total", "given it a value"], "at": "update"}
    yield {"defines": {"mistake": "early"}, "error": ["total", "partial"], "at": "read"}
    yield {"defines": {"mistake": "open"}, "error": ["total", "never finalized"], "at": "update"}
    yield {"defines": {"mistake": None}, "inputs": {"A": np.ones(64, np.float32)}, "expect": {"Sum": np.array([64.0])}}
