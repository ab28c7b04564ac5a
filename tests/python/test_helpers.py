"""The helpers around kernels: the profiler, comparisons, marks and conversions."""

import importlib.util
import itertools
import time
import unittest

import numpy as np
import tilelang
import tilelang.language as T
import tilelang.testing
from tilelang import quantize
from tilelang.profiler import do_bench

torch = importlib.import_module("torch") if importlib.util.find_spec("torch") else None


@tilelang.jit(out_idx=[1], target="cpu")
def mapping(function, n, given="float32", result="float32"):
    @T.prim_func
    def main(A: T.Tensor((n,), given), B: T.Tensor((n,), result)):
        with T.Kernel(n, threads=1) as i:
            B[i] = function(A[i])

    return main


class Numbers(unittest.TestCase):
    def test_on_the_host_and_in_a_kernel(self):
        self.assertEqual([tilelang.next_power_of_2(n) for n in (1, 2, 3, 64, 65)], [1, 2, 4, 64, 128])
        self.assertEqual([tilelang.math.cdiv(n, 4) for n in (0, 1, 4, 5)], [0, 1, 1, 2])
        kernel = mapping(lambda x: tilelang.cdiv(x, 4), 4, "int32", "int32")
        self.assertEqual(kernel(np.array([0, 1, 4, 5], np.int32)).tolist(), [0, 1, 1, 2])

    def test_the_descriptor_of_a_swizzled_matrix(self):
        tile = T.decl_buffer((16, 256), "float16", scope="shared")
        layout = tilelang.layout.make_half_bank_swizzled_layout(tile)
        self.assertEqual(T.compute_gmma_descriptor(layout, tile, False)[1:], (1, 32, 32, 2, 2, True, 0, 512))
        transposed = T.compute_gmma_descriptor(layout, tile, True)
        self.assertEqual((transposed.swizzle_mode.wgmma_layout_type(), *transposed[1:3]), (2, 64, 32))
        with self.assertRaisesRegex(NotImplementedError, "swizzled"):
            T.compute_gmma_descriptor(layout, T.view(tile, (512, 8)), False)

    def test_packed_integers(self):
        for bits, is_signed in itertools.product((1, 2, 4), (False, True)):
            values = np.arange(16).reshape(2, 8) % (1 << bits) - is_signed * (1 << bits - 1)
            packed = quantize.general_compress(values, bits)
            make = quantize._tir_packed_int_to_int_convert if is_signed else quantize._tir_packed_to_unsigned_convert
            for position in (0, 8 // bits - 1):
                kernel = mapping(lambda x: make("int", 8)(bits, x, position, "float32"), packed.size, "int8")
                self.assertEqual(kernel(packed.ravel()).tolist(), values.ravel()[position :: 8 // bits].tolist())


@unittest.skipUnless(importlib.util.find_spec("pytest"), "needs pytest")
class Marks(unittest.TestCase):
    def test_a_mark_skips_only_if_something_is_missing(self):
        testing = tilelang.testing
        marks = (testing.requires_package("json"), testing.requires_package("json", "no_such_package"))
        marks += (testing.requires_cuda_compute_version_ge(99),)
        skips = [mark(type("Test", (), {})).pytestmark[0].args for mark in marks]
        self.assertEqual(skips, [(False,), (True,), (True,)])


@unittest.skipUnless(torch, "needs PyTorch")
class Profiling(unittest.TestCase):
    def test_a_share_of_the_elements_may_differ(self):
        a = torch.zeros(10, 100)
        b = a.clone()
        b[3, 7] = 1
        tilelang.testing.torch_assert_close(a, b)
        b[9, 9] = torch.nan
        with self.assertRaisesRegex(AssertionError, r"2 of 1000 .* at \[3, 7\]"):
            tilelang.testing.torch_assert_close(a, b)
        with self.assertRaisesRegex(AssertionError, "shape"):
            tilelang.testing.torch_assert_close(a, a[:1])

    def test_the_profiler_tells_right_from_wrong(self):
        for supply in set(tilelang.TensorSupplyType) - {tilelang.TensorSupplyType.Zero}:
            profiler = mapping(lambda x: x * 2, 64).get_profiler(supply)
            profiler.assert_allclose(lambda a: a + a)
            profiler.assert_consistent()
            with self.assertRaises(AssertionError):
                profiler.assert_allclose(lambda a: a)

    def test_run_time_sizes_need_values(self):
        profiler, seen = mapping(lambda x: x, T.dynamic("n")).get_profiler(), set()
        with self.assertRaisesRegex(ValueError, "'n'"):
            profiler.do_bench()
        profiler.do_bench(lambda a: seen.add(a.shape), n_warmup=1, n_repeat=1, dynamic_symbolic_constraints={"n": 5})
        self.assertEqual(seen, {(5,)})

    def test_times_are_milliseconds(self):
        low, high = do_bench(lambda: time.sleep(0.002), _n_warmup=1, _n_repeat=3, quantiles=[0, 1], device="cpu")
        self.assertTrue(2 <= low <= high)


if __name__ == "__main__":
    unittest.main()
