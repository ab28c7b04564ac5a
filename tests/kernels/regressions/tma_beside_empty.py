"""A tensor copy needs its own tensor aligned and not empty, whatever the other arguments are."""

import numpy as np
import tilelang.language as T


def kernel():
    rows, columns, extra = T.dynamic("rows, columns, extra")

    @T.prim_func
    def main(A: T.Tensor((rows, columns), "float16"), Extra: T.Tensor((2, extra), "float16"), B: T.Tensor((rows, 64), "float16")):
        with T.Kernel(T.ceildiv(rows, 16), threads=128) as bx:
            tile = T.alloc_shared((16, 64), "float16")
            loaded = T.alloc_barrier(128)
            T.tma_copy(A[bx * 16, 0], tile, barrier=loaded[0])
            T.mbarrier_arrive(loaded[0])
            T.mbarrier_wait_parity(loaded[0], 0)
            for i, j in T.Parallel(16, 64):
                B[bx * 16 + i, j] = tile[i, j] + Extra[0, 0]

    return main


def cases(rng):
    a, where = rng.integers(-9, 9, (20, 64)).astype(np.float16), {"targets": ["cuda:sm_90a"]}
    yield {"inputs": {"A": a, "Extra": np.ones((2, 0), np.float16)}, "expect": {"B": a}, **where}
    yield {"inputs": {"A": a, "Extra": np.ones((2, 3), np.float16)}, "expect": {"B": a + 1}, **where}
    yield {"inputs": {"A": a[:0], "Extra": np.ones((2, 8), np.float16)}, "expect": {"B": a[:0]}, **where}
    yield {"inputs": {"A": a[:, :61].copy(), "Extra": np.ones((2, 8), np.float16)}, "error": ["rows of 'A'", "16 bytes"], **where}
