"""C = A @ B for Hopper, scheduled by hand: one thread loads, two warpgroups multiply, and another thread stores.

With `paired`, two blocks form a cluster that works on neighbouring rows of C and loads each tile of B once for both.
"""

import torch

import tilelang
import tilelang.language as T

CONSUMERS = 256
LOADER, STORER = CONSUMERS, CONSUMERS + 32
PART = 64  # columns of C that leave at a time


@tilelang.jit(pass_configs={tilelang.PassConfigKey.TL_DISABLE_THREAD_STORAGE_SYNC: True})
def matmul(A, B, block_M=128, block_N=256, block_K=64, stages=4, paired=False, blocks=None, dtype="float16"):
    M, N, K = T.const("M, N, K")
    A: T.Tensor((M, K), dtype)
    B: T.Tensor((K, N), dtype)
    C = T.empty((M, N), dtype)
    team = 2 if paired else 1
    teams = (blocks or torch.cuda.get_device_properties(0).multi_processor_count) // team
    tiles = [T.ceildiv(M, team * block_M), T.ceildiv(N, block_N)]
    depth = T.ceildiv(K, block_K)

    with T.ClusterKernel(teams * team, cluster_dims=team, threads=CONSUMERS + 128) as block:
        a = T.alloc_shared((stages, block_M, block_K), dtype)
        b = T.alloc_shared((stages, block_K, block_N), dtype)
        c = T.alloc_shared((2, block_M, PART), dtype)
        acc = T.alloc_fragment((block_M, block_N), "float32")
        loaded = T.alloc_barrier([1] * stages)
        consumed = T.alloc_barrier([team * CONSUMERS // 32] * stages)
        staged = T.alloc_barrier([CONSUMERS] * 2)
        stored = T.alloc_barrier([1] * 2)
        tx = T.get_thread_binding()
        rank = T.block_rank_in_cluster()
        step = T.alloc_var("int32")  # uses of the ring of a and b
        turn = T.alloc_var("int32")  # uses of the ring of c

        @T.macro
        def release(slot):
            T.sync_warp()
            if tx % 32 < team:
                T.mbarrier_arrive(consumed[slot], tx % 32 if paired else None)

        if tx < CONSUMERS:
            T.inc_max_nreg(232)
            for row, column in T.Persistent(tiles, teams, block // team):
                for k in T.serial(depth):
                    slot = step % stages
                    T.barrier_wait(loaded[slot], step // stages % 2)
                    T.wgmma_gemm(a[slot, :, :], b[slot, :, :], acc, clear_accum=k == 0)
                    T.wait_wgmma(1)
                    if k > 0:
                        release((step - 1) % stages)
                    step += 1
                T.wait_wgmma(0)
                release((step - 1) % stages)
                for part in T.unroll(block_N // PART):
                    T.barrier_wait(stored[turn % 2], turn // 2 % 2 ^ 1)
                    T.copy(acc[:, part * PART : (part + 1) * PART], c[turn % 2, :, :])
                    T.fence_proxy_async()
                    T.barrier_arrive(staged[turn % 2])
                    turn += 1
        else:
            T.dec_max_nreg(40)
            if tx == LOADER:
                for row, column in T.Persistent(tiles, teams, block // team):
                    for k in T.serial(depth):
                        slot = step % stages
                        T.barrier_wait(consumed[slot], step // stages % 2 ^ 1)
                        T.tma_copy(A[(row * team + rank) * block_M, k * block_K], a[slot, :, :], barrier=loaded[slot])
                        T.tma_copy(B[k * block_K, column * block_N], b[slot, :, :], barrier=loaded[slot], cluster_mask=0b11 if paired else None)
                        T.barrier_arrive(loaded[slot])
                        step += 1
            if tx == STORER:
                for row, column in T.Persistent(tiles, teams, block // team):
                    for part in T.serial(block_N // PART):
                        T.barrier_wait(staged[turn % 2], turn // 2 % 2)
                        T.tma_copy(c[turn % 2, :, :], C[(row * team + rank) * block_M, column * block_N + part * PART])
                        T.tma_store_wait(0)
                        T.barrier_arrive(stored[turn % 2])
                        turn += 1
        if paired:
            T.cluster_sync()
    return C
