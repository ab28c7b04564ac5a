"""The extent of a grid comes from a 64-bit scalar."""

import numpy as np
import tilelang.language as T


def kernel():
    @T.prim_func
    def main(B: T.Tensor((4,), "int32"), blocks: T.int64):
        with T.Kernel(blocks, threads=32) as bx:  # <- launch
            B[bx] = bx + 1

    return main


def cases(rng):
    zeros = np.zeros(4, np.int32)
    yield {"inputs": {"B": zeros, "blocks": 3}, "expect": {"B": np.int32([1, 2, 3, 0])}}
    for blocks in (2**32 + 1, 2**31, 1 - 2**32):
        yield {"inputs": {"B": zeros, "blocks": blocks}, "error": ["grid", "32 bits"], "at": "launch"}
