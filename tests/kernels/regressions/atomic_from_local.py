"""Adds each block's value to a total, by one tile operation on a local array."""

import numpy as np
import tilelang.language as T


def kernel():
    @T.prim_func
    def main(Parts: T.Tensor((5,), "int32"), Total: T.Tensor((1,), "int32")):
        with T.Kernel(5, threads=64) as block:
            mine = T.alloc_local((1,), "int32")
            T.copy(Parts[block : block + 1], mine)
            T.atomic_add(Total, mine)

    return main


def by_threads(mode):
    @T.prim_func
    def main(Total: T.Tensor((128,), "int32")):
        with T.Kernel(2, threads=64):
            tx = T.get_thread_binding()
            mine = T.alloc_local((2,), "int32")
            T.fill(mine, 3)
            if mode == "own place":
                T.atomic_add(Total[tx * 2 : tx * 2 + 2], mine)
            elif mode == "scattered threads":
                if tx % 16 == 0:
                    T.atomic_add(Total[0:2], mine)
            else:
                if tx >= 32:
                    T.atomic_add(Total[0], mine)

    return main


def cases(rng):
    parts = np.int32([1, 2, 3, 4, 5])
    yield {"inputs": {"Parts": parts, "Total": np.int32([0])}, "expect": {"Total": np.int32([15])}}
    zeros = np.zeros(128, np.int32)
    for mode, want in (("own place", zeros + 6), ("scattered threads", np.r_[24, 24, zeros[2:]]), ("range", np.r_[6, 6, zeros[2:]])):
        yield {"kernel": "by_threads", "defines": {"mode": mode}, "inputs": {"Total": zeros}, "expect": {"Total": want}}
