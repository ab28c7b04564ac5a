"""Scales by a gain that the second of two mixins overrides."""

import numpy as np
import tilelang.language as T


class Base:
    gain = 1


class Padded(Base):
    pass


class Doubled(Base):
    gain = 2


class Config(Padded, Doubled):
    pass


def kernel():
    scale = Config.gain

    @T.prim_func
    def main(A: T.Tensor((32,), "float32"), B: T.Tensor((32,), "float32")):
        with T.Kernel(1, threads=32):
            for i in T.Parallel(32):
                B[i] = A[i] * scale

    return main


def cases(rng):
    a = rng.standard_normal(32).astype(np.float32)
    yield {"engines": ["ref"], "inputs": {"A": a}, "expect": {"B": a * 2}}
