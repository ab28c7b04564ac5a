"""In a loop, one arm of a branch reads a name, and the other uses that name for a value of its own."""

import numpy as np
import tilelang.language as T


def kernel(carries=""):
    @T.prim_func
    def main(A: T.Tensor((6,), T.int32), B: T.Tensor((6,), T.int32)):
        with T.Kernel(1, threads=1):
            base = A[0]
            for i in T.serial(6):
                if (base if carries == "into the condition" else i) % 2 == 0:
                    B[i] = A[i] - base
                else:
                    base = A[i - 1]  # <- here
                    if carries != "and nothing else":
                        B[i] = A[i] + base

    return main


def cases(rng):
    a = rng.integers(0, 99, 6, np.int32)
    yield {"inputs": {"A": a}, "expect": {"B": np.where(np.arange(6) % 2 == 0, a - a[0], a + np.roll(a, 1))}}
    for carries in ("into the condition", "and nothing else"):
        yield {"defines": {"carries": carries}, "error": ["base", "next trip"], "at": "here"}
