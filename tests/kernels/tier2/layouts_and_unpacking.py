"""Copies whose layouts choose their instructions, gemms that are no whole tiles, and packed conversions."""

import numpy as np
import tilelang.language as T


def across_lanes(dtype, threads=64):
    """Each thread trades half of its registers with its neighbour."""

    @T.prim_func
    def main(A: T.Tensor((threads // 2, 16), "float32"), B: T.Tensor((threads // 2, 16), "float32")):
        with T.Kernel(1, threads=threads):
            a = T.alloc_fragment(A.shape, "float32")
            b = T.alloc_fragment(A.shape, dtype)
            T.annotate_layout({
                a: T.Fragment(A.shape, forward_fn=lambda i, j: (i * 2 + j // 8, j % 8)),
                b: T.Fragment(A.shape, forward_fn=lambda i, j: (i * 2 + j // 2 % 2, j // 4 * 2 + j % 2)),
            })
            T.copy(A, a)
            T.copy(a, b)
            T.copy(b, B)

    return main


def small_gemm(M, N, from_registers):
    @T.prim_func
    def main(A: T.Tensor((M, 128), "float16"), B: T.Tensor((N, 128), "float16"), C: T.Tensor((M, N), "float16")):
        with T.Kernel(1, threads=128):
            a = T.alloc_shared((M, 64), "float16")
            held = T.alloc_fragment((M, 64), "float16")
            b = T.alloc_shared((N, 64), "float16")
            c = T.alloc_fragment((M, N), "float32")
            T.clear(c)
            for k in T.Pipelined(2, num_stages=2):
                T.copy(A[0, k * 64], a)
                T.copy(B[0, k * 64], b)
                if from_registers:
                    T.copy(a, held)
                T.gemm(held if from_registers else a, b, c, transpose_B=True)
            T.copy(c, C)

    return main


def unpack(dtype):
    @T.prim_func
    def main(Signed: T.Tensor((1024,), "int4"), Unsigned: T.Tensor((1024,), "uint4"), Out: T.Tensor((2, 1024), dtype)):
        with T.Kernel(1, threads=128):
            for j in T.Parallel(1024):
                Out[0, j] = Signed[j]
            for j in T.Parallel(1024):
                Out[1, j] = Unsigned[j]

    return main


@T.macro
def reduce_into(reduce, tile, line, out):
    reduce(tile, line, dim=1)
    T.copy(line, out)


def integer_reductions(dtype):
    @T.prim_func
    def main(A: T.Tensor((4, 256), dtype), Out: T.Tensor((4, 4), dtype)):
        with T.Kernel(1, threads=128):
            a = T.alloc_fragment((4, 256), dtype)
            line = T.alloc_fragment((4,), dtype)
            T.copy(A, a)
            reduce_into(T.reduce_sum, a, line, Out[0, :])
            reduce_into(T.reduce_max, a, line, Out[1, :])
            reduce_into(T.reduce_min, a, line, Out[2, :])
            reduce_into(T.reduce_bitxor, a, line, Out[3, :])

    return main


def cases(rng):
    a = rng.integers(-15, 16, (32, 16)).astype(np.float32)
    for dtype in ["float32", "bfloat16", "int8", "float8_e4m3fn"]:
        yield {"kernel": "across_lanes", "defines": {"dtype": dtype}, "inputs": {"A": a}, "expect": {"B": a}}

    for m, n, from_registers in [(1, 64, False), (5, 12, True), (24, 64, False), (64, 32, True)]:
        a, b = (rng.integers(-3, 4, (lines, 128)).astype(np.float16) for lines in (m, n))
        defines = {"M": m, "N": n, "from_registers": from_registers}
        yield {"kernel": "small_gemm", "defines": defines, "inputs": {"A": a, "B": b}, "expect": {"C": a @ b.T}}

    packed = rng.permutation(512).astype(np.uint8)
    codes = np.stack([packed & 15, packed >> 4], 1).ravel().astype(np.float32)
    inputs = {"Signed": packed.view(np.int8), "Unsigned": packed}
    for dtype in ["float16", "bfloat16"]:
        expect = {"Out": np.stack([(codes + 8) % 16 - 8, codes])}
        yield {"kernel": "unpack", "defines": {"dtype": dtype}, "inputs": inputs, "expect": expect}

    for dtype in ["int32", "uint32"]:
        a = rng.integers(0, 2**32, (4, 256)).astype(dtype)
        expect = {"Out": np.stack([a.sum(1, dtype=dtype), a.max(1), a.min(1), np.bitwise_xor.reduce(a, 1)])}
        yield {"kernel": "integer_reductions", "defines": {"dtype": dtype}, "inputs": {"A": a}, "expect": expect}
