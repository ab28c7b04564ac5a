"""y = W @ x, for weights with a row for each output, or with a column."""

import tilelang
import tilelang.language as T


@tilelang.jit
def by_rows(W, X, block_N=8, block_K=128, dtype="float16"):
    N, K = T.const("N, K")
    W: T.Tensor((N, K), dtype)
    X: T.Tensor((K,), "float32")
    Y = T.empty((N,), "float32")
    with T.Kernel(T.ceildiv(N, block_N)) as bx:
        parts = T.alloc_fragment((block_N, block_K), "float32")
        sums = T.alloc_fragment((block_N,), "float32")
        T.clear(parts)
        for k in T.serial(T.ceildiv(K, block_K)):
            for i, j in T.Parallel(block_N, block_K):
                parts[i, j] += T.cast(W[bx * block_N + i, k * block_K + j], "float32") * X[k * block_K + j]
        T.reduce_sum(parts, sums, dim=1)
        T.copy(sums, Y[bx * block_N])
    return Y


@tilelang.jit
def by_columns(W, X, block_N=128, dtype="float16"):
    N, K = T.const("N, K")
    W: T.Tensor((K, N), dtype)
    X: T.Tensor((K,), "float32")
    Y = T.empty((N,), "float32")
    with T.Kernel(T.ceildiv(N, block_N)) as bx:
        sums = T.alloc_fragment((block_N,), "float32")
        T.clear(sums)
        for k in T.serial(K):
            for j in T.Parallel(block_N):
                sums[j] += T.cast(W[k, bx * block_N + j], "float32") * X[k]
        T.copy(sums, Y[bx * block_N])
    return Y
