"""Producer and consumer roles, written inside one loop and as branches, with each kind of asynchronous copy."""

import numpy as np
import tilelang
import tilelang.language as T


def interleaved(M, N, K, stages=2, issue_gemm=False):
    @T.prim_func
    def main(A: T.Tensor((M, K), T.float16), B: T.Tensor((K, N), T.float16), C: T.Tensor((M, N), T.float32)):
        with T.Kernel(T.ceildiv(N, 64), T.ceildiv(M, 64), threads=256) as (bx, by):
            a = T.alloc_shared((stages, 64, 64), T.float16)
            b = T.alloc_shared((stages, 64, 64), T.float16)
            acc = T.alloc_fragment((64, 64), T.float32)
            full = T.alloc_barrier([128] * stages)
            empty = T.alloc_barrier([128] * stages)
            with T.ws(0):
                T.clear(acc)
            for k in T.serial(T.ceildiv(K, 64)):
                slot = k % stages
                with T.ws(1):
                    T.barrier_wait(empty[slot], k // stages % 2 ^ 1)
                    T.tma_copy(A[by * 64, k * 64], a[slot, :, :], barrier=full[slot])
                    T.tma_copy(B[k * 64, bx * 64], b[slot, :, :], barrier=full[slot])
                    T.barrier_arrive(full[slot])
                with T.ws(0):
                    T.barrier_wait(full[slot], k // stages % 2)
                    if issue_gemm:
                        T.wgmma_mma(a[slot, :, :], b[slot, :, :], acc)
                        T.wait_wgmma(0)
                    else:
                        T.gemm(a[slot, :, :], b[slot, :, :], acc)
                    T.barrier_arrive(empty[slot])
            with T.ws(0):
                T.copy(acc, C[by * 64, bx * 64])

    return main


def gathering(M, N, K):
    """The producer copies A by cp.async and B by ordinary stores, and one mbarrier stands for both."""

    @T.prim_func
    def main(A: T.Tensor((M, K), T.float16), B: T.Tensor((K, N), T.float16), C: T.Tensor((M, N), T.float32)):
        with T.Kernel(1, threads=256):
            a = T.alloc_shared((M, 64), T.float16)
            b = T.alloc_shared((64, N), T.float16)
            acc = T.alloc_fragment((M, N), T.float32)
            full = T.alloc_barrier(256)
            empty = T.alloc_barrier(128)
            tx = T.get_thread_binding()
            if tx >= 128:
                for k in T.serial(K // 64):
                    T.barrier_wait(empty, k % 2 ^ 1)
                    for n in T.serial(M // 16):
                        row = n * 16 + tx % 128 // 8
                        T.ptx_cp_async(T.access_ptr(a[row, tx % 8 * 8], "w"), T.access_ptr(A[row, k * 64 + tx % 8 * 8], "r"), 8)
                    T.cp_async_barrier_noinc(full)
                    T.copy(B[k * 64, 0], b)
                    T.barrier_arrive(full)
            else:
                T.clear(acc)
                for k in T.serial(K // 64):
                    T.barrier_wait(full, k % 2)
                    T.gemm(a, b, acc)
                    T.barrier_arrive(empty)
                T.copy(acc, C)

    return main


def by_column_blocks(M, N, K):
    """Tensor copies into parts of one tile, and one out of it."""

    @T.prim_func
    def main(A: T.Tensor((M, K), T.float16), B: T.Tensor((K, N), T.float16), C: T.Tensor((M, N), T.float32)):
        with T.Kernel(1, threads=128):
            a = T.alloc_shared((M, K), T.float16)
            b = T.alloc_shared((K, N), T.float16)
            c = T.alloc_shared((M, N), T.float32)
            acc = T.alloc_fragment((M, N), T.float32)
            loaded = T.alloc_barrier(128)
            for k in T.serial(K // 64):
                T.tma_copy(A[:, k * 64 : (k + 1) * 64], a[:, k * 64 : (k + 1) * 64], barrier=loaded)
                T.tma_copy(B[k * 64 : (k + 1) * 64, :], b[k * 64 : (k + 1) * 64, :], barrier=loaded)
            T.barrier_arrive(loaded)
            T.barrier_wait(loaded, 0)
            T.gemm(a, b, acc, clear_accum=True)
            T.copy(acc, c)
            T.tma_copy(c, C)
            T.tma_store_wait()

    return main


def double_buffered(M, N, K):
    @T.prim_func
    def main(A: T.Tensor((M, K), T.float16), B: T.Tensor((K, N), T.float16), C: T.Tensor((M, N), T.float32)):
        with T.Kernel(1, threads=128):
            a = T.alloc_shared((2, M, 32), T.float16)
            b = T.alloc_shared((32, N), T.float16)
            acc = T.alloc_fragment((M, N), T.float32)
            T.clear(acc)
            T.async_copy(A[0, 0], a[0, :, :])
            for k in T.serial(K // 32):
                T.async_copy(A[0, (k + 1) * 32], a[(k + 1) % 2, :, :])
                T.copy(B[k * 32, 0], b)
                T.ptx_wait_group(1)
                T.gemm(a[k % 2, :, :], b, acc)
            T.ptx_wait_group(0)
            T.copy(acc, C)

    return main


def listed_stages(M, N, K):
    @T.prim_func
    def main(A: T.Tensor((M, K), T.float16), B: T.Tensor((K, N), T.float16), C: T.Tensor((M, N), T.float32)):
        with T.Kernel(1, threads=128):
            a = T.alloc_shared((M, 32), T.float16)
            b = T.alloc_shared((32, N), T.float16)
            acc = T.alloc_fragment((M, N), T.float32)
            T.clear(acc)
            for k in T.Pipelined(K // 32, order=[1, 0], stage=[0, 2], group=[[0, 1], [2]]):
                T.copy(A[0, k * 32], a)
                T.copy(B[k * 32, 0], b)
                T.gemm(a, b, acc)
            T.copy(acc, C)

    return main


@tilelang.jit(pass_configs={tilelang.PassConfigKey.TL_DISABLE_THREAD_STORAGE_SYNC: True})
def named_barriers(A: T.Tensor((4, 64), T.int32), Out: T.Tensor((4, 64), T.int32)):
    with T.Kernel(1, threads=128):
        row = T.alloc_shared((64,), T.int32)
        tx = T.get_thread_binding()
        for n in T.serial(4):
            if tx < 64:
                if n > 0:
                    T.sync_threads(2, 128)
                row[tx] = A[n, tx]
                T.named_barrier_arrive(1, 128)
            else:
                T.sync_threads(1, 128)
                Out[n, tx - 64] = row[127 - tx]
                if n < 3:
                    T.named_barrier_arrive(2, 128)


@T.prim_func
def bulk(A: T.Tensor((256,), T.float32), Out: T.Tensor((128,), T.float32)):
    with T.Kernel(1, threads=128):
        run = T.alloc_shared((128,), T.float32)
        loaded = T.alloc_barrier(1)
        tx = T.get_thread_binding()
        if T.shuffle_elect(0):
            T.ptx_arrive_barrier_expect_tx(loaded, 512)
            T.ptx_cp_async_bulk("float32", run.data, 0, A.data, 64, 512, loaded)
        T.ptx_wait_barrier(loaded)
        Out[tx] = run[127 - tx]


def cases(rng):
    hopper = {"targets": ["cuda:sm_90a"]}
    for kernel, (m, n, k), extra, where in [
        ("interleaved", (100, 72, 328), {}, hopper),
        ("interleaved", (64, 64, 448), {"stages": 3, "issue_gemm": True}, hopper),
        ("gathering", (64, 64, 192), {}, hopper),
        ("by_column_blocks", (64, 64, 192), {}, hopper),
        ("double_buffered", (64, 64, 160), {}, {"targets": ["cuda"]}),
        ("listed_stages", (64, 64, 160), {}, {}),
    ]:
        a, b = (rng.integers(-4, 5, shape).astype(np.float16) for shape in [(m, k), (k, n)])
        product = a.astype(np.float32) @ b.astype(np.float32)
        yield {"kernel": kernel, "defines": {"M": m, "N": n, "K": k, **extra}, "inputs": {"A": a, "B": b}, "expect": {"C": product}, **where}
    a = rng.integers(0, 1000, (4, 64)).astype(np.int32)
    yield {"kernel": "named_barriers", "inputs": {"A": a}, "expect": {"Out": a[:, ::-1]}, "targets": ["cuda"]}
    a = rng.random(256, np.float32)
    yield {"kernel": "bulk", "inputs": {"A": a}, "expect": {"Out": a[64:192][::-1]}, **hopper}
