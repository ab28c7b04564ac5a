"""A gemm whose A keeps two of each four elements, or one of each two of 32 bits."""

import numpy as np
import tilelang
import tilelang.language as T
from tilelang.cuda.intrinsics.sparse_layout import get_e_factor


def kernel(M, N, K, dtype, words, transposed=False, transpose_B=False, threads=128, block_K=64):
    accum = T.int32 if dtype == "int8" else T.float32
    per_word = get_e_factor(dtype, words)

    @T.prim_func
    def main(A: T.Tensor((M, K // 2), dtype), E: T.Tensor((M, K // per_word), words), B: T.Tensor((N, K) if transpose_B else (K, N), dtype), C: T.Tensor((M, N), accum)):
        with T.Kernel(1, threads=threads):
            a = T.alloc_shared((M, block_K // 2), dtype)
            e = T.alloc_shared((M, block_K // per_word), words)
            b = T.alloc_shared((N, block_K) if transpose_B else (block_K, N), dtype)
            acc = T.alloc_fragment((M, N), accum)
            T.clear(acc)
            for k in T.Pipelined(K // block_K, num_stages=2):
                T.copy(A[0, k * block_K // 2], a)
                T.copy(E[0, k * block_K // per_word], e)
                T.copy(B[0, k * block_K] if transpose_B else B[k * block_K, 0], b)
                if transposed:
                    flipped = T.alloc_shared(e.shape[::-1], words)
                    T.transpose(e, flipped)
                    T.gemm_sp(a, flipped, b, acc, transpose_E=True)
                else:
                    T.gemm_sp(a, e, b, acc, transpose_B=transpose_B)
            T.copy(acc, C)

    return main


def cases(rng):
    for m, n, dtype, words, transposed, *more in [
        (64, 32, "float16", "int16", False),
        (32, 24, "float16", "uint8", True),
        (32, 32, "float16", "int32", False),
        (64, 32, "int8", "int32", False),
        (32, 16, "float32", "int16", False),
        (128, 48, "float16", "uint8", False, ("transpose_B", True)),
        (128, 64, "float16", "int32", True, ("threads", 256)),
        (64, 128, "float16", "int16", False, ("threads", 256), ("block_K", 32)),
        (64, 32, "int8", "int16", False, ("transpose_B", True), ("block_K", 128)),
        (20, 12, "float16", "int16", False),
    ]:
        k, group = 128, 2 if dtype == "float32" else 4
        places = np.sort(rng.random((m, k // group, group)).argsort(-1)[..., : group // 2], -1)
        kept = rng.integers(-9, 10, places.shape)
        dense = np.zeros((m, k // group, group), np.int64)
        np.put_along_axis(dense, places, kept, -1)
        nibbles = np.where(places[..., 0] == 0, 0b0100, 0b1110) if group == 2 else places[..., 0] | places[..., 1] << 2
        metadata = (nibbles[:, 0::2] | nibbles[:, 1::2] << 4).astype(np.uint8).view(words)
        b = rng.integers(-9, 10, (k, n))
        yield {
            "defines": {"M": m, "N": n, "K": k, "dtype": dtype, "words": words, "transposed": transposed, **dict(more)},
            "inputs": {"A": kept.reshape(m, -1).astype(dtype), "E": metadata, "B": (b.T.copy() if "transpose_B" in dict(more) else b).astype(dtype)},
            "expect": {"C": (dense.reshape(m, k) @ b).astype("int32" if dtype == "int8" else "float32")},
        }
