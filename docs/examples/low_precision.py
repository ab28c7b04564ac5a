"""Products with 4-bit weights and with block-scaled float8, and the casts that make such operands."""

import tilelang
import tilelang.language as T

FAST_MATH = {tilelang.PassConfigKey.TL_ENABLE_FAST_MATH: True}
GROUP = 128  # neighbours along the depth that share a scale
FLOAT8 = "float8_e4m3fn"
LARGEST_FLOAT8 = 448.0


@tilelang.jit
def int4_matmul(X, W, Scales, block_M=128, block_N=128, stages=4, threads=256, dtype="float16"):
    """Y = X @ W.T. A tensor core takes only its left operand from registers, so each block computes a transpose."""
    M, N, K = T.const("M, N, K")
    X: T.Tensor((M, K), dtype)
    W: T.Tensor((N, K), "int4")
    Scales: T.Tensor((K // GROUP, N), dtype)
    Y = T.empty((M, N), dtype)
    assert K % GROUP == 0
    with T.Kernel(T.ceildiv(N, block_N), T.ceildiv(M, block_M), threads=threads) as (bx, by):
        x = T.alloc_shared((block_M, GROUP), dtype)
        packed = T.alloc_shared((block_N, GROUP), "int4")
        scale = T.alloc_fragment((block_N,), dtype)
        w = T.alloc_fragment((block_N, GROUP), dtype)
        acc = T.alloc_fragment((block_N, block_M), "float32")
        y = T.alloc_fragment((block_M, block_N), dtype)
        T.clear(acc)
        for k in T.Pipelined(K // GROUP, num_stages=stages):
            T.copy(X[by * block_M, k * GROUP], x)
            T.copy(W[bx * block_N, k * GROUP], packed)
            T.copy(Scales[k, bx * block_N], scale)
            for n, j in T.Parallel(block_N, GROUP):
                w[n, j] = T.cast(packed[n, j], dtype) * scale[n]
            T.gemm(w, x, acc, transpose_B=True, policy=T.GemmWarpPolicy.FullRow)
        for n, m in T.Parallel(block_N, block_M):
            y[m, n] = acc[n, m]
        T.copy(y, Y[by * block_M, bx * block_N])
    return Y


@tilelang.jit
def int4_gemv(X, W, Scales, block_N=16, groups=8, stages=3, threads=256, dtype="float16"):
    """The same for one row of X. Each step takes several groups, and scales their sums and not their weights."""
    N, K = T.const("N, K")
    X: T.Tensor((K,), dtype)
    W: T.Tensor((N, K), "int4")
    Scales: T.Tensor((K // GROUP, N), dtype)
    Y = T.empty((N,), dtype)
    assert K % GROUP == 0
    run = 32  # weights in 16 bytes
    runs = groups * GROUP // run
    with T.Kernel(T.ceildiv(N, block_N), threads=threads) as bx:
        parts = T.alloc_fragment((block_N, runs), "float32")
        y = T.alloc_fragment((block_N,), "float32")
        T.clear(parts)
        for k in T.Pipelined(T.ceildiv(K, groups * GROUP), num_stages=stages):
            for n, r in T.Parallel(block_N, runs):
                first = (k * runs + r) * run
                w = T.alloc_local((run,), dtype)
                x = T.alloc_local((run,), dtype)
                total = T.alloc_var("float32", 0)
                for j in T.vectorized(run):
                    w[j] = T.cast(W[bx * block_N + n, first + j], dtype)
                for j in T.vectorized(run):
                    x[j] = X[first + j]
                for j in T.unroll(run):
                    total += T.cast(w[j], "float32") * T.cast(x[j], "float32")
                parts[n, r] += total * Scales[first // GROUP, bx * block_N + n]
        T.reduce_sum(parts, y, dim=1)
        T.copy(y, Y[bx * block_N])
    return Y


@tilelang.jit
def scaled_matmul(A, A_scales, B, B_scales, block_M=128, stages=4, threads=256, out_dtype="bfloat16"):
    """C = A @ B.T, for an A from `cast_per_token` and a B from `cast_per_block`."""
    M, N, K = T.const("M, N, K")
    A: T.Tensor((M, K), FLOAT8)
    A_scales: T.Tensor((M, T.ceildiv(K, GROUP)), "float32")
    B: T.Tensor((N, K), FLOAT8)
    B_scales: T.Tensor((T.ceildiv(N, GROUP), T.ceildiv(K, GROUP)), "float32")
    C = T.empty((M, N), out_dtype)
    with T.Kernel(T.ceildiv(N, GROUP), T.ceildiv(M, block_M), threads=threads) as (bx, by):
        a = T.alloc_shared((block_M, GROUP), FLOAT8)
        b = T.alloc_shared((GROUP, GROUP), FLOAT8)
        scale = T.alloc_fragment((block_M,), "float32")
        product = T.alloc_fragment((block_M, GROUP), "float32")
        acc = T.alloc_fragment((block_M, GROUP), "float32")
        T.clear(acc)
        for k in T.Pipelined(T.ceildiv(K, GROUP), num_stages=stages):
            T.copy(A[by * block_M, k * GROUP], a)
            T.copy(B[bx * GROUP, k * GROUP], b)
            for i in T.Parallel(block_M):
                scale[i] = A_scales[by * block_M + i, k] * B_scales[bx, k]
            T.gemm(a, b, product, transpose_B=True, clear_accum=True)
            for i, j in T.Parallel(block_M, GROUP):
                acc[i, j] += product[i, j] * scale[i]
        T.copy(acc, C[by * block_M, bx * GROUP])
    return C


@tilelang.jit(pass_configs=FAST_MATH)
def cast_per_token(X, block_M=32, threads=128, dtype="bfloat16"):
    """Float8, with a scale for each group of each row."""
    M, K = T.const("M, K")
    X: T.Tensor((M, K), dtype)
    Y = T.empty((M, K), FLOAT8)
    Scales = T.empty((M, T.ceildiv(K, GROUP)), "float32")
    with T.Kernel(T.ceildiv(K, GROUP), T.ceildiv(M, block_M), threads=threads) as (bx, by):
        x = T.alloc_fragment((block_M, GROUP), "float32")
        scale = T.alloc_fragment((block_M,), "float32")
        T.copy(X[by * block_M, bx * GROUP], x)
        T.reduce_absmax(x, scale, dim=1)
        for i in T.Parallel(block_M):
            scale[i] = T.max(scale[i], 1e-4) / LARGEST_FLOAT8
            Scales[by * block_M + i, bx] = scale[i]
        for i, j in T.Parallel(block_M, GROUP):
            Y[by * block_M + i, bx * GROUP + j] = x[i, j] / scale[i]
    return Y, Scales


@tilelang.jit(pass_configs=FAST_MATH)
def cast_per_block(X, threads=256, dtype="bfloat16"):
    """Float8, with a scale for each square of a group's side."""
    M, K = T.const("M, K")
    X: T.Tensor((M, K), dtype)
    Y = T.empty((M, K), FLOAT8)
    Scales = T.empty((T.ceildiv(M, GROUP), T.ceildiv(K, GROUP)), "float32")
    with T.Kernel(T.ceildiv(K, GROUP), T.ceildiv(M, GROUP), threads=threads) as (bx, by):
        x = T.alloc_fragment((GROUP, GROUP), "float32")
        peaks = T.alloc_fragment((GROUP,), "float32")
        peak = T.alloc_fragment((1,), "float32")
        T.copy(X[by * GROUP, bx * GROUP], x)
        T.reduce_absmax(x, peaks, dim=1)
        T.reduce_max(peaks, peak, dim=0)
        scale = T.max(peak[0], 1e-4) / LARGEST_FLOAT8
        Scales[by, bx] = scale
        for i, j in T.Parallel(GROUP, GROUP):
            Y[by * GROUP + i, bx * GROUP + j] = x[i, j] / scale
    return Y, Scales
