"""Float literals keep all their digits wherever they meet a float64."""

import numpy as np
import tilelang.language as T


def kernel():
    @T.prim_func
    def main(A: T.Tensor((32,), "float64"), B: T.Tensor((9, 32), "float64")):
        with T.Kernel(1, threads=32):
            i = T.get_thread_binding()
            a = A[i]
            start = T.alloc_var("float64", 0.7)
            slope = 0.1 if a > 0 else 0.3
            B[0, i] = a * 0.1
            B[1, i] = 0.1
            B[2, i] = T.max(a, 0.1)
            B[3, i] = T.if_then_else(a > 0, a, 0.1)
            B[4, i] = a * slope
            B[5, i] = start
            B[6, i] = T.clamp(a, -0.1, 0.3)
            B[7, i] = T.if_then_else(a > 0.1, 0.1, 0.7)
            B[8, i] = min(a, 0.1) + 1e-50

    return main


def cases(rng):
    a = rng.standard_normal(32)
    a[0] = 0.1 + 1e-12
    rows = [a * 0.1, np.full(32, 0.1), np.maximum(a, 0.1), np.where(a > 0, a, 0.1), a * np.where(a > 0, 0.1, 0.3)]
    rows += [np.full(32, 0.7), np.clip(a, -0.1, 0.3), np.where(a > 0.1, 0.1, 0.7), np.minimum(a, 0.1)]
    yield {"inputs": {"A": a}, "expect": {"B": np.stack(rows)}, "rtol": 0, "atol": 0, "refused": {"webgpu": ["float64"]}}
