"""The import names `tilelang` and `tvm`, and the distribution that supplies them."""

import importlib
import importlib.metadata
import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
import typing
import unittest
from pathlib import Path

import tilelang
import tilelang.language as T

import tilec
from tilec import _aliases
from tilec._exports import EXPORTS

DISTRIBUTION = Path(__file__).parents[2] / "tools" / "python" / "tilelang"


def python(program, **variables):
    return subprocess.check_output([sys.executable, "-B", "-c", program], env=os.environ | variables, text=True).split()


class Names(unittest.TestCase):
    def test_modules_are_tilecs_own(self):
        for name in ("language", "cuda.language", "language.common", "jit", "testing", "utils.pass_diff", "layout"):
            module = importlib.import_module(f"tilelang.{name}")
            self.assertIs(module, importlib.import_module(f"tilec.{name}"))
            self.assertEqual(module.__spec__.name, f"tilec.{name}")

    def test_importing_a_module_leaves_the_function_of_its_name(self):
        importlib.import_module("tilelang.jit")
        importlib.import_module("tilelang.engine.lower")
        self.assertTrue(callable(tilelang.jit))
        self.assertIs(tilelang.engine.lower, tilelang.lower)

    def test_every_listed_name_and_module_is_there(self):
        for name in EXPORTS:
            self.assertIs(getattr(tilelang, name), getattr(tilec, name))
        for old, new in _aliases.MOVED.items():
            name = old.rstrip(".").replace("tilec.tvm", "tvm").replace("tilec", "tilelang")
            self.assertEqual(importlib.import_module(name).__name__, new)

    def test_versions(self):
        self.assertGreaterEqual(tuple(map(int, tilelang.__version__.split("."))), (0, 1, 8))
        self.assertEqual(importlib.metadata.version("tilelang"), tilelang.__version__)
        self.assertIsNotNone(importlib.util.find_spec("tilelang"))

    def test_what_tilelang_lacks_too_is_not_found(self):
        self.assertIsNone(importlib.util.find_spec("tilelang.nonsense"))
        self.assertFalse(hasattr(tilelang, "nonsense") or hasattr(tilelang.utils.tensor, "nonsense"))

    def test_nothing_heavy_is_imported(self):
        program = "import sys, tilelang.testing, tilelang.autotuner, tilelang.profiler, tvm; print(*sys.modules)"
        self.assertFalse({"torch", "numpy", "pytest"} & set(python(program)))

    def test_tilec_alone_takes_no_name(self):
        self.assertFalse({"tilelang", "tvm"} & set(python("import sys, tilec.tvm, tilec.testing; print(*sys.modules)")))

    def test_one_environment_holds_both(self):
        with tempfile.TemporaryDirectory() as site:
            for file in DISTRIBUTION.glob("tile*.*"):
                shutil.copy(file, site)
            Path(site, "tilelang").mkdir()
            Path(site, "tilelang", "__init__.py").write_text("__version__ = 'theirs'")
            program = f"import site, sys; sys.path.insert(0, {site!r}); site.addsitedir({site!r}); "
            program += "import tilelang; print(tilelang.__version__)"
            self.assertEqual(python(program), [_aliases.VERSION])
            self.assertEqual(python(program, TILEC_AS_TILELANG="0"), ["theirs"])
            last = f"import sys; sys.path.append({site!r}); import tilelang; print(tilelang.__version__)"
            self.assertNotEqual(python(last, TILEC_AS_TILELANG="0"), [_aliases.VERSION])


class Refusals(unittest.TestCase):
    def test_a_name_can_be_imported_but_not_used(self):
        from tilelang.carver.roller.rasterization import NoRasterization
        from tvm.tirx.stmt_functor import post_order_visit

        for use in (NoRasterization, lambda: NoRasterization.x, lambda: bool(NoRasterization)):
            with self.assertRaisesRegex(tilec.NotSupported, "tilelang.carver.roller.rasterization.NoRasterization"):
                use()
        for use in (post_order_visit, lambda: isinstance(1, post_order_visit), lambda: post_order_visit == 1):
            with self.assertRaisesRegex(NotImplementedError, "stmt_functor.post_order_visit"):
                use()

    def test_a_name_can_be_an_annotation_or_a_base(self):
        from tvm.tirx import PyStmtExprVisitor, Schedule

        class Visitor(PyStmtExprVisitor):
            schedule: typing.Optional[Schedule] = None
            other: Schedule | None = None

        with self.assertRaisesRegex(tilec.NotSupported, "PyStmtExprVisitor"):
            Visitor()


class Tvm(unittest.TestCase):
    def test_constructors_of_expressions(self):
        import numpy as np
        from tvm import DataType, tirx

        def low_nibble(x: tirx.PrimExpr):
            signed = (tirx.Cast("int32", x & tirx.const(15, "uint8")) << 28) >> tirx.IntImm("int32", 28)
            return tirx.Select(signed < 0, tirx.Min(signed, -2), signed)

        n = tirx.Var("n", "int32")

        @T.prim_func
        def main(A: T.Tensor((n,), DataType("uint8")), B: T.Tensor((n,), "int32")):
            with T.Kernel(n, threads=1) as i:
                B[i] = low_nibble(A[i])

        result = tilelang.compile(main, out_idx=[1], target="cpu")(np.array([0x17, 0x2F, 0x38], np.uint8))
        self.assertEqual(result.tolist(), [7, -2, -8])
        self.assertIsInstance(n, tirx.Var)

    def test_targets(self):
        from tilelang.backend.target import determine_target
        from tilelang.contrib import nvcc
        from tvm.target import Target

        @T.prim_func
        def nothing():
            with T.Kernel(1):
                pass

        with Target({"kind": "cuda", "arch": "sm_89"}) as target:
            self.assertEqual(determine_target("auto", return_object=True).attrs["arch"], "sm_89")
            self.assertEqual(nvcc.get_target_compute_version(), "8.9")
            self.assertEqual(tilelang.lower(nothing).target, "cuda:sm_89")
        self.assertIsNone(Target.current())
        self.assertEqual((target.kind.name, nvcc.have_tma(target), nvcc.have_fp8("8.9")), ("cuda", False, True))
        self.assertEqual(Target("hip -mcpu=gfx942").kind.name, "hip")
        with self.assertRaises(tilec.UsageError):
            Target("abacus")


class Dialects(unittest.TestCase):
    def test_the_default_is_cudas(self):
        from tilelang.cuda import language as cuda

        self.assertEqual(T.__all__, cuda.__all__)
        self.assertEqual([name for name in T.__all__ if getattr(T, name) is not getattr(cuda, name)], [])

    def test_each_adds_its_own_names_to_the_common_ones(self):
        own = {"cuda": "wgmma_gemm", "rocm": "mfma", "metal": "simdgroup_load", "cpu": None, "webgpu": None}
        for dialect, name in own.items():
            module = importlib.import_module(f"tilelang.{dialect}.language")
            self.assertEqual(module.__tilelang_dialect__, dialect)
            self.assertIs(module.copy, tilelang.language.common.copy)
            self.assertEqual(set(own.values()) & set(module.__all__), {name} - {None})

    def test_intrinsics_are_the_dialects_names(self):
        from tilelang.cuda.intrinsics.macro import mma_macro_generator, wgmma_macro_generator
        from tilelang.intrinsics import make_mma_swizzle_layout

        self.assertIs(mma_macro_generator.TensorCoreIntrinEmitter, T.TensorCoreIntrinEmitter)
        self.assertIs(wgmma_macro_generator.TensorCoreIntrinEmitter, T.WGMMATensorCoreIntrinEmitter)
        self.assertRaises(tilec.NotSupported, mma_macro_generator.INT4TensorCoreIntrinEmitter)
        self.assertIs(make_mma_swizzle_layout, tilelang.layout.make_mma_swizzle_layout)


if __name__ == "__main__":
    unittest.main()
