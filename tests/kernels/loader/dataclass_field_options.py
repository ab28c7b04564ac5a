"""Scales by an area that a dataclass derives from its other fields."""

from dataclasses import dataclass, field

import numpy as np
import tilelang.language as T


@dataclass
class Tile:
    rows: int
    area: int = field(init=False)
    columns: int = 1

    def __post_init__(self):
        self.area = self.rows * self.columns


def kernel():
    scale = Tile(3, 4).area

    @T.prim_func
    def main(A: T.Tensor((32,), "float32"), B: T.Tensor((32,), "float32")):
        with T.Kernel(1, threads=32):
            for i in T.Parallel(32):
                B[i] = A[i] * scale

    return main


def cases(rng):
    a = rng.standard_normal(32).astype(np.float32)
    yield {"engines": ["ref"], "inputs": {"A": a}, "expect": {"B": a * 12}}
