"""Float4 arrives in signed bytes, and a swizzled tile is read as another type."""

import numpy as np
import tilelang
import tilelang.language as T


@tilelang.jit
def kernel(Codes, Reversed):
    rows = T.dynamic("rows")
    Codes: T.Tensor((rows, 64), T.float4_e2m1fn)
    Reversed: T.Tensor((rows, 64), T.float4_e2m1fn)
    with T.Kernel(rows, threads=32) as row:
        for i in T.Parallel(64):
            Reversed[row, i] = Codes[row, 63 - i]


@T.prim_func
def halves(Words: T.Tensor((16, 32), "int32"), Halves: T.Tensor((16, 64), "int16")):
    with T.Kernel(1, threads=64):
        tile = T.alloc_shared((16, 32), "int32")
        T.annotate_layout({tile: tilelang.layout.make_swizzled_layout(tile)})
        T.copy(Words, tile)
        T.copy(T.view(tile, (16, 64), "int16"), Halves)


def cases(rng):
    codes = rng.integers(0, 256, (3, 32), np.uint8)
    want = (codes >> 4 | codes << 4)[:, ::-1].copy().view(np.int8)
    yield {"inputs": {"Codes": codes.view(np.int8), "Reversed": want * 0}, "expect": {"Reversed": want}}
    words = rng.integers(-(2**31), 2**31, (16, 32), np.int32)
    yield {"kernel": "halves", "inputs": {"Words": words}, "expect": {"Halves": words.view(np.int16)}}
