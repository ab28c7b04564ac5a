"""Threads read prefetched tiles into registers. On Hopper they must fence before the next tensor copy refills them."""

import numpy as np
import tilelang.language as T


def kernel(blocks, steps):
    @T.prim_func
    def main(
        A: T.Tensor((64, steps * 64), T.float16),
        B: T.Tensor((steps * 64, 64), T.float16),
        Scale: T.Tensor((steps * 64,), T.float16),
        C: T.Tensor((blocks, 64), T.float32),
    ):
        with T.Kernel(blocks, threads=128) as block:
            a_tile = T.alloc_shared((64, 64), T.float16)
            b_tile = T.alloc_shared((64, 64), T.float16)
            scale = T.alloc_shared((64,), T.float16)
            scaled = T.alloc_fragment((64, 64), T.float16)
            acc = T.alloc_fragment((64, 64), T.float32)
            sums = T.alloc_fragment((64,), T.float32)
            T.clear(acc)
            for k in T.Pipelined(steps, num_stages=2):
                T.copy(A[0, k * 64], a_tile)
                T.copy(a_tile, scaled)
                T.copy(Scale[k * 64], scale)
                for i, j in T.Parallel(64, 64):
                    scaled[i, j] *= scale[j]
                T.copy(B[k * 64, 0], b_tile)
                T.gemm(scaled, b_tile, acc)
            T.reduce_sum(acc, sums, dim=1)
            T.copy(sums, C[block, :])

    return main


def cases(rng):
    a, b, scale = (rng.integers(-3, 4, shape).astype(np.float16) for shape in [(64, 320), (320, 64), 320])
    sums = ((a * scale).astype(np.float32) @ b.astype(np.float32)).sum(1)
    inputs = {"A": a, "B": b, "Scale": scale}
    yield {"defines": {"blocks": 2, "steps": 5}, "inputs": inputs, "expect": {"C": np.tile(sums, (2, 1))}}
