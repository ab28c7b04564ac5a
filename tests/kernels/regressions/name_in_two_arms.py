"""Names that a loop reads and binds again, but not for its next trip."""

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


@T.prim_func
def name_of_a_tensor(scale: T.Tensor((6,), T.int32), B: T.Tensor((6,), T.int32)):
    with T.Kernel(1, threads=1):
        for i in T.serial(6):
            B[i] = scale[i]
            if i > 2:
                scale = B[i] + 1
                B[i] *= scale


def cases(rng):
    a = rng.integers(0, 99, 6, np.int32)
    yield {"inputs": {"A": a}, "expect": {"B": np.where(np.arange(6) % 2 == 0, a - a[0], a + np.roll(a, 1))}}
    yield {"kernel": "name_of_a_tensor", "inputs": {"scale": a, "B": 0 * a}, "expect": {"B": np.where(np.arange(6) > 2, a * (a + 1), a)}}
    for carries in ("into the condition", "and nothing else"):
        yield {"defines": {"carries": carries}, "error": ["base", "next trip"], "at": "here"}
