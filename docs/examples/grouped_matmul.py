"""The experts of a mixture: the rows of A are sorted by group and padded to `unit`, and each group has its own B."""

import tilelang
import tilelang.language as T


@tilelang.jit
def grouped_matmul(A, B, GroupOfRows, unit=128, block_M=128, block_N=256, block_K=64, stages=4, threads=256, dtype="float16"):
    M, N, K, groups = T.const("M, N, K, groups")
    A: T.Tensor((M, K), dtype)
    B: T.Tensor((groups, K, N), dtype)
    GroupOfRows: T.Tensor((T.ceildiv(M, unit),), "int32")
    C = T.empty((M, N), dtype)
    assert unit % block_M == 0
    with T.Kernel(T.ceildiv(N, block_N), T.ceildiv(M, block_M), threads=threads) as (bx, by):
        a = T.alloc_shared((block_M, block_K), dtype)
        b = T.alloc_shared((block_K, block_N), dtype)
        acc = T.alloc_fragment((block_M, block_N), "float32")
        group = GroupOfRows[by * block_M // unit]
        T.clear(acc)
        for k in T.Pipelined(T.ceildiv(K, block_K), num_stages=stages):
            T.copy(A[by * block_M, k * block_K], a)
            T.copy(B[group, k * block_K, bx * block_N], b)
            T.gemm(a, b, acc)
        T.copy(acc, C[by * block_M, bx * block_N])
    return C
