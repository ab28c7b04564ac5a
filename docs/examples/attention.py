"""softmax(Q @ K.T / sqrt(dim)) @ V, plain or causal, with a running maximum so that no score leaves the registers."""

import math

import tilelang
import tilelang.language as T


@tilelang.jit(pass_configs={tilelang.PassConfigKey.TL_ENABLE_FAST_MATH: True})
def attention(Q, K, V, causal=False, block_M=128, block_N=128, stages=2, threads=256, dtype="float16"):
    batch, heads, length, dim = T.const("batch, heads, length, dim")
    Q: T.Tensor((batch, heads, length, dim), dtype)
    K: T.Tensor((batch, heads, length, dim), dtype)
    V: T.Tensor((batch, heads, length, dim), dtype)
    Out = T.empty((batch, heads, length, dim), dtype)
    scale = math.log2(math.e) / math.sqrt(dim)
    with T.Kernel(T.ceildiv(length, block_M), heads, batch, threads=threads) as (bx, h, b):
        q = T.alloc_shared((block_M, dim), dtype)
        k = T.alloc_shared((block_N, dim), dtype)
        v = T.alloc_shared((block_N, dim), dtype)
        scores = T.alloc_fragment((block_M, block_N), "float32")
        weights = T.alloc_fragment((block_M, block_N), dtype)
        acc = T.alloc_fragment((block_M, dim), "float32")
        peak = T.alloc_fragment((block_M,), "float32")
        decay = T.alloc_fragment((block_M,), "float32")
        total = T.alloc_fragment((block_M,), "float32")

        T.copy(Q[b, h, bx * block_M, 0], q)
        T.clear(acc)
        T.clear(total)
        T.fill(peak, -T.infinity("float32"))
        visible = T.min(length, (bx + 1) * block_M) if causal else length
        for n in T.Pipelined(T.ceildiv(visible, block_N), num_stages=stages):
            T.copy(K[b, h, n * block_N, 0], k)
            T.copy(V[b, h, n * block_N, 0], v)
            for i, j in T.Parallel(block_M, block_N):
                last = bx * block_M + i if causal else length - 1
                scores[i, j] = T.if_then_else(n * block_N + j <= last, 0, -T.infinity("float32"))
            T.gemm(q, k, scores, transpose_B=True, policy=T.GemmWarpPolicy.FullRow)

            T.copy(peak, decay)
            T.reduce_max(scores, peak, dim=1, clear=False)
            for i in T.Parallel(block_M):
                decay[i] = T.exp2((decay[i] - peak[i]) * scale)
                total[i] *= decay[i]
            for i, j in T.Parallel(block_M, block_N):
                scores[i, j] = T.exp2(scores[i, j] * scale - peak[i] * scale)
            T.reduce_sum(scores, total, dim=1, clear=False)
            for i, d in T.Parallel(block_M, dim):
                acc[i, d] *= decay[i]
            T.copy(scores, weights)
            T.gemm(weights, v, acc, policy=T.GemmWarpPolicy.FullRow)
        for i, d in T.Parallel(block_M, dim):
            acc[i, d] /= total[i]
        T.copy(acc, Out[b, h, bx * block_M, 0])
    return Out
