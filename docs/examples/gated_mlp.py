"""silu(X @ Gate) * (X @ Up) in one kernel, which reads each tile of X once for both products."""

import tilelang
import tilelang.language as T


@tilelang.jit(pass_configs={tilelang.PassConfigKey.TL_ENABLE_FAST_MATH: True})
def gated_mlp(X, Gate, Up, block_M=128, block_N=128, block_K=64, stages=4, threads=256, dtype="float16"):
    M, N, K = T.const("M, N, K")
    X: T.Tensor((M, K), dtype)
    Gate: T.Tensor((K, N), dtype)
    Up: T.Tensor((K, N), dtype)
    Y = T.empty((M, N), dtype)
    with T.Kernel(T.ceildiv(N, block_N), T.ceildiv(M, block_M), threads=threads) as (bx, by):
        x = T.alloc_shared((block_M, block_K), dtype)
        gate = T.alloc_shared((block_K, block_N), dtype)
        up = T.alloc_shared((block_K, block_N), dtype)
        gated = T.alloc_fragment((block_M, block_N), "float32")
        lifted = T.alloc_fragment((block_M, block_N), "float32")
        T.clear(gated)
        T.clear(lifted)
        for k in T.Pipelined(T.ceildiv(K, block_K), num_stages=stages):
            T.copy(X[by * block_M, k * block_K], x)
            T.copy(Gate[k * block_K, bx * block_N], gate)
            T.copy(Up[k * block_K, bx * block_N], up)
            T.gemm(x, gate, gated)
            T.gemm(x, up, lifted)
        for i, j in T.Parallel(block_M, block_N):
            lifted[i, j] *= gated[i, j] * T.sigmoid(gated[i, j])
        T.copy(lifted, Y[by * block_M, bx * block_N])
    return Y
