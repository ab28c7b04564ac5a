"""Launches on Metal, through a mock of PyTorch that runs the source on the host."""

import gc
import os
import subprocess
import sys
import unittest
from pathlib import Path
from unittest import mock

import numpy as np
import tilec._aliases
import torch

tilec._aliases.install()

import tilelang
import tilelang.language as T

EXAMPLES = Path(__file__).parents[2] / "docs/examples"


def on_gpu(values, dtype=torch.float32):
    return torch.tensor(values, dtype, "mps")


@tilelang.jit
def reversed_sum(X, Unused, Y, scale: T.float32, step: T.int64):
    N = T.dynamic("N")
    X: T.Tensor((N,), "float32")
    Unused: T.Tensor((N,), "float32")
    Y: T.Tensor((N,), "float32")
    Between = T.alloc_global((N,), "float32")
    with T.Kernel(T.ceildiv(N, 128), threads=32) as block:
        for i in T.Parallel(128):
            Between[block * 128 + i] = X[block * 128 + i] * scale + T.float32(step >> 33)
    with T.Kernel(1, N, threads=1) as (_, i):
        Y[i] = Between[N - 1 - i] + X[N - 1 - i]


class Launches(unittest.TestCase):
    def test_a_gemm_gives_a_tensor_on_the_device(self):
        a, b = np.random.default_rng(0).integers(-3, 4, (2, 40, 40))
        matmul = tilec.load(EXAMPLES / "matmul.py", block_M=32, block_N=16)
        for _ in range(2):
            c = matmul(on_gpu(a, torch.float16), on_gpu(b, torch.float16))
            self.assertEqual((c.device.type, c.tolist()), ("mps", (a @ b).tolist()))

    def test_scalars_workspaces_views_and_tensors_that_overlap(self):
        values = np.arange(300.0)
        for start, count in ((0, 200), (3, 150), (4, 0)):
            x, y = on_gpu(values), on_gpu(np.zeros(count))
            want = (values[start : start + count][::-1] * 1.5 - 2).tolist()
            reversed_sum(x.narrow(0, start, count), None, y, 0.5, -(2**34))
            self.assertEqual(y.tolist(), want)
            reversed_sum(x.narrow(0, start, count), None, x.narrow(0, start, count), 0.5, -(2**34))
            self.assertEqual(x.tolist(), [*values[:start], *want, *values[start + count :]])

    def test_a_storage_is_not_kept(self):
        gc.collect()
        before = len(tilec._metal._storages)
        reversed_sum(on_gpu([1]), None, on_gpu([1]), 1.0, 0)
        gc.collect()
        self.assertEqual(len(tilec._metal._storages), before)

    def test_an_atomic_on_a_half_needs_a_whole_word(self):
        @tilelang.jit
        def count(X):
            X: T.Tensor((2,), "float16")
            with T.Kernel(1, threads=32):
                T.atomic_add(X[1], 1)

        x = on_gpu([0, 0, 0, 0], torch.float16)
        count(x.narrow(0, 2, 2))
        self.assertEqual(x.tolist(), [0, 0, 0, 32])
        with self.assertRaisesRegex(tilec.Diagnostic, "'X' to start on 4 bytes"):
            count(x.narrow(0, 1, 2))

    def test_what_would_give_wrong_results_is_refused(self):
        x = on_gpu(np.ones((4, 32)), torch.float16)
        for change, words in (
            (mock.patch.dict(os.environ, PYTORCH_MPS_FAST_MATH="1"), "FAST_MATH"),
            (mock.patch.object(torch.MetalKernel, "thread_execution_width", 64), "64 lanes"),
        ):
            with change, self.assertRaisesRegex(tilec.Unavailable, words):
                tilec.load(EXAMPLES / "streaming.py", "add")(x, x)

    def test_the_simulator_takes_the_same_tensors(self):
        x = on_gpu(np.ones((2, 8)), torch.float16)
        with mock.patch.dict(os.environ, TILEC_ENGINE="sim"):
            self.assertEqual(tilec.load(EXAMPLES / "streaming.py", "add", target="metal")(x, x).tolist(), [[2] * 8] * 2)

    def test_the_command_runs_there_too(self):
        words = ["run", str(EXAMPLES / "matmul.py"), "-DM=32", "-DN=16", "-DK=64", "-Dblock_M=32", "-Dblock_N=16", "--check"]
        script = "import sys, torch, tilec.__main__ as command; sys.exit(command.main())"
        output = subprocess.check_output([sys.executable, "-c", script, *words, "--target=metal"], text=True)
        self.assertIn("agrees with the reference", output)


if __name__ == "__main__":
    unittest.main()
