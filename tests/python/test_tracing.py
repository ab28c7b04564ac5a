"""Kernels that only a running Python has: closures, methods, cells and typed input. And what crosses a trace."""

import contextlib
import functools
import gc
import linecache
import os
import pty
import subprocess
import sys
import threading
import traceback
import unittest
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import tilelang
import tilelang.language as T

import tilec

TYPED = """\
import numpy as np, tilelang, tilelang.language as T
@T.prim_func
def add(A: T.Tensor((4,), "int32"), B: T.Tensor((4,), "int32")):
    with T.Kernel(1, threads=32):
        for i in T.Parallel(4):
            B[i] = A[i] + 40

print("sum", tilelang.compile(add, out_idx=[1], target="cpu")(np.arange(4, dtype=np.int32)).sum())
"""


def reversing(i):
    return [3 - i]


def mapping(function):
    @T.prim_func
    def main(A: T.Tensor((4,), "int32"), B: T.Tensor((4,), "int32")):
        with T.Kernel(1, threads=32):
            for i in T.Parallel(4):
                B[i] = function(A[i])

    return main


def run(func):
    return tilelang.compile(func, out_idx=[1], target="cpu")(np.arange(4, dtype=np.int32)).tolist()


class Scaler:
    def __init__(self, factor):
        self.factor = factor

    @T.macro
    def scale(self, A, B):
        for i in T.Parallel(4):
            B[i] = A[i] * self.factor

    @tilelang.jit(out_idx=[1], target="cpu")
    def kernel(self):
        @T.prim_func
        def main(A: T.Tensor((4,), "int32"), B: T.Tensor((4,), "int32")):
            with T.Kernel(1, threads=32):
                self.scale(A, B)

        return main


class Sources(unittest.TestCase):
    def test_a_closure_over_a_live_object(self):
        table = {"step": np.int64(5)}
        first = mapping(lambda x: x + table["step"])
        table["step"] = 7
        self.assertEqual(run(mapping(lambda x: x + table["step"])), [7, 8, 9, 10])
        self.assertEqual(run(first), [5, 6, 7, 8])

    def test_methods(self):
        a = np.arange(4, dtype=np.int32)
        self.assertEqual([Scaler(factor).kernel()(a).tolist() for factor in (2, 3)], [[0, 2, 4, 6], [0, 3, 6, 9]])

    def test_a_macro_writes_through_the_old_spelling_of_a_reference(self):
        @T.macro
        def double(x: T.Var):
            x = x * 2

        @T.macro
        def doubled(x):
            variable = T.alloc_var("int32", x)
            double(variable)
            return variable

        self.assertEqual(run(mapping(doubled)), [0, 2, 4, 6])

    def test_a_loop_over_a_python_iterable_is_written_out(self):
        @T.macro
        def polynomial(x):
            total = 0
            for power, factor in enumerate([5, None, 3, "end", 7]):
                if factor is None:
                    continue
                if factor == "end":
                    break
                for _ in T.serial(2):
                    if x > 0:
                        break
                total = total + factor * T.pow(x, power)
            return total

        self.assertEqual(run(mapping(polynomial)), [5, 8, 17, 32])

    def test_no_run_time_condition_leaves_a_loop_that_is_written_out(self):
        @T.macro
        def search(x):
            for bound in (1, 2):
                if x < bound:
                    break
            return x

        with self.assertRaisesRegex(tilec.Diagnostic, "no run-time condition can leave it"):
            mapping(search)

    def test_a_context_manager_acts_while_the_kernel_is_traced(self):
        steps = [1]

        @contextlib.contextmanager
        def step_of(size):
            steps.append(size)
            try:
                yield size
            finally:
                steps.pop()

        def current():
            return steps[-1]

        @T.macro
        def scaled(x, divisor=1):
            with step_of(10) as size:
                inner = x * current() + size // divisor
            return inner + current()

        self.assertEqual(run(mapping(scaled)), [11, 21, 31, 41])
        with self.assertRaises(ZeroDivisionError):
            mapping(lambda x: scaled(x, 0))
        self.assertEqual(steps, [1])

    def test_a_layout_may_be_a_python_function_that_returns_a_list(self):
        @T.prim_func
        def main(A: T.Tensor((4,), "int32"), B: T.Tensor((4,), "int32")):
            with T.Kernel(1, threads=32):
                held = T.alloc_shared((4,), "int32")
                T.annotate_layout({held: T.Layout((4,), reversing)})
                T.copy(A, held)
                T.copy(held, B)

        self.assertEqual(run(main), [0, 1, 2, 3])

    def test_a_notebook_cell_that_is_edited_and_run_again(self):
        for number, step in enumerate((40, 50)):
            name, text = f"<ipython-input-{number}-abcdef>", TYPED.replace("40", str(step)).rpartition("print")[0]
            linecache.cache[name] = (len(text), None, text.splitlines(keepends=True), name)
            exec(compile(text, name, "exec"), scope := {})
            self.assertEqual(run(scope["add"]), list(range(step, step + 4)))

    def test_python_dash_c(self):
        self.assertEqual(subprocess.check_output([sys.executable, "-c", TYPED], text=True), "sum 166\n")

    def test_the_prompt(self):
        ours, theirs = pty.openpty()
        environment = os.environ | {"TERM": "dumb", "PYTHON_BASIC_REPL": "1"}
        words = [sys.executable, "-S", "-q", "-i", "-c", "import site, readline; site.main(); del site"]
        with subprocess.Popen(words, stdin=theirs, stdout=theirs, stderr=theirs, env=environment):
            os.close(theirs)
            os.write(ours, f"{TYPED}import os; os._exit(0)\n".encode())
            shown = b""
            with self.assertRaises(OSError):  # which is how a terminal says that the other side has gone
                while True:
                    shown += os.read(ours, 4096)
        os.close(ours)
        self.assertIn(b"sum 166", shown)

    def test_a_function_with_no_source_is_refused(self):
        with self.assertRaisesRegex(tilec.Diagnostic, "the source of 'add' is not to be found"):
            exec(TYPED, {})


class Proxies(unittest.TestCase):
    def escaped(self):
        kept = []
        mapping(lambda x: kept.append(x * 2) or x)
        gc.collect()
        return kept[0]

    def test_one_outlives_its_trace(self):
        self.assertEqual((repr(self.escaped() + 1), self.escaped().dtype), ("A[i] * 2 + 1", "int32"))

    def test_one_cannot_enter_another_kernel(self):
        stranger = self.escaped()
        with self.assertRaises(tilec.Diagnostic):
            mapping(lambda x: x + stranger)

    def test_one_is_used_and_dropped_in_other_threads(self):
        with ThreadPoolExecutor(4) as pool:
            proxies = list(pool.map(lambda _: self.escaped(), range(8)))
            self.assertEqual(set(pool.map(lambda _: repr(proxies.pop() - 1), range(8))), {"A[i] * 2 - 1"})

    def test_another_thread_computes_on_one_during_its_trace(self):
        with ThreadPoolExecutor(1) as pool:
            self.assertEqual(run(mapping(lambda x: pool.submit(lambda: x * 3 + 1).result())), [1, 4, 7, 10])

    def test_traces_interleave(self):
        barrier = threading.Barrier(4)

        def add(step, x):
            barrier.wait(60)
            return x + step

        with ThreadPoolExecutor(4) as pool:
            funcs = list(pool.map(lambda step: mapping(functools.partial(add, step)), range(4)))
        self.assertEqual([run(func)[0] for func in funcs], [0, 1, 2, 3])

    def test_a_trace_inside_a_trace(self):
        self.assertEqual(run(mapping(lambda x: x + run(mapping(lambda y: y * 5))[3])), [15, 16, 17, 18])


class Exceptions(unittest.TestCase):
    def test_pythons_own_cross_unchanged(self):
        for raised in (KeyError("gone"), KeyboardInterrupt(), SystemExit(3), type("Own", (Exception,), {})()):

            def fail(x):
                raise raised

            with self.assertRaises(type(raised)) as caught:
                mapping(fail)
            self.assertIs(caught.exception, raised)
        self.assertEqual(run(mapping(lambda x: x)), [0, 1, 2, 3])

    def test_one_shows_the_kernels_line_and_its_own(self):
        try:
            mapping(lambda x: {}["gone"])
        except KeyError:
            shown = traceback.format_exc()
        self.assertIn('{}["gone"]', shown)
        if sys.version_info >= (3, 11):
            self.assertIn("B[i] = function(A[i])", shown)

    def test_a_helper_catches_the_evaluators(self):
        def careful(x):
            try:
                return int(x)
            except tilec.Diagnostic:
                return x + 1

        self.assertEqual(run(mapping(careful)), [1, 2, 3, 4])

    def test_endless_recursion_is_an_exception(self):
        @T.macro
        def again(x):
            return through(x)

        def through(x):
            return again(x)

        with self.assertRaises((RecursionError, tilec.Diagnostic)):
            mapping(through)


if __name__ == "__main__":
    unittest.main()
