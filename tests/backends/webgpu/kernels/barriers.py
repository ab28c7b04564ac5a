"""Barriers and shuffles stand where WGSL cannot tell that all threads arrive, or where they do not."""

import numpy as np
import tilelang.language as T

THREADS = 96


@T.prim_func
def branch_on_shared(A: T.Tensor((4, THREADS), "int32"), B: T.Tensor((4, THREADS), "int32")):
    with T.Kernel(4, threads=THREADS) as bx:
        tile = T.alloc_shared((THREADS,), "int32")
        T.copy(A[bx, :], tile)
        tx = T.get_thread_binding()
        if tile[0] % 2 == 0:
            own = tile[THREADS - 1 - tx]
            T.sync_threads()
            tile[tx] = own * 3
            B[bx, tx] = tile[(tx + 40) % THREADS] + own
        else:
            for step in T.serial(3):
                tile[tx] = tile[(tx + 33) % THREADS] + step
            T.copy(tile, B[bx, :])


@T.prim_func
def loop_on_shared(A: T.Tensor((4, THREADS), "int32"), B: T.Tensor((4, THREADS), "int32")):
    with T.Kernel(4, threads=THREADS) as bx:
        tile = T.alloc_shared((THREADS,), "int32")
        T.copy(A[bx, :], tile)
        tx = T.get_thread_binding()
        first, count = tile[1] % 3, tile[2] % 7 + 2
        for step in T.serial(first, first + count):
            if tile[step] % 4 == 1:
                continue
            tile[tx] = tile[(tx + 37) % THREADS] + step
            if tile[5] % 5 == 0:
                break
        while tile[0] < 150:
            tile[tx] = tile[(tx + 1) % THREADS] + 29
        T.copy(tile, B[bx, :])


@T.prim_func
def early_return(A: T.Tensor((4, THREADS), "int32"), B: T.Tensor((4, THREADS), "int32")):
    with T.Kernel(4, threads=THREADS) as bx:
        tile = T.alloc_shared((THREADS,), "int32")
        tx = T.get_thread_binding()
        B[bx, tx] = -1
        for step in T.serial(3):
            if tx >= 80 - step * 10:
                T.thread_return()
        tile[tx] = A[bx, tx]
        T.sync_threads()
        B[bx, tx] = tile[59 - tx]


def warps_apart(dtype):
    @T.prim_func
    def main(A: T.Tensor((4, THREADS), "int32"), B: T.Tensor((4, THREADS), dtype)):
        with T.Kernel(4, threads=THREADS) as bx:
            tx, warp = T.get_thread_binding(), T.get_warp_idx()
            value = T.alloc_var(dtype)
            value = A[bx, tx] % 9
            for step in T.serial(warp + bx):
                if step == 3:
                    break
                value = T.shfl_down(value, step + 1) + T.shfl_xor(value, 17)
            if warp != 1:
                value = T.warp_reduce_max(value) - T.shfl_up(value, 3, 8)
            while T.shfl_sync(value, 7) < 40:
                value += 11
            B[bx, tx] = T.if_then_else(warp == 2, T.shfl_sync(A[bx, tx], tx * 5), value)

    return main


@T.prim_func
def within_warps(A: T.Tensor((4, THREADS), "int32"), B: T.Tensor((4, THREADS), "int32")):
    with T.Kernel(4, threads=THREADS) as bx:
        tile = T.alloc_shared((THREADS,), "int32")
        tx = T.get_thread_binding()
        B[bx, tx] = 0
        if tx >= 32:
            tile[tx] = A[bx, tx]
            T.sync_warp()
            B[bx, tx] = tile[tx ^ 31]


@T.prim_func
def parted(A: T.Tensor((4, THREADS), "int32"), B: T.Tensor((4, THREADS), "int32")):
    with T.Kernel(4, threads=THREADS) as bx:
        tx = T.get_thread_binding()
        if tx < 32:
            T.sync_threads()  # <- parted
        B[bx, tx] = A[bx, tx]


def cases(rng):
    a = rng.integers(0, 100, (4, THREADS), np.int32)
    a[:, 0] = [2, 5, 8, 11]
    given = {"inputs": {"A": a}, "check": True}
    for kernel in ("branch_on_shared", "loop_on_shared", "early_return", "within_warps"):
        yield {"kernel": kernel} | given
    for dtype in ("float16", "int64"):
        yield {"kernel": "warps_apart", "defines": {"dtype": dtype}} | given
    yield {"kernel": "parted", "inputs": {"A": a}, "error": ["part of a block"], "at": "parted"}
