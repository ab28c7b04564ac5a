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


def place(j):
    """The word of a row that holds weight j, and its first bit there, once the weights are interleaved.

    A thread that feeds a tensor core holds weights 0, 1, 8, 9, 16, 17, 24 and 25 of each 32. These share a word, with
    each pair 16 bits apart, so that one mask makes two floats of it.
    """
    return j // 32 * 4 + j % 8 // 2, j % 32 // 8 * 4 + j % 2 * 16


@tilelang.jit
def interleave(W, threads=128):
    """Prepares the weights for the next two kernels. It is run once, when a model is loaded."""
    N, K = T.const("N, K")
    W: T.Tensor((N, K), "int4")
    Words = T.empty((N, K // 8), "int32")
    assert K % GROUP == 0
    with T.Kernel(T.ceildiv(K // 8, threads), N, threads=threads) as (bx, n):
        for i in T.Parallel(threads):
            at = bx * threads + i
            word = T.alloc_var("int32", 0)
            for part in T.unroll(8):
                j = at // 4 * 32 + part // 2 * 8 + at % 4 * 2 + part % 2
                word |= (T.cast(W[n, j], "int32") + 8) << place(j)[1]
            Words[n, at] = word
    return Words


@tilelang.jit
def int4_few_rows(X, Words, Scales, block_M=16, block_N=128, groups=4, stages=2, threads=256, dtype="float16"):
    """Y = X @ W.T where the time goes on the weights. Each step takes several groups, and scales their sums."""
    M, N, K = T.const("M, N, K")
    X: T.Tensor((M, K), dtype)
    Words: T.Tensor((N, K // 8), "int32")
    Scales: T.Tensor((K // GROUP, N), dtype)
    Y = T.empty((M, N), dtype)
    depth = groups * GROUP
    with T.Kernel(T.ceildiv(N, block_N), T.ceildiv(M, block_M), threads=threads) as (bx, by):
        x = T.alloc_shared((block_M, depth), dtype)
        words = T.alloc_shared((block_N, depth // 8), "int32")
        scales = T.alloc_shared((groups, block_N), dtype)
        w = T.alloc_fragment((block_N, GROUP), dtype)
        part = T.alloc_fragment((block_N, block_M), "float32")
        acc = T.alloc_fragment((block_N, block_M), "float32")
        T.clear(acc)
        for k in T.Pipelined(T.ceildiv(K, depth), num_stages=stages):
            T.copy(X[by * block_M, k * depth], x)
            T.copy(Words[bx * block_N, k * depth // 8], words)
            T.copy(Scales[k * groups, bx * block_N], scales)
            for g in T.unroll(groups):
                for n, j in T.Parallel(block_N, GROUP):
                    at, shift = place(g * GROUP + j)
                    w[n, j] = T.cast((words[n, at] >> shift & 15) - 8, dtype)
                inputs = x[:, g * GROUP : (g + 1) * GROUP]
                T.gemm(w, inputs, part, transpose_B=True, policy=T.GemmWarpPolicy.FullRow, clear_accum=True)
                for n, m in T.Parallel(block_N, block_M):
                    acc[n, m] += part[n, m] * scales[g, n]
        for n, m in T.Parallel(block_N, block_M):
            Y[by * block_M + m, bx * block_N + n] = acc[n, m]
    return Y


@tilelang.jit
def int4_gemv(X, Words, Scales, block_N=8, groups=8, threads=32, dtype="float16"):
    """The same for one row of X. Sums of 32 products stay in `dtype`, which takes two at a time."""
    N, K = T.const("N, K")
    X: T.Tensor((K,), dtype)
    Words: T.Tensor((N, K // 8), "int32")
    Scales: T.Tensor((K // GROUP, N), dtype)
    Y = T.empty((N,), dtype)
    run = 32  # weights in 16 bytes
    runs = groups * GROUP // run
    with T.Kernel(T.ceildiv(N, block_N), threads=threads) as bx:
        parts = T.alloc_fragment((block_N, runs), "float32")
        y = T.alloc_fragment((block_N,), "float32")
        T.clear(parts)
        for k in T.serial(T.ceildiv(K, groups * GROUP)):
            for n, r in T.Parallel(block_N, runs):
                first = (k * runs + r) * run
                words = T.alloc_local((4,), "int32")
                w = T.alloc_local((run,), dtype)
                x = T.alloc_local((run,), dtype)
                sums = T.alloc_local((2,), dtype)
                for j in T.vectorized(4):
                    words[j] = Words[bx * block_N + n, first // 8 + j]
                for j in T.vectorized(run):
                    x[j] = X[first + j]
                for j in T.vectorized(run):
                    at, shift = place(j)
                    w[j] = T.cast((words[at] >> shift & 15) - 8, dtype)
                for j in T.vectorized(2):
                    sums[j] = w[j] * x[j]
                for pair in T.unroll(1, run // 2):
                    for j in T.vectorized(2):
                        sums[j] += w[2 * pair + j] * x[2 * pair + j]
                parts[n, r] += T.cast(sums[0] + sums[1], "float32") * Scales[first // GROUP, bx * block_N + n]
        T.reduce_sum(parts, y, dim=1)
        T.copy(y, Y[bx * block_N])
    return Y


@tilelang.jit
def scaled_matmul(A, A_scales, B, B_scales, block_M=128, groups=2, stages=4, threads=256, out_dtype="bfloat16"):
    """C = A @ B.T, for an A from `cast_per_token` and a B from `cast_per_block`. A block takes several groups of B."""
    M, N, K = T.const("M, N, K")
    A: T.Tensor((M, K), FLOAT8)
    A_scales: T.Tensor((M, T.ceildiv(K, GROUP)), "float32")
    B: T.Tensor((N, K), FLOAT8)
    B_scales: T.Tensor((T.ceildiv(N, GROUP), T.ceildiv(K, GROUP)), "float32")
    C = T.empty((M, N), out_dtype)
    block_N = groups * GROUP
    with T.Kernel(T.ceildiv(N, block_N), T.ceildiv(M, block_M), threads=threads) as (bx, by):
        a = T.alloc_shared((block_M, GROUP), FLOAT8)
        b = T.alloc_shared((block_N, GROUP), FLOAT8)
        scale = T.alloc_fragment((block_M, groups), "float32")
        product = T.alloc_fragment((block_M, GROUP), "float32")
        acc = T.alloc_fragment((block_M, block_N), "float32")
        T.clear(acc)
        for k in T.Pipelined(T.ceildiv(K, GROUP), num_stages=stages):
            T.copy(A[by * block_M, k * GROUP], a)
            T.copy(B[bx * block_N, k * GROUP], b)
            for i, g in T.Parallel(block_M, groups):
                scale[i, g] = A_scales[by * block_M + i, k] * B_scales[bx * groups + g, k]
            for g in T.unroll(groups):
                T.gemm(a, b[g * GROUP : (g + 1) * GROUP, :], product, transpose_B=True, clear_accum=True)
                for i, j in T.Parallel(block_M, GROUP):
                    acc[i, g * GROUP + j] += product[i, j] * scale[i, g]
        T.copy(acc, C[by * block_M, bx * block_N])
    return C


@tilelang.jit(pass_configs=FAST_MATH)
def cast_per_token(X, groups=32, threads=128, dtype="bfloat16"):
    """Float8, with a scale for each group of each row."""
    M, K = T.const("M, K")
    X: T.Tensor((M, K), dtype)
    Y = T.empty((M, K), FLOAT8)
    Scales = T.empty((M, T.ceildiv(K, GROUP)), "float32")
    parts = T.ceildiv(K, groups * GROUP)
    with T.Kernel(M * parts, threads=threads) as bx:
        row, first = bx // parts, bx % parts * groups
        x = T.alloc_fragment((groups, GROUP), "float32")
        scale = T.alloc_fragment((groups,), "float32")
        for g, j in T.Parallel(groups, GROUP):
            x[g, j] = X[row, (first + g) * GROUP + j]
        T.reduce_absmax(x, scale, dim=1)
        for g in T.Parallel(groups):
            scale[g] = T.max(scale[g], 1e-4) / LARGEST_FLOAT8
            Scales[row, first + g] = scale[g]
        for g, j in T.Parallel(groups, GROUP):
            Y[row, (first + g) * GROUP + j] = x[g, j] / scale[g]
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
