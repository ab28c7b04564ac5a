"""With a loop_layout, each thread copies just the elements that it reads later, so its own wait is enough."""

import numpy as np
import tilelang
import tilelang.language as T


def kernel(run):
    @tilelang.jit(pass_configs={tilelang.PassConfigKey.TL_DISABLE_THREAD_STORAGE_SYNC: True})
    def by_rows(A: T.Tensor((2, 256), "float16"), B: T.Tensor((2, 256), "float16")):
        with T.Kernel(1, threads=64):
            tile = T.alloc_shared((2, 256), "float16")
            owners = T.Fragment((2, 256), forward_fn=lambda i, j: (i * 32 + j // run % 32, j // (32 * run) * run + j % run))
            thread = T.get_thread_binding()
            T.async_copy(A, tile, loop_layout=owners)
            T.ptx_wait_group(0)
            for step, lane in T.grid(8 // run, run):
                column = (step * 32 + thread % 32) * run + lane
                B[thread // 32, column] = tile[thread // 32, column] + 1

    return by_rows


def cases(rng):
    a = rng.integers(-99, 99, (2, 256)).astype(np.float16)
    for run in (2, 4, 8):
        yield {"defines": {"run": run}, "inputs": {"A": a}, "expect": {"B": a + 1}, "targets": ["cuda"]}
