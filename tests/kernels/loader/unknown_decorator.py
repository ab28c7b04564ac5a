"""Scales by the rank of a shape, found by dispatch on its type."""

from functools import singledispatch

import tilelang.language as T


@singledispatch
def rank(shape):
    return 1


@rank.register
def _(shape: tuple):
    return len(shape)


def kernel():
    scale = rank((2, 3, 4))

    @T.prim_func
    def main(A: T.Tensor((32,), "float32"), B: T.Tensor((32,), "float32")):
        with T.Kernel(1, threads=32):
            for i in T.Parallel(32):
                B[i] = A[i] * scale

    return main


def cases(rng):
    yield {"engines": ["ref"], "error": ["functools.singledispatch"]}
