"""Each thread moves a few neighbours at once, within a row whose parts overlap, and keeps what an atomic found."""

import numpy as np
import tilelang
import tilelang.language as T


@T.prim_func
def kernel(rows: T.handle, Count: T.Tensor((64, 2), "float32")):
    Rows = T.match_buffer(rows, (64, 12), "float32")
    with T.Kernel(1, threads=64):
        tx = T.get_thread_binding()
        Rows[tx, 1:5] = Rows[tx, 0:4]
        Rows[tx, 6:8] = Rows[tx, 6] + 1
        Rows[tx, 10:12] = T.atomic_addx2(Count[tx, 0:2], Rows[tx, 8:10], return_prev=True)


@tilelang.jit
def given_none(Out, scale=None):
    Out: T.Tensor((1,), "int32")
    with T.Kernel(1):
        Out[0] = 7 if scale is None else scale


def cases(rng):
    rows, count = np.float32(rng.integers(0, 99, (64, 12))), np.float32(rng.integers(0, 99, (64, 2)))
    want = np.c_[rows[:, :1], rows[:, :4], rows[:, 5], rows[:, [6, 6]] + 1, rows[:, 8:10], count]
    yield {"inputs": {"rows": rows, "Count": count}, "expect": {"rows": want, "Count": count + rows[:, 8:10]}}
    yield {"kernel": "given_none", "defines": {"scale": None}, "inputs": {}, "expect": {"Out": np.int32([7])}}
