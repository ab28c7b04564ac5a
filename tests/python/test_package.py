"""Tests of the installed `tilec` package. Those with PyTorch are skipped without it, or without a GPU."""

import importlib
import importlib.util
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

tilec: Any = importlib.import_module("tilec")
torch: Any = importlib.import_module("torch") if importlib.util.find_spec("torch") else None

KERNELS = Path(__file__).with_name("kernels.py")
MATMUL = Path(__file__).parents[2] / "docs" / "examples" / "matmul.py"


def integers(*shape: int, dtype: Any = np.float32) -> Any:
    """Small enough that any order of summing gives the same bits."""
    return np.random.default_rng(sum(shape)).integers(-3, 4, shape).astype(dtype)


class Foreign:
    """A tensor of a library that the package knows only by DLPack."""

    def __init__(self, tensor: Any) -> None:
        self.tensor = tensor

    def __dlpack__(self) -> object:
        return self.tensor.__dlpack__()


class OnNumPy(unittest.TestCase):
    def test_gemm_takes_its_sizes_from_the_arrays(self) -> None:
        matmul = tilec.load(MATMUL, "matmul", block_M=32, block_N=32, dtype=np.float32)
        for m, n, k in [(40, 50, 70), (8, 16, 24)]:
            a, b = integers(m, k), integers(k, n)
            np.testing.assert_array_equal(matmul(a, b), a @ b)
        with self.assertRaisesRegex(tilec.Diagnostic, "'B' must have shape"):
            matmul(a, b[1:].copy())

    def test_outputs_come_in_the_order_returned_and_views_are_not_copied(self) -> None:
        neighbours = tilec.load(KERNELS, "neighbours")
        for view, step in [(integers(5, 9, dtype=np.int32)[1:, 2:6], 3), (integers(7, 4, dtype=np.int32), np.int8(-2))]:
            above, below = neighbours(view, step)
            np.testing.assert_array_equal(above, view + step)
            np.testing.assert_array_equal(below, view - step)

    def test_writes_in_place_or_allocates(self) -> None:
        a, b = integers(300), integers(302)
        expected = np.concatenate([b[:1], a * 0.5, b[-1:]])
        self.assertIsNone(tilec.load(KERNELS, "scale")(a, 0.5, b[1:-1]))
        np.testing.assert_array_equal(b, expected)
        np.testing.assert_array_equal(tilec.load(KERNELS, "scale", out_idx=-1)(a, 2), a * 2)
        self.assertEqual(tilec.load(KERNELS, "scale", out_idx=-1)(a[:0], 2).shape, (0,))

    def test_the_package_has_the_version_of_the_library(self) -> None:
        project = Path(__file__).parents[2] / "tools" / "python" / "pyproject.toml"
        self.assertIn(f'version = "{tilec.__version__}"', project.read_text())

    def test_any_dlpack_tensor(self) -> None:
        a = integers(20)
        np.testing.assert_array_equal(tilec.load(KERNELS, "reverse_and_double")(Foreign(a)), a[::-1] * 2)

    def test_threads_share_a_kernel(self) -> None:
        scale = tilec.load(KERNELS, "scale", out_idx=2)
        arrays = [integers(1000) + n for n in range(200)]
        with ThreadPoolExecutor(4) as pool:
            for a, result in zip(arrays, pool.map(lambda a: scale(a, 3.0), arrays), strict=True):
                np.testing.assert_array_equal(result, a * 3)

    def test_refusals_name_the_parameter(self) -> None:
        scale = tilec.load(KERNELS, "scale")
        a, b = integers(10), integers(10)
        scale(a, 1.0, b)
        for arguments, message in [
            ((a, 1.0, b[1:]), "'B' must have shape"),
            ((a.astype(np.float64), 1.0, b), "'A' is declared as float32"),
            ((integers(20)[::2], 1.0, b), "'A' must have strides"),
            ((a[::-1], 1.0, b), "'A' has a negative stride"),
            ((a, 1.0, a), "writes 'B', whose argument shares memory"),
            ((a, 1.0, np.frombuffer(b.tobytes(), np.float32)), "'B', whose argument is read-only"),
            ((a.astype(">f4"), 1.0, b), "argument 1 holds byte-swapped"),
            ((a, b, b), "'by' needs a scalar"),
            ((None, 1.0, b), "'A' needs a tensor"),
        ]:
            with self.subTest(message), self.assertRaisesRegex(tilec.Diagnostic, message):
                scale(*arguments)
        self.assertRaisesRegex(TypeError, "takes 3 arguments", scale, a)
        self.assertRaisesRegex(TypeError, "not a list", scale, [1.0], 1.0, b)

    def test_errors_are_exceptions(self) -> None:
        self.assertRaisesRegex(tilec.Diagnostic, "cannot read", tilec.load, "no such file.py")
        self.assertRaisesRegex(tilec.Diagnostic, r"(?s)scael.*neighbours\(A, step", tilec.load, KERNELS, "scael")
        self.assertRaisesRegex(tilec.UsageError, "no target", tilec.load, KERNELS, "scale", target="abacus")
        self.assertRaisesRegex(tilec.Fault, "unlucky", tilec.load(KERNELS, "scale", out_idx=2), integers(4), 13)


@unittest.skipUnless(torch and torch.cuda.is_available(), "needs PyTorch and a GPU")
class OnGpu(unittest.TestCase):
    matmul: Any
    scale: Any

    @classmethod
    def setUpClass(cls) -> None:
        cls.matmul = tilec.load(MATMUL, "matmul", block_M=128, dtype=torch.float16)
        cls.scale = tilec.load(KERNELS, "scale", out_idx=2)

    def setUp(self) -> None:
        self.a, self.b = (torch.randint(-2, 3, shape, device="cuda").half() for shape in [(256, 192), (192, 384)])

    def assert_equal(self, got: Any, want: Any) -> None:
        torch.testing.assert_close(got, want, rtol=0, atol=0)

    def test_gemm(self) -> None:
        for a in (self.a, self.a + 1, self.a - 1):
            self.assert_equal(self.matmul(a, self.b), a @ self.b)

    def test_misaligned_view(self) -> None:
        shifted = torch.cat([self.a[0, :1], self.a.flatten()])[1:].view_as(self.a)
        self.assert_equal(self.matmul(shifted, self.b), self.a @ self.b)

    def test_current_stream(self) -> None:
        x = torch.zeros(1000, device="cuda")
        self.scale(x, 2.0)
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(200_000_000)  # on another stream the kernel would get ahead of the next line
            x += 1
            doubled = self.scale(x, 2.0)
        torch.cuda.synchronize()
        self.assert_equal(doubled, torch.full_like(x, 2))

    def test_graph_capture_with_a_first_call_and_a_workspace(self) -> None:
        reverse_and_double = tilec.load(KERNELS, "reverse_and_double")
        x, graph = torch.zeros(64, device="cuda"), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            product, reversed_x = self.matmul(self.a, self.b), reverse_and_double(x)
        for _ in range(2):
            self.a += 1
            x.normal_()
            graph.replay()
            self.assert_equal(product, self.a @ self.b)
            self.assert_equal(reversed_x, x.flip(0) * 2)

    def test_a_new_thread_and_a_foreign_tensor(self) -> None:
        x, y = torch.randn(2, 512, device="cuda")
        with ThreadPoolExecutor(1) as pool:
            pool.submit(self.scale.launch, Foreign(x), 2.0, Foreign(y)).result()
        self.assert_equal(y, x * 2)

    def test_refusals(self) -> None:
        for b, message in [
            (self.b.cpu(), "'B' is on cpu, but the kernel runs on cuda:0"),
            (self.b.float(), "'B' is declared as float16"),
            (self.b.T.contiguous().T, "'B' must have strides"),
            (self.b[1:], "'B' must have shape"),
        ]:
            self.assertRaisesRegex(tilec.Diagnostic, message, self.matmul, self.a, b)


if __name__ == "__main__":
    unittest.main()
