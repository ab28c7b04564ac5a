"""Layers of a language model that are bound by memory: rotary embedding, routing to experts, and the loss."""

import tilelang
import tilelang.language as T

FAST_MATH = {tilelang.PassConfigKey.TL_ENABLE_FAST_MATH: True}


@tilelang.jit
def rotary(X, Cos, Sin, block_H=32, threads=256, dtype="float16"):
    """Turns each element of a head's first half, with its partner in the second, by the angle of its token."""
    tokens, heads, dim = T.const("tokens, heads, dim")
    half = dim // 2
    X: T.Tensor((tokens, heads, dim), dtype)
    Cos: T.Tensor((tokens, half), "float32")
    Sin: T.Tensor((tokens, half), "float32")
    Y = T.empty((tokens, heads, dim), dtype)
    with T.Kernel(tokens, T.ceildiv(heads, block_H), threads=threads) as (t, by):
        for i, d in T.Parallel(block_H, half):
            h = by * block_H + i
            low, high = T.cast(X[t, h, d], "float32"), T.cast(X[t, h, half + d], "float32")
            Y[t, h, d] = low * Cos[t, d] - high * Sin[t, d]
            Y[t, h, half + d] = high * Cos[t, d] + low * Sin[t, d]
    return Y


@tilelang.jit(pass_configs=FAST_MATH)
def route(Logits, k=8, block_M=4, threads=128):
    """The k experts with the largest logits for each token, the first among equals, and the softmax of those logits."""
    tokens, experts = T.const("tokens, experts")
    Logits: T.Tensor((tokens, experts), "float32")
    Weights = T.empty((tokens, k), "float32")
    Experts = T.empty((tokens, k), "int32")
    with T.Kernel(T.ceildiv(tokens, block_M), threads=threads) as bx:
        logits = T.alloc_fragment((block_M, experts), "float32")
        candidates = T.alloc_fragment((block_M, experts), "int32")
        peak = T.alloc_fragment((block_M,), "float32")
        best = T.alloc_fragment((block_M,), "int32")
        chosen = T.alloc_shared((block_M, k), "float32")
        T.copy(Logits[bx * block_M, 0], logits)
        for rank in T.serial(k):
            T.reduce_max(logits, peak, dim=1)
            for i, e in T.Parallel(block_M, experts):
                candidates[i, e] = T.if_then_else(logits[i, e] == peak[i], e, experts)
            T.reduce_min(candidates, best, dim=1)
            for i, e in T.Parallel(block_M, experts):
                logits[i, e] = T.if_then_else(e == best[i], -T.infinity("float32"), logits[i, e])
            for i in T.Parallel(block_M):
                chosen[i, rank] = peak[i]
                Experts[bx * block_M + i, rank] = best[i]
        for i, rank in T.Parallel(block_M, k):
            total = T.alloc_var("float32", 0)
            for other in T.unroll(k):
                total += T.exp(chosen[i, other] - chosen[i, 0])
            Weights[bx * block_M + i, rank] = T.exp(chosen[i, rank] - chosen[i, 0]) / total
    return Weights, Experts


@tilelang.jit(pass_configs=FAST_MATH)
def cross_entropy(Logits, Labels, block_V=2048, threads=256, dtype="float16"):
    """The loss of each token, and the logarithm of its sum of exponentials, which the backward pass needs."""
    tokens, vocabulary = T.const("tokens, vocabulary")
    Logits: T.Tensor((tokens, vocabulary), dtype)
    Labels: T.Tensor((tokens,), "int32")
    Losses = T.empty((tokens,), "float32")
    LogSums = T.empty((tokens,), "float32")
    run = 8  # each thread keeps its own peak and sum for runs this long, so the loop needs no reduction
    runs = block_V // run
    with T.Kernel(tokens, threads=threads) as t:
        x = T.alloc_fragment((runs, run), "float32")
        peaks = T.alloc_fragment((runs,), "float32")
        earlier = T.alloc_fragment((runs,), "float32")
        sums = T.alloc_fragment((runs,), "float32")
        peak = T.alloc_fragment((1,), "float32")
        total = T.alloc_fragment((1,), "float32")
        T.fill(peaks, -1e30)
        T.clear(sums)
        for step in T.Pipelined(T.ceildiv(vocabulary, block_V), num_stages=2):
            for r, j in T.Parallel(runs, run):
                v = step * block_V + r * run + j
                x[r, j] = T.if_then_else(v < vocabulary, Logits[t, v], -T.infinity(dtype))
            T.copy(peaks, earlier)
            T.reduce_max(x, peaks, dim=1, clear=False)
            for r in T.Parallel(runs):
                sums[r] *= T.exp(earlier[r] - peaks[r])
            for r, j in T.Parallel(runs, run):
                x[r, j] = T.exp(x[r, j] - peaks[r])
            T.reduce_sum(x, sums, dim=1, clear=False)
        T.reduce_max(peaks, peak, dim=0)
        for r in T.Parallel(runs):
            sums[r] *= T.exp(peaks[r] - peak[0])
        T.reduce_sum(sums, total, dim=0)
        for _ in T.Parallel(1):
            log_sum = peak[0] + T.log(total[0])
            LogSums[t] = log_sum
            Losses[t] = log_sum - Logits[t, Labels[t]]
    return Losses, LogSums


@tilelang.jit(pass_configs=FAST_MATH)
def cross_entropy_backward(Logits, Labels, LogSums, LossGrads, block_V=2048, threads=256, dtype="float16"):
    tokens, vocabulary = T.const("tokens, vocabulary")
    Logits: T.Tensor((tokens, vocabulary), dtype)
    Labels: T.Tensor((tokens,), "int32")
    LogSums: T.Tensor((tokens,), "float32")
    LossGrads: T.Tensor((tokens,), "float32")
    Grads = T.empty((tokens, vocabulary), dtype)
    with T.Kernel(T.ceildiv(vocabulary, block_V), tokens, threads=threads) as (bx, t):
        label, log_sum, grad = Labels[t], LogSums[t], LossGrads[t]
        for j in T.Parallel(block_V):
            v = bx * block_V + j
            Grads[t, v] = (T.exp(Logits[t, v] - log_sum) - T.if_then_else(v == label, 1.0, 0.0)) * grad
    return Grads
