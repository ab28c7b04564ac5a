"""Tile operations that return to a tensor, with no barrier written."""

import numpy as np
import tilelang.language as T


def kernel(mode, threads=128):
    @T.prim_func
    def main(A: T.Tensor((2, 4, 256), "int32")):
        with T.Kernel(2, threads=threads) as b:
            x = T.alloc_fragment((256,), "int32")
            s = T.alloc_shared((256,), "int32")
            if mode == "shift":
                T.copy(A[b, 0, :], x)
                T.copy(x, A[b, 0, 3])
            elif mode == "read after write":
                for i in T.Parallel(256):
                    A[b, 0, i] = i
                for i in T.Parallel(256):
                    A[b, 1, i] = A[b, 0, 255 - i]
            elif mode == "write after write":
                for k in T.serial(4):
                    T.fill(A[b, 0, k * 7 : k * 7 + 128], k)
            elif mode == "recurrence":
                for k in T.Pipelined(3, num_stages=3):
                    T.copy(A[b, k, :], s)
                    for i in T.Parallel(256):
                        A[b, k + 1, i] = s[255 - i] + 1
            elif mode == "pivot":
                pivot = A[b, 0, 200]
                for i in T.Parallel(256):
                    A[b, 0, i] -= pivot
            elif mode == "fill":
                T.fill(A[b, 0, :], A[b, 0, 9] + 1)
            elif mode == "atomics":
                T.copy(A[b, 1, :], x)
                T.atomic_add(A[b, 0, :], x)
                for i in T.Parallel(256):
                    T.atomic_max(A[b, 0, 255 - i], 5)
            elif mode == "some threads":
                if T.get_thread_binding() < 40:
                    T.copy(A[b, 0, :], x)
                    for i in T.Parallel(256):
                        A[b, 0, 255 - i] = x[i]
            elif mode == "within shared":
                T.copy(A[b, 0, :], s)
                T.copy(s[0:255], s[1:256])
                T.copy(s, A[b, 0, :])

    return main


def move():
    @T.prim_func
    def main(A: T.Tensor((2, 2000), "int32"), source: T.int32, target: T.int32, count: T.int32):
        with T.Kernel(1, threads=32):
            T.copy(A[:, source : source + count], A[:, target : target + count])

    return main


def square_twice(by_hand):
    """Squares a matrix in place, twice."""

    @T.prim_func
    def main(A: T.Tensor((64, 64), "float16")):
        with T.Kernel(1, threads=128):
            a = T.alloc_shared((64, 64), "float16")
            c = T.alloc_fragment((64, 64), "float32")
            if by_hand:
                loaded = T.alloc_barrier(128)
            for k in T.Pipelined(2, num_stages=2):
                if by_hand:
                    T.tma_copy(A, a, barrier=loaded[0])
                    T.mbarrier_arrive(loaded[0])
                    T.mbarrier_wait_parity(loaded[0], k % 2)
                else:
                    T.copy(A, a)
                T.gemm(a, a, c, clear_accum=True)
                T.copy(c, A)

    return main


def read_back():
    @T.prim_func
    def main(A: T.Tensor((256,), "int32"), B: T.Tensor((256,), "int32"), C: T.Tensor((256,), "int32")):
        with T.Kernel(1, threads=128):
            s = T.alloc_shared((256,), "int32")
            T.copy(A, s)
            T.tma_copy(s, B)
            T.tma_store_wait(0)
            T.copy(B, C)

    return main


def fed_product():
    """A producer warp feeds the gemm, and its consumers update C in place."""

    @T.prim_func
    def main(A: T.Tensor((64, 128), "float16"), C: T.Tensor((64, 64), "float32")):
        with T.Kernel(1, threads=128):
            a = T.alloc_shared((64, 32), "float16")
            c = T.alloc_fragment((64, 64), "float32")
            for k in T.Pipelined(4, num_stages=2):
                T.copy(A[0, k * 32], a)
                T.copy(C, c)
                T.gemm(a, a, c, transpose_B=True)
                for i, j in T.Parallel(64, 64):
                    C[63 - i, j] = c[i, j]

    return main


def cases(rng):
    a = rng.integers(-9, 10, (2, 4, 256)).astype(np.int32)
    wants = {mode: a.copy() for mode in ("shift", "read after write", "write after write", "recurrence", "pivot", "fill", "atomics", "some threads", "within shared")}
    wants["shift"][:, 0, 3:] = a[:, 0, :-3]
    wants["read after write"][:, :2] = [np.arange(256), np.arange(256)[::-1]]
    for k in range(4):
        wants["write after write"][:, 0, k * 7 : k * 7 + 128] = k
    for k in range(3):
        wants["recurrence"][:, k + 1] = wants["recurrence"][:, k, ::-1] + 1
    wants["pivot"][:, 0] -= a[:, 0, 200:201]
    wants["fill"][:, 0] = a[:, 0, 9:10] + 1
    wants["atomics"][:, 0] = np.maximum(a[:, 0] + a[:, 1], 5)
    wants["some threads"][:, 0] = a[:, 0, ::-1]
    wants["within shared"][:, 0, 1:] = a[:, 0, :-1]
    for mode, want in wants.items():
        yield {"defines": {"mode": mode}, "inputs": {"A": a}, "expect": {"A": want}}

    a = np.arange(4000, dtype=np.int32).reshape(2, 2000)
    for source, target, count in ((0, 5, 1900), (70, 1, 1900), (3, 4, 0)):
        want = a.copy()
        want[:, target : target + count] = a[:, source : source + count]
        yield {"kernel": "move", "inputs": {"A": a, "source": source, "target": target, "count": count}, "expect": {"A": want}}

    a = np.eye(64, dtype=np.float16)[rng.permutation(64)]
    case = {"kernel": "square_twice", "inputs": {"A": a}, "expect": {"A": np.linalg.matrix_power(a, 4)}}
    yield case | {"defines": {"by_hand": False}}
    yield case | {"defines": {"by_hand": True}, "targets": ["cuda:sm_90a"]}
    a = np.arange(256, dtype=np.int32)
    yield {"kernel": "read_back", "inputs": {"A": a, "B": a * 0}, "expect": {"C": a}, "targets": ["cuda:sm_90a"]}

    a, want = rng.integers(-2, 3, (64, 128)).astype(np.float16), np.zeros((64, 64), np.float32)
    for piece in np.split(a.astype(np.float32), 4, axis=1):
        want = (want + piece @ piece.T)[::-1]
    yield {"kernel": "fed_product", "inputs": {"A": a, "C": np.zeros_like(want)}, "expect": {"C": want}}
