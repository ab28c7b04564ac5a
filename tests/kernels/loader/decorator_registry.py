"""Scales by the product of the factors that a decorator has registered."""

import numpy as np
import tilelang.language as T

FACTORS = []


def register(function):
    FACTORS.append(function)
    return function


@register
def double(x):
    return 2 * x


@register
def quadruple(x):
    return 4 * x


def total():
    x = 1
    for function in FACTORS:
        x = function(x)
    return x


def kernel():
    scale = total()

    @T.prim_func
    def main(A: T.Tensor((32,), "float32"), B: T.Tensor((32,), "float32")):
        with T.Kernel(1, threads=32):
            for i in T.Parallel(32):
                B[i] = A[i] * scale

    return main


def cases(rng):
    a = rng.standard_normal(32).astype(np.float32)
    yield {"engines": ["ref"], "inputs": {"A": a}, "expect": {"B": a * 8}}
