"""Launches on two AMD GPUs, through mocks of PyTorch and of HIP. Each launch writes its integer to its tensor."""

import contextlib
import ctypes
import os
import tempfile
import unittest

import tilec._aliases
import torch

tilec._aliases.install()

import tilelang
import tilelang.language as T
from tilelang.language.fp8 import determine_fp8_type


@tilelang.jit
def fill(n: T.int32, threads=64):
    X = T.empty((1,), "float32")
    with T.Kernel(1, threads=threads):
        X[0] = n
    return X


@tilelang.jit
def mark(X, n: T.int32, threads=64):
    X: T.Tensor((1,), "float32")
    with T.Kernel(1, threads=threads):
        X[0] = n


@contextlib.contextmanager
def launches():
    """The lines in which the mock reports them."""
    lines, output = [], os.dup(1)
    with tempfile.TemporaryFile("w+") as file:
        os.dup2(file.fileno(), 1)
        try:
            yield lines
        finally:
            os.dup2(output, 1)
        file.seek(0)
        lines += [line.strip() for line in file if line.startswith("launch")]


def zero(device):
    return torch.tensor([0], torch.float32, device)


class Launches(unittest.TestCase):
    def test_a_kernel_is_built_for_its_tensors_device_and_queued_on_its_stream(self):
        for number in (0, 1, 1, 0):
            x = zero(f"cuda:{number}")
            with launches() as lines:
                mark(x, 5 + number)
            self.assertEqual(x.tolist(), [5 + number])
            self.assertEqual(lines, [f"launch 1 x 1 x 1 of 64 threads, 0 bytes, on device {number}, own stream"])
            self.assertEqual(torch.cuda.current_device(), 0)

    def test_a_stream_may_be_named(self):
        with launches() as lines:
            mark.compile(zero("cuda:0"), 1)(zero("cuda:0"), 1, stream=0)
        self.assertIn("default stream", lines[0])

    def test_without_tensors_the_current_device_is_meant(self):
        with torch.cuda.device(1), launches():
            self.assertEqual(tilelang.compile(fill.get_tir(1)).target, "rocm:gfx1100")
            self.assertEqual(fill.compile(3)(3).device, torch.device("cuda:1"))

    def test_the_first_call_may_be_captured(self):
        x = zero("cuda:0")
        torch.hip.hipStreamBeginCapture(None, 0)
        self.addCleanup(torch.hip.hipStreamEndCapture, None, None)
        self.assertNotEqual(torch.hip.hipMalloc(ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(4)), 0)
        with launches():
            mark(x, 9, threads=128)
        self.assertEqual(x.tolist(), [9])

    def test_a_kernel_for_another_chip_is_refused(self):
        kernel = tilelang.compile(mark.get_tir(zero("cuda:0"), 1), target="hip -mcpu=gfx90a")
        with self.assertRaisesRegex(tilec.Unavailable, "another architecture"):
            kernel(zero("cuda:0"), 1)

    def test_float8_is_the_targets(self):
        self.assertEqual(determine_fp8_type(), T.float8_e4m3fnuz)
        with tilelang.tvm.target.Target("hip -mcpu=gfx950"):
            self.assertEqual(determine_fp8_type("e5m2"), T.float8_e5m2)


if __name__ == "__main__":
    unittest.main()
