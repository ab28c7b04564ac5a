"""The gradients of attention, plain or causal. `Lse` is the logarithm of each row's sum, as the forward pass leaves it."""

import math

import tilelang
import tilelang.language as T


@tilelang.jit(pass_configs={tilelang.PassConfigKey.TL_ENABLE_FAST_MATH: True})
def attention_backward(Q, K, V, Out, dOut, Lse, causal=False, block_M=64, block_N=128, stages=2, threads=256, dtype="float16"):
    batch, heads, length, dim = T.const("batch, heads, length, dim")
    Q: T.Tensor((batch, heads, length, dim), dtype)
    K: T.Tensor((batch, heads, length, dim), dtype)
    V: T.Tensor((batch, heads, length, dim), dtype)
    Out: T.Tensor((batch, heads, length, dim), dtype)
    dOut: T.Tensor((batch, heads, length, dim), dtype)
    Lse: T.Tensor((batch, heads, length), "float32")
    Grads = T.empty((3, batch, heads, length, dim), dtype)  # of Q, K and V
    Sums = T.alloc_global((batch, heads, length, dim), "float32")  # each block of keys adds its share of dQ
    Delta = T.alloc_global((batch, heads, length), "float32")
    Lse2 = T.alloc_global((batch, heads, length), "float32")
    scale, rows = 1 / math.sqrt(dim), 32

    with T.Kernel(T.ceildiv(length, rows), heads, batch, threads=128) as (bx, h, b):
        products = T.alloc_fragment((rows, dim), "float32")
        sums = T.alloc_fragment((rows,), "float32")
        for i, d in T.Parallel(rows, dim):
            products[i, d] = T.cast(Out[b, h, bx * rows + i, d], "float32") * dOut[b, h, bx * rows + i, d]
        T.reduce_sum(products, sums, dim=1)
        for i in T.Parallel(rows):
            Delta[b, h, bx * rows + i] = sums[i]
            Lse2[b, h, bx * rows + i] = Lse[b, h, bx * rows + i] * math.log2(math.e)
        for i, d in T.Parallel(rows, dim):
            Sums[b, h, bx * rows + i, d] = 0

    # A block keeps its keys, and has the scores transposed, so that they are the left operand of dK and dV.
    with T.Kernel(T.ceildiv(length, block_N), heads, batch, threads=threads) as (bx, h, b):
        k = T.alloc_shared((block_N, dim), dtype)
        v = T.alloc_shared((block_N, dim), dtype)
        q = T.alloc_shared((block_M, dim), dtype)
        dout = T.alloc_shared((block_M, dim), dtype)
        lse = T.alloc_shared((block_M,), "float32")
        delta = T.alloc_shared((block_M,), "float32")
        dscores_tile = T.alloc_shared((block_N, block_M), dtype)
        scores = T.alloc_fragment((block_N, block_M), "float32")
        dweights = T.alloc_fragment((block_N, block_M), "float32")
        weights = T.alloc_fragment((block_N, block_M), dtype)
        dscores = T.alloc_fragment((block_N, block_M), dtype)
        dq = T.alloc_fragment((block_M, dim), "float32")
        dk = T.alloc_fragment((block_N, dim), "float32")
        dv = T.alloc_fragment((block_N, dim), "float32")

        T.copy(K[b, h, bx * block_N, 0], k)
        T.copy(V[b, h, bx * block_N, 0], v)
        T.clear(dk)
        T.clear(dv)
        for m in T.Pipelined(bx * block_N // block_M if causal else 0, T.ceildiv(length, block_M), num_stages=stages):
            T.copy(Q[b, h, m * block_M, 0], q)
            T.copy(dOut[b, h, m * block_M, 0], dout)
            T.copy(Lse2[b, h, m * block_M], lse)
            T.copy(Delta[b, h, m * block_M], delta)
            T.gemm(k, q, scores, transpose_B=True, clear_accum=True, policy=T.GemmWarpPolicy.FullRow)
            T.gemm(v, dout, dweights, transpose_B=True, clear_accum=True, policy=T.GemmWarpPolicy.FullRow)
            for j, i in T.Parallel(block_N, block_M):
                scores[j, i] = T.exp2(scores[j, i] * (scale * math.log2(math.e)) - lse[i])
            if causal and m * block_M < (bx + 1) * block_N:
                for j, i in T.Parallel(block_N, block_M):
                    scores[j, i] = T.if_then_else(bx * block_N + j <= m * block_M + i, scores[j, i], 0)
            for j, i in T.Parallel(block_N, block_M):
                dscores[j, i] = scores[j, i] * (dweights[j, i] - delta[i])
            T.copy(scores, weights)
            T.gemm(weights, dout, dv, policy=T.GemmWarpPolicy.FullRow)
            T.copy(dscores, dscores_tile)
            T.gemm(dscores_tile, k, dq, transpose_A=True, clear_accum=True)
            T.gemm(dscores, q, dk, policy=T.GemmWarpPolicy.FullRow)
            T.atomic_add(Sums[b, h, m * block_M, 0], dq)
        for j, d in T.Parallel(block_N, dim):
            dk[j, d] *= scale
        T.copy(dk, Grads[1, b, h, bx * block_N, 0])
        T.copy(dv, Grads[2, b, h, bx * block_N, 0])

    with T.Kernel(T.ceildiv(length, rows), heads, batch, threads=128) as (bx, h, b):
        for i, d in T.Parallel(rows, dim):
            Grads[0, b, h, bx * rows + i, d] = Sums[b, h, bx * rows + i, d] * scale
    return Grads
