"""Passes, their diffs and the attributes of kernels, from Python."""

import contextlib
import io
import os
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import numpy as np
import tilelang
import tilelang.language as T
from tilelang import PassConfigKey, transform, tvm
from tilelang.utils import pass_diff_hook
from tilelang.utils.pass_diff import pass_diff


def unrollable():
    @T.prim_func
    def main(A: T.Tensor((2,), "int32"), B: T.Tensor((2,), "int32")):
        with T.Kernel(1, threads=1):
            for i in T.unroll(2):
                B[i] = A[i] * 3

    return main


@T.prim_func
def rotation(A: T.Buffer((16,), "float32")):
    S = T.alloc_buffer((16,), "float32", scope="shared")
    t = T.launch_thread("threadIdx.x", 16)
    S[t] = A[t]
    A[t] = S[(t + 1) % 16]


class Passes(unittest.TestCase):
    def test_a_pass_changes_the_text_and_keeps_the_meaning(self):
        module = transform.UnrollLoop()(tvm.IRModule.from_expr(unrollable()))
        self.assertFalse(tvm.ir.structural_equal(module["main"], unrollable()))
        tvm.ir.assert_structural_equal(unrollable(), unrollable())
        kernel = tilelang.compile(module["main"], out_idx=[1], target="cpu")
        self.assertEqual(kernel(np.array([1, 2], np.int32)).tolist(), [3, 6])
        self.assertIn("main", tilelang.lower(module, target="cuda -arch=sm_80").kernel_source)

    def test_a_pass_that_tilec_lacks_says_so(self):
        with self.assertRaisesRegex(NotImplementedError, "tilelang.transform.MakePackedAPI"):
            transform.MakePackedAPI()

    def test_simplifying_a_factory_drops_the_tensors_that_it_does_not_use(self):
        @transform.simplify_prim_func
        def factory(has_bias):
            @T.prim_func
            def main(A: T.Tensor((2,), "int32"), Bias: T.Tensor((2,), "int32"), B: T.Tensor((2,), "int32")):
                with T.Kernel(2, threads=1) as i:
                    B[i] = T.view(A, (2, 1))[i, 0] + (Bias[i] if has_bias else 0)

            return main

        a = np.array([1, 2], np.int32)
        self.assertEqual(tilelang.compile(factory(False), out_idx=-1, target="cpu")(a).tolist(), [1, 2])
        self.assertEqual(tilelang.compile(factory(True), out_idx=-1, target="cpu")(a, a).tolist(), [2, 4])

    def test_attributes(self):
        func = unrollable().with_attr({"global_symbol": "triple", "level": 3, "tilelang_out_idx": [1]})
        self.assertEqual(func.attrs, {"global_symbol": "triple", "level": 3, "tilelang_out_idx": [1]})
        self.assertEqual(tilelang.compile(func, target="cpu")(np.array([1, 2], np.int32)).tolist(), [3, 6])

    def test_a_kernel_carries_its_own_options(self):
        @T.prim_func
        def main(A: T.Tensor((2,), "int32")):
            T.annotate_pass_configs({PassConfigKey.TL_ENABLE_FAST_MATH: True})
            T.annotate_compile_flags(["-O2"])
            B = T.empty((2,), "int32")
            with T.Kernel(1, threads=1):
                T.copy(A, B)
            return B

        self.assertEqual(main.attrs["tilelang_pass_configs"], {"tl.enable_fast_math": True})
        self.assertEqual((main.attrs["tilelang_compile_flags"], main.attrs["tilelang_out_idx"]), (["-O2"], [-1]))
        self.assertEqual(tilelang.compile(main, target="cpu")(np.array([1, 2], np.int32)).tolist(), [1, 2])
        with self.assertRaisesRegex(ValueError, "Out index conflict"):
            tilelang.compile(main, out_idx=[-1])

    def test_every_key_is_accepted(self):
        self.assertEqual(PassConfigKey.TIR_DISABLE_VECTORIZE.value, "tirx.disable_vectorize")
        options = unrollable().with_options(pass_configs=dict.fromkeys(PassConfigKey, 0)).attrs["tilelang_pass_configs"]
        self.assertEqual(len(options), len(PassConfigKey))


class Diffs(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.output = self.enterContext(contextlib.redirect_stdout(io.StringIO()))

    def test_steps(self):
        passes = [("<Barriers>", transform.ThreadSync("shared")), transform.ThreadSync("shared")]
        first, second = pass_diff(rotation, passes, mode="both", html_path=self.folder / "report.html")
        self.assertEqual(
            [first[key] for key in ("name", "changed", "insertions", "deletions")], ["<Barriers>", 1, 1, 0]
        )
        self.assertEqual((second["name"], second["diff_lines"]), ("ThreadSync(shared)", []))
        self.assertRegex(self.output.getvalue(), r'(?s)Pass 1: <Barriers>.*\+ +T.tvm_storage_sync\("shared"\).*Pass 2')
        for page in ((self.folder / "report.html").read_text(), first._repr_html_()):
            self.assertIn("&lt;Barriers&gt;", page)
            self.assertIn("tvm_storage_sync", page)

    def test_a_notebook_shows_every_line_once(self):
        (step,) = pass_diff(rotation, transform.ThreadSync("shared"), context=1)
        self.assertEqual(step._repr_html_().count("<tr"), len(step["after_script"].splitlines()))

    def test_the_hook_watches_passes_until_it_is_uninstalled(self):
        with mock.patch.dict(os.environ, TILELANG_PASS_DIFF="html", TILELANG_PASS_DIFF_OUTPUT=str(self.folder / "new")):
            pass_diff_hook.install_pass_diff_hook()
            transform.UnrollLoop()(unrollable())
            pass_diff_hook.uninstall_pass_diff_hook()
            transform.Simplify()(unrollable())
            tilelang.lower(unrollable(), target="cpu")
        (report,) = (self.folder / "new").iterdir()
        self.assertIn("UnrollLoop", report.read_text())
        self.assertNotIn("Simplify", report.read_text())


if __name__ == "__main__":
    unittest.main()
