"""Warp reductions and shuffles span 32 lanes, however wide the target's warps are."""

import numpy as np
import tilelang.language as T


def kernel():
    @T.prim_func
    def main(A: T.Tensor((128,), "int32"), B: T.Tensor((4, 128), "int32")):
        with T.Kernel(1, threads=128):
            tx = T.get_thread_binding()
            B[0, tx] = T.warp_reduce_sum(A[tx])
            B[1, tx] = T.warp_reduce_max(A[tx])
            B[2, tx] = T.shfl_sync(A[tx], 3)
            B[3, tx] = T.shfl_down(A[tx], 16)

    return main


def cases(rng):
    a = rng.integers(0, 1000, (4, 32)).astype(np.int32)
    spread = [np.repeat(each, 32) for each in (a.sum(axis=1), a.max(axis=1), a[:, 3])]
    yield {"inputs": {"A": a.ravel()}, "expect": {"B": np.stack([*spread, np.tile(a[:, 16:], 2).ravel()])}}
