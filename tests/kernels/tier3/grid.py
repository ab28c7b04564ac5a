"""Kernels whose blocks work together: clusters, a barrier of the whole grid, flags, and dependent launches."""

import numpy as np
import tilelang
import tilelang.language as T


def exchange(signals=False, waits=True):
    """Each block of a 2x2 cluster sends its tile to the next."""

    @T.prim_func
    def main(A: T.Tensor((2, 4, 96), T.int32), Out: T.Tensor((2, 4, 96), T.int32)):
        with T.ClusterKernel(4, 2, cluster_dims=(2, 2, 1), threads=48 if waits and not signals else 64) as (bx, by):
            own = T.alloc_shared((96,), T.int32)
            received = T.alloc_shared((96,), T.int32)
            arrived = T.alloc_cluster_barrier(1)
            T.copy(A[by, bx, :], own)
            T.copy_cluster(own, received, dst_block=(T.block_rank_in_cluster() + 1) % 4, remote_barrier=arrived if signals else None)
            if signals:
                T.barrier_wait(arrived, 0)
            elif waits:
                T.cluster_arrive()
                T.cluster_wait()
            T.copy(received, Out[by, bx, :])

    return main


@T.prim_func
def unattended():
    with T.ClusterKernel(2, cluster_dims=2, threads=32) as bx:
        done = T.alloc_barrier(32)
        if bx == 0:
            T.mbarrier_arrive(done, 1)  # <- visit


@T.prim_func
def multicast(A: T.Tensor((16, 64), T.float32), Out: T.Tensor((4, 16, 64), T.float32)):
    with T.ClusterKernel(4, cluster_dims=4, threads=64) as bx:
        tile = T.alloc_shared((16, 64), T.float32)
        loaded = T.alloc_barrier(64)
        T.tma_copy(A, tile, barrier=loaded, cluster_mask=0b1110)
        T.barrier_arrive(loaded)
        T.barrier_wait(loaded, 0)
        for i, j in T.Parallel(16, 64):
            Out[bx, i, j] = tile[i, j] + bx
        T.cluster_sync()


def rotate(syncs=True):
    @T.prim_func
    def main(A: T.Tensor((6, 64), T.int32), Out: T.Tensor((6, 64), T.int32)):
        with T.Kernel(6, threads=64) as bx:
            row = T.alloc_fragment((64,), T.int32)
            T.copy(A[bx, :], Out[bx, :])
            for _ in T.serial(2):
                if syncs:
                    T.sync_grid()
                T.copy(Out[(bx + 1) % 6, :], row)
                T.sync_grid()
                T.copy(row, Out[bx, :])

    return main


@T.prim_func
def chain(A: T.Tensor((5, 32), T.int32), Ready: T.Tensor((5,), T.int32), Out: T.Tensor((5, 32), T.int32)):
    """Each block adds its row to the sums of the block before it, once that has raised its flag."""
    with T.Kernel(5, threads=32) as bx:
        tx = T.get_thread_binding()
        if bx > 0:
            while T.atomic_load(Ready[bx - 1], "acquire") == 0:
                pass
        Out[bx, tx] = Out[bx - 1, tx] + A[bx, tx]
        T.sync_threads()
        if tx == 0:
            T.atomic_store(Ready[bx], 1, "release")


@T.prim_func
def dependent(A: T.Tensor((6, 64), T.int32), Out: T.Tensor((6, 64), T.int32)):
    doubled = T.alloc_global((6, 64), T.int32)
    with T.Kernel(6, threads=64) as bx:
        T.pdl_trigger()
        for i in T.Parallel(64):
            doubled[bx, i] = 2 * A[bx, i]
    with T.Kernel(6, threads=64) as bx:
        T.pdl_sync()
        T.copy(doubled[5 - bx, :], Out[bx, :])


def cases(rng):
    hopper, cuda = {"targets": ["cuda:sm_90a"]}, {"targets": ["cuda"]}
    a = rng.integers(0, 1000, (2, 4, 96)).astype(np.int32)
    by_rank = a.reshape(2, 2, 2, 96).transpose(1, 0, 2, 3).reshape(2, 4, 96)
    sent = np.roll(by_rank, 1, 1).reshape(2, 2, 2, 96).transpose(1, 0, 2, 3).reshape(2, 4, 96)
    for signals in (False, True):
        yield {"kernel": "exchange", "defines": {"signals": signals}, "inputs": {"A": a}, "expect": {"Out": sent}, **hopper}
    yield {"kernel": "exchange", "defines": {"waits": False}, "inputs": {"A": a}, "fault": ["data race", "received"], "engines": ["sim"], **hopper}
    yield {"kernel": "unattended", "fault": ["may already have ended"], "at": "visit", "engines": ["sim"], **hopper}
    yield {"kernel": "multicast", "error": ["sm_90", "cuda:sm_80"], "targets": ["cuda:sm_80"]}
    a = rng.integers(0, 1000, (16, 64)).astype(np.float32)
    yield {"kernel": "multicast", "inputs": {"A": a}, "expect": {"Out": np.stack([a + n for n in range(4)])}, **hopper}
    a = rng.integers(0, 1000, (6, 64)).astype(np.int32)
    yield {"kernel": "rotate", "inputs": {"A": a, "Out": 0 * a}, "expect": {"Out": np.roll(a, -2, 0)}, **cuda}
    yield {"kernel": "rotate", "defines": {"syncs": False}, "inputs": {"A": a, "Out": 0 * a}, "fault": ["data race", "Out"], "engines": ["sim"], **cuda}
    yield {"kernel": "dependent", "inputs": {"A": a}, "expect": {"Out": 2 * a[::-1]}, **hopper}
    a = a[:5, :32].copy()
    yield {"kernel": "chain", "inputs": {"A": a, "Ready": np.zeros(5, np.int32), "Out": 0 * a}, "expect": {"Out": a.cumsum(0, np.int32)}, **cuda}
