"""A tile that only carries registers to a tensor needs no barrier of the user's, even where all others do."""

import numpy as np
import tilelang
import tilelang.language as T


@tilelang.jit(pass_configs={tilelang.PassConfigKey.TL_DISABLE_THREAD_STORAGE_SYNC: True})
def kernel(A: T.Tensor((32, 32), "float32"), B: T.Tensor((32, 32), "float32")):
    with T.Kernel(1, threads=256):
        staged = T.alloc_shared((2, 16, 32), "float32")
        with T.ws(0):
            upper = T.alloc_fragment((16, 32), "float32")
            T.annotate_layout({upper: T.Fragment((16, 32), forward_fn=lambda i, j: (j * 4 + i % 4, i // 4))})
            T.copy(A[:16, :], upper)
            T.copy(upper, staged[0, :, :])
            T.copy(staged[0, :, :], B[16:, :])
        with T.ws(1):
            lower = T.alloc_fragment((16, 32), "float32")
            T.copy(A[16:, :], lower)
            T.copy(lower, staged[1, :, :])
            T.copy(staged[1, :, :], B[:16, :])


def cases(rng):
    a = rng.random((32, 32)).astype(np.float32)
    yield {"inputs": {"A": a}, "expect": {"B": np.roll(a, 16, 0)}, "targets": ["cuda"]}
