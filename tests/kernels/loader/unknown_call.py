"""Scales by the smallest item of a heap."""

import heapq

import tilelang.language as T


def smallest():
    heap = [5.0]
    heapq.heappush(heap, 1.0)
    return heap[0]


def kernel():
    scale = smallest()

    @T.prim_func
    def main(A: T.Tensor((32,), "float32"), B: T.Tensor((32,), "float32")):
        with T.Kernel(1, threads=32):
            for i in T.Parallel(32):
                B[i] = A[i] * scale

    return main


def cases(rng):
    yield {"engines": ["ref"], "error": ["heapq"]}
