"""A count that is clamped to a tile and compared with the tile's size picks the right one of two ways to store."""

import numpy as np
import tilelang.language as T


@T.prim_func
def kernel(Counts: T.Tensor((8,), "int32"), X: T.Tensor((64, 64), "float32"), Y: T.Tensor((8, 64, 64), "float32")):
    with T.Kernel(8, threads=128) as block:
        held = T.alloc_fragment((64, 64), "float32")
        tile = T.alloc_shared((64, 64), "float32")
        rows = T.max(0, T.min(64, Counts[block]))
        T.copy(X, held)
        if rows == 64:
            T.copy(held, tile)
            T.sync_threads()
            for i, j in T.Parallel(64, 64):
                Y[block, i, j] = tile[j, i]
        elif rows > 0:
            for i, j in T.Parallel(64, 64):
                if i < rows:
                    Y[block, i, j] = held[i, j]


def cases(rng):
    counts = np.array([-70, -1, 0, 17, 63, 64, 65, 300], np.int32)
    x = rng.integers(1, 100, (64, 64)).astype(np.float32)
    expect = np.stack([x.T if count >= 64 else x * (np.arange(64) < count)[:, None] for count in counts])
    yield {"inputs": {"Counts": counts, "X": x, "Y": np.zeros_like(expect)}, "expect": {"Y": expect}}
