"""An assumption about a size is checked at launch, since the kernel may rely on it."""

import numpy as np
import tilelang.language as T

n = T.dynamic("n")


@T.prim_func
def kernel(A: T.Tensor((n,), "int32")):
    with T.Kernel(T.ceildiv(n, 64), threads=64) as block:
        T.assume(n % 64 == 0)  # <- promise
        T.assume(n > 0)
        for i in T.Parallel(64):
            A[block * 64 + i] += 1


def cases(rng):
    for size in (0, 128):
        yield {"inputs": {"A": np.zeros(size, np.int32)}, "expect": {"A": np.ones(size, np.int32)}}
    yield {"inputs": {"A": np.zeros(65, np.int32)}, "error": ["T.assume(n % 64 == 0)"], "at": "promise", "engines": ["native", "sim"]}
