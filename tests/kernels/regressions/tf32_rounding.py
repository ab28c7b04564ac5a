"""Multiplies float32 matrices of positive values."""

import numpy as np
import tilelang.language as T


def kernel():
    @T.prim_func
    def main(A: T.Tensor((64, 64), "float32"), B: T.Tensor((64, 64), "float32"), C: T.Tensor((64, 64), "float32")):
        with T.Kernel(1, threads=128):
            a = T.alloc_shared((64, 64), "float32")
            b = T.alloc_shared((64, 64), "float32")
            c = T.alloc_fragment((64, 64), "float32")
            T.copy(A, a)
            T.copy(B, b)
            T.gemm(a, b, c, transpose_B=True, clear_accum=True)
            T.copy(c, C)

    return main


def other_operands(in_registers, explicit):
    @T.prim_func
    def main(A: T.Tensor((64, 32), "float32"), B: T.Tensor((64, 32), "float32"), C: T.Tensor((64, 64), "float32")):
        with T.Kernel(1, threads=128):
            a = (T.alloc_fragment if in_registers else T.alloc_shared)((64, 32), "float32")
            b = T.alloc_shared((64, 32), "float32")
            c = T.alloc_fragment((64, 64), "float32")
            T.copy(A, a)
            T.copy(B, b)
            if explicit:
                T.wgmma_gemm(a, b, c, transpose_B=True, clear_accum=True)
                T.wait_wgmma(0)
            else:
                T.gemm(a, b, c, transpose_B=True, clear_accum=True)
            T.copy(c, C)

    return main


def cases(rng):
    a, b = (1 + rng.random((2, 64, 64))).astype(np.float32)
    yield {"inputs": {"A": a, "B": b}, "expect": {"C": a.astype(float) @ b.T}, "rtol": 2e-4}
    a, b = a[:, :32].copy(), b[:, :32].copy()
    case = {"kernel": "other_operands", "inputs": {"A": a, "B": b}, "expect": {"C": a.astype(float) @ b.T}, "rtol": 2e-4}
    yield case | {"defines": {"in_registers": True, "explicit": False}}
    for in_registers in (False, True):
        yield case | {"defines": {"in_registers": in_registers, "explicit": True}, "targets": ["cuda:sm_90a"]}
