"""Attention for one new token. Each group of query heads shares its keys, which are split among several blocks."""

import math

import tilelang
import tilelang.language as T


@tilelang.jit(pass_configs={tilelang.PassConfigKey.TL_ENABLE_FAST_MATH: True})
def decode(Q, K, V, splits=4, block_H=64, block_N=64, stages=3, threads=128, dtype="float16"):
    batch, heads, group, length, dim = T.const("batch, heads, group, length, dim")
    Q: T.Tensor((batch, heads, group, dim), dtype)
    K: T.Tensor((batch, heads, length, dim), dtype)
    V: T.Tensor((batch, heads, length, dim), dtype)
    Out = T.empty((batch, heads, group, dim), dtype)
    Parts = T.alloc_global((batch, heads, splits, group, dim), "float32")
    Peaks = T.alloc_global((batch, heads, splits, group), "float32")
    Totals = T.alloc_global((batch, heads, splits, group), "float32")
    assert group <= block_H
    scale = math.log2(math.e) / math.sqrt(dim)
    steps = T.ceildiv(length, splits * block_N)

    with T.Kernel(splits, heads, batch, threads=threads) as (split, h, b):
        q = T.alloc_shared((block_H, dim), dtype)
        k = T.alloc_shared((block_N, dim), dtype)
        v = T.alloc_shared((block_N, dim), dtype)
        scores = T.alloc_fragment((block_H, block_N), "float32")
        weights = T.alloc_fragment((block_H, block_N), dtype)
        acc = T.alloc_fragment((block_H, dim), "float32")
        peak = T.alloc_fragment((block_H,), "float32")
        decay = T.alloc_fragment((block_H,), "float32")
        total = T.alloc_fragment((block_H,), "float32")

        T.copy(Q[b, h, 0, 0], q)  # the rows beyond the group are zeros
        T.clear(acc)
        T.clear(total)
        T.fill(peak, -1e30)
        for n in T.Pipelined(steps, num_stages=stages):
            first = (split * steps + n) * block_N
            T.copy(K[b, h, first, 0], k)
            T.copy(V[b, h, first, 0], v)
            for i, j in T.Parallel(block_H, block_N):
                scores[i, j] = T.if_then_else(first + j < length, 0, -T.infinity("float32"))
            T.gemm(q, k, scores, transpose_B=True, policy=T.GemmWarpPolicy.FullRow)
            T.copy(peak, decay)
            T.reduce_max(scores, peak, dim=1, clear=False)
            for i in T.Parallel(block_H):
                decay[i] = T.exp2((decay[i] - peak[i]) * scale)
                total[i] *= decay[i]
            for i, j in T.Parallel(block_H, block_N):
                scores[i, j] = T.exp2((scores[i, j] - peak[i]) * scale)
            T.reduce_sum(scores, total, dim=1, clear=False)
            for i, d in T.Parallel(block_H, dim):
                acc[i, d] *= decay[i]
            T.copy(scores, weights)
            T.gemm(weights, v, acc, policy=T.GemmWarpPolicy.FullRow)
        T.copy(acc, Parts[b, h, split, 0, 0])
        T.copy(peak, Peaks[b, h, split, 0])
        T.copy(total, Totals[b, h, split, 0])

    with T.Kernel(group, heads, batch, threads=dim) as (g, h, b):
        for d in T.Parallel(dim):
            top = T.alloc_var("float32", -1e30)
            mass = T.alloc_var("float32", 0)
            value = T.alloc_var("float32", 0)
            for s in T.serial(splits):
                top = T.max(top, Peaks[b, h, s, g])
            for s in T.serial(splits):
                weight = T.exp2((Peaks[b, h, s, g] - top) * scale)
                mass += weight * Totals[b, h, s, g]
                value += weight * Parts[b, h, s, g, d]
            Out[b, h, g, d] = value / mass
    return Out
