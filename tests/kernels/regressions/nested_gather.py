"""Follows a parent table twelve times."""

import numpy as np
import tilelang.language as T


def kernel():
    @T.prim_func
    def main(P: T.Tensor((64,), "int32"), Root: T.Tensor((64,), "int32")):
        with T.Kernel(1, threads=64):
            for i in T.Parallel(64):
                Root[i] = P[P[P[P[P[P[P[P[P[P[P[P[i]]]]]]]]]]]]

    return main


def under_conditions():
    @T.prim_func
    def main(P: T.Tensor((64,), "int32"), Root: T.Tensor((64,), "int32"), Hops: T.Tensor((64,), "int32")):
        with T.Kernel(1, threads=64):
            tx = T.get_thread_binding()
            s = T.alloc_shared((64,), "int32")
            T.copy(P, s)
            Root[tx] = T.if_then_else(tx < 32, s[s[s[s[s[tx + 32]]]]], -1)
            at = T.alloc_var("int32", tx)
            hops = T.alloc_var("int32", 0)
            while hops < 5 and P[P[P[P[at]]]] > 16:
                at = P[at]
                hops += 1
            Hops[tx] = hops

    return main


def cases(rng):
    p, at = rng.permutation(64).astype(np.int32), np.arange(64)
    for _ in range(12):
        at = p[at]
    yield {"inputs": {"P": p}, "expect": {"Root": at}}
    goes_on, at, hops = np.ones(64, bool), np.arange(64), np.zeros(64, np.int32)
    for _ in range(5):
        goes_on &= p[p[p[p[at]]]] > 16
        at, hops = p[at], hops + goes_on
    yield {"kernel": "under_conditions", "inputs": {"P": p}, "expect": {"Root": np.r_[p[p[p[p[p[32:]]]]], [-1] * 32], "Hops": hops}}
