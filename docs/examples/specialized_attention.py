"""Attention for Hopper, scheduled by hand. One thread moves the tiles, and two warpgroups work on each block's
softmax while the tensor cores still multiply the block before it by V."""

import math

import tilelang
import tilelang.language as T

CONSUMERS = 256


@tilelang.jit(pass_configs={tilelang.PassConfigKey.TL_ENABLE_FAST_MATH: True, tilelang.PassConfigKey.TL_DISABLE_THREAD_STORAGE_SYNC: True})
def attention(Q, K, V, causal=False, block_M=128, block_N=128, stages=2, dtype="float16"):
    batch, heads, length, dim = T.const("batch, heads, length, dim")
    Q: T.Tensor((batch, heads, length, dim), dtype)
    K: T.Tensor((batch, heads, length, dim), dtype)
    V: T.Tensor((batch, heads, length, dim), dtype)
    Out = T.empty((batch, heads, length, dim), dtype)
    scale = math.log2(math.e) / math.sqrt(dim)
    row_blocks = T.ceildiv(length, block_M)

    with T.Kernel(row_blocks, heads, batch, threads=CONSUMERS + 128) as (bx, h, b):
        q = T.alloc_shared((block_M, dim), dtype)
        k = T.alloc_shared((stages, block_N, dim), dtype)
        v = T.alloc_shared((stages, block_N, dim), dtype)
        out = T.alloc_shared((block_M, dim), dtype)
        scores = T.alloc_fragment((block_M, block_N), "float32")
        weights = T.alloc_fragment((block_M, block_N), dtype)
        acc = T.alloc_fragment((block_M, dim), "float32")
        peak = T.alloc_fragment((block_M,), "float32")
        decay = T.alloc_fragment((block_M,), "float32")
        total = T.alloc_fragment((block_M,), "float32")
        q_loaded = T.alloc_barrier(1)
        k_loaded = T.alloc_barrier([1] * stages)
        v_loaded = T.alloc_barrier([1] * stages)
        k_consumed = T.alloc_barrier([CONSUMERS // 32] * stages)
        v_consumed = T.alloc_barrier([CONSUMERS // 32] * stages)
        out_staged = T.alloc_barrier(CONSUMERS)
        tx = T.get_thread_binding()
        first_row = (row_blocks - 1 - bx) * block_M  # the longest rows start first
        steps = T.ceildiv(T.min(length, first_row + block_M) if causal else length, block_N)

        @T.macro
        def release(barriers, n):
            T.sync_warp()
            if tx % 32 == 0:
                T.barrier_arrive(barriers[n % stages])

        @T.macro
        def start_scores(n):
            T.barrier_wait(k_loaded[n % stages], n // stages % 2)
            T.wgmma_gemm(q, k[n % stages, :, :], scores, transpose_B=True, clear_accum=True)

        @T.macro
        def start_values(n):
            T.barrier_wait(v_loaded[n % stages], n // stages % 2)
            T.wgmma_gemm(weights, v[n % stages, :, :], acc)

        @T.macro
        def softmax(n):
            if (n + 1) * block_N > (first_row + 1 if causal else length):
                for i, j in T.Parallel(block_M, block_N):
                    last = first_row + i if causal else length - 1
                    scores[i, j] = T.if_then_else(n * block_N + j <= last, scores[i, j], -T.infinity("float32"))
            T.copy(peak, decay)
            T.reduce_max(scores, peak, dim=1, clear=False)
            for i in T.Parallel(block_M):
                decay[i] = T.exp2((decay[i] - peak[i]) * scale)
                total[i] *= decay[i]
            for i, j in T.Parallel(block_M, block_N):
                scores[i, j] = T.exp2(scores[i, j] * scale - peak[i] * scale)
            T.reduce_sum(scores, total, dim=1, clear=False)

        if tx < CONSUMERS:
            T.inc_max_nreg(240)
            T.clear(acc)
            T.clear(total)
            T.fill(peak, -T.infinity("float32"))
            T.barrier_wait(q_loaded, 0)
            start_scores(0)
            T.wait_wgmma(0)
            release(k_consumed, 0)
            softmax(0)
            T.copy(scores, weights)
            for n in T.serial(1, steps):
                start_scores(n)
                start_values(n - 1)
                T.wait_wgmma(1)
                release(k_consumed, n)
                softmax(n)
                T.wait_wgmma(0)
                release(v_consumed, n - 1)
                for i, d in T.Parallel(block_M, dim):
                    acc[i, d] *= decay[i]
                T.copy(scores, weights)
            start_values(steps - 1)
            T.wait_wgmma(0)
            for i, d in T.Parallel(block_M, dim):
                acc[i, d] /= total[i]
            T.copy(acc, out)
            T.fence_proxy_async()
            T.barrier_arrive(out_staged)
        else:
            T.dec_max_nreg(24)
            if tx == CONSUMERS:
                T.tma_copy(Q[b, h, first_row, 0], q, barrier=q_loaded)
                T.barrier_arrive(q_loaded)
                for n in T.serial(steps):
                    slot = n % stages
                    T.barrier_wait(k_consumed[slot], n // stages % 2 ^ 1)
                    T.tma_copy(K[b, h, n * block_N, 0], k[slot, :, :], barrier=k_loaded[slot])
                    T.barrier_arrive(k_loaded[slot])
                    T.barrier_wait(v_consumed[slot], n // stages % 2 ^ 1)
                    T.tma_copy(V[b, h, n * block_N, 0], v[slot, :, :], barrier=v_loaded[slot])
                    T.barrier_arrive(v_loaded[slot])
                T.barrier_wait(out_staged, 0)
                T.tma_copy(out, Out[b, h, first_row, 0])
                T.tma_store_wait(0)
    return Out
