"""Four kernels whose speed is that of memory: each reads its input once and writes its output once."""

import tilelang
import tilelang.language as T

FAST_MATH = {tilelang.PassConfigKey.TL_ENABLE_FAST_MATH: True}


@tilelang.jit
def add(X, Y, block_M=1, block_N=2048, threads=256, dtype="float16"):
    M, N = T.const("M, N")
    X: T.Tensor((M, N), dtype)
    Y: T.Tensor((M, N), dtype)
    Sum = T.empty((M, N), dtype)
    with T.Kernel(T.ceildiv(N, block_N), T.ceildiv(M, block_M), threads=threads) as (bx, by):
        for i, j in T.Parallel(block_M, block_N):
            row, col = by * block_M + i, bx * block_N + j
            Sum[row, col] = X[row, col] + Y[row, col]
    return Sum


@tilelang.jit
def transpose(X, block=64, threads=256, dtype="float16"):
    M, N = T.const("M, N")
    X: T.Tensor((M, N), dtype)
    Y = T.empty((N, M), dtype)
    with T.Kernel(T.ceildiv(N, block), T.ceildiv(M, block), threads=threads) as (bx, by):
        tile = T.alloc_shared((block, block), dtype)
        T.copy(X[by * block, bx * block], tile)
        for j, i in T.Parallel(block, block):
            Y[bx * block + j, by * block + i] = tile[i, j]
    return Y


@tilelang.jit(pass_configs=FAST_MATH)
def softmax(X, block_M=1, threads=256, dtype="float16"):
    M, N = T.const("M, N")
    X: T.Tensor((M, N), dtype)
    Y = T.empty((M, N), dtype)
    with T.Kernel(T.ceildiv(M, block_M), threads=threads) as bx:
        x = T.alloc_fragment((block_M, N), "float32")
        peak = T.alloc_fragment((block_M,), "float32")
        total = T.alloc_fragment((block_M,), "float32")
        T.copy(X[bx * block_M, 0], x)
        T.reduce_max(x, peak, dim=1)
        for i, j in T.Parallel(block_M, N):
            x[i, j] = T.exp(x[i, j] - peak[i])
        T.reduce_sum(x, total, dim=1)
        for i, j in T.Parallel(block_M, N):
            Y[bx * block_M + i, j] = x[i, j] / total[i]
    return Y


@tilelang.jit(pass_configs=FAST_MATH)
def rms_norm(X, Weight, eps=1e-6, block_M=1, threads=256, dtype="float16"):
    M, N = T.const("M, N")
    X: T.Tensor((M, N), dtype)
    Weight: T.Tensor((N,), dtype)
    Y = T.empty((M, N), dtype)
    with T.Kernel(T.ceildiv(M, block_M), threads=threads) as bx:
        x = T.alloc_fragment((block_M, N), "float32")
        squares = T.alloc_fragment((block_M, N), "float32")
        total = T.alloc_fragment((block_M,), "float32")
        T.copy(X[bx * block_M, 0], x)
        for i, j in T.Parallel(block_M, N):
            squares[i, j] = x[i, j] * x[i, j]
        T.reduce_sum(squares, total, dim=1)
        for i, j in T.Parallel(block_M, N):
            Y[bx * block_M + i, j] = x[i, j] * T.rsqrt(total[i] / N + eps) * Weight[j]
    return Y
