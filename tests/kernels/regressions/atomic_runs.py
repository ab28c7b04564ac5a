"""Blocks add rows to one tensor. A run of adjacent elements may become one wide atomic, up to the ragged edge."""

import numpy as np
import tilelang.language as T


def kernel(blocks, width, dtype, run):
    @T.prim_func
    def main(Parts: T.Tensor((blocks, 4, 64), dtype), Sum: T.Tensor((3, width), dtype)):
        with T.Kernel(blocks, threads=256 // run) as block:
            for i, j in T.Parallel(4, 64):
                T.atomic_add(Sum[i, j], Parts[block, i, j])

    return main


def cases(rng):
    shapes = [("float32", 64, 4), ("float32", 62, 2), ("float32", 61, 4)]
    shapes += [(dtype, width, run) for dtype in ["float16", "bfloat16"] for width, run in [(56, 8), (60, 4), (62, 2)]]
    for dtype, width, run in shapes:
        parts, start = (rng.integers(-9, 10, shape).astype(np.float32) for shape in [(5, 4, 64), (3, width)])
        saved = np.float16 if dtype == "float16" else np.float32
        yield {
            "defines": {"blocks": 5, "width": width, "dtype": dtype, "run": run},
            "inputs": {"Parts": parts.astype(saved), "Sum": start.astype(saved)},
            "expect": {"Sum": start + parts.sum(0)[:3, :width]},
        }
