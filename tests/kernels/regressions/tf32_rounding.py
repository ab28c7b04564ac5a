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


def by_emitter():
    @T.prim_func
    def main(A: T.Tensor((16, 32), "float32"), B: T.Tensor((16, 32), "float32"), C: T.Tensor((16, 16), "float32")):
        with T.Kernel(1, threads=32):
            emitter = T.TensorCoreIntrinEmitter("float32", "float32", "float32", False, True, 1, 1, 16, 16, 32)
            a = T.alloc_local((emitter.local_size_a,), "float32")
            b = T.alloc_local((emitter.local_size_b,), "float32")
            c = T.alloc_local((emitter.local_size_out,), "float32")
            T.clear(c)
            for ki in T.serial(32 // emitter.micro_size_k):
                emitter.ldmatrix_a(a, A, ki)
                emitter.ldmatrix_b(b, B, ki)
                emitter.mma(a, b, c)
            emitter.stmatrix(c, C)

    return main


def cases(rng):
    a, b = (1 + rng.random((2, 64, 64))).astype(np.float32)
    yield {"inputs": {"A": a, "B": b}, "expect": {"C": a.astype(float) @ b.T}, "rtol": 2e-4}
    a, b = a[:, :32].copy(), b[:, :32].copy()
    case = {"kernel": "other_operands", "inputs": {"A": a, "B": b}, "expect": {"C": a.astype(float) @ b.T}, "rtol": 2e-4}
    yield case | {"defines": {"in_registers": True, "explicit": False}}
    for in_registers in (False, True):
        yield case | {"defines": {"in_registers": in_registers, "explicit": True}, "targets": ["cuda:sm_90a"]}
    a, b = a[:16], b[:16]
    yield {"kernel": "by_emitter", "inputs": {"A": a, "B": b}, "expect": {"C": a.astype(float) @ b.T}, "rtol": 2e-4, "targets": ["cuda"]}
