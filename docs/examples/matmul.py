"""C = A @ B, one tile of C for each block."""

import tilelang
import tilelang.language as T


@tilelang.jit
def matmul(A, B, block_M=128, block_N=128, block_K=32, stages=3, threads=128, transpose_B=False, dtype="float16", out_dtype=None):
    M, N, K = T.const("M, N, K")
    A: T.Tensor((M, K), dtype)
    B: T.Tensor((N, K) if transpose_B else (K, N), dtype)
    C = T.empty((M, N), out_dtype or dtype)
    with T.Kernel(T.ceildiv(N, block_N), T.ceildiv(M, block_M), threads=threads) as (bx, by):
        a = T.alloc_shared((block_M, block_K), dtype)
        b = T.alloc_shared((block_N, block_K) if transpose_B else (block_K, block_N), dtype)
        acc = T.alloc_fragment((block_M, block_N), "float32")
        T.clear(acc)
        for k in T.Pipelined(T.ceildiv(K, block_K), num_stages=stages):
            T.copy(A[by * block_M, k * block_K], a)
            if transpose_B:
                T.copy(B[bx * block_N, k * block_K], b)
            else:
                T.copy(B[k * block_K, bx * block_N], b)
            T.gemm(a, b, acc, transpose_B=transpose_B)
        T.copy(acc, C[by * block_M, bx * block_N])
    return C
