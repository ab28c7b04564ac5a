"""Tests of the installed `tilec` package. Those with PyTorch are skipped without it, or without a GPU."""

import ctypes
import importlib
import importlib.util
import struct
import tempfile
import unittest
import warnings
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


class Versioned:
    """An array of a library that speaks only DLPack 1."""

    def __init__(self, array: Any, flags: int = 0, major: int = 1) -> None:
        self.older = array.__dlpack__()
        get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        tensor = get_pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(self.older, b"dltensor")
        self.managed = ctypes.create_string_buffer(
            struct.pack("IIPPQ", major, 0, 0, 0, flags) + ctypes.string_at(tensor, 48)
        )

    def __dlpack__(self, *, max_version: tuple[int, int]) -> object:
        new = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)
        return new(("PyCapsule_New", ctypes.pythonapi))(self.managed, b"dltensor_versioned", None)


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

    def test_dlpack_1_and_its_flags(self) -> None:
        scale, a, b = tilec.load(KERNELS, "scale"), integers(20), integers(20)
        scale(Versioned(a, flags=1), 2.0, Versioned(b))
        np.testing.assert_array_equal(b, a * 2)
        for read_only_or_copied in (1, 2):
            self.assertRaisesRegex(tilec.Diagnostic, "read-only", scale, a, 3.0, Versioned(b, read_only_or_copied))
        self.assertRaisesRegex(tilec.Diagnostic, "DLPack 2", scale, Versioned(a, major=2), 3.0, b)

    def test_one_array_as_input_and_output(self) -> None:
        a = integers(700)
        expected = a * 2
        tilec.load(KERNELS, "scale")(a, 2.0, a)
        np.testing.assert_array_equal(a, expected)

    def test_warnings_arrive_also_from_the_cache(self) -> None:
        for _ in range(2):
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                tilec.load(KERNELS, "warned_of")(integers(4))
            self.assertEqual({(each.category, each.filename) for each in caught}, {(tilec.CompileWarning, __file__)})
            self.assertRegex("".join(str(each.message) for each in caught), "(?s)kernels.py.*--ftz=true has no effect")

    def test_edits_do_not_reach_a_loaded_kernel(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            file, module = Path(folder, "edited.py"), Path(folder, "factors.py")
            file.write_text("from factors import BY\n" + KERNELS.read_text().replace("A[i] * 2", "A[i] * BY"))
            module.write_text("BY = 5")
            kernel = tilec.load(file, "reverse_and_double")
            module.write_text("BY = 7")
            file.write_text(file.read_text().replace("* BY", "+ BY"))
            np.testing.assert_array_equal(kernel(integers(8)), integers(8)[::-1] * 5)
        np.testing.assert_array_equal(kernel(integers(9)), integers(9)[::-1] * 5)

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
            ((a[1:], 1.0, a[:-1]), "writes 'B', whose argument shares memory"),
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


@unittest.skipUnless(torch, "needs PyTorch")
class OnPyTorch(unittest.TestCase):
    def test_a_backward_pass_notices_an_overwritten_tensor(self) -> None:
        scale = tilec.load(KERNELS, "scale")
        for write in (scale, scale.launch):
            weights, saved = torch.ones(8, requires_grad=True), torch.ones(8)
            loss = (weights * saved).sum()
            write(saved, 2.0, torch.empty(8))
            loss.backward(retain_graph=True)
            write(torch.ones(8), 2.0, saved)
            self.assertRaisesRegex(RuntimeError, "modified by an inplace operation", loss.backward)
        with torch.inference_mode():
            scale(torch.ones(8), 2.0, torch.ones(8))

    def test_tracers_are_refused_but_record_a_custom_op(self) -> None:
        scale, x = tilec.load(KERNELS, "scale", out_idx=2), torch.ones(8)
        make_fx = importlib.import_module("torch.fx.experimental.proxy_tensor").make_fx
        tracers: list[Any] = [lambda function, x: make_fx(function)(x)]
        tracers += [torch.jit.trace] if hasattr(torch.jit, "trace") else []  # recent releases have none
        scale(x, 2.0)
        double = torch.library.custom_op(
            "tilec_test::double", lambda x: scale(x, 2.0), mutates_args=(), schema="(Tensor x) -> Tensor"
        )
        for trace in tracers:
            self.assertRaisesRegex(tilec.UsageError, "tracer", trace, lambda x: scale(x, 2.0), x)
            self.assertEqual(trace(lambda x: double(x), x)(x + 2).tolist(), [6] * 8)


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

    def test_an_output_on_a_given_stream_takes_no_memory_that_is_still_in_use(self) -> None:
        x, side = torch.ones(1 << 20, device="cuda"), torch.cuda.Stream()
        for stream in (None, side.cuda_stream):  # so that nothing below waits for a first use
            self.scale(x, 2.0, stream=stream).fill_(0)
        torch.cuda.synchronize()
        torch.cuda._sleep(200_000_000)
        torch.full_like(x, 7)  # freed at once, and written only after the sleep
        doubled = self.scale(x, 2.0, stream=side.cuda_stream)
        torch.cuda.synchronize()
        self.assert_equal(doubled, x * 2)

    def test_one_tensor_as_input_and_output(self) -> None:
        a, b = self.a, self.b[:, :192].contiguous()
        expected = a @ b
        self.matmul.launch(a, b, a)
        self.assert_equal(a, expected)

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
