"""Kernels for WebGPU take and give arrays on the host."""

import sys
import unittest

import numpy as np
import tilec
import tilec._aliases

tilec._aliases.install()

import tilelang
import tilelang.language as T


@tilelang.jit(target="webgpu")
def scale(X, Count, by: T.float32):
    N = T.dynamic("N")
    X: T.Tensor((N,), "float16")
    Count: T.Tensor((1,), "int32")
    Y = T.empty((N,), "float32")
    with T.Kernel(T.ceildiv(N, 64), threads=32) as b:
        for i in T.Parallel(64):
            Y[b * 64 + i] = X[b * 64 + i] * by
            T.atomic_add(Count[0], 1)
    return Y


class WebGpu(unittest.TestCase):
    def test_arrays_go_to_the_adapter_and_back(self):
        count = np.zeros(1, np.int32)
        for size, by in ((101, 2.0), (101, 3.0), (7, 0.5), (0, 1.0)):
            x = np.arange(size, dtype=np.float16)
            np.testing.assert_array_equal(scale(x, count, by), x.astype(np.float32) * by, strict=True)
        self.assertEqual(count[0], 5 * 64)

    def test_the_source_is_wgsl(self):
        kernel = scale.compile(np.zeros(3, np.float16), np.zeros(1, np.int32), 1.0)
        self.assertIn("@compute @workgroup_size(32)", kernel.get_kernel_source())


if __name__ == "__main__":
    try:
        scale(np.zeros(1, np.float16), np.zeros(1, np.int32), 1.0)
    except tilec.Unavailable as missing:
        print(missing)
        sys.exit(69)
    unittest.main()
