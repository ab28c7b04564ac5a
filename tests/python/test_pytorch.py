"""Tests of `jit` kernels in PyTorch, on the GPU if there is one. They are skipped without PyTorch."""

import importlib.util
import os
import sys
import unittest
from pathlib import Path
from unittest import mock

import tilec._aliases

tilec._aliases.install()

import tilelang
import tilelang.language as T
from test_jit import axpy, mapped, neighbours, racing

torch = importlib.import_module("torch") if importlib.util.find_spec("torch") else None
DEVICE = "cuda" if torch and torch.cuda.is_available() else "cpu"


@tilelang.jit
def accumulate(X, Total, dtype=T.float32):
    M, N = T.const("M, N")
    S, R = T.dynamic("S, R")
    X: T.StridedTensor((M, N), (S, 1), dtype)
    Total: T.StridedTensor((M, N), (R, 1), dtype)
    with T.Kernel(M, threads=32) as i:
        for j in T.Parallel(N):
            Total[i, j] += X[i, j]


def numbers(*shape, **options):
    return torch.randint(-9, 10, shape, device=DEVICE, dtype=torch.float32, **options)


def assert_equal(got, want):
    torch.testing.assert_close(got, want, rtol=0, atol=0)


def negated(x):
    return -x


def tripled():
    class Tripled(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            return axpy(x, x)

        @staticmethod
        def backward(context, gradient):
            return axpy(gradient.contiguous(), gradient.contiguous())

    return Tripled


@unittest.skipUnless(torch, "needs PyTorch")
class Gradients(unittest.TestCase):
    def test_a_gradient_is_not_lost_silently(self):
        x, total = numbers(2, 4, requires_grad=True), numbers(2, 4)
        with torch.no_grad():
            self.assertFalse(axpy(x, x).requires_grad)
        result = axpy(x, x)
        assert_equal(result, 3 * x)
        accumulate(x, total)
        for tensor in (result, total):
            self.assertRaisesRegex(RuntimeError, "has no gradient", (tensor + x).sum().backward)

    def test_a_leaf_is_written_only_without_gradients(self):
        x, weights = numbers(2, 4), numbers(2, 4, requires_grad=True)
        before = weights.detach().clone()
        for written in (weights, weights[:]):
            self.assertRaisesRegex(RuntimeError, "writes 'Total', a leaf", accumulate, x, written)
        with torch.no_grad():
            accumulate(x, weights)
        assert_equal(weights, before + x)

    def test_an_autograd_function(self):
        function = tripled()
        for apply in (function.apply, torch.compile(lambda x: function.apply(x), fullgraph=True, backend="aot_eager")):
            x = numbers(2, 4, requires_grad=True)
            apply(x).sum().backward()
            assert_equal(x.grad, torch.full_like(x, 3))


@unittest.skipUnless(torch, "needs PyTorch")
class Tools(unittest.TestCase):
    def test_torch_compile_keeps_run_time_sizes_symbolic(self):
        graphs = []
        compiled = torch.compile(
            lambda x: axpy(x + 1, x, a=3.0).flatten() * x.shape[0],
            fullgraph=True,
            backend=lambda graph, inputs: graphs.append(graph) or graph,
        )
        for rows in range(2, 14):
            x = numbers(rows, 4)
            assert_equal(compiled(x), (4 * x + 3).flatten() * rows)
        self.assertLessEqual(len(graphs), 2)

    def test_torch_compile_with_writes_factories_and_compile_time_values(self):
        factory = tilelang.jit(out_idx=[1, 2])(neighbours)

        def program(x, total):
            above, below = factory(x.shape[1], step=2)(x[0] * 2)
            accumulate(x, total, T.float32)
            return total + above * mapped(below, negated)

        compiled = torch.compile(program, fullgraph=True, backend="inductor" if DEVICE == "cuda" else "aot_eager")
        for columns in (4, 8, 16):
            x, total = numbers(3, columns), numbers(3, columns)
            expected = total + x
            assert_equal(compiled(x, total), expected + 4 - 4 * x[0] ** 2)
            assert_equal(total, expected)

    def test_the_profiler_shows_a_call(self):
        x = numbers(2, 4)
        axpy(x, x)
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
            axpy(x, x)
        self.assertIn("axpy", [event.name for event in profile.events()])

    def test_tensors_out_of_the_ordinary(self):
        x = numbers(2, 4)
        assert_equal(axpy(torch.nn.Parameter(x, requires_grad=False), x), 3 * x)
        self.assertRaisesRegex(tilec.Diagnostic, "lazily negated", axpy, x._neg_view(), x)
        self.assertRaisesRegex(tilec.Diagnostic, "complex64", axpy, x.to(torch.complex64), x)
        self.assertRaisesRegex(TypeError, "'meta'", axpy, x.to("meta"), x)

    def test_a_float4_output_has_the_dtype_of_pairs(self):
        @tilelang.jit
        def sixes(X, dtype=None):
            X: T.Tensor((1,), T.float32)
            Y = T.empty((3, 4), T.dtype(dtype))
            with T.Kernel(1, threads=32):
                T.fill(Y, X[0])
            return Y

        for dtype, width in (("float4_e2m1fn", 2), ("float4_e2m1fnx2", 4)):
            result = sixes(torch.full((1,), 6.0, device=DEVICE), dtype)
            self.assertEqual(result.dtype, torch.float4_e2m1fn_x2)
            self.assertEqual(result.view(torch.uint8).tolist(), [[0x77] * width] * 3)

    def test_the_simulator_takes_tensors_of_any_device(self):
        with mock.patch.dict(os.environ, TILEC_ENGINE="sim"):
            x = numbers(3, 9)
            expected = torch.cat([x[:, :5], x[:, 1:5] + x[:, 5:]], 1)
            tilelang.jit(accumulate.func.orig_func)(x[:, 1:5], x[:, 5:])
            assert_equal(x, expected)
            assert_equal(tilelang.compile(neighbours(9), [1, 2])(x[1]), [x[1] + 1, x[1] - 1])
            self.assertRaisesRegex(tilec.Fault, "race", tilelang.compile(racing), numbers(64))
        self.assertEqual(tilelang.compile(neighbours(9), [1, 2]).bisect(x[1]).kind, "agrees")


@unittest.skipUnless(DEVICE == "cuda", "needs PyTorch and a GPU")
class OnGpu(unittest.TestCase):
    def test_one_kernel_runs_where_its_tensors_are(self):
        kernel = tilelang.compile(neighbours(8), [1, 2])
        for x in (numbers(8), numbers(8).cpu()):
            assert_equal(kernel(x), [x + 1, x - 1])

    def test_a_graph_captures_a_first_call(self):
        x, graph = numbers(5, 40), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = axpy(axpy(x, x), x)
        for _ in range(2):
            x += 1
            graph.replay()
            assert_equal(result, 7 * x)

    def test_each_call_goes_on_the_current_stream(self):
        inputs = [torch.zeros(4, 64, device="cuda") for _ in range(3)]
        axpy(inputs[0], inputs[0])
        torch.cuda.synchronize()
        results = []
        for n, x in enumerate(inputs):
            with torch.cuda.stream(torch.cuda.Stream()):
                torch.cuda._sleep(50_000_000)  # on another stream the kernel would get ahead of the next line
                x += n + 1
                results.append(axpy(x, x))
        torch.cuda.synchronize()
        assert_equal(results, [3 * x for x in inputs])


@unittest.skipUnless(torch, "needs PyTorch")
class Model(unittest.TestCase):
    def test_gpt2_agrees_with_pytorch(self):
        root = Path(__file__).parents[2]
        with mock.patch("sys.path", [str(root / "docs/examples"), str(root / "tools/bench"), *sys.path]):
            gpt2, peer = importlib.import_module("gpt2"), importlib.import_module("gpt2_peer")
        torch.manual_seed(0)
        for dtype in (torch.float32, torch.bfloat16):
            weights = peer.random_weights(dtype, DEVICE, layers=1, width=128, words=300, length=96)
            peer.check(gpt2.GPT2(weights), peer.GPT2(weights), list(range(70)), 2)


if __name__ == "__main__":
    unittest.main()
