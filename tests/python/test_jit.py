"""Tests of `jit`, `compile` and compiled kernels, on NumPy arrays."""

import functools
import gc
import os
import pickle
import tempfile
import unittest
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import tilec._aliases

tilec._aliases.install()

import tilelang
import tilelang.language as T


@tilelang.jit
def axpy(X, Y, a: T.float32 = 2.0, threads=32):
    N, M = T.const("N"), T.dynamic("M")
    X: T.Tensor((M, N), "float32")
    Y: T.Tensor((M, N), "float32")
    Z = T.empty((M, N), "float32")
    with T.Kernel(M, threads=threads) as i:
        for j in T.Parallel(N):
            Z[i, j] = a * X[i, j] + Y[i, j]
    return Z


@tilelang.jit
def mapped(X, function):
    N = T.const("N")
    X: T.Tensor((N,), "float32")
    Y = T.empty((N,), "float32")
    with T.Kernel(1, threads=32):
        for i in T.Parallel(N):
            Y[i] = function(X[i])
    return Y


@tilelang.jit
def biased(X, Bias=None):
    N = T.const("N")
    X: T.Tensor((N,), "float32")
    if Bias is not None:
        Bias: T.Tensor((N,), "float32")
    Y = T.empty((N,), "float32")
    with T.Kernel(1, threads=32):
        for i in T.Parallel(N):
            Y[i] = X[i] if Bias is None else X[i] + Bias[i]
    return Y


@tilelang.jit
def count_to(X, n: T.int32):
    X: T.Tensor((1,), "float32")
    Y = T.empty((n,), "float32")
    with T.Kernel(n, threads=1) as i:
        Y[i] = X[0] + i
    return Y


def neighbours(n, step=1):
    @T.prim_func
    def main(A: T.Tensor((n,), "float32"), Above: T.Tensor((n,), "float32"), Below: T.Tensor((n,), "float32")):
        with T.Kernel(1, threads=32):
            for i in T.Parallel(n):
                Above[i] = A[i] + step
                Below[i] = A[i] - step

    return main


@T.prim_func
def racing(A: T.Tensor((64,), "float32")):
    with T.Kernel(2, threads=64) as block:
        A[T.get_thread_binding()] = block


def numbers(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def compilations():
    return mock.patch.object(tilec._native, "compile_kernel", wraps=tilec._native.compile_kernel)


assert_equal = np.testing.assert_array_equal


class Eager(unittest.TestCase):
    def test_a_type_may_stand_for_a_tensor_until_the_call(self):
        x = np.arange(6, dtype=np.float32)
        kernel = biased.compile(T.Tensor((6,)), T.Tensor((6,)))
        self.assertEqual(kernel(x, x).tolist(), (2 * x).tolist())

    def test_only_compile_time_changes_compile(self):
        fresh = tilelang.jit(axpy.func.orig_func)
        with compilations() as compiled:
            for rows, a in [(2, 1.5), (3, 4), (5, np.float32(-1)), (2, 7.0)]:
                x = numbers(rows, 6)
                assert_equal(fresh(x, x, a), a * x + x)
                assert_equal(fresh(a=a, Y=x + 1, X=x), a * x + x + 1)
            assert_equal(fresh(x, x), 3 * x)
            self.assertEqual(compiled.call_count, 1)
            fresh(x, x, threads=64)
            assert_equal(fresh(numbers(2, 7), numbers(2, 7)), 3 * numbers(2, 7))
            self.assertEqual(compiled.call_count, 3)

    def test_a_warm_call_plans_nothing(self):
        x = numbers(2, 3)
        axpy(x, x, 0.5)
        with mock.patch.object(axpy, "_plan", side_effect=AssertionError):
            assert_equal(axpy(x + 1, x, 3.0), 4 * x + 3)

    def test_a_warm_call_still_looks_at_addresses(self):
        kernel, memory = tilelang.compile(neighbours(64)), np.zeros(300, np.float32)
        for start in (0, 0, 1, 2, 2, 0):
            kernel(numbers(64) + start, memory[start : start + 64], memory[100:164])
            assert_equal(memory[start : start + 64], numbers(64) + start + 1)
        self.assertRaisesRegex(tilec.Diagnostic, "shares memory", kernel, numbers(64), memory[96:160], memory[100:164])

    def test_a_scalar_may_size_the_output(self):
        for n in (3, 5, 3):
            assert_equal(count_to(numbers(1), n), numbers(n))

    def test_an_optional_tensor(self):
        x = numbers(5)
        for _ in range(2):
            assert_equal(biased(x, x), 2 * x)
            assert_equal(biased(x), x)
            assert_equal(biased(x, None), x)

    def test_a_new_function_is_never_taken_for_a_dead_one(self):
        for by in range(5):
            assert_equal(mapped(numbers(4), lambda x, by=by: x * by), numbers(4) * by)
            gc.collect()

    def test_a_method(self):
        class Scaler:
            def __init__(self, by):
                self.by = by

            @tilelang.jit
            def scale(self, X: T.Tensor((4,), "float32")):
                with T.Kernel(4, threads=1) as i:
                    X[i] *= self.by

        x = numbers(4)
        for by in (2, 3):
            self.assertIsNone(Scaler(by).scale(x))
        assert_equal(x, 6 * numbers(4))

    def test_compiling_without_tensors(self):
        kernel = axpy.compile(N=3)
        self.assertEqual((axpy.mode, kernel.out_idx, kernel.params[0].shape[1]), ("eager", [3], 3))
        assert_equal(kernel(numbers(2, 3), numbers(2, 3), 1), 2 * numbers(2, 3))

    def test_wrong_calls(self):
        x = numbers(2, 3)
        self.assertRaisesRegex(TypeError, "missing the argument 'Y'", axpy, x)
        self.assertRaisesRegex(TypeError, "multiple values", axpy, x, x, X=x)
        self.assertRaisesRegex(TypeError, "takes 4 positional", axpy, x, x, 1, 32, 0)
        self.assertWarnsRegex(tilec.CompileWarning, "no parameter or T.const 'thread'", axpy, x, x, thread=64)
        self.assertRaisesRegex(ValueError, "'Y' must have shape", axpy, x, x[:1])
        self.assertRaisesRegex(ValueError, "only supported in lazy", tilelang.jit(out_idx=-1)(axpy.func.orig_func), x, x)

    def test_threads_share_one_compilation(self):
        fresh, inputs = tilelang.jit(axpy.func.orig_func), [numbers(n % 7 + 1, 9) for n in range(100)]
        with compilations() as compiled, ThreadPoolExecutor(4) as pool:
            for x, result in zip(inputs, pool.map(lambda x: fresh(x, x), inputs)):
                assert_equal(result, 3 * x)
        self.assertEqual(compiled.call_count, 1)


class Lazy(unittest.TestCase):
    def test_outputs_come_as_a_list(self):
        factory = functools.lru_cache(tilelang.jit(out_idx=[-1, 1])(neighbours))
        result = factory(4)(A=numbers(4))
        self.assertIsInstance(result, list)
        assert_equal(result, [numbers(4) - 1, numbers(4) + 1])
        self.assertEqual([(each.dtype, each.shape) for each in factory(4).params], [("float32", [4])] * 3)
        for kind in (TypeError, ValueError):
            self.assertRaisesRegex(kind, "takes 1 arguments", factory(4))

    def test_keys(self):
        seen = []

        @tilelang.jit
        def factory(value, other=0):
            seen.append(value)
            return neighbours(4)

        items = [1]
        values = [1, 1.0, True, 0.0, -0.0, "1", (1,), (True,), items, {"a": 1}, {"a": 1.0}, {1}, 2**70, None]
        kernels = [factory(value) for value in values]
        self.assertEqual([factory(value) for value in values], kernels)
        self.assertEqual([factory(other=0, value=value) for value in values], kernels)
        self.assertEqual(len(seen), len(values))
        items.append(2)
        self.assertNotIn(factory(items), kernels)
        self.assertRaisesRegex(TypeError, "hashable", factory, bytearray())

    def test_a_function_that_refers_to_its_factory_is_collected(self):
        factory = tilelang.jit(lambda hook: neighbours(4))
        factory(lambda factory=factory: factory)
        alive = weakref.ref(factory)
        del factory
        gc.collect()
        self.assertIsNone(alive())

    def test_par_compile(self):
        kernels = tilelang.jit(out_idx=[1, 2])(neighbours).par_compile([(3,), {"n": 5, "step": 2}])
        assert_equal(kernels[1](numbers(5))[0], numbers(5) + 2)
        self.assertRaisesRegex(ValueError, "out_idx", tilelang.par_compile, [racing, neighbours(2)], 2)
        with self.assertWarnsRegex(tilec.CompileWarning, "out_idx"):
            self.assertIsNone(tilelang.par_compile([racing, neighbours(2)], 2, ignore_error=True)[0])

    def test_debug_root_path(self):
        with tempfile.TemporaryDirectory() as folder:
            kernel = tilelang.jit(debug_root_path=folder)(neighbours)(4)
            texts = [file.read_text() for file in sorted(Path(folder).iterdir())]
        self.assertEqual(texts, [kernel.get_kernel_source(), kernel.prim_func.script()])


class Kernels(unittest.TestCase):
    def test_spellings_of_targets(self):
        class Described:
            def __str__(self):
                return "cuda -keys=cuda,gpu -arch=sm_86"

        for target, name in [
            ("cuda -arch=sm_80", "cuda:sm_80"),
            ({"kind": "hip", "mcpu": "gfx942"}, "rocm:gfx942"),
            ('{"kind": "cuda", "arch": "sm_89"}', "cuda:sm_89"),
            (Described(), "cuda:sm_86"),
            ("llvm -mcpu=native", "cpu"),
            ("c", "cpu"),
        ]:
            lowered = tilelang.lower(neighbours(4), target)
            self.assertRegex(str(lowered.target), f"^{name}")
            self.assertEqual("__global__" in lowered.kernel_source, name != "cpu")
        self.assertRaisesRegex(tilec.UsageError, "no target", tilelang.compile, racing, target="abacus")
        self.assertRaisesRegex(tilec.UsageError, "cutedsl", tilelang.compile, racing, execution_backend="cutedsl")

    def test_compile_itself_refuses_a_kernel_even_without_its_device(self):
        @T.prim_func
        def greedy(A: T.Tensor((1024, 1024), "float32"), B: T.Tensor((1024, 1024), "float32")):
            with T.Kernel(1):
                tile = T.alloc_shared((1024, 1024), "float32")
                T.copy(A, tile)
                T.copy(tile, B)

        self.assertRaisesRegex(tilec.Diagnostic, "(?s)test_jit.py.*shared", tilelang.compile, greedy, target="cuda")

    def test_the_simulator_checks_an_unchanged_call(self):
        with mock.patch.dict(os.environ, TILEC_ENGINE="sim"):
            kernel = tilelang.compile(neighbours(4), [1, 2])
            assert_equal(kernel(numbers(4))[1], numbers(4) - 1)
            self.assertIn("__global__", kernel.get_kernel_source())
            self.assertRaisesRegex(tilec.Fault, "race", tilelang.compile(racing), numbers(64))
        with mock.patch.dict(os.environ, TILEC_ENGINE="fast"):
            self.assertRaisesRegex(tilec.UsageError, "TILEC_ENGINE", tilelang.compile, racing)

    def test_the_cache_can_be_turned_off(self):
        self.addCleanup(tilelang.enable_cache)
        with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, TILEC_CACHE_DIR=folder):
            for switch, is_stored in [(tilelang.disable_cache, False), (tilelang.enable_cache, True)]:
                switch()
                tilelang.compile(neighbours(4), target="cpu")
                self.assertEqual(any(file.is_file() for file in Path(folder).rglob("*")), is_stored)

    def test_advice_is_in_pythons_terms(self):
        kernels = Path(__file__).with_name("kernels.py")
        self.assertRaisesRegex(tilec.Diagnostic, "choose a kernel's name from", tilec.load, kernels)
        self.assertRaisesRegex(tilec.Diagnostic, "with the keyword N=", axpy.compile)

    def test_pickles(self):
        kernel = tilelang.compile(neighbours(4, 3), [1, 2]).update_tuner_result(1.5, {"step": 3}, None)
        loaded = tilec.load(Path(__file__).with_name("kernels.py"), "scale", out_idx=2)
        kernel, function, loaded = pickle.loads(pickle.dumps((kernel, axpy, loaded)))
        assert_equal(kernel(numbers(4))[0], numbers(4) + 3)
        assert_equal(loaded(numbers(4), by=2), 2 * numbers(4))
        self.assertEqual((kernel.config, function), ({"step": 3}, axpy))

    def test_a_size_of_an_absent_tensor_is_refused_only_if_it_is_needed(self):
        def copying(uses_rows):
            rows, step = T.dynamic("rows"), T.dynamic("step")

            @T.prim_func
            def copy(
                A: T.Tensor((8,), "float32"),
                Spare: T.StridedTensor((rows, 4), (step, 1), "float32"),
                B: T.Tensor((8,), "float32"),
            ):
                with T.Kernel(1, threads=32):
                    for i in T.Parallel(8):
                        B[i] = A[i] + (rows if uses_rows else 0)

            return tilelang.compile(copy, out_idx=[2])

        for engine in ("native", "sim", "ref"):
            with self.subTest(engine), mock.patch.dict(os.environ, TILEC_ENGINE=engine):
                assert_equal(copying(False)(numbers(8), None), numbers(8))
                assert_equal(copying(True)(numbers(8), np.zeros((3, 4), np.float32)), numbers(8) + 3)
                with self.assertRaisesRegex(tilec.Diagnostic, "'rows' does not follow"):
                    copying(True)(numbers(8), None)

    def test_only_a_tensor_of_four_bit_elements_takes_bytes_of_either_sign(self):
        @T.prim_func
        def widen(Codes: T.Tensor((4,), "float4_e2m1fn"), Plain: T.Tensor((4,), "uint8"), Y: T.Tensor((4,), "float32")):
            with T.Kernel(1, threads=32):
                for i in T.Parallel(4):
                    Y[i] = T.cast(Codes[i], "float32") + Plain[i]

        codes, plain = np.array([0xF2, 0x97], np.uint8), np.ones(4, np.uint8)
        for engine in ("native", "sim"):
            with self.subTest(engine), mock.patch.dict(os.environ, TILEC_ENGINE=engine):
                kernel = pickle.loads(pickle.dumps(tilelang.compile(widen, out_idx=[2])))
                for dtype in (np.int8, np.int8, np.uint8):
                    assert_equal(kernel(codes.view(dtype), plain), np.array([2, -5, 7, 0.5], np.float32))
                with self.assertRaisesRegex(tilec.Diagnostic, "'Plain' is declared as uint8, but .* holds int8"):
                    kernel(codes, plain.view(np.int8))

    def test_a_kernel_shows_its_options_and_where_its_sizes_come_from(self):
        n = T.dynamic("n")

        @T.prim_func
        def clear(rows: T.int32, A: T.Tensor((2, n), "int32")):
            with T.Kernel(1, threads=32):
                A[0, 0] = rows

        self.assertEqual(tilelang.compile(clear, target="cpu").dynamic_symbolic_map[n], (0, 1, 1, 1))
        self.assertEqual(tilelang.compile(clear, out_idx=[1], target="cpu").prim_func.attrs["tilelang_out_idx"], [1])
        self.assertNotIn("tilelang_out_idx", clear.attrs)
        with self.assertRaisesRegex(TypeError, "T.copy has no argument 'fast'"):
            T.copy(None, None, fast=True)

    def test_an_asynchronous_copy_from_an_address_of_any_alignment(self):
        @T.prim_func
        def fetch(Addresses: T.Tensor((1,), T.ptr), Y: T.Tensor((64,), "float16")):
            with T.Kernel(1, threads=32):
                X = T.make_tensor(Addresses[0], (64,), "float16")
                tile = T.alloc_shared((64,), "float16")
                T.async_copy(X, tile)
                T.ptx_wait_group(0)
                T.copy(tile, Y)

        @T.prim_func
        def fetch_odd(X: T.Tensor((72,), "float16"), Y: T.Tensor((64,), "float16")):
            with T.Kernel(1, threads=32):
                tile = T.alloc_shared((64,), "float16")
                T.async_copy(X[1:65], tile)
                T.ptx_wait_group(0)
                for i in T.Parallel(64):
                    Y[i] = tile[63 - i]

        self.assertIn("cp.async.commit_group", tilelang.lower(fetch, "cuda:sm_80").kernel_source)
        x = np.arange(72, dtype=np.float16)
        with mock.patch.dict(os.environ, TILEC_ENGINE="sim"):
            assert_equal(tilelang.compile(fetch_odd, out_idx=[1], target="cuda:sm_80")(x), x[64:0:-1])

    def test_a_pointer_takes_an_address(self):
        @T.prim_func
        def double(source: T.ptr, Out: T.Tensor((8,), "float32"), n: T.int32):
            X = T.make_tensor(source, (n,), "float32")
            with T.Kernel(1):
                for i in T.Parallel(8):
                    Out[i] = 2 * X[i]

        kernel, x, y = tilelang.compile(double, out_idx=[1], target="cpu"), numbers(8), numbers(8) + 1
        assert_equal(kernel(x.ctypes.data, 8), 2 * x)
        assert_equal(kernel(y.ctypes.data, n=6), 2 * y * (x < 6))
        assert_equal(kernel(y, 8), 2 * y)
        with self.assertRaisesRegex(ValueError, "'Out' needs a tensor"):
            tilelang.compile(double, target="cpu")(x.ctypes.data, y.ctypes.data, 8)

    def test_the_analyzer(self):
        from tilelang.carver.arch import CUDA
        from tilelang.tools import Analyzer

        result = Analyzer.analysis(neighbours(64), CUDA("cuda"))
        self.assertEqual(result.total_flops, 0)
        self.assertGreater(result.total_global_bytes, 2 * 63 * 4)

    def test_the_debugger(self):
        kernel, x = tilelang.compile(neighbours(64), target="cuda:sm_80"), numbers(64)
        self.assertEqual(kernel.bisect(x, x + 1, Below=x + 2).kind, "agrees")
        assert_equal(x, numbers(64))
        finding = tilelang.compile(racing, target="cuda:sm_80").bisect()
        self.assertEqual((finding.kind, finding.blamed), ("bad program", None))
        self.assertIn("test_jit.py", finding.text)
        self.assertIn("32 threads", kernel.explain())
        self.assertEqual(kernel.explain(x, x, x).data["launches"][0]["threads"], 32)
        profile = tilelang.compile(neighbours(64), target="cpu").profile(x, x + 1, x + 2)
        self.assertRegex(profile.summary, r"^[\d.]+ us")
        self.assertIn("traceEvents", profile.timeline)
        self.assertIn("InferLayouts", kernel.report().html)
        self.assertRegex(kernel.report()._repr_html_(), '(?s)^<iframe [^>]*srcdoc="[^"]*"></iframe>$')


if __name__ == "__main__":
    unittest.main()
