"""Transposes through shared tiles whose layouts the user gives."""

import numpy as np
import tilelang.language as T
from tilelang.layout import make_swizzled_layout

FUNCTIONS = {
    "padded": lambda i, j: [i * 33 + j],
    "rotated": lambda i, j: [i, (i + j) % 32],
    "by columns": lambda i, j: [j, i],
    "colliding": lambda i, j: [i, j // 2],
}


def kernel(layout):
    @T.prim_func
    def main(A: T.Tensor((40, 32), T.float32), B: T.Tensor((32, 64), T.float32)):
        with T.Kernel(1, threads=64):
            tile = T.alloc_shared((32, 32), T.float32)
            T.annotate_layout({tile: T.Layout(tile.shape, FUNCTIONS[layout]) if layout in FUNCTIONS else make_swizzled_layout(tile)})  # <- here
            for step in T.Pipelined(2, num_stages=2):
                T.copy(A[step * 32, 0], tile)
                for i, j in T.Parallel(32, 32):
                    B[i, step * 32 + j] = tile[j, i]

    return main


@T.prim_func
def seen_through_a_pointer(A: T.Tensor((8, 8), T.int32), Column: T.Tensor((4,), T.uint32)):
    with T.Kernel(1, threads=1):
        tile = T.alloc_shared((8, 8), T.int32)
        T.annotate_layout({tile: T.Layout((8, 8), FUNCTIONS["by columns"])})
        T.copy(A, tile)
        T.stg128(Column[0], T.lds128(tile[4, 3]))


def cases(rng):
    a = rng.standard_normal((40, 32)).astype(np.float32)
    for layout in ("padded", "rotated", "by columns", "swizzled"):
        yield {"defines": {"layout": layout}, "inputs": {"A": a}, "expect": {"B": np.pad(a, ((0, 24), (0, 0))).T}}
    yield {"defines": {"layout": "colliding"}, "error": ["two elements", "(0, 0) and (0, 1)"], "at": "here"}
    a = np.arange(64, dtype=np.int32).reshape(8, 8)
    yield {"kernel": "seen_through_a_pointer", "inputs": {"A": a}, "expect": {"Column": a[4:, 3].astype(np.uint32)}, "targets": ["cuda"]}
