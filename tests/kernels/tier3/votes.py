"""Votes of warps and blocks, reductions in TVM's spelling, and accesses of a stated width."""

import numpy as np
import tilelang
import tilelang.language as T


def in_warps(threads):
    @T.prim_func
    def main(A: T.Tensor((threads,), T.int32), Out: T.Tensor((7, threads), T.uint32)):
        with T.Kernel(1, threads=threads):
            tx = T.get_thread_binding()
            x = A[tx]
            Out[0, tx] = T.ballot(x > 1)
            Out[1, tx] = T.any_sync(x == 3)
            Out[2, tx] = T.all_sync(x < 3)
            Out[3, tx] = T.match_any_sync(T.float32(x))
            Out[4, tx] = T.match_all_sync(x // 3) != 0
            Out[5, tx] = T.tvm_warp_shuffle(T.ballot(True), x, 1, 32, 32)
            Out[6, tx] = 0
            if tx % 32 < 4:
                Out[6, tx] = T.ballot_sync(x > 1, 0xF)

    return main


@T.prim_func
def in_block(A: T.Tensor((2, 96), T.int32), Out: T.Tensor((2, 3, 96), T.int32)):
    with T.Kernel(1, threads=96):
        tx = T.get_thread_binding()
        for n in T.serial(2):
            Out[n, 0, tx] = T.syncthreads_count(A[n, tx] > 1)
            Out[n, 1, tx] = T.syncthreads_and(A[n, tx] < 3)
            Out[n, 2, tx] = T.syncthreads_or(A[n, tx] == 3)


def along_axis(x, y, axis):
    @T.prim_func
    def main(A: T.Tensor((y, x), T.int32), Out: T.Tensor((y, x), T.int32)):
        with T.Kernel(1, threads=(x, y)):
            tx, ty = T.get_thread_binding(0), T.get_thread_binding(1)
            total = T.alloc_local((1,), T.int32)
            with T.attr(T.comm_reducer(lambda a, b: a + b, [0]), "reduce_scope", T.reinterpret(T.uint64(0), dtype="handle")):
                T.evaluate(T.tvm_thread_allreduce(T.uint32(1), A[ty, tx], True, total[0], ty if axis else tx, dtype="handle"))
            Out[ty, tx] = total[0]

    return main


@T.prim_func
def wide(A: T.Tensor((32, 16), T.float16), Out: T.Tensor((4, 32, 16), T.float16)):
    with T.Kernel(1, threads=32):
        staged = T.alloc_shared((32, 8), T.float16)
        tx = T.get_thread_binding()
        T.stg256(Out[0, tx, 0], T.ldg256(A[tx, 0], pred=tx < 16))
        for half in T.serial(2):
            T.sts128(staged[tx, 0], T.ldg128(A[tx, half * 8 : half * 8 + 8]))
            T.stg128(Out[1, tx, half * 8], T.lds128(staged[31 - tx, 0]))
        for n in T.serial(4):
            T.stg64(Out[2, tx, n * 4], T.ldg64(A[tx, 12 - n * 4]))
        for n in T.serial(8):
            T.stg32(Out[3, tx, n * 2], T.ldg32(A[tx, n * 2]) ^ T.uint32(0x80000000))


def lane_mask(flags):
    return sum(int(flag) << lane for lane, flag in enumerate(flags))


def cases(rng):
    for threads in (64, 40):
        a = np.concatenate([rng.integers(0, 4, 32), rng.integers(0, 3, threads - 32)]).astype(np.int32)
        rows = []
        for tx, x in enumerate(a):
            warp = a[tx // 32 * 32 :][:32]
            first_four = lane_mask(warp[:4] > 1) if tx % 32 < 4 else 0
            rows.append([lane_mask(warp > 1), any(warp == 3), all(warp < 3), lane_mask(warp == x), all(warp // 3 == x // 3), warp[1], first_four])
        yield {"kernel": "in_warps", "defines": {"threads": threads}, "inputs": {"A": a}, "expect": {"Out": np.array(rows, np.uint32).T}, "targets": ["cuda"]}
    a = np.stack([rng.integers(0, 4, 96), rng.integers(0, 3, 96)]).astype(np.int32)
    votes = np.stack([(a > 1).sum(1), (a < 3).all(1), (a == 3).any(1)], 1).astype(np.int32)
    yield {"kernel": "in_block", "inputs": {"A": a}, "expect": {"Out": np.repeat(votes[..., None], 96, 2)}}
    for x, y, axis in [(16, 4, 0), (2, 32, 1), (128, 2, 0), (12, 5, 1)]:
        a = rng.integers(0, 100, (y, x)).astype(np.int32)
        sums = np.broadcast_to(a.sum(1 - axis, np.int32, keepdims=True), a.shape)
        yield {"kernel": "along_axis", "defines": {"x": x, "y": y, "axis": axis}, "inputs": {"A": a}, "expect": {"Out": sums}}
    a = rng.integers(1, 99, (32, 16)).astype(np.float16)
    moved = [np.where(np.arange(32)[:, None] < 16, a, 0), a[::-1], a.reshape(32, 4, 4)[:, ::-1].reshape(32, 16), a * np.resize([1, -1], 16)]
    yield {"kernel": "wide", "inputs": {"A": a}, "expect": {"Out": np.stack(moved).astype(np.float16)}, "targets": ["cuda"]}
